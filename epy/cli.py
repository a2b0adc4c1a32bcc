"""The `epy` command."""

import argparse
import importlib.metadata
import os
import sys
from collections.abc import Callable, Sequence

from epy.commands import INTERRUPTED, dis, doctor, exec, profile, run
from epy.compiler.errors import CompileError
from epy.device import note_script_failure
from epy.errors import DeviceError

_VERBS = {
    "run": (run, "run a whole program on every core"),
    "profile": (profile, "run a script, and show where the cores' cycles and memory go"),
    "dis": (dis, "show bytecode beside its source"),
    "exec": (exec, "run any Epiphany ELF on the simulator"),
    "doctor": (doctor, "check a board step by step, and print a report"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="epy", description="Python kernels on the 16-core Epiphany chip.")
    parser.add_argument("--version", action="version", version=f"epy {importlib.metadata.version('epy')}")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    for name, (module, summary) in _VERBS.items():
        module.add_arguments(verbs.add_parser(name, help=summary, description=summary))
    options = parser.parse_args(arguments)
    return run_reporting_errors(f"epy {options.verb}", lambda: _VERBS[options.verb][0].main(options))


def run_reporting_errors(command: str, run: Callable[[], int]) -> int:
    """Returns the exit status. Errors that are not bugs in epy get no traceback."""
    try:
        return run()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would complain
        return 1
    except (CompileError, DeviceError, TimeoutError, KeyboardInterrupt) as error:
        note_script_failure(error)
        print(f"{type(error).__name__}: {error}".removesuffix(": "), file=sys.stderr)
        return INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    except (OSError, ValueError, TypeError, OverflowError) as error:
        print(f"{command}: {error}", file=sys.stderr)
        return 2
