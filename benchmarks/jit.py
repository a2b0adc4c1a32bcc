"""Plain programs under `@epy.jit`, beside hand-written kernels and the chip's limits. All cycles are simulated.

Each figure is for the whole call, and each result is checked against NumPy's.
Words on the command line choose the rows whose functions' names hold one of them.
"""

import itertools
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from epysim.timing import SLOW_LINK

import epy
from epy import coreid, numcores, offload, prange, sendrecv
from epy.machine.protocol import CLOCK_HZ, CORES

TILE, GRID = 32, 4  # the hand-written products give each core of a square grid one tile


class Row(NamedTuple):
    what: str
    jitted: float
    by_hand: float
    roofline: float
    unit: str


def floats(*shape: int) -> Any:
    return np.random.default_rng(1).random(shape, np.float32)


def cycles(call: Callable[[], Any], expected: Any, tolerance: float = 1e-4) -> int:
    with epy.Device("sim"), epy.profile() as p:
        np.testing.assert_allclose(call(), expected, rtol=tolerance, atol=tolerance)
    return p.duration


def link_cycles(read: int, written: int = 0) -> int:
    return (read * SLOW_LINK.read + written * SLOW_LINK.burst_write) // 8


def rates(amount: float, *durations: float) -> list[float]:
    return [amount * CLOCK_HZ / duration for duration in durations]


