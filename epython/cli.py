"""The `epython` command."""

import argparse
import concurrent.futures
import contextlib
import dataclasses
import functools
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from epy.cli import run_reporting_errors
from epy.compiler.frontend.epython.script import Finder, Script, module_on_disk
from epy.compiler.frontend.epython.world import World
from epy.compiler.source import Source, file_source
from epy.device import Device, placement
from epy.errors import DeadlockError, DeviceError
from epy.firmware import shipped
from epy.machine.protocol import CLOCK_HZ, CORES, HEAP_END
from epy.machine.values import VALUE
from epy.profiling import Profile, count_cycles
from epy.runtime.work import Placement
from epython import saved
from epython.code import DialectCode
from epython.imports import is_host_script
from epython.launch import launch
from epython.post_office import PostOffice

_WITH_VALUES = ("-c", "-d", "-h", "-o", "-l", "-pipein")


def _placement(text: str) -> tuple[int, ...]:
    try:
        first, colon, last = text.partition(":")
        cores = (
            None
            if text.lower() == "all"
            else range(int(first), int(last) + 1)
            if colon
            else map(int, text.split(","))
        )
        return placement(cores).cores or ()
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"expected all, 3, 1,2,5 or 1:7 ({error})") from None


def _count(text: str) -> int:
    if not (text.isdecimal() and len(text) < 3 and int(text) <= CORES):
        raise argparse.ArgumentTypeError(f"expected a number from 0 to {CORES}, not {text!r}")
    return int(text)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"epython: {message}; see epython -help\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "epython",
        description="Runs an ePython program on the cores, or a host script that offloads to them.",
        add_help=False,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("file", nargs="?", help="a program, or a Python 2 host script that imports epython")
    add("arguments", nargs="*", help="for a host script")
    add("-c", type=_placement, metavar="CORES", help="the device cores to use: all, 3, 1,2,5 or 1:7")
    add("-d", type=_count, metavar="N", help="use the first N device cores (default: 16)")
    add("-h", type=_count, default=0, metavar="N", help="add N virtual cores on the host")
    add("-t", action="store_true", help="say how long each device core took")
    add("-s", action="store_true", help="show the sizes of the code and the variables, then run")
    add("-pp", action="store_true", help="show the source with its modules, then run")
    add("-o", metavar="FILE", help="check the program and save it with its modules, without running it")
    add("-l", metavar="FILE", help="run a program that -o saved")
    add("-pipein", metavar="CODE", help="run this text")
    add("-datashared", action="store_true", help="keep lists and arrays in shared memory")
    add("-codeshared", action="store_true", help="keep the bytecode in shared memory")
    add("-codecore", action="store_true", help="keep the bytecode in the cores, or fail")
    add("-elf", "-srec", "-fullpython", action="store_true", help="accepted, with no effect")
    add("-help", "--help", action="help", help="show this")
    return parser


def _options(arguments: Sequence[str]) -> argparse.Namespace:
    """Parses the command line. Flags ignore case and may come anywhere."""
    parser, words, rest = _parser(), [], iter(arguments or ["-help"])
    for word in rest:
        flag = word.lower() if word.startswith("-") else word
        value = next(rest, None) if flag in _WITH_VALUES else None
        words.append(flag if value is None else f"{flag}={value}")
    options = parser.parse_intermixed_args(words)
    if sum(given is not None for given in (options.file, options.l, options.pipein)) != 1:
        parser.error("give one file, or -l FILE, or -pipein CODE")
    if options.c is not None and (options.h or options.d is not None):
        parser.error("-c cannot go with -d or -h")
    if options.d == 0 and not options.h:
        parser.error("with -d 0, give -h some cores")
    if options.codecore and options.codeshared:
        parser.error("-codecore cannot go with -codeshared")
    return options


def _load(options: argparse.Namespace) -> tuple[Source, Finder]:
    if options.l is not None:
        main, modules = saved.load(options.l)
        return main, modules.get
    if options.pipein is not None:
        return Source("<pipein>", options.pipein.replace("\r\n", "\n")), module_on_disk
    return file_source(options.file), functools.partial(
        module_on_disk, last_folder=os.path.dirname(options.file)
    )


def _show_sizes(code: DialectCode) -> None:
    linked = code.for_any_values([], {})
    entries = linked.program.slots
    free = HEAP_END - linked.beyond_reserve - shipped().addresses["heap_start"]
    table = VALUE.size * entries
    code_bytes = linked.size - table + len(linked.pages)
    print(
        f"{code_bytes} bytes for code, {table} bytes for symbol table ({entries} entries), {free} bytes free"
    )


def _run(codes: list[DialectCode]) -> Profile:
    """Runs a whole program: the device cores' code, and then any virtual cores', on a simulated chip of theirs."""
    office = PostOffice(codes[0].world)
    with contextlib.ExitStack() as stack:
        devices = [stack.enter_context(Device("sim" if code.world.is_virtual else None)) for code in codes]
        launches, profiles = [], []
        office.expect(1)  # or the first chip might seem to wait in vain while the second is compiled for
        for device, code in zip(devices, codes, strict=True):
            with count_cycles() as counted:
                launches.append(launch(device, office, code, {}, Placement.on(code.world.chip_cores)).future)
            profiles.append(counted)
        office.expect(-1)
        if len(launches) > 1:
            concurrent.futures.wait(launches, return_when=concurrent.futures.FIRST_EXCEPTION)
        for code, issued in sorted(zip(codes, launches, strict=True), key=lambda pair: not pair[1].done()):
            _raise_as_epython(issued.exception(), code.world)
    return profiles[0]


def _raise_as_epython(error: BaseException | None, world: World) -> None:
    if isinstance(error, DeviceError) and error.core is not None and not isinstance(error, DeadlockError):
        who = f"host virtual core {error.core}" if world.is_virtual else f"core {error.core}"
        print(f"Error from {who}: ", end="", file=sys.stderr)
    if error:
        raise error


def _main(options: argparse.Namespace) -> int:
    source, find = _load(options)
    if options.file and is_host_script(options.file, source.text):
        from epython.python2 import run_host_script

        return run_host_script(source, options.arguments)
    if options.arguments:
        raise ValueError(f"an ePython program takes no arguments, but got {options.arguments[0]!r}")
    world = World(options.c or tuple(range(CORES if options.d is None else options.d)), options.h)
    worlds = [view for view in (world, dataclasses.replace(world, is_virtual=True)) if view.chip_cores]
    code_in_dram = options.codeshared or (False if options.codecore else None)
    codes = [
        DialectCode([source], find, view, data_in_dram=options.datashared, code_in_dram=code_in_dram)
        for view in worlds
    ]
    for code in codes:
        code.lowered({}, {})
    modules = {name: module for name, module in Script([source], find).modules.items() if module}
    if options.pp:
        print("\n".join(f"# {part.filename}\n{part.text}" for part in (*modules.values(), source)))
    if options.s:
        _show_sizes(codes[0])
    if options.o is not None:
        codes[0].for_any_values([], {})
        saved.save(options.o, source, modules)
        return 0
    counted = _run(codes)
    for core in world.device_cores if options.t else []:
        print(f"Core {core} completed in {counted.cycles[core] / CLOCK_HZ:.6f} seconds")
    if options.t and os.environ.get("EPY_DEVICE", "sim") == "sim":
        print("These times are simulated.", file=sys.stderr)
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    options = _options(sys.argv[1:] if arguments is None else arguments)
    return run_reporting_errors("epython", lambda: _main(options))
