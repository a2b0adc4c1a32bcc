"""NumPy on one core, in simulated cycles in the kernel: expressions beside the same loops by hand, and products."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

import epy
from epy.profiling import count_cycles

HERTZ = 600e6
_random = np.random.default_rng(0)


def floats(*shape: int) -> Any:
    return _random.normal(size=shape).astype(np.float32)


def triad(a: Any, b: Any, c: Any) -> None:
    a[:] = b + 2.5 * c


def triad_by_hand(a: Any, b: Any, c: Any) -> None:
    for i in range(len(a)):
        a[i] = b[i] + 2.5 * c[i]


def smooth(a: Any, b: Any) -> None:
    b[1:-1] = 0.25 * (a[:-2] + a[2:]) + 0.5 * a[1:-1]


def smooth_by_hand(a: Any, b: Any) -> None:
    for i in range(1, len(a) - 1):
        b[i] = 0.25 * (a[i - 1] + a[i + 1]) + 0.5 * a[i]


def stencil(a: Any, b: Any) -> None:
    b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])


def stencil_by_hand(a: Any, b: Any) -> None:
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            b[i, j] = 0.25 * (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])


def rectify(a: Any, bias: Any) -> None:
    a[:] = np.where(a + bias > 0, a + bias, 0)


def rectify_by_hand(a: Any, bias: Any) -> None:
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            a[i, j] = a[i, j] + bias[j] if a[i, j] + bias[j] > 0 else 0.0


EXPRESSIONS = [
    (triad, triad_by_hand, [floats(1500), floats(1500), floats(1500)]),
    (smooth, smooth_by_hand, [floats(2000), floats(2000)]),
    (stencil, stencil_by_hand, [floats(44, 44), floats(44, 44)]),
    (rectify, rectify_by_hand, [floats(60, 60), floats(60)]),
]


def cycles(function: Callable[..., Any], arguments: list[Any]) -> int:
    """Of a call that gives what NumPy does, on a new device, so that its data always lies in the same banks."""
    own, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
    with epy.Device("sim"), count_cycles() as counted:
        (result,) = epy.offload(function, target=0)(*own)
    for got, expected in zip([result, *own], [function(*theirs), *theirs], strict=True):
        if expected is not None:
            np.testing.assert_allclose(got, expected, atol=1e-4)
    return int(counted.cycles[0])


def product_gflops(rows: int, inner: int, columns: int) -> float:
    taken = cycles(lambda a, b: a @ b, [floats(rows, inner), floats(inner, columns)])
    return 2 * rows * inner * columns * HERTZ / taken / 1e9


def convolution_gflops(samples: int, taps: int) -> float:
    taken = cycles(lambda a, v: np.convolve(a, v), [floats(samples), floats(taps)])
    return 2 * samples * taps * HERTZ / taken / 1e9


def main() -> None:
    print("Simulated cycles in the kernel, on one core.")
    for expression, by_hand, arguments in EXPRESSIONS:
        own, loops = cycles(expression, arguments), cycles(by_hand, arguments)
        print(f"{expression.__name__}: {own:,} as an expression, {loops:,} by hand, {own / loops:.2f} times")
    for sizes in [(32, 32, 32), (31, 29, 33)]:
        print(f"a @ b at {'x'.join(map(str, sizes))}: {product_gflops(*sizes):.2f} GFLOPS")
    print(f"np.convolve of 2,000 samples with 32 taps: {convolution_gflops(2000, 32):.2f} GFLOPS")


if __name__ == "__main__":
    main()
