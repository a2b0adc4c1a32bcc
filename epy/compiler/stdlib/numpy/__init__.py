"""NumPy's functions.

A test of `a.ndim`, of a dtype, or for None is decided when a function is specialised, and so picks its result's type.
"""

from epy.compiler.stdlib.numpy import linalg, making, products, random, reductions, shapes, sorting

__all__ = ["linalg", "making", "products", "random", "reductions", "shapes", "sorting"]
