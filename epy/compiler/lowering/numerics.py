"""What kernels have of math, random and numpy."""

import ast
import functools
import inspect

import numpy as np

from epy.compiler import prelude
from epy.compiler.ir import Constant, Operand
from epy.compiler.lowering import iteration, operators
from epy.compiler.lowering.builder import Builder, Item
from epy.compiler.lowering.builtins import accumulate
from epy.compiler.lowering.methods import owner
from epy.compiler.lowering.operators import as_element
from epy.compiler.lowering.scopes import HostObject
from epy.compiler.lowering.table import function, method
from epy.machine.faults import Fault
from epy.machine.values import Tag, device_item

_OVERFLOWING = "exp expm1 sinh cosh".split()
_BOUNDED_OR_WITH_POLES = "log2 log10 log1p sin cos tan asin acos atan tanh asinh acosh atanh erf".split()
_TWO_ARGUMENTS = {
    "atan2": "math_atan2", "copysign": "math_copysign", "fmod": "float_fmod", "pow": "float_power",
}  # fmt: skip
_IN_LIBRARY = {
    "math": "isnan isinf isfinite isclose degrees radians gcd isqrt factorial",
    "random": "uniform gauss randrange randint choice shuffle getrandbits",
}


def as_float(builder: Builder, operand: Operand) -> Operand:
    literal = operators.int_literal(operand)
    return builder.op("to_float", operand) if literal is None else operators.float_literal(literal)


def _math1(routine: str, fault: Fault, builder: Builder, x: ast.expr, /) -> Operand:
    return builder.op("math1", as_float(builder, builder.value(x)), detail=(routine, fault))


def _math2(routine: str, builder: Builder, x: ast.expr, y: ast.expr, /) -> Operand:
    return builder.op(
        "math2", *[as_float(builder, operand) for operand in builder.values([x, y])], detail=routine
    )


def _to_whole(routine: str, builder: Builder, x: ast.expr, /) -> Item:
    return builder.op("to_whole", builder.value(x), detail=routine)


def _library_function(name: str) -> functools.partial[Item]:
    def lowering(builder: Builder, /, *args: ast.expr, **keywords: ast.expr) -> Item:
        callee = Constant(builder.surroundings.library(name, builder.function.wraps))
        return builder.call(callee, builder.values([*args, *keywords.values()]), list(keywords))

    checked = functools.partial(lowering)
    own = inspect.signature(getattr(prelude, name))
    first = inspect.Parameter("builder", inspect.Parameter.POSITIONAL_ONLY)
    checked.__signature__ = own.replace(parameters=[first, *own.parameters.values()])  # type: ignore[attr-defined]
    return checked


for _name in _OVERFLOWING + _BOUNDED_OR_WITH_POLES:
    _fault = Fault.MATH_RANGE if _name in _OVERFLOWING else Fault.MATH_DOMAIN
    function(f"math.{_name}")(functools.partial(_math1, f"math_{_name}", _fault))
for _name, _routine in _TWO_ARGUMENTS.items():
    function(f"math.{_name}")(functools.partial(_math2, _routine))
for _module, _names in _IN_LIBRARY.items():
    for _name in _names.split():
        function(f"{_module}.{_name}")(_library_function(_name))
function("math.sqrt")(functools.partial(_math1, "float_sqrt", Fault.MATH_DOMAIN))
function("math.floor")(functools.partial(_to_whole, "float_floor"))
function("math.ceil")(functools.partial(_to_whole, "float_ceil"))


@function("math.log")
def _log(builder: Builder, x: ast.expr, base: ast.expr | None = None, /) -> Item:
    if base is None:
        return _math1("math_log", Fault.MATH_DOMAIN, builder, x)
    return builder.call_library("log_in_base", *builder.values([x, base]))


@function("math.hypot")
def _hypot(builder: Builder, x: ast.expr, y: ast.expr, /, *more: ast.expr) -> Item:
    first, *rest = [as_float(builder, operand) for operand in builder.values([x, y, *more])]
    return functools.reduce(lambda a, b: builder.op("math2", a, b, detail="math_hypot"), rest, first)


@function("math.trunc")
def _trunc(builder: Builder, x: ast.expr, /) -> Item:
    return builder.op("to_int", builder.value(x))


@function("math.fabs")
def _fabs(builder: Builder, x: ast.expr, /) -> Item:
    return builder.op("absolute", as_float(builder, builder.value(x)))


@function("math.prod")
def _prod(builder: Builder, iterable: ast.expr, /, *, start: ast.expr | None = None) -> Item:
    return accumulate(builder, "*", iterable, start or 1)


@function("random.random")
def _random(builder: Builder, /) -> Item:
    return builder.op("random_float")


@function("random.seed")
def _seed(builder: Builder, /, a: ast.expr) -> Item:
    builder.do("random_seed", builder.value(a))
    return Constant(None)


@function("numpy.uint32")
def _uint32(builder: Builder, x: ast.expr, /) -> Item:
    operand = builder.value(x)
    literal = operators.int_literal(operand)
    if literal is not None and 0 <= literal < 2**32:
        return Constant(np.uint32(literal))
    return builder.op("to_uint", operand)


def _item_kind(builder: Builder, dtype: ast.expr) -> Operand:
    """The kind of item that a dtype argument asks for, or the array to take it from."""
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
    return Constant(int(device_item(asked)))


def _new_array(builder: Builder, shape: ast.expr, value: ast.expr | int, dtype: ast.expr | None) -> Item:
    dimensions = shape.elts if isinstance(shape, ast.Tuple | ast.List) and shape.elts else [shape]
    operands = builder.values([*dimensions, value] if isinstance(value, ast.expr) else dimensions)
    filler = as_element(operands.pop()) if isinstance(value, ast.expr) else Constant(value)
    kind = _item_kind(builder, dtype) if dtype else Constant(int(Tag.FLOAT))
    return builder.op("new_array", kind, filler, *operands)


def _filled(value: int, builder: Builder, /, shape: ast.expr, dtype: ast.expr | None = None) -> Item:
    return _new_array(builder, shape, value, dtype)


def _filled_like(value: int, builder: Builder, /, a: ast.expr, dtype: ast.expr | None = None) -> Item:
    array = owner(builder, a, "shape", Tag.ARRAY)
    kind = _item_kind(builder, dtype) if dtype else array
    return builder.op("new_array", kind, Constant(value), builder.op("shape", array))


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
        source: Operand = builder.op("build", *map(as_element, builder.values(object.elts)), detail=Tag.LIST)
    else:
        source = iteration.as_sequence(builder, object)
    array = builder.op("new_array", _item_kind(builder, dtype), Constant(0), builder.op("length", source))
    builder.do("assign_array", array, source)
    return array


def _reduction_method(name: str, builder: Builder, node: ast.expr, /) -> Item:
    return builder.call_library(f"array_{name}", owner(builder, node, name, Tag.ARRAY))


for _name in "sum mean min max argmin argmax".split():
    function(f"numpy.{_name}")(_library_function(f"array_{_name}"))
    method(_name)(functools.partial(_reduction_method, _name))
function("numpy.dot")(_library_function("array_dot"))
method("dot")(_library_function("array_dot"))
