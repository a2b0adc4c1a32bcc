"""`epy run`: a whole program on every core."""

import argparse
import sys

from epy.commands.arguments import core_numbers
from epy.commands.scripts import uses_offload
from epy.compiler.errors import CompileError
from epy.compiler.options import Options
from epy.compiler.source import file_source
from epy.device import Device, placement
from epy.machine.protocol import CLOCK_HZ
from epy.profiling import count_cycles
from epy.profiling.limits import whole_call
from epy.runtime.engine import LaunchRequest
from epy.runtime.preparation import Code
from epy.spec import checked_timeout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a program in the kernel language")
    parser.add_argument(
        "--target", type=core_numbers, metavar="CORES", help="such as 3, 0,5 or 4-7 (default: all)"
    )
    parser.add_argument("--device", metavar="NAME", help="(default: EPY_DEVICE, or the simulator)")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="stop the program after this long")
    parser.add_argument(
        "--bits", type=int, choices=(32, 64), default=32, help="of a float and an int (default: 32)"
    )
    parser.add_argument(
        "--cycles", action="store_true", help="say on stderr how long it took, and the kernel's share"
    )


def main(args: argparse.Namespace) -> int:
    source, cores, timeout = file_source(args.file), placement(args.target), checked_timeout(args.timeout)
    with Device(args.device) as device, count_cycles() as counted:
        try:
            work = device._engine.launch(
                LaunchRequest(Code(source, Options(bits=args.bits)), {}, cores, timeout)
            )
            work.future.result()
        except CompileError as error:
            if uses_offload(source):
                error.message += f"\n  If this is a host script, run it as: python {args.file}"
            raise
    if args.cycles and device.name == "python":
        print("The python device has no cycles.", file=sys.stderr)
    elif args.cycles:
        duration = round((work.ended - work.started) * CLOCK_HZ)
        print(whole_call(duration, max(counted.cycles), device.name == "sim"), file=sys.stderr)
    return 0
