"""Seconds to compile long kernels of several shapes, at a usual size and at ten times that."""

import time
from collections.abc import Callable

import epy

USUAL = 50  # lines


def straight(lines: int) -> str:
    return "    x = n\n" + "".join(f"    x = x * 3 % {i + 2}\n" for i in range(lines)) + "    return x"


def many_ifs(lines: int) -> str:
    tests = "".join(f"        if i == {i}:\n            x += {i}\n" for i in range(lines // 2))
    return f"    x = 0\n    for i in range(n):\n{tests}    return x"


def chain(lines: int, passed: str = "{}") -> str:
    """A float enters at the end of the loop, and moves up one line in each iteration."""
    starts = "".join(f"    v{i} = 1\n" for i in range(lines + 1))
    moves = "".join(f"        v{i} = {passed.format(f'v{i + 1}')}\n" for i in range(lines))
    return f"{starts}    for _ in range(n):\n{moves}        v{lines} = 0.5\n    return v0"


def chain_of_sums(lines: int) -> str:
    return chain(lines, "{} + 1")


def seconds(shape: Callable[[int], str], lines: int) -> float:
    """The least processor time of three first calls."""
    times = []
    for attempt in range(3):
        start = time.process_time()
        epy.offload(f"def kernel{attempt}(n):\n{shape(lines)}", target=0)(1)
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    print(f"| Shape | {USUAL} lines | {10 * USUAL} lines | Ratio |\n| --- | --- | --- | --- |")
    with epy.Device("sim"):
        for shape in straight, many_ifs, chain, chain_of_sums:
            short, long = seconds(shape, USUAL), seconds(shape, 10 * USUAL)
            print(f"| `{shape.__name__}` | {short:.3f} s | {long:.2f} s | {long / short:.0f} |")
