"""What kernels have of math, random and numpy."""

import ast
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from epy.compiler import ir
from epy.compiler.frontend.python import iteration, operators
from epy.compiler.frontend.python.builder import Builder, Item
from epy.compiler.frontend.python.builtins import accumulate
from epy.compiler.frontend.python.methods import owner
from epy.compiler.frontend.python.operators import as_element
from epy.compiler.frontend.python.scopes import HostObject
from epy.compiler.frontend.python.table import Lowering, function, method
from epy.compiler.ir import Constant, Operand
from epy.compiler.stdlib import scalars
from epy.compiler.stdlib.registry import ARRAY_METHODS, IMPLEMENTATIONS
from epy.machine.dtypes import FLOAT32, device_dtype
from epy.machine.faults import Fault
from epy.machine.values import Tag

_OVERFLOWING = "exp expm1 sinh cosh".split()
_BOUNDED_OR_WITH_POLES = "log2 log10 log1p sin cos tan asin acos atan tanh asinh acosh atanh erf".split()
_TWO_ARGUMENTS = {
    "atan2": "math_atan2", "copysign": "math_copysign", "fmod": "float_fmod", "pow": "float_power",
}  # fmt: skip


def as_float(builder: Builder, operand: Operand) -> Operand:
    literal = operators.int_literal(operand)
    return builder.op(ir.Convert("float", operand)) if literal is None else operators.float_literal(literal)


def _math1(routine: str, fault: Fault, builder: Builder, x: ast.expr, /) -> Operand:
    return builder.op(ir.MathCall(routine, [as_float(builder, builder.value(x))], on_infinity=fault))


def _math2(routine: str, builder: Builder, x: ast.expr, y: ast.expr, /) -> Operand:
    return builder.op(
        ir.MathCall(routine, [as_float(builder, operand) for operand in builder.values([x, y])])
    )


def _to_whole(routine: str, builder: Builder, x: ast.expr, /) -> Item:
    return builder.op(ir.Round(routine, builder.value(x)))


def _with_signature_of(implementation: Callable[..., Any], lowering: functools.partial[Item]) -> Lowering:
    own = inspect.signature(implementation)
    first = inspect.Parameter("builder", inspect.Parameter.POSITIONAL_ONLY)
    lowering.__signature__ = own.replace(parameters=[first, *own.parameters.values()])  # type: ignore[attr-defined]
    return lowering


def _in_library(
    implementation: Callable[..., Any], builder: Builder, /, *args: ast.expr, **keywords: ast.expr
) -> Item:
    operands = builder.values([*args, *keywords.values()])
    return builder.call_library(implementation, *operands, keywords=list(keywords))


for _name in _OVERFLOWING + _BOUNDED_OR_WITH_POLES:
    _fault = Fault.MATH_RANGE if _name in _OVERFLOWING else Fault.MATH_DOMAIN
    function(f"math.{_name}")(functools.partial(_math1, f"math_{_name}", _fault))
for _name, _routine in _TWO_ARGUMENTS.items():
    function(f"math.{_name}")(functools.partial(_math2, _routine))
for _name, _implementation in IMPLEMENTATIONS.items():
    function(_name)(_with_signature_of(_implementation, functools.partial(_in_library, _implementation)))
function("math.sqrt")(functools.partial(_math1, "float_sqrt", Fault.MATH_DOMAIN))
function("math.floor")(functools.partial(_to_whole, "float_floor"))
function("math.ceil")(functools.partial(_to_whole, "float_ceil"))


@function("math.log")
def _log(builder: Builder, x: ast.expr, base: ast.expr | None = None, /) -> Item:
    if base is None:
        return _math1("math_log", Fault.MATH_DOMAIN, builder, x)
    return builder.call_library(scalars.log_in_base, *builder.values([x, base]))


@function("math.hypot")
def _hypot(builder: Builder, x: ast.expr, y: ast.expr, /, *more: ast.expr) -> Item:
    first, *rest = [as_float(builder, operand) for operand in builder.values([x, y, *more])]
    return functools.reduce(lambda a, b: builder.op(ir.MathCall("math_hypot", [a, b])), rest, first)


@function("math.trunc")
def _trunc(builder: Builder, x: ast.expr, /) -> Item:
    return builder.op(ir.Convert("int", builder.value(x)))


@function("math.fabs")
def _fabs(builder: Builder, x: ast.expr, /) -> Item:
    return builder.op(ir.UnaryOp("abs", as_float(builder, builder.value(x))))


@function("math.prod")
def _prod(builder: Builder, iterable: ast.expr, /, *, start: ast.expr | None = None) -> Item:
    return accumulate(builder, "*", iterable, start or 1)


