"""What moving data costs, beside the least that the chip allows. All cycles are simulated.

To add a row, write a function that checks its result and returns a `Row`, and mark it with `@row`.
Words on the command line choose the functions whose names hold one of them.
"""

import runpy
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from epysim.timing import SLOW_LINK

import epy
from epy import offload
from epy.machine.protocol import CLOCK_HZ, CORES

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent / "examples"
ROWS = []


class Row(NamedTuple):
    what: str
    measured: float
    limit: float | None  # the best that the link allows, if it sets a limit
    unit: str = "cycles"


def row(function):
    ROWS.append(function)
    return function


def link_cycles(read=0, written=0):
    """For which those bytes hold the link to DRAM, if each crosses it once and the writes go in bursts."""
    return (read * SLOW_LINK.read + written * SLOW_LINK.burst_write) // 8


def random_floats(*shape):
    return np.random.default_rng(1).random(shape, np.float32)


TABLE = random_floats(4096)


@row
def argument():
    with epy.profile() as p:
        assert offload(lambda a: a[-1])(TABLE) == [TABLE[-1]] * CORES
    return Row("A 16 KB argument to 16 cores", p.duration, link_cycles(TABLE.nbytes))


@row
def host_variable():
    with epy.profile() as p:
        assert offload(lambda i: TABLE[i])(7) == [TABLE[7]] * CORES
    return Row("A 16 KB host variable to 16 cores", p.duration, link_cycles(TABLE.nbytes))


@row
def copy_to_device():
    epy.define_on_device("kept", None)
    with epy.profile() as p:
        epy.copy_to_device("kept", TABLE)
    np.testing.assert_array_equal(epy.copy_from_device("kept"), [TABLE] * CORES)
    return Row("`copy_to_device` of 16 KB to 16 cores", p.duration, link_cycles(TABLE.nbytes))


@row
def code():
    steps = "".join(f"    n = (n ^ {step}) + 1\n" for step in range(650))
    kernel = offload(f"def long(n):\n{steps}    return n")
    with epy.profile() as p:
        assert kernel(1) == [kernel.py_func(1)] * CORES
    size = len(next(iter(p._tally.programs)).data)
    return Row(f"{size / 1024:.0f} KB of code to 16 cores", p.duration, link_cycles(size))


@row
def results():
    pieces = epy.define_on_device("pieces", epy.split(TABLE))
    with epy.profile() as p:
        np.testing.assert_array_equal(np.concatenate(epy.copy_from_device(pieces)), TABLE)
    return Row("16 KB back from 16 cores", p.duration, link_cycles(written=TABLE.nbytes))


@row
def matrix_product():
    multiply = runpy.run_path(str(EXAMPLES / "matrix_product.py"))["multiply"]
    a, b = random_floats(2, 64, 64)
    with epy.profile() as p:
        np.testing.assert_allclose(np.vstack(multiply(epy.split(a), b)), a @ b, rtol=1e-5)
    what = f"The demo's matrix product, whose kernel takes {max(p.cycles):,}"
    return Row(what, p.duration, link_cycles(a.nbytes + b.nbytes, a.nbytes))


@offload
def fir(samples, taps):
    out = np.zeros(len(samples) - len(taps) + 1, np.float32)
    for i in range(len(out)):
        total = 0.0
        for k in range(len(taps)):
            total += samples[i + k] * taps[k]
        out[i] = total
    return out


def streamed(count):
    samples, taps = random_floats(64_000), random_floats(count)
    with epy.profile() as p:
        filtered = np.concatenate(list(fir.stream(samples, taps, overlap=len(taps) - 1)))
    np.testing.assert_allclose(filtered, np.correlate(samples, taps), rtol=1e-5)
    what = f"A {count}-tap filter streamed over 64,000 samples, whose kernels take {sum(p.cycles) // CORES:,} a core"
    return Row(what, p.duration, link_cycles(samples.nbytes, filtered.nbytes))


@row
def streamed_filter():
    return streamed(32)


@row
def streamed_copy():
    samples, taps = random_floats(64_000), random_floats(32)
    copy = offload(lambda samples, taps: samples[len(taps) - 1 :].copy())
    with epy.profile() as p:
        copied = np.concatenate(list(copy.stream(samples, taps, overlap=len(taps) - 1)))
    np.testing.assert_array_equal(copied, samples[len(taps) - 1 :])
    return Row("The same stream's transfers alone", p.duration, link_cycles(samples.nbytes, copied.nbytes))


@row
def streamed_longer_filter():
    return streamed(64)


