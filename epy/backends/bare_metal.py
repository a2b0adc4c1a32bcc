"""Runs any Epiphany ELF on the simulator, with its standard streams on ours."""

import sys

from epysim import CLOCK_HZ, Chip, Console, CoreFault, ElfError

NO_LIMIT = 1 << 56
# As timeout(1) has them, to stay clear of the statuses that programs use.
OUT_OF_CYCLES = 124
FAILED = 125


def execute(file: str, cores: list[int], max_cycles: int | None, stats: bool, trace: bool) -> int:
    """Returns the exit status."""
    console = Console(sys.stdin.buffer, sys.stdout.buffer, sys.stderr.buffer)
    chip = Chip(on_trap=console)
    try:
        chip.load(file, cores)
    except OSError as error:
        return _complain(f"cannot read {file}: {error.strerror}")
    except ElfError as error:
        return _complain(str(error))
    try:
        is_running = _run(chip, cores, max_cycles, trace)
    except CoreFault as fault:
        return _complain(str(fault))
    finally:
        if stats:
            _print_stats(chip, cores)

    if is_running and max_cycles is not None:
        return _complain(f"stopped at the limit of {max_cycles} cycles", OUT_OF_CYCLES)
    failures = [status for _, status in sorted(console.statuses.items()) if status]
    if failures:
        return failures[0] % 256 or 1
    for core in cores:
        if core not in console.statuses:
            return _complain(_why_stuck(chip, core))
    return 0


def _run(chip: Chip, cores: list[int], max_cycles: int | None, trace: bool) -> bool:
    """Return whether the limit ended the run."""
    limit = NO_LIMIT if max_cycles is None else max_cycles
    for core in cores:
        chip.start(core)
    if not trace:
        return chip.run(limit)
    for cycle, core, pc, text, symbol in chip.trace(limit):
        print(f"{cycle:10} core {core:<2} {pc:08x}  {text:<28}{symbol}".rstrip(), file=sys.stderr)
    return chip.run(0)


def _print_stats(chip: Chip, cores: list[int]) -> None:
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