@function("random.random")
def _random(builder: Builder, /) -> Item:
    return builder.op(ir.intrinsic("random_float"))


@function("random.seed")
def _seed(builder: Builder, /, a: ast.expr) -> Item:
    builder.do(ir.intrinsic("random_seed", builder.value(a)))
    return Constant(None)


@function("numpy.uint32")
def _uint32(builder: Builder, x: ast.expr, /) -> Item:
    operand = builder.value(x)
    literal = operators.int_literal(operand)
    if literal is not None and 0 <= literal < 2**32:
        return Constant(np.uint32(literal))
    return builder.op(ir.Convert("uint", operand))


def _dtype(builder: Builder, dtype: ast.expr) -> Operand:
    """The dtype that an argument asks for, or the array to take it from."""
    meaning = builder.meaning(dtype)
    if meaning is None and isinstance(dtype, ast.Attribute) and dtype.attr == "dtype":
        return owner(builder, dtype.value, "dtype", Tag.ARRAY)
    named = meaning.value if isinstance(meaning, HostObject) else None
    if isinstance(dtype, ast.Constant) and isinstance(dtype.value, str):
        named = dtype.value
    try:
        asked = np.dtype(named) if named is not None else None
    except TypeError:
        asked = None
    # A type that wraps at another width than ours would give other answers.
    if (
        asked is None
        or asked.kind not in "biuf"
        or (asked.itemsize < 4 and asked.name not in ("bool", "uint8"))
        or asked.name == "uint64"
    ):
        raise builder.error(
            "dtype must be np.float32, np.int32, np.uint32, np.uint8, bool or an array's .dtype", dtype
        )
    return Constant(device_dtype(asked))


def _new_array(builder: Builder, shape: ast.expr, value: ast.expr | int, dtype: ast.expr | None) -> Item:
    dimensions = shape.elts if isinstance(shape, ast.Tuple | ast.List) and shape.elts else [shape]
    operands = builder.values([*dimensions, value] if isinstance(value, ast.expr) else dimensions)
    filler = as_element(operands.pop()) if isinstance(value, ast.expr) else Constant(value)
    kind = _dtype(builder, dtype) if dtype else Constant(FLOAT32)
    return builder.op(ir.NewArray(kind, filler, [*operands]))


def _filled(value: int, builder: Builder, /, shape: ast.expr, dtype: ast.expr | None = None) -> Item:
    return _new_array(builder, shape, value, dtype)


def _filled_like(value: int, builder: Builder, /, a: ast.expr, dtype: ast.expr | None = None) -> Item:
    array = owner(builder, a, "shape", Tag.ARRAY)
    kind = _dtype(builder, dtype) if dtype else array
    return builder.op(ir.NewArray(kind, Constant(value), [builder.op(ir.Shape(array))]))


for _name, _value in {"zeros": 0, "empty": 0, "ones": 1}.items():
    function(f"numpy.{_name}")(functools.partial(_filled, _value))
    function(f"numpy.{_name}_like")(functools.partial(_filled_like, _value))


def _required(builder: Builder, dtype: ast.expr | None) -> ast.expr:
    if dtype is None:
        raise builder.error("in a kernel, this array needs its dtype: add dtype=float or dtype=int")
    return dtype


@function("numpy.full")
def _full(builder: Builder, /, shape: ast.expr, fill_value: ast.expr, dtype: ast.expr | None = None) -> Item:
    return _new_array(builder, shape, fill_value, _required(builder, dtype))


@function("numpy.array")
def _array(builder: Builder, /, object: ast.expr, dtype: ast.expr | None = None) -> Item:
    dtype = _required(builder, dtype)
    if isinstance(object, ast.List | ast.Tuple):
        if any(isinstance(item, ast.List | ast.Tuple | ast.ListComp) for item in object.elts):
            raise builder.error("in a kernel, np.array() takes one dimension; assign the rows of np.zeros()")
        source: Operand = builder.op(ir.Build(Tag.LIST, [*map(as_element, builder.values(object.elts))]))
    else:
        source = iteration.as_sequence(builder, object)
    array = builder.op(
        ir.NewArray(_dtype(builder, dtype), Constant(0), [builder.op(ir.intrinsic("length", source))])
    )
    builder.do(ir.intrinsic("assign_array", array, source))
    return array


def _array_method(name: str, builder: Builder, node: ast.expr, /, *args: ast.expr) -> Item:
    array = owner(builder, node, name, Tag.ARRAY, later=args)
    return builder.call_library(ARRAY_METHODS[name], array, *builder.values(args))


for _name, _implementation in ARRAY_METHODS.items():
    method(_name)(_with_signature_of(_implementation, functools.partial(_array_method, _name)))
