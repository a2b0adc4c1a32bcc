"""`numpy.linalg`, for one matrix at a time."""

import math
from typing import Any

import numpy as np

from epy.compiler.stdlib.numpy.elements import divide, power, sqrt
from epy.compiler.stdlib.numpy.reductions import reduced, squared_size
from epy.compiler.stdlib.registry import Flag, implements


def _norm(items: Any, order: Any) -> Any:
    largest = 0.0
    for item in items:
        largest = np.maximum(largest, abs(item * 1.0))
    if order is None:
        if not 0 < largest < math.inf:
            return largest
        # Scaled, since a float32's squares overflow long before a double's.
        return largest * sqrt(float(sum(squared_size(item / largest) for item in items)))
    if order == math.inf:
        return largest
    if not order > 0:
        raise ValueError("in a kernel, the order of a norm is positive")
    return power(
        float(sum(power(abs(item * 1.0), float(order)) for item in items)), divide(1.0, float(order))
    )


@implements("numpy.linalg.norm")
def norm(x: Any, /, ord: Any = None, axis: Any = None, keepdims: Flag = None) -> Any:
    if ord is not None:
        is_of_matrix = isinstance(axis, tuple) or (axis is None and np.asarray(x).ndim != 1)
        if isinstance(ord, str) and ord == "fro" and is_of_matrix:
            return reduced(_norm, x, axis, keepdims, np.float32)
        if isinstance(ord, str) or is_of_matrix:
            raise ValueError(
                "in a kernel, a matrix has only the norm 'fro', and a vector's order is a number"
            )
    return reduced(_norm, x, axis, keepdims, np.float32, ord)


def _square(a: Any, like: Any = 1.0) -> Any:
    """A copy, in floats or complex numbers."""
    out = np.array(a, np.result_type(a, like))
    if out.ndim != 2 or out.shape[0] != out.shape[1]:
        raise np.linalg.LinAlgError("in a kernel, this takes one square matrix")
    return out


@implements("numpy.linalg.cholesky")
def cholesky(a: Any, /) -> Any:
    out = _square(a)
    for i in range(len(out)):
        for j in range(i + 1):
            rest = out[i, j]
            for k in range(j):
                rest -= out[i, k] * out[j, k].conjugate()
            if i == j and not rest.real > 0:
                raise np.linalg.LinAlgError("Matrix is not positive definite")
            out[i, j] = sqrt(rest.real) if i == j else rest / out[j, j]
        for j in range(i + 1, len(out)):
            out[i, j] = 0
    return out


def _swap_rows(m: Any, i: Any, j: Any) -> None:
    for k in range(m.shape[1]):
        m[i, k], m[j, k] = m[j, k], m[i, k]


def _subtract_row(m: Any, i: Any, j: Any, factor: Any, first: Any) -> None:
    for k in range(first, m.shape[1]):
        m[i, k] -= factor * m[j, k]


def _eliminate(a: Any, b: Any) -> Any:
    """Makes `a` upper triangular by pivoting, and does the same to `b`. Gives the permutation's sign, or 0."""
    sign = 1
    for i in range(len(a)):
        pivot = i
        for j in range(i + 1, len(a)):
            if abs(a[j, i]) > abs(a[pivot, i]):
                pivot = j
        if a[pivot, i] == 0:
            return 0
        if pivot != i:
            sign = -sign
            _swap_rows(a, i, pivot)
            _swap_rows(b, i, pivot)
        for j in range(i + 1, len(a)):
            factor = a[j, i] / a[i, i]
            _subtract_row(a, j, i, factor, i)
            _subtract_row(b, j, i, factor, 0)
    return sign


def _solve_in_place(a: Any, b: Any) -> None:
    if len(b) != len(a):
        raise ValueError(f"solve() got the shapes {a.shape} and {b.shape}")
    if not _eliminate(a, b):
        raise np.linalg.LinAlgError("Singular matrix")
    for i in range(len(a) - 1, -1, -1):
        for j in range(i + 1, len(a)):
            _subtract_row(b, i, j, a[i, j], 0)
        for k in range(b.shape[1]):
            b[i, k] /= a[i, i]


@implements("numpy.linalg.solve")
def solve(a: Any, b: Any, /) -> Any:
    out = np.array(b, np.result_type(a, b, 1.0))
    if out.ndim != 1 and out.ndim != 2:
        raise ValueError("in a kernel, solve() takes a vector or one matrix on the right")
    _solve_in_place(_square(a, out), out.reshape(len(out), 1) if out.ndim == 1 else out)
    return out


@implements("numpy.linalg.inv")
def inv(a: Any, /) -> Any:
    out = np.eye(len(a), dtype=np.result_type(a, 1.0))
    _solve_in_place(_square(a), out)
    return out


@implements("numpy.linalg.det")
def det(a: Any, /) -> Any:
    upper = _square(a)
    product = float(_eliminate(upper, np.empty((len(upper), 0))))
    for i in range(len(upper)):
        product *= upper[i, i]
    return product
