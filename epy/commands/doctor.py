"""`epy doctor`: checks each step to a device, and prints a report to send to epy's developers."""

import argparse
import contextlib
import copy
import functools
import importlib.metadata
import importlib.util
import logging
import platform
import sys
import timeit
from collections.abc import Callable, Iterator
from typing import Any

from epy.device import Device
from epy.errors import DeviceError
from epy.firmware import shipped
from epy.profiling import count_cycles
from epy.runtime.deadlock import core_list

_SECONDS_PER_KERNEL = 20.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", metavar="NAME", help="(default: EPY_DEVICE, or the simulator)")


@contextlib.contextmanager
def _showing_steps() -> Iterator[None]:
    """Shows the steps that a board's agent logs as it gets through them."""
    logger, handler = logging.getLogger("epy.board"), logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter("ok      %(message)s"))
    logger.addHandler(handler)
    level = logger.level
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _passes(name: str, find_problem: Callable[[], str], success: str, way_round: str) -> bool:
    try:
        problem = find_problem()
    except (DeviceError, TimeoutError) as error:
        problem = f"{type(error).__name__}: {error}"
    print(f"FAILED  {name}: {problem}" if problem else f"ok      {name}: {success}", flush=True)
    if problem and way_round:
        print(f"        The way round: {way_round}.", flush=True)
    return not problem


def _self_test(device: Device) -> bool:
    from epy.commands.doctor_hardware import HARDWARE_TESTS
    from epy.commands.doctor_kernels import SELF_TESTS, SelfTest

    def on(kernel: Any) -> Any:
        return kernel.on(device=device, timeout=_SECONDS_PER_KERNEL)

    def wrong_cores(test: SelfTest) -> str:
        answers = on(test.kernel)(*copy.deepcopy(test.arguments))  # which a kernel may change
        wrong = [core for core, answer in enumerate(answers) if answer != test.expected[core]]
        return f"wrong answers from {core_list(wrong)}" if wrong else ""

    def wrong_outcome(test: Callable[..., bool]) -> str:
        return "" if test(on) else "a wrong outcome"

    outcomes = [
        _passes(test.name, functools.partial(wrong_cores, test), "right on all 16 cores", test.way_round)
        for test in SELF_TESTS
    ]
    if not all(passed or test.way_round for passed, test in zip(outcomes, SELF_TESTS, strict=True)):
        return False  # the other tests need all of that
    outcomes += [
        _passes(name, functools.partial(wrong_outcome, test), "as assumed", way_round)
        for name, test, way_round in HARDWARE_TESTS
    ]
    return all(outcomes)


def _cycles(device: Device) -> dict[str, int]:
    """The quickest core's cycles, since on a board the others also wait for the last one to be started."""
    from epy.commands.doctor_kernels import CALIBRATIONS

    cycles = {}
    for name, kernel, arguments in CALIBRATIONS:
        with count_cycles() as counted:
            kernel.on(device=device, timeout=_SECONDS_PER_KERNEL)(*copy.deepcopy(arguments))
        cycles[name] = min(filter(None, counted.cycles), default=0)
    return cycles


def _calibrate(device: Device) -> None:
    from epy.commands.doctor_kernels import nothing

    seconds = min(timeit.repeat(nothing.on(device=device), number=1, repeat=20))
    print(f"\nAn empty launch on 16 cores takes {seconds * 1000:.2f} ms, at best of 20.\n")
    is_board = device.name != "sim"
    columns = {"measured" if is_board else "simulated": _cycles(device)}
    can_compare = is_board and importlib.util.find_spec("numba")
    if can_compare:
        with Device("sim") as simulator:
            columns["simulated"] = _cycles(simulator)
    print(
        f"{'Cycles':<32}" + "".join(f"{title:>12}" for title in columns) + ("   ratio" if can_compare else "")
    )
    for name in next(iter(columns.values())):
        row = [column[name] for column in columns.values()]
        ratio = f"{row[0] / row[1]:>8.2f}" if can_compare else ""
        print(f"{name:<32}" + "".join(f"{cycles:>12,}" for cycles in row) + ratio)
    if not is_board:
        print("\nThis was the simulator. To check a board, add --device ssh://user@host.")
    elif not can_compare:
        print(
            "\nThe simulator needs Numba. For its cycles, run `epy doctor --device sim` on another computer."
        )


def main(args: argparse.Namespace) -> int:
    print(f"epy {importlib.metadata.version('epy')}, firmware {shipped().source_digest[:12]}")
    print(
        f"host: Python {platform.python_version()}, {platform.system()} on {platform.machine()}\n", flush=True
    )
    try:
        with _showing_steps(), Device(args.device) as device:
            if device.name == "python":
                raise DeviceError(
                    "the python device has no chip to check; choose sim, board or ssh://user@host"
                )
            print("ok      firmware: all 16 cores answer", flush=True)
            if not _self_test(device):
                return 1
            _calibrate(device)
    except (DeviceError, TimeoutError) as error:
        print(f"FAILED  {error}")
        return 1
    return 0
