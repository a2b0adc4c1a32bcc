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


def zeros_like(a: Any) -> Any:
    return np.zeros(a.shape, a.dtype)


@method_of_arrays
def astype(a: Any, /, dtype: Any) -> Any:
    if isinstance(a, core.Number):
        return converted(np.full(1, a), dtype)[0]
    return converted(a, dtype)


@method_of_arrays
def item(a: Any, /) -> Any:
    if size_of(a) != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    return _python_number(a if isinstance(a, core.Number) else ravel(a)[0])


def _python_number(x: Any) -> Any:
    if isinstance(x, bool | complex):
        return bool(x) if isinstance(x, bool) else complex(x)
    return float(x) if isinstance(x, float) else int(x)


@implements("numpy.copy")
def copy(a: Any, /) -> Any:
    return np.array(a)


@implements("numpy.atleast_1d")
def atleast_1d(a: Any, /) -> Any:
    return np.full(1, a) if isinstance(a, core.Number) else np.asarray(a)


@implements("numpy.ascontiguousarray")
def ascontiguousarray(a: Any, /, dtype: Any = None) -> Any:
    return contiguous(np.asarray(atleast_1d(a) if isinstance(a, core.Number) else a, dtype))


@implements("numpy.ravel", method=True)
def ravel(a: Any, /) -> Any:
    a = atleast_1d(a)
    return core.flatten(a.copy() if isinstance(a, core.Strided) and not core.is_contiguous(a) else a)


@method_of_arrays
def flatten(a: Any, /) -> Any:
    return core.flatten(a.copy())


@implements("numpy.reshape")
def reshape(a: Any, /, shape: Any) -> Any:
    a = atleast_1d(a)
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


@implements("numpy.squeeze", method=True)
def squeeze(a: Any, /, axis: Any) -> Any:
    """The axis must be given, since the number of dimensions cannot depend on the lengths."""
    rows = core.move_axis(np.asarray(a), axis, 0)
    if len(rows) != 1:
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return rows[0]


@implements("numpy.take", method=True)
def take(a: Any, /, indices: Any, axis: Any = None) -> Any:
    if axis is None:
        return ravel(a)[indices]
    if ndim_of(indices) > 1:
        raise ValueError("in a kernel, take() along an axis has a number or a row of indices")
    taken = core.move_axis(np.asarray(a), axis, 0)[indices]
    return taken.copy() if isinstance(indices, core.Number) else core.move_axis(taken, 0, axis).copy()


@implements("numpy.rot90")
def rot90(m: Any, /, k: Any = 1) -> Any:
    view = core.move_axis(np.asarray(m), 0, 0)
    for _ in range(k % 4):
        view = core.move_axis(view, 1, 0)[::-1]
    return view


@implements("numpy.flip")
def flip(m: Any, /, axis: Any = None) -> Any:
    m = np.asarray(m)
    if m.ndim == 1 and axis is None:
        return m[::-1]
    view = core.move_axis(m, 0, 0)
    for own in range(m.ndim) if axis is None else axis if isinstance(axis, tuple | list) else (axis,):
        view = core.move_axis(core.move_axis(view, own, 0)[::-1], 0, own)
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
    return () if isinstance(a, core.Number) else np.asarray(a).shape


@implements("numpy.ndim")
def ndim_of(a: Any, /) -> Any:
    return 0 if isinstance(a, core.Number) else np.asarray(a).ndim


@implements("numpy.size")
def size_of(a: Any, /, axis: Any = None) -> Any:
    return (
        (1 if isinstance(a, core.Number) else np.asarray(a).size)
        if axis is None
        else np.asarray(a).shape[axis]
    )


@method_of_arrays
def tolist(a: Any, /) -> Any:
    if a.ndim == 1:
        return [_python_number(x) for x in a]
    return [tolist(row) for row in a]


def one_axis_fewer(a: Any) -> Any:
    """An empty array, for a recursion over the number of dimensions. `a[0]` would fail if `a` had no rows."""
    return np.empty((0,) + a.shape[2:], a.dtype)  # noqa: RUF005


def before_axes_of(a: Any, b: Any) -> Any:
    """With a new axis for each of the other's, as `ufunc.outer` takes it."""
    a, b = np.asarray(a), np.asarray(b)
    if isinstance(a, core.Number) or isinstance(b, core.Number):
        return a
    return a[..., None] if b.ndim == 1 else before_axes_of(a[..., None], one_axis_fewer(b))


def as_narrow(x: Any, dtype: Any) -> Any:
    """`np.int8(x)` and its kin, which keep the low bits."""
    if isinstance(x, np.ndarray | list | tuple | range):
        return converted(np.asarray(x), dtype)
    if isinstance(x, np.uint32):
        return as_narrow(int(x & 0xFFFF), dtype)
    if dtype == np.int8:
        return core.int8_scalar((int(x) & 0xFF ^ 0x80) - 0x80)
    if dtype == np.int16:
        return core.int16_scalar((int(x) & 0xFFFF ^ 0x8000) - 0x8000)
    return core.uint8_scalar(int(x) & 0xFF) if dtype == np.uint8 else core.uint16_scalar(int(x) & 0xFFFF)
