"""`epy dis`: bytecode and machine code beside their source."""

import argparse
import contextlib
import inspect
import io
import os
import sys

from epy.commands.scripts import print_failure, print_report, uses_offload
from epy.compiler.descriptions import ANYTHING
from epy.compiler.errors import CompileError
from epy.compiler.listing import listing
from epy.compiler.source import Source, file_source
from epy.errors import DeviceError
from epy.firmware.linker import Linked
from epy.kernel import Kernel
from epy.resident import DeviceVariable
from epy.runtime.preparation import Code, compile_watchers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a host script with kernels, or a program for `epy run`")
    parser.add_argument("kernel", metavar="KERNEL", nargs="?", help="show only the kernel of this name")
    parser.epilog = (
        "Bytecode depends on the types of the arguments, so a host script is run, with its output hidden, and "
        "each kernel is shown as it was compiled. One that the script never calls is shown for any arguments."
    )


def _compiled_by_script(source: Source) -> list[tuple[Code, Linked]]:
    compiled: list[tuple[Code, Linked]] = []
    names: dict[str, object] = {"__name__": "__main__", "__file__": source.filename}
    sys.argv = [source.filename]
    sys.path.insert(0, os.path.dirname(os.path.abspath(source.filename)))
    compile_watchers.append(compiled.append)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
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
    finally:
        compile_watchers.remove(compiled.append)
    residents = {value.name: ANYTHING for value in names.values() if isinstance(value, DeviceVariable)}
    for kernel in names.values():
        if isinstance(kernel, Kernel) and all(code is not kernel._spec.code for code, _ in compiled):
            parameters = list(inspect.signature(kernel.py_func).parameters)
            compiled.append((kernel._spec.code, kernel._spec.code.for_any_values(parameters, residents)))
    return compiled


def main(args: argparse.Namespace) -> int:
    source = file_source(args.file)
    if uses_offload(source):
        compiled = _compiled_by_script(source)
    else:
        whole = Code(source)
        compiled = [(whole, whole.for_any_values([], {}))]
    shown = [(code, linked) for code, linked in compiled if args.kernel in (None, code.name)]
    if not shown:
        raise ValueError(f"{args.file} has no kernel" + (f" named {args.kernel}" if args.kernel else ""))
    sections = [
        f"== {code.name}: {linked.size:,} bytes of a core, {linked.addresses[-1] - linked.addresses[0]:,} of them "
        f"bytecode\n{listing(linked.program, linked.machine_listing())}"
        for code, linked in shown
    ]
    print_report("\n\n".join(sections))
    return 0
