"""Run any Epiphany ELF on the simulator."""

from __future__ import annotations

import argparse
import re
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from epysim import Chip

CORES = 16
NO_LIMIT = 1 << 56
# As timeout(1) has them, to stay clear of the statuses that programs use.
OUT_OF_CYCLES = 124
FAILED = 125


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE.elf", help="an executable for the Epiphany-III")
    parser.add_argument(
        "--target", type=_cores, default=[0], metavar="CORES", help="such as 3, 0,5, 4-7 or all (default: 0)"
    )
    parser.add_argument("--max-cycles", type=_cycles, metavar="N", help="give up after N simulated cycles")
    parser.add_argument("--stats", action="store_true", help="print cycles and event counts on stderr")
    parser.add_argument("--trace", action="store_true", help="print each instruction on stderr")


def main(args: argparse.Namespace) -> int:
    import epysim

    console = epysim.Console(sys.stdin.buffer, sys.stdout.buffer, sys.stderr.buffer)
    chip = epysim.Chip(on_trap=console)
    try:
        chip.load(args.file, args.target)
    except OSError as error:
        return _complain(f"cannot read {args.file}: {error.strerror}")
    except epysim.ElfError as error:
        return _complain(str(error))
    try:
        is_running = _run(chip, args)
    except epysim.CoreFault as fault:
        return _complain(str(fault))
    finally:
        if args.stats:
            _print_stats(chip, args.target)

    if is_running and args.max_cycles is not None:
        return _complain(f"stopped at the limit of {args.max_cycles} cycles", OUT_OF_CYCLES)
    failures = [status for _, status in sorted(console.statuses.items()) if status]
    if failures:
        return failures[0] % 256 or 1
    for core in args.target:
        if core not in console.statuses:
            return _complain(_why_stuck(chip, core))
    return 0


def _cores(text: str) -> list[int]:
    cores: set[int] = set()
    for part in (f"0-{CORES - 1}" if text == "all" else text).split(","):
        found = re.fullmatch(r"(\d{1,2})(?:-(\d{1,2}))?", part.strip())
        if not found or not int(found[1]) <= int(found[2] or found[1]) < CORES:
            raise argparse.ArgumentTypeError(
                f"{part!r} is not a core or a range of cores within 0-{CORES - 1}"
            )
        cores.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return sorted(cores)


def _cycles(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of cycles")
    return int(text)


def _run(chip: Chip, args: argparse.Namespace) -> bool:
    """Return whether the limit ended the run."""
    limit = NO_LIMIT if args.max_cycles is None else args.max_cycles
    for core in args.target:
        chip.start(core)
    if not args.trace:
        return chip.run(limit)
    for cycle, core, pc, text, symbol in chip.trace(limit):
        print(f"{cycle:10} core {core:<2} {pc:08x}  {text:<28}{symbol}".rstrip(), file=sys.stderr)
    return chip.run(0)


def _print_stats(chip: Chip, cores: list[int]) -> None:
    from epysim import CLOCK_HZ

    print(f"{chip.cycle} simulated cycles, {chip.cycle / CLOCK_HZ * 1e3:.3f} ms", file=sys.stderr)
    for core in cores:
        counters = chip.counters(core)
        del counters["lowest_sp"]
        shown = [f"{count} {name.replace('_', ' ')}" for name, count in counters.items() if count]
        print(f"core {core}: {', '.join(shown)}", file=sys.stderr)


def _why_stuck(chip: Chip, core: int) -> str:
    reasons = {
        "idle": "is asleep, and nothing is left to wake it",
        "halted": "has halted on a breakpoint or an unknown trap",
        "running": "is in a loop that nothing is left to end",
    }
    return f"core {core} at {chip.registers(core)['pc']:#x} {reasons[chip.state(core)]}"


def _complain(message: str, status: int = FAILED) -> int:
    print(f"epy exec: {message}", file=sys.stderr)
    return status
