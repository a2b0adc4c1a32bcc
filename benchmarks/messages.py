"""Simulated cycles of messages and collectives on 16 cores: the table in docs/parallel.md."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

import epy

REPEATS = 50
_LOOP = """
def repeat(times, x):
    me = coreid()
    peer = me ^ 1
    for _ in range(times):
"""


def cycles_of(statement: str, x: Any = None) -> float:
    """For one pass of a loop around the statement, on the slowest core. The loop's own cycles count too."""
    kernel = epy.offload(_LOOP + textwrap.indent(statement, " " * 8))
    kernel(1, x)  # loading the program makes the cores start at different times
    totals = []
    for times in (1, 1 + REPEATS):
        with epy.profile() as counted:
            kernel(times, x)
        totals.append(np.array(counted.cycles))
    return float(max(totals[1] - totals[0])) / REPEATS


def one_way(sent: str, target: int = 1) -> str:
    return f"if me == 0: send({sent}, {target})\nif me == {target}: y = recv(0)"


def floats(*shape: int) -> Any:
    return np.ones(shape, np.float32)


def rows() -> Iterator[tuple[str, float, int]]:
    """What was done, its cycles, and the bytes that one core got."""
    yield "sync()", cycles_of("sync()"), 0
    for operator in ("sum", "min", "max", "prod"):
        for x in (1, 1.0):
            yield f'reduce({type(x).__name__}, "{operator}")', cycles_of(f"reduce(x, {operator!r})", x), 0
    yield "bcast(float)", cycles_of("bcast(x, 0)", 1.0), 0
    yield "sendrecv(float) with a neighbour", cycles_of("sendrecv(x, peer)", 1.0), 0
    yield "sendrecv(8 floats) with a neighbour", cycles_of("sendrecv(x, peer)", floats(8)), 0
    yield "send(2,000 floats) to a neighbour", cycles_of(one_way("x"), floats(2000)), 8000
    yield "send(2,000 floats) to the far corner", cycles_of(one_way("x", 15), floats(2000)), 8000
    yield "send(a row of 1,799 floats)", cycles_of(one_way("x[1]"), floats(2, 1799)), 7196
    yield "send(a row of 3,999 uint8)", cycles_of(one_way("x[1]"), np.ones((2, 3999), np.uint8)), 3999
    yield "bcast(1,000 floats)", cycles_of("bcast(x, 0)", floats(1000)), 4000
    yield 'reduce(100 floats, "sum")', cycles_of("reduce(x, 'sum')", floats(100)), 0


if __name__ == "__main__":
    print("| Operation | Simulated cycles | Bytes a cycle |\n| --- | --- | --- |")
    with epy.Device("sim"):
        for name, cycles, size in rows():
            print(f"| `{name}` | {cycles:,.0f} | {f'{size / cycles:.2f}' if size else ''} |")
