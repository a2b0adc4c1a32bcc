"""Simulated cycles of messages and collectives on 16 cores: the table in docs/parallel.md."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

import epy

REPEATS = 50
_LOOP = """
def repeat(times, x, out):
    me = coreid()
    peer = me ^ 1
    for _ in range(times):
"""


def cycles_of(statement: str, x: Any = None, out: Any = None) -> float:
    """For one pass of a loop around the statement, on the slowest core. The loop's own cycles count too."""
    kernel = epy.offload(_LOOP + textwrap.indent(statement, " " * 8))
    kernel(1, x, out)  # loading the program makes the cores start at different times
    totals = []
    for times in (1, 1 + REPEATS):
        with epy.profile() as counted:
            kernel(times, x, out)
        totals.append(np.array(counted.cycles))
    return float(max(totals[1] - totals[0])) / REPEATS


def one_way(sent: str, target: int = 1) -> str:
    return f"if me == 0: send({sent}, {target})\nif me == {target}: y = recv(0)"


def floats(*shape: int) -> Any:
    return np.ones(shape, np.float32)


def rows() -> Iterator[tuple[str, float, int]]:
    """What was done, its cycles, and the bytes that one core got."""
    yield "sync()", cycles_of("sync()"), 0
    for operator in ("sum", "min", "prod"):
        for x in (1, 1.0):
            yield f'reduce({type(x).__name__}, "{operator}")', cycles_of(f"reduce(x, {operator!r})", x), 0
    yield "reduce(float, name)", cycles_of("reduce(x, out)", 1.0, "sum"), 0
    yield 'reduce((float, int), "sum")', cycles_of("a, b = reduce((x, me), 'sum')", 1.0), 0
    yield "bcast(float)", cycles_of("bcast(x, 0)", 1.0), 0
    yield "allgather(float)", cycles_of("allgather(x)", 1.0), 0
    yield "with lock(0), from the far corner", cycles_of("if me == 15:\n with epy.lock(0): pass"), 0
    yield "sendrecv(float)", cycles_of("sendrecv(x, peer)", 1.0), 0
    for what, x in (
        ("8 floats", floats(8)),
        ("128 floats", floats(128)),
        ("16 by 16 floats", floats(16, 16)),
    ):
        yield f"sendrecv({what})", cycles_of("sendrecv(x, peer)", x), x.nbytes
        yield f"sendrecv({what}, out=)", cycles_of("sendrecv(x, peer, out=out)", x, x.copy()), x.nbytes
    yield "send(2,000 floats)", cycles_of(one_way("x"), floats(2000)), 8000
    yield "send(2,000 floats) to the far corner", cycles_of(one_way("x", 15), floats(2000)), 8000
    yield "send(a row of 1,799 floats)", cycles_of(one_way("x[1]"), floats(2, 1799)), 7196
    yield "send(a row of 3,999 uint8)", cycles_of(one_way("x[1]"), np.ones((2, 3999), np.uint8)), 3999
    for count in (4, 600):
        x = floats(count)
        yield f"bcast({count} floats, out=)", cycles_of("bcast(x, 0, out=out)", x, x.copy()), x.nbytes
        summing = cycles_of("reduce(x, 'sum', out=out)", x, x.copy())
        yield f'reduce({count} floats, "sum", out=)', summing, x.nbytes
    yield 'reduce(600 floats, "max")', cycles_of("reduce(x, 'max')", x), x.nbytes
    yield 'reduce(600 ints, "sum")', cycles_of("reduce(x, 'sum')", x.astype(np.int32)), x.nbytes
    yield 'reduce(a list of 600 floats, "sum")', cycles_of("reduce(x, 'sum')", x.tolist()), x.nbytes
    yield "allgather(64 floats, out=)", cycles_of("allgather(x, out=out)", floats(64), floats(1024)), 4096


if __name__ == "__main__":
    print("| Operation | Simulated cycles | Bytes a cycle |\n| --- | --- | --- |")
    with epy.Device("sim"):
        for name, cycles, size in rows():
            print(f"| `{name}` | {cycles:,.0f} | {f'{size / cycles:.2f}' if size else ''} |")
