"""The same elements in another shape, order or dtype."""

from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.registry import implements, method_of_arrays


def contiguous(value: Any) -> Any:
    return value.copy() if isinstance(value, core.Strided) else value


def converted(a: Any, dtype: Any) -> Any:
    out = np.empty(a.shape, dtype)
    core.assign_converting(out, a)
    return out


@method_of_arrays
def astype(a: Any, /, dtype: Any) -> Any:
    return converted(a, dtype)


@implements("numpy.copy")
def copy(a: Any, /) -> Any:
    return np.array(a)


@implements("numpy.ascontiguousarray")
def ascontiguousarray(a: Any, /, dtype: Any = None) -> Any:
    return contiguous(np.asarray(a, dtype))


@implements("numpy.ravel", method=True)
def ravel(a: Any, /) -> Any:
    a = np.asarray(a)
    return core.flatten(a.copy() if isinstance(a, core.Strided) and not core.is_contiguous(a) else a)


@method_of_arrays
def flatten(a: Any, /) -> Any:
    return core.flatten(a.copy())


@implements("numpy.reshape")
def reshape(a: Any, /, shape: Any) -> Any:
    a = np.asarray(a)
    view = core.reshape(a, shape)
    if view is None:  # the copy becomes a view too, so that the result has one type
        view = core.reshape(core.move_axis(a.copy(), 0, 0), shape)
        assert view is not None
    return view


@implements("numpy.transpose")
def transpose(a: Any, /, axes: Any = None) -> Any:
    return core.transpose(np.asarray(a), axes)


@implements("numpy.moveaxis")
def moveaxis(a: Any, /, source: Any, destination: Any) -> Any:
    return core.move_axis(np.asarray(a), source, destination)


def from_start(a: Any, axis: Any) -> Any:
    return axis + a.ndim if axis < 0 else axis


@implements("numpy.swapaxes", method=True)
def swapaxes(a: Any, /, axis1: Any, axis2: Any) -> Any:
    a = np.asarray(a)
    moved, i, j = core.move_axis(a, axis1, axis2), from_start(a, axis1), from_start(a, axis2)
    return core.move_axis(moved, j - 1 if i < j else j + 1 if i > j else j, i)


@implements("numpy.expand_dims")
def expand_dims(a: Any, /, axis: Any) -> Any:
    return core.move_axis(np.asarray(a)[None], 0, axis)


@implements("numpy.flip")
def flip(m: Any, /, axis: Any = None) -> Any:
    m = np.asarray(m)
    if m.ndim == 1 and axis is None:
        return m[::-1]
    if axis is not None:
        return core.move_axis(core.move_axis(m, axis, 0)[::-1], 0, axis)
    view = core.move_axis(m, 0, 0)
    for _ in range(m.ndim):
        view = core.move_axis(view[::-1], 0, -1)
    return view


@implements("numpy.flipud")
def flipud(m: Any, /) -> Any:
    return np.asarray(m)[::-1]


@implements("numpy.fliplr")
def fliplr(m: Any, /) -> Any:
    return np.asarray(m)[:, ::-1]


@implements("numpy.broadcast_to")
def broadcast_to(array: Any, /, shape: Any) -> Any:
    out = np.empty(shape, np.result_type(array))
    core.assign_converting(out, array)
    return out


@implements("numpy.shape")
def shape_of(a: Any, /) -> Any:
    return np.asarray(a).shape


@implements("numpy.size")
def size_of(a: Any, /) -> Any:
    return np.asarray(a).size


@method_of_arrays
def tolist(a: Any, /) -> Any:
    if a.ndim == 1:
        return [x if isinstance(x, float | bool) else int(x) for x in a]
    return [tolist(row) for row in a]


def before_axes_of(a: Any, b: Any) -> Any:
    """With a new axis for each of the other's, as `ufunc.outer` takes it."""
    a, b = np.asarray(a), np.asarray(b)
    return a[..., None] if b.ndim == 1 else before_axes_of(a[..., None], b[0])


def as_uint8(x: Any, dtype: Any) -> Any:
    return converted(np.asarray(x), dtype) if isinstance(x, np.ndarray | list | tuple) else int(x) & 255
