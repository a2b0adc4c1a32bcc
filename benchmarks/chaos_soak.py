"""Runs the messaging, launch and memory tests under many seeds of the simulator's chaos mode.

Each seed takes the next few tests of each of the three kinds, so that all tests come round many times.
"""

import argparse
import collections
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PATHS = ["tests/parallel", "tests/memory", "tests/host/test_kernels.py"]
LAUNCH_FILES = ("test_launches.py", "test_kernels.py")
TESTS_PER_SEED = {"messaging": 2, "launch": 1, "memory": 1}


def kind_of(test: pytest.Function) -> str:
    if test.path.parent.name == "memory":
        return "memory"
    return "launch" if test.path.name in LAUNCH_FILES else "messaging"


def feels_chaos(test: pytest.Function) -> bool:
    """Whether a test runs on a chip that `--epy-chaos` applies to."""
    on_python = hasattr(test, "callspec") and test.callspec.params.get("device_name") == "python"
    return "open_device" in test.fixturenames and not on_python


class Soak:
    """A pytest plugin that takes over the loop which runs the tests."""

    def __init__(self, seeds: range, everything: bool) -> None:
        self.seeds = seeds
        self.everything = everything
        self.kinds: dict[str, list[pytest.Function]] = {kind: [] for kind in TESTS_PER_SEED}
        self.runs: collections.Counter[str] = collections.Counter()
        self.failures: list[tuple[int, str]] = []
        self.seed = seeds.start

    def share(self, seed: int) -> Iterator[pytest.Function]:
        for kind, tests in self.kinds.items():
            count = len(tests) if self.everything else TESTS_PER_SEED[kind]
            yield from (tests[(seed * count + index) % len(tests)] for index in range(count))

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            raise session.Interrupted("the tests could not be collected")
        for test in session.items:
            if isinstance(test, pytest.Function) and feels_chaos(test):
                self.kinds[kind_of(test)].append(test)
        for seed in self.seeds:
            session.config.option.epy_chaos = self.seed = seed
            tests = list(self.share(seed))
            # With no next test, pytest drops every fixture, and so the devices that have this seed.
            for test, following in zip(tests, [*tests[1:], None], strict=True):
                test.ihook.pytest_runtest_protocol(item=test, nextitem=following)
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.failures.append((self.seed, report.nodeid))
        elif report.when == "call" and report.passed:
            self.runs[report.nodeid] += 1

    def summary(self) -> Iterator[str]:
        for kind, tests in self.kinds.items():
            passes = [self.runs[test.nodeid] for test in tests] or [0]
            yield f"{kind}: {len(tests)} tests, each passed under {min(passes)} to {max(passes)} seeds"
        yield f"{self.runs.total()} passed and {len(self.failures)} failed, under {len(self.seeds)} seeds"
        for seed, name in self.failures:
            yield f"to repeat: pytest --epy-chaos={seed} '{name}'"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, metavar="N", help="how many seeds (1,000)")
    parser.add_argument("--first", type=int, default=1, metavar="SEED", help="the first of them (1)")
    parser.add_argument("--everything", action="store_true", help="run every test under every seed")
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    soak = Soak(range(options.first, options.first + options.seeds), options.everything)
    os.chdir(ROOT)
    status = pytest.main(["-q", "-o", "console_output_style=classic", *PATHS], plugins=[soak])
    print(*soak.summary(), f"{time.process_time():.0f} s of processor time", sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
