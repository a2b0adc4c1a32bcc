"""What kernels have of math and random, and the calls of the library's functions."""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from epy.compiler import ir
from epy.compiler.frontend.python import operators
from epy.compiler.frontend.python.builder import Builder, Item
from epy.compiler.frontend.python.builtins import accumulate
from epy.compiler.frontend.python.dtypes import dtype_value
from epy.compiler.frontend.python.methods import owner
from epy.compiler.frontend.python.table import Lowering, function, method, signature_of
from epy.compiler.ir import Constant, Operand
from epy.compiler.stdlib import scalars, wide_random
from epy.compiler.stdlib.numpy import random
from epy.compiler.stdlib.registry import ARRAY_METHODS, IMPLEMENTATIONS, SCALAR_METHODS, Flag
from epy.compiler.width import is_64_bit
from epy.machine.faults import Fault
from epy.machine.values import ARRAYS, NUMBER_TAGS

_OVERFLOWING = "exp expm1 sinh cosh".split()
_BOUNDED_OR_WITH_POLES = "log2 log10 log1p sin cos tan asin acos atan tanh asinh acosh atanh erf".split()
_TWO_ARGUMENTS = {
    "atan2": "math_atan2", "copysign": "math_copysign", "fmod": "float_fmod", "pow": "float_power",
}  # fmt: skip


def as_float(builder: Builder, operand: Operand) -> Operand:
    literal = operators.int_literal(operand)
    return builder.op(ir.Convert("float", operand)) if literal is None else operators.float_literal(literal)


def as_pythons_float(builder: Builder, single: Operand) -> Operand:
    return builder.op(ir.Convert("float", single)) if is_64_bit() else single


def _math1(routine: str, fault: Fault, builder: Builder, x: ast.expr, /) -> Operand:
    return builder.op(ir.MathCall(routine, [as_float(builder, builder.value(x))], on_infinity=fault))


def _math2(routine: str, builder: Builder, x: ast.expr, y: ast.expr, /) -> Operand:
    return builder.op(
        ir.MathCall(routine, [as_float(builder, operand) for operand in builder.values([x, y])])
    )


def _to_whole(routine: str, builder: Builder, x: ast.expr, /) -> Item:
    return builder.op(ir.Round(routine, builder.value(x)))


def _with_signature_of(
    implementation: Callable[..., Any], lowering: functools.partial[Item], given: int = 0
) -> Lowering:
    """The lowering supplies the first few arguments that are `given`."""
    own = inspect.signature(implementation)
    first = inspect.Parameter("builder", inspect.Parameter.POSITIONAL_ONLY)
    lowering.__signature__ = own.replace(parameters=[first, *list(own.parameters.values())[given:]])  # type: ignore[attr-defined]
    return lowering


def _argument(builder: Builder, parameter: inspect.Parameter, node: ast.expr) -> Operand:
    if parameter.name == "dtype":
        return dtype_value(builder, node)
    operand = builder.value(node)
    if parameter.annotation is not Flag:
        return operand
    if not isinstance(operand, Constant):
        raise builder.error(f"in a kernel, {parameter.name} must be written as True or False", node)
    return Constant(True if operand.value else None)


def _call(
    implementation: Callable[..., Any],
    builder: Builder,
    leading: list[Operand],
    args: Sequence[ast.expr],
    keywords: dict[str, ast.expr],
) -> Item:
    parameters, nodes = signature_of(implementation).parameters, [*args, *keywords.values()]
    names = [*list(parameters)[len(leading) :][: len(args)], *keywords]
    operands = [
        builder.before(_argument(builder, parameters[name], node), nodes[position + 1 :])
        for position, (name, node) in enumerate(zip(names, nodes, strict=True))
    ]
    return builder.call_library(implementation, *leading, *operands, keywords=list(keywords))


def _in_library(
    implementation: Callable[..., Any], builder: Builder, /, *args: ast.expr, **keywords: ast.expr
) -> Item:
    return _call(implementation, builder, [], args, keywords)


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
    if isinstance(base, ast.Constant) and base.value in (2, 10) and not is_64_bit():
        return _math1(f"math_log{base.value:.0f}", Fault.MATH_DOMAIN, builder, x)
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
    if is_64_bit():
        return builder.call_library(wide_random.fraction, ir.Constant(None))
    return builder.op(ir.intrinsic("random_float"))


@function("random.seed")
def _seed(builder: Builder, /, a: ast.expr) -> Item:
    if is_64_bit():
        return builder.call_library(wide_random.seed, builder.value(a))
    builder.do(ir.intrinsic("random_seed", builder.value(a)))
    return Constant(None)


def _from_the_cores_stream(
    implementation: Callable[..., Any], builder: Builder, /, *args: ast.expr, **keywords: ast.expr
) -> Item:
    return _call(implementation, builder, [Constant(None)], args, keywords)


for _name, _implementation in random.OF_MODULE.items():
    function(_name)(
        _with_signature_of(_implementation, functools.partial(_from_the_cores_stream, _implementation), 1)
    )


_METHODS = ARRAY_METHODS | random.OF_GENERATORS


def _array_method(
    name: str, builder: Builder, node: ast.expr, /, *args: ast.expr, **keywords: ast.expr
) -> Item:
    numbers = NUMBER_TAGS if name in SCALAR_METHODS else ()
    array = owner(builder, node, name, *ARRAYS, *numbers, later=(*args, *keywords.values()))
    return _call(_METHODS[name], builder, [array], args, keywords)


for _name, _implementation in _METHODS.items():
    method(_name)(_with_signature_of(_implementation, functools.partial(_array_method, _name)))
