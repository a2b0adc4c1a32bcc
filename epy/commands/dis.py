"""`epy dis`: bytecode and machine code, or typed IR, beside their source."""

import argparse
import contextlib
import io
import os
import sys

from epy.commands.scripts import print_failure, print_report, uses_offload
from epy.compiler.bytecode.listing import listing
from epy.compiler.errors import CompileError
from epy.compiler.options import Options
from epy.compiler.source import Source, file_source
from epy.errors import DeviceError
from epy.firmware.linker import Linked
from epy.kernel import Launchable
from epy.profiling import count_cycles
from epy.resident import DeviceVariable
from epy.runtime.preparation import Code


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a host script with kernels, or a program for `epy run`")
    parser.add_argument("kernel", metavar="KERNEL", nargs="?", help="show only the kernel of this name")
    parser.add_argument("--ir", action="store_true", help="show the compiler's typed IR in place of the code")
    parser.add_argument("--bits", type=int, choices=(32, 64), default=32, help="as for `epy run`")
    parser.epilog = (
        "Bytecode depends on the types of the arguments, so a host script is run, with its output hidden, and "
        "each kernel is shown as it was compiled. One that the script never calls is shown for any arguments."
    )


def _compiled_by_script(source: Source) -> list[tuple[str, Linked]]:
    names: dict[str, object] = {"__name__": "__main__", "__file__": source.filename}
    sys.argv = [source.filename]
    sys.path.insert(0, os.path.dirname(os.path.abspath(source.filename)))
    try:
        with contextlib.redirect_stdout(io.StringIO()), count_cycles() as counted:
            # Not runpy, which empties the globals that the kernels still need.
            exec(compile(source.text, source.filename, "exec", dont_inherit=True), names)
    except SystemExit as end:
        if end.code:
            raise
    except (CompileError, DeviceError):
        raise
    except Exception as error:
        print_failure(error, source.filename)
        sys.exit(1)
    compiled = [(name, linked) for linked, name in counted._tally.programs.items()]
    residents = {value.name: value._hides for value in names.values() if isinstance(value, DeviceVariable)}
    specs = {value._spec.code: value._spec for value in names.values() if isinstance(value, Launchable)}
    for code, spec in specs.items():
        if not code.compilations:
            compiled.append((code.name, code.for_any_values(list(spec.signature.parameters), residents)))
    return compiled


def _code(name: str, linked: Linked) -> str:
    notes = "".join(f"Note, {note}.\n" for note in linked.program.summary.narrowings)
    return (
        f"== {name}: {linked.size:,} bytes of a core, {linked.addresses[-1] - linked.addresses[0]:,} of them "
        f"bytecode\n{notes}{listing(linked.program, linked.machine_listing())}"
    )


def _ir(name: str, linked: Linked) -> str:
    return f"== {name}\n{linked.program.summary.ir_text()}"


def main(args: argparse.Namespace) -> int:
    source = file_source(args.file)
    if uses_offload(source):
        compiled = _compiled_by_script(source)
    else:
        whole = Code(source, Options(bits=args.bits))
        compiled = [(whole.name, whole.for_any_values([], {}))]
    shown = [(name, linked) for name, linked in compiled if args.kernel in (None, name)]
    if not shown:
        raise ValueError(f"{args.file} has no kernel" + (f" named {args.kernel}" if args.kernel else ""))
    print_report("\n\n".join((_ir if args.ir else _code)(name, linked) for name, linked in shown))
    return 0