def heat(steps, u, v):
    for _ in range(steps):
        v[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        u, v = v, u
    return u


@offload
def heat_by_hand(steps, u):
    v, first, last = u.copy(), coreid() == 0, coreid() == numcores() - 1
    for _ in range(steps):
        for i in range(1, len(u) - 1):
            above, row, below, out = u[i - 1], u[i], u[i + 1], v[i]
            for j in range(1, len(row) - 1):
                out[j] = 0.2 * (row[j] + above[j] + below[j] + row[j - 1] + row[j + 1])
        for phase in range(2):
            if (coreid() + phase) % 2 and not first:
                sendrecv(v[1], coreid() - 1, out=v[0])
            elif not (coreid() + phase) % 2 and not last:
                sendrecv(v[-2], coreid() + 1, out=v[-1])
        u, v = v, u
    return u[0 if first else 1 : len(u) if last else -1], u, v  # so that no change goes back to the argument


def stencil() -> Row:
    u, steps = floats(128, 128), 500
    expected, flops = heat(steps, u.copy(), u.copy()), 5 * 126 * 126 * steps
    jitted = cycles(lambda: epy.jit(heat)(steps, u.copy(), u.copy()), expected)
    by_hand = cycles(
        lambda: np.vstack([own[0] for own in heat_by_hand(steps, epy.split(u.copy(), overlap=1))]), expected
    )
    least = flops / CORES + link_cycles(u.nbytes, u.nbytes)  # none of its operations fuse
    return Row(
        "A 5-point heat stencil, 128x128, 500 steps", *rates(flops / 1e9, jitted, by_hand, least), "GFLOPS"
    )


def pass_on(tile, rows, columns):
    """Each core's tile goes that far up and to the left, round the grid, four rows at a time, for lack of room."""
    row, column = coreid() // GRID, coreid() % GRID
    to = (row - rows) % GRID * GRID + (column - columns) % GRID
    source = (row + rows) % GRID * GRID + (column + columns) % GRID
    for at in range(0, TILE * (to != coreid()), 4):
        part = sendrecv(tile[at : at + 4], to, source=source)
        for i in range(4):
            for j in range(TILE):
                tile[at + i, j] = part[i, j]
        del part


def add_product(total, left, right):
    """Cannon's method, on one block of 128x128 whose tiles are skewed."""
    for _ in range(GRID):
        for at in range(0, TILE, 4):
            part = left[at : at + 4] @ right
            for i in range(4):
                for j in range(TILE):
                    total[at + i, j] += part[i, j]
            del part
        pass_on(left, 0, 1)
        pass_on(right, 1, 0)


@offload
def product_by_hand(is_first):
    global total_tile, left_tile, right_tile
    if is_first:
        total_tile.fill(0.0)
    add_product(total_tile, left_tile, right_tile)


def tiles_of(block, rows, columns):
    """For `epy.split`. Each row of tiles is turned left by `rows` times its number, and each column likewise up."""
    tiles = block.reshape(GRID, TILE, GRID, TILE).swapaxes(1, 2)
    places = [divmod(core, GRID) for core in range(CORES)]
    return epy.split(np.vstack([tiles[(i + j * columns) % GRID, (j + i * rows) % GRID] for i, j in places]))


def block_of(tiles):
    return np.block([tiles[row : row + GRID] for row in range(0, CORES, GRID)])


def product_from_dram() -> Row:
    a, b = floats(2, 512, 512)

    def by_hand() -> Any:
        blocks = [slice(at, at + GRID * TILE) for at in range(0, len(a), GRID * TILE)]
        product = np.empty_like(a)
        total, left, right = (
            epy.define_on_device(f"{name}_tile", floats(TILE, TILE)) for name in ("total", "left", "right")
        )
        for i, j in itertools.product(blocks, blocks):
            for k in blocks:
                epy.copy_to_device(left, tiles_of(a[i, k], 1, 0))
                epy.copy_to_device(right, tiles_of(b[k, j], 0, 1))
                product_by_hand(k.start == 0)
            product[i, j] = block_of(epy.copy_from_device(total))
        return product

    jitted = cycles(lambda: epy.jit(lambda a, b: a @ b)(a, b), a @ b)
    least = link_cycles(2 * a.nbytes * len(a) // (GRID * TILE), a.nbytes)  # in blocks of 128x128
    return Row(
        "`a @ b`, 512x512", *rates(2 * len(a) ** 3 / 1e9, jitted, cycles(by_hand, a @ b), least), "GFLOPS"
    )


def power(steps, a, b):
    for _ in range(steps):
        a = a @ b
    return a


@offload
def power_by_hand(steps, left, right):
    total = np.empty_like(left)
    for _ in range(steps):
        pass_on(left, 0, coreid() // GRID)
        total.fill(0.0)
        add_product(total, left, right)
        left, total = total, left
    return left


def repeated_product() -> Row:
    a, b, steps = floats(128, 128), floats(128, 128) / 64, 50
    expected, flops = power(steps, a, b), 2 * 128**3 * steps

    def by_hand() -> Any:
        return block_of(power_by_hand(steps, tiles_of(a, 0, 0), tiles_of(b, 0, 1)))

    jitted = cycles(lambda: epy.jit(power)(steps, a, b), expected)
    least = flops / (2 * CORES) + link_cycles(2 * a.nbytes, a.nbytes)
    return Row(
        "`a = a @ b`, 128x128, 50 times",
        *rates(flops / 1e9, jitted, cycles(by_hand, expected), least),
        "GFLOPS",
    )


def fused_sum() -> Row:
    def total(a, b, c):
        return np.sum(a * b + c)

    a, b, c = floats(3, 500_000)
    expected, size = total(a, b, c), 3 * a.nbytes
    jitted = cycles(lambda: epy.jit(total)(a, b, c), expected)
    by_hand = cycles(lambda: sum(offload(total).stream(epy.zipped(a, b, c), progress=False)), expected)
    what = "`np.sum(a * b + c)`, 500,000 floats each"
    return Row(what, *rates(size / 1e6, jitted, by_hand, link_cycles(size)), "MB/s")


def escapes(y, out):
    for column in range(len(out)):
        x, real, imaginary, count = 3 * column / len(out) - 2.2, 0.0, 0.0, 0
        while count < 255 and real * real + imaginary * imaginary < 4:
            real, imaginary, count = (
                real * real - imaginary * imaginary + x,
                2 * real * imaginary + y,
                count + 1,
            )
        out[column] = count


def mandelbrot(picture):
    for row in prange(len(picture)):
        escapes(2.4 * row / len(picture) - 1.2, picture[row])
    return picture


@offload
def mandelbrot_by_hand(side):
    rows = np.zeros((side // numcores(), side), np.uint8)
    for n in range(len(rows)):
        escapes(2.4 * (n * numcores() + coreid()) / side - 1.2, rows[n])
    return rows


def against_one_core(what: str, function: Any, make: Callable[[], Any], by_hand: Any, expected: Any) -> Row:
    one, jitted = (
        cycles(lambda n=n: epy.jit(function, target=range(n))(*make()), expected) for n in (1, CORES)
    )
    return Row(what, one / jitted, one / cycles(by_hand, expected), CORES, "times one core")


def picture() -> Row:
    side = 256
    with epy.Device("sim"):  # points at the edge of the set depend on the rounding
        expected = epy.jit(mandelbrot)(np.zeros((side, side), np.uint8))
    assert (expected == mandelbrot(np.zeros_like(expected))).mean() > 0.99
    return against_one_core(
        "Mandelbrot with `prange`, 256x256",
        mandelbrot,
        lambda: [np.zeros_like(expected)],
        lambda: np.stack(mandelbrot_by_hand(side), 1).reshape(side, side),
        expected,
    )


def pulls(own, bodies, out):
    for i in prange(len(own)):
        x, y, z, ax, ay, az = own[i, 0], own[i, 1], own[i, 2], 0.0, 0.0, 0.0
        for j in range(len(bodies)):
            dx, dy, dz = bodies[j, 0] - x, bodies[j, 1] - y, bodies[j, 2] - z
            square = dx * dx + dy * dy + dz * dz + 0.01
            strength = bodies[j, 3] / (square * math.sqrt(square))
            ax, ay, az = ax + strength * dx, ay + strength * dy, az + strength * dz
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az
    return out


def n_body() -> Row:
    bodies = floats(1024, 4) * np.float32([1, 1, 1, 1 / 1024])
    gaps = bodies[None, :, :3] - bodies[:, None, :3]
    expected = (gaps * (bodies[:, 3] / ((gaps**2).sum(2) + 0.01) ** 1.5)[..., None]).sum(1)
    by_hand = offload(lambda own, bodies: pulls(own, bodies, np.zeros((len(own), 3))))
    return against_one_core(
        "All-pairs n-body, 1,024 bodies",
        lambda bodies, out: pulls(bodies, bodies, out),
        lambda: [bodies, np.zeros((1024, 3), np.float32)],
        lambda: np.vstack(by_hand(epy.split(bodies.copy()), bodies)),
        expected,
    )


if __name__ == "__main__":
    print("| Program | `@epy.jit` | By hand | Roofline | Unit |\n| --- | ---: | ---: | ---: | --- |")
    for measure in (stencil, product_from_dram, repeated_product, fused_sum, picture, n_body):
        if not sys.argv[1:] or any(word in measure.__name__ for word in sys.argv[1:]):
            what, *figures, unit = measure()
            print(f"| {what} | {' | '.join(f'{figure:.3g}' for figure in figures)} | {unit} |", flush=True)