def _total(a):
    total = 0
    for i in range(len(a)):
        total += a[i]
    return total


def _fill(a):
    for i in range(len(a)):
        a[i] = i & 127


def plain_loop(writes, dtype):
    """Over 64 KB."""
    data = (np.arange(65536 // np.dtype(dtype).itemsize) & 127).astype(dtype)
    table = epy.shared(np.zeros_like(data) if writes else data)
    with epy.profile() as p:
        (result,) = offload(_fill if writes else _total, target=0)(table)
    assert np.array_equal(table, data) and result == (None if writes else data.sum())
    what = (
        f"One core's plain loop that {'fills' if writes else 'sums'} a shared `{dtype}` array, in the kernel"
    )
    least = link_cycles(written=data.nbytes) if writes else link_cycles(data.nbytes)
    return Row(what, *(data.nbytes * CLOCK_HZ / 1e6 / cycles for cycles in (p.cycles[0], least)), "MB/s")


@row
def loop_reading_floats():
    return plain_loop(False, "float32")


@row
def loop_reading_bytes():
    return plain_loop(False, "uint8")


@row
def loop_writing_floats():
    return plain_loop(True, "float32")


@row
def loop_writing_bytes():
    return plain_loop(True, "uint8")


@row
def tiles():
    @offload(target=0)
    def total(a):
        tile, other = np.zeros((32, 32), np.int32), np.zeros((32, 32), np.int32)
        copy, found = epy.copy_async(tile, a[:32, :32]), 0
        for n in range(1, 17):
            copy.wait()
            if n < 16:
                i, j = n // 4 * 32, n % 4 * 32
                copy = epy.copy_async(other, a[i : i + 32, j : j + 32])
            found += _total(tile.ravel())
            tile, other = other, tile
        return found

    data = np.arange(128 * 128, dtype=np.int32).reshape(128, 128)
    table = epy.shared(data)
    with epy.profile() as p:
        assert total(table) == [data.sum()]
    rates = (data.nbytes * CLOCK_HZ / 1e6 / cycles for cycles in (p.cycles[0], link_cycles(data.nbytes)))
    return Row("One core sums 32x32 tiles that `copy_async` brings, in the kernel", *rates, "MB/s")


def _in_a_loop(statement, *arguments):
    return runpy.run_path(str(HERE / "messages.py"))["cycles_of"](statement, *arguments)


@row
def reduce_array():
    rows = random_floats(CORES, 600)
    totals = offload(lambda own: epy.reduce(own, "sum"))(epy.split(rows.ravel()))
    np.testing.assert_allclose(totals, [rows.sum(0)] * CORES, rtol=1e-5)
    return Row("`reduce` of 600 floats, in the kernel", _in_a_loop("reduce(x, 'sum')", rows[0]), None)


@row
def bcast_array():
    rows = random_floats(CORES, 600)
    copies = offload(lambda own: epy.bcast(own, 0))(epy.split(rows.ravel()))
    np.testing.assert_array_equal(copies, [rows[0]] * CORES)
    return Row("`bcast` of 600 floats, in the kernel", _in_a_loop("bcast(x, 0)", rows[0]), None)


@row
def reduce_by_name():
    assert offload(lambda name: epy.reduce(0.5, name))("sum") == [CORES / 2] * CORES
    more = _in_a_loop("reduce(x, out)", 0.5, "sum") - _in_a_loop("reduce(x, 'sum')", 0.5)
    return Row("A `reduce` whose operator is not a literal, beyond one whose is", more, None)


@row
def jacobi():
    scaling = runpy.run_path(str(HERE / "scaling.py"))
    one, sixteen = scaling["cycles"](scaling["jacobi"], (1000, 1000))
    return Row("Jacobi's method on 16 cores, in the kernel", one / sixteen, None, "times one core")


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


@row
def recursion():
    with epy.profile() as p:
        assert offload(fib, target=0)(18) == [fib(18)]
    return Row("A call of `fib`, in the kernel", p.cycles[0] / (2 * fib(19) - 1), None)


def shown(figure):
    return "" if figure is None else f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


if __name__ == "__main__":
    print("| Work | Simulated | The link's limit | Unit |\n| --- | ---: | ---: | --- |")
    for measure in ROWS:
        if not sys.argv[1:] or any(word in measure.__name__ for word in sys.argv[1:]):
            with epy.Device("sim"):
                what, measured, limit, unit = measure()
            print(f"| {what} | {shown(measured)} | {shown(limit)} | {unit} |", flush=True)
