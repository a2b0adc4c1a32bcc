"""NumPy's functions.

A test of `a.ndim`, of a dtype, or for None is decided when a function is specialised, and so picks its result's type.
"""

from epy.compiler.stdlib.numpy import (
    fft,
    generators,
    linalg,
    making,
    products,
    random,
    reductions,
    shapes,
    signals,
    sorting,
    statistics,
    wide,
)

__all__ = [
    "fft",
    "generators",
    "linalg",
    "making",
    "products",
    "random",
    "reductions",
    "shapes",
    "signals",
    "sorting",
    "statistics",
    "wide",
]
