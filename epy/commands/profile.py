"""`epy profile`: runs a script, and shows where the cores' cycles and memory go."""

import argparse
import contextlib
import importlib.metadata
import os
import runpy
import sys
from pathlib import Path

from epy.commands import INTERRUPTED
from epy.commands.scripts import print_failure, print_report, uses_offload
from epy.compiler.errors import CompileError
from epy.compiler.source import Source, file_source
from epy.device import choose_device, placement
from epy.profiling import profile
from epy.runtime.engine import LaunchRequest
from epy.runtime.preparation import Code


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help="also save it, by the name's ending: .html, .json, .trace.json (Perfetto) or .txt; may be repeated",
    )
    parser.add_argument("--device", metavar="NAME", help="(default: EPY_DEVICE, or the simulator)")
    parser.add_argument("--epython", action="store_true", help="run FILE and its arguments as `epython` does")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _add_options(parser)
    parser.add_argument("file", metavar="FILE", help="a host script, or a program for `epy run`")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")
    parser.epilog = (
        "The options above may also come straight after FILE. Whatever follows them is the script's."
    )


def _take_later_options(args: argparse.Namespace) -> None:
    """Moves our own options from the front of the script's arguments."""
    parser = argparse.ArgumentParser(prog="epy profile", add_help=False, allow_abbrev=False)
    _add_options(parser)
    words = list(args.arguments)
    while words and words[0].partition("=")[0] in ("-o", "--output", "--device", "--epython"):
        count = 1 if "=" in words[0] or words[0] == "--epython" else 2
        parser.parse_args(words[:count], args)
        del words[:count]
    args.arguments = words[1:] if words[:1] == ["--"] else words


def _check_outputs(args: argparse.Namespace) -> None:
    """Refuses output files that cannot be written, before a run that may be long."""
    from epy.profiling.files import writer_for

    for path in map(Path, args.output):
        writer_for(path)
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"cannot write the file {str(path)!r}")


def _as_whole_program(source: Source) -> Code | None:
    if not uses_offload(source):
        with contextlib.suppress(CompileError):
            code = Code(source)
            code.lowered({}, {})
            return code
    return None


def _run(args: argparse.Namespace, source: Source) -> None:
    if args.epython:
        # As the command, since that package is built on this one.
        [command] = importlib.metadata.distribution("epy").entry_points.select(name="epython")
        sys.exit(command.load()())
    if not args.arguments and (code := _as_whole_program(source)):
        choose_device(None)._engine.launch(LaunchRequest(code, {}, placement(None))).future.result()
    else:
        runpy.run_path(args.file, run_name="__main__")


def _status(args: argparse.Namespace, source: Source) -> int:
    """Runs the script and gives its exit status. A failure is only printed, so that the profile still shows."""
    try:
        _run(args, source)
    except SystemExit as end:
        if isinstance(end.code, int | None):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except (Exception, KeyboardInterrupt) as error:
        print_failure(error, args.file)
        if getattr(error, "name", None) == "parallel" or type(error) is SyntaxError:
            print("epy profile: if this is for ePython, add --epython", file=sys.stderr)
        return INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    return 0


def main(args: argparse.Namespace) -> int:
    from rich.console import Console

    _take_later_options(args)
    _check_outputs(args)
    source = file_source(args.file)
    outputs = [os.path.abspath(path) for path in args.output]  # the script may change folder
    sys.argv = [*(["epython"] if args.epython else []), args.file, *args.arguments]
    sys.path.insert(0, os.path.dirname(os.path.abspath(args.file)))
    if args.device:
        os.environ["EPY_DEVICE"] = args.device
    with profile() as recorded:
        status = _status(args, source)
    if not (recorded._tally.totals or args.epython or uses_offload(source)):
        print(
            "epy profile: it ran on the host; if it is for the cores, `epy run` says why it cannot",
            file=sys.stderr,
        )
    for path in outputs:
        recorded.save(path)
    if sys.stdout.isatty():
        Console().print(recorded)
    else:
        print_report(repr(recorded))
    return status
