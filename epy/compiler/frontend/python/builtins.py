"""Python's built-in functions."""

import ast
import contextlib
import functools
import itertools
import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from epy.compiler import ir
from epy.compiler.bounded_text import as_bytes, formatted
from epy.compiler.descriptions import Container, Description, Refinement
from epy.compiler.frontend.python import debugging, displays, float_steps, iteration, operators, text
from epy.compiler.frontend.python.builder import Builder, Evaluated, Item
from epy.compiler.frontend.python.classes import static_class
from epy.compiler.frontend.python.dtypes import dtype_named
from epy.compiler.frontend.python.table import NONE, function, method, taking_stars
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.compiler.stdlib import complexes, lists, scalars, sums, wide
from epy.compiler.stdlib.objects import iterators, protocols
from epy.compiler.stdlib.primitives import Number, PythonFloat, Record, Single, Strided
from epy.compiler.types import DOUBLE, DOUBLES, LONG, UINT, Type, only
from epy.compiler.width import is_64_bit
from epy.machine.dtypes import COMPLEX64, COMPLEX128, DType
from epy.machine.faults import Fault
from epy.machine.values import ARRAYS, HOST_TYPES, NUMBER_TAGS, RECORDS, Tag

_CLASSES: dict[type, tuple[Tag, ...]] = {
    bool: (Tag.BOOL,), int: (Tag.BOOL, Tag.INT), float: (Tag.FLOAT,), np.uint32: (Tag.UINT,),
    str: (Tag.STR,), bytes: (Tag.BYTES,), range: (Tag.RANGE,),
    tuple: (Tag.TUPLE,), list: (Tag.LIST,), np.ndarray: tuple(ARRAYS), Strided: (Tag.VIEW,),
    complex: (Tag.OBJECT,), Number: tuple(NUMBER_TAGS), Record: tuple(RECORDS), object: tuple(Tag),
    Single: (Tag.FLOAT,),
}  # fmt: skip
# With `bits=64` a tag does not tell these.
_AMONG: dict[object, Type] = {np.uint32: UINT, PythonFloat: only(DOUBLE)}
_EMPTY, _INT_ZERO, _ONE, _BIG = (ast.Constant(value, lineno=0, col_offset=0) for value in ("", 0, 1, "big"))
_ZERO = ast.Constant(0.0, lineno=0, col_offset=0)


def _one_instruction(opcode: str, builder: Builder, x: ast.expr, /) -> Item:
    return builder.op(ir.intrinsic(opcode, builder.value(x)))


def _as_text(convert: Callable[..., str], builder: Builder, x: ast.expr, /) -> Item:
    return text.on_host(builder, convert, [x], shows="repr")


@function("builtins.str")
def _str(builder: Builder, x: ast.expr = _EMPTY, /, encoding: ast.expr | None = None) -> Item:
    return builder.value(x) if x is _EMPTY else text.on_host(builder, str, [x, *filter(None, [encoding])])


for _name, _op in {"len": "length", "ord": "ordinal", "chr": "character"}.items():
    function(f"builtins.{_name}")(functools.partial(_one_instruction, _op))
for _convert in (repr, ascii, hex, bin, oct):
    function(f"builtins.{_convert.__name__}")(functools.partial(_as_text, _convert))


@function("builtins.bytes")
def _bytes(builder: Builder, /, source: ast.expr = _INT_ZERO, encoding: ast.expr | None = None) -> Item:
    parts = [iteration.as_sequence(builder, source), *filter(None, [encoding])]
    return text.on_host(builder, as_bytes, parts, frozenset([Tag.BYTES]))


@function("builtins.abs")
def _abs(builder: Builder, x: ast.expr, /) -> Item:
    return builder.op(ir.UnaryOp("abs", builder.value(x)))


@function("builtins.format")
def _format(builder: Builder, x: ast.expr, spec: ast.expr | None = None, /) -> Item:
    return text.on_host(builder, formatted, [x, spec] if spec else [x])


@function("builtins.print")
@taking_stars
def _print(
    builder: Builder, /, *values: ast.expr, sep: ast.expr = NONE, end: ast.expr = NONE, flush: ast.expr = NONE
) -> Item:
    builder.value(flush)  # every print is flushed
    if displays.has_star(values):
        values = (ast.Starred(Evaluated(displays.spread(builder, values), values[0])),)
    return text.print_(builder, values, sep, end)


@function("builtins.breakpoint")
def _breakpoint(builder: Builder, /) -> Item:
    builder.surroundings.note_breakpoint()
    if stepping := builder.surroundings.stepping:
        debugging.halt(builder, stepping, is_breakpoint=True)
    return Constant(None)


def _parsed(tag: Tag) -> Description:
    return frozenset([(LONG if tag is Tag.INT else DOUBLE) if is_64_bit() else tag])


def _number(kind: type, tag: Tag, builder: Builder, x: ast.expr | Operand) -> Operand:
    if isinstance(x, ast.Constant) and isinstance(x.value, str):
        with contextlib.suppress(ValueError):
            return Constant(kind(x.value))
    operand = builder.value(x) if isinstance(x, ast.expr) else x
    if (literal := operators.int_literal(operand)) is not None:
        return operators.float_literal(literal) if kind is float else operand
    parse = {(Tag.STR, Tag.BYTES): lambda: text.on_host(builder, kind, [operand], _parsed(tag))}
    return builder.by_tag(
        operand, dict(parse), lambda: builder.op(ir.Convert("float" if kind is float else "int", operand))
    )


def _float_from_host(compute: Callable[[float], float], builder: Builder, x: ast.expr, /) -> Item:
    return text.on_host(builder, compute, [x], _parsed(Tag.FLOAT))


for _compute in (math.erfc, math.gamma, math.lgamma):
    function(f"math.{_compute.__name__}")(functools.partial(_float_from_host, _compute))


@function("math.nextafter")
def _nextafter(builder: Builder, x: ast.expr, y: ast.expr, /) -> Item:
    compute = math.nextafter if is_64_bit() else float_steps.nextafter
    return text.on_host(builder, compute, [x, y], _parsed(Tag.FLOAT))


@function("math.ulp")
def _ulp(builder: Builder, x: ast.expr, /) -> Item:
    return _float_from_host(math.ulp if is_64_bit() else float_steps.ulp, builder, x)


@function("builtins.int.from_bytes")
def _from_bytes(
    builder: Builder, /, bytes: ast.expr, byteorder: ast.expr = _BIG, *, signed: ast.expr = _INT_ZERO
) -> Item:
    def number(source: Any, order: Any, is_signed: Any) -> int:
        return int.from_bytes(
            as_bytes(source) if hasattr(source, "itemsize") else source, order, signed=is_signed
        )

    return text.on_host(
        builder, number, [iteration.as_sequence(builder, bytes), byteorder, signed], _parsed(Tag.INT)
    )


@method("to_bytes")
def _to_bytes(
    builder: Builder,
    node: ast.expr,
    /,
    length: ast.expr = _ONE,
    byteorder: ast.expr = _BIG,
    *,
    signed: ast.expr = _INT_ZERO,
) -> Item:
    def encoded(number: Any, count: Any, order: Any, is_signed: Any) -> Any:
        return number.to_bytes(len(as_bytes(operator.index(count))), order, signed=is_signed)

    return text.on_host(builder, encoded, [node, length, byteorder, signed], frozenset([Tag.BYTES]))


@method("as_integer_ratio")
def _as_integer_ratio(builder: Builder, node: ast.expr, /) -> Item:
    pair = Container(Tag.TUPLE, _parsed(Tag.INT), (_parsed(Tag.INT),) * 2)
    is_wide = is_64_bit()

    def ratio(x: Any) -> Any:
        return (float_steps.exact(x) if isinstance(x, float) and not is_wide else x).as_integer_ratio()

    return text.on_host(builder, ratio, [node], frozenset([pair]))


@function("builtins.int")
def _int(builder: Builder, x: ast.expr = _INT_ZERO, /, base: ast.expr | None = None) -> Item:
    return (
        text.on_host(builder, int, [x, base], _parsed(Tag.INT)) if base else _number(int, Tag.INT, builder, x)
    )


@function("builtins.float")
def _float(builder: Builder, x: ast.expr = _INT_ZERO, /) -> Item:
    return _number(float, Tag.FLOAT, builder, x)


def _as_complex(builder: Builder, operand: Operand) -> Operand:
    return builder.by_tag(
        operand,
        {
            Tag.STR: lambda: text.on_host(builder, complex, [operand], frozenset([Refinement.COMPLEX])),
            Tag.OBJECT: lambda: builder.op(
                ir.MakeComplex(*(builder.op(ir.PartOf(operand, part)) for part in ir.PARTS))
            ),
        },
        lambda: builder.op(ir.MakeComplex(builder.op(ir.Convert("float", operand)), Constant(0.0))),
    )


@function("builtins.complex")
def _complex(builder: Builder, /, real: ast.expr | None = None, imag: ast.expr | None = None) -> Item:
    first, second = builder.values([real or _ZERO, imag or _ZERO])
    return builder.call_library(complexes.from_two, first, second) if imag else _as_complex(builder, first)


def _numpy_scalar(
    dtype: DType, convert: Callable[[Builder, Operand], Operand], builder: Builder, x: ast.expr, /
) -> Item:
    operand = builder.value(x)
    return builder.by_tag(
        operand,
        {ARRAYS: lambda: builder.op(ir.AsArray(operand, Constant(dtype), copy=False))},
        lambda: builder.op(ir.NumpyScalar(convert(builder, operand), [])),
    )


def _of_width(name: str, builder: Builder, operand: Operand) -> Operand:
    kind, tag = (int, Tag.INT) if "int" in name else (float, Tag.FLOAT)
    if not is_64_bit() or name == "float64":
        return _number(kind, tag, builder, operand)
    number = builder.by_tag(operand, {Tag.STR: lambda: _number(kind, tag, builder, operand)}, lambda: operand)
    return builder.op(
        ir.Convert(cast(ir.Conversion, name), operand if isinstance(operand, Constant) else number)
    )


def _real_scalar(name: str, builder: Builder, x: ast.expr, /) -> Item:
    dtype = dtype_named(name)
    assert dtype
    return _numpy_scalar(dtype, functools.partial(_of_width, name), builder, x)


for _name in ("int32", "int64", "float32", "float64"):
    function(f"numpy.{_name}")(functools.partial(_real_scalar, _name))


@function("numpy.complex64", "numpy.complex128")
def _complex_scalar(builder: Builder, x: ast.expr, /) -> Item:
    return _numpy_scalar(COMPLEX128 if is_64_bit() else COMPLEX64, _as_complex, builder, x)


@function("builtins.bool")
def _bool(builder: Builder, x: ast.expr = _INT_ZERO, /) -> Item:
    return builder.truth(lambda otherwise: builder.branch(x, False, otherwise))


def classes_in(builder: Builder, node: ast.expr) -> list[type]:
    match node:
        case ast.Tuple(parts):
            return [kind for part in parts for kind in classes_in(builder, part)]
        case ast.BinOp(left, ast.BitOr(), right):
            return classes_in(builder, left) + classes_in(builder, right)
        case ast.Constant(None) | ast.Call(ast.Name("type"), [ast.Constant(None)]):
            return [type(None)]
    kind = static_class(builder, node)
    is_untold = (
        kind and kind not in _CLASSES and (issubclass(kind, np.generic | type) or _is_of_functions(kind))
    )
    if not kind or is_untold:
        raise builder.error(
            "in a kernel, this must name a class of values, but none of NumPy's scalars", node
        )
    return [kind]


def _is_of_functions(kind: type) -> bool:
    return any(isinstance(own, kind) for own in (len, _is_of_functions))


def branch_on_class(
    builder: Builder, value: Operand, classes: Sequence[type], when: bool, target: BasicBlock
) -> None:
    if is_64_bit() and len(classes) == 1 and classes[0] in _AMONG:
        return builder.test(ir.IsAmong(value, _AMONG[classes[0]]), when, target)
    if is_64_bit() and list(classes) == [Single]:
        builder.test(ir.IsAmong(value, DOUBLES), True, (skip := BasicBlock()) if when else target)
        builder.test(ir.HasTag(value, frozenset([Tag.FLOAT])), when, target)
        return builder.start(skip) if when else None
    tags = frozenset(
        tag
        for kind in classes
        for tag in _CLASSES.get(kind) or (t for t in HOST_TYPES if issubclass(HOST_TYPES[t], kind))
    )
    tests: list[ir.Branch] = [ir.HasTag(value, tags)] if tags else []
    wanted = tuple(
        kind for kind in classes if kind not in _CLASSES or (kind is tuple and builder.function.meets_records)
    )
    if wanted:
        tests.append(
            ir.HasLayout(
                value, lambda layout: issubclass(layout.host, wanted) or issubclass(layout.kind, wanted)
            )
        )
    *first, last = tests or [ir.HasTag(value, tags)]
    skip = BasicBlock()
    for test in first:
        builder.test(test, True, target if when else skip)
    builder.test(last, when, target)
    if first:
        builder.start(skip)


def branch_isinstance(
    builder: Builder, value: Operand, classes: ast.expr, when: bool, target: BasicBlock
) -> None:
    branch_on_class(builder, value, classes_in(builder, classes), when, target)


@function("builtins.isinstance")
def _isinstance(builder: Builder, x: ast.expr, classes: ast.expr, /) -> Item:
    return builder.truth(
        lambda otherwise: branch_isinstance(builder, builder.value(x), classes, False, otherwise)
    )


@function("builtins.divmod")
def _divmod(builder: Builder, a: ast.expr, b: ast.expr, /) -> Item:
    left, right = builder.values([a, b])
    return [operators.binary(builder, symbol, left, right) for symbol in ("//", "%")]


@function("builtins.pow")
def _pow(builder: Builder, /, base: ast.expr, exp: ast.expr, mod: ast.expr | None = None) -> Item:
    if mod and not (isinstance(mod, ast.Constant) and mod.value is None):
        return builder.call_library(scalars.modular_power, *builder.values([base, exp, mod]))
    left, right = builder.values([base, exp])
    return operators.binary(builder, "**", left, right)


@function("builtins.round")
def _round(builder: Builder, /, number: ast.expr, ndigits: ast.expr | None = None) -> Item:
    if ndigits:
        return builder.call_library(scalars.round_to_digits, *builder.values([number, ndigits]))
    return builder.op(ir.Round("float_round_even", builder.value(number)))


@function("builtins.range", "epy.prange")
def _range(builder: Builder, /, *args: ast.expr) -> Item:
    return builder.op(ir.intrinsic("make_range", *iteration.range_bounds(builder, list(args))))


@function("builtins.enumerate")
def _enumerate(builder: Builder, /, iterable: ast.expr, start: ast.expr = _INT_ZERO) -> Item:
    return builder.call_library(iterators.enumerated, *builder.values([iterable, start]))


@function("builtins.reversed")
def _reversed(builder: Builder, sequence: ast.expr, /) -> Item:
    return builder.call_library(iterators.backwards, builder.value(sequence))


@function("builtins.zip")
@taking_stars
def _zip(builder: Builder, /, *iterables: ast.expr, strict: ast.expr = NONE) -> Item:
    if len(iterables) in (2, 3) and not displays.has_star(iterables):
        return builder.call_library(
            iterators.zipped, *builder.values([*iterables, strict]), keywords=["strict"]
        )
    return builder.call_library(
        iterators.all_zipped, displays.spread(builder, iterables), builder.value(strict)
    )


@function("builtins.list")
def _list(builder: Builder, iterable: ast.expr | None = None, /) -> Item:
    return iteration.as_list(builder, iterable) if iterable else builder.op(ir.Build(Tag.LIST, []))


@function("builtins.tuple")
def _tuple(builder: Builder, iterable: ast.expr | None = None, /) -> Item:
    return builder.op(ir.Copy(iteration.as_list(builder, iterable), Tag.TUPLE)) if iterable else []


@function("builtins.sorted")
def _sorted(
    builder: Builder, iterable: ast.expr, /, *, key: ast.expr = NONE, reverse: ast.expr = NONE
) -> Item:
    result = iteration.as_list(builder, iterable)
    builder.call_library(lists.sort, result, *builder.values([key, reverse]))
    return result


def accumulate(builder: Builder, symbol: str, iterable: ast.expr, start: ast.expr | int) -> Variable:
    total = Variable()

    def consume(item: Operand) -> None:
        builder.move_last(total, operators.binary(builder, symbol, total, item))

    iteration.each(builder, iterable, consume, prepare=lambda: _start(builder, total, start))
    return total


def _start(builder: Builder, total: Variable, start: ast.expr | int) -> None:
    builder.move(total, Constant(start) if isinstance(start, int) else builder.value(start))


def _sum_as_they_come(builder: Builder, iterable: ast.expr, start: ast.expr | int) -> Variable:
    """From the first float on, by Kahan's method.

    What an addition rounds off is made up for a few terms later, so that the FPU need not wait for it.
    """
    exact, last_float = Variable(), builder.op(ir.Move(Constant(None)))
    total, plain, *lost = (builder.op(ir.Move(Constant(-0.0))) for _ in range(6))

    def apply(symbol: str, a: Operand, b: Operand) -> Variable:
        return builder.op(ir.BinaryOp(symbol, a, b))

    def consume(item: Operand) -> None:
        rounded, other, done = BasicBlock(), BasicBlock(), BasicBlock()
        builder.test(ir.HasTag(item, NUMBER_TAGS - {Tag.OBJECT}), False, other)
        for value in (item, last_float):
            builder.test(ir.HasTag(value, frozenset([Tag.FLOAT])), True, rounded)
        builder.start(other)
        builder.move_last(exact, operators.binary(builder, "+", exact, item))
        builder.jump(done)
        builder.start(rounded)
        builder.do(ir.BinaryOp("+", item, lost[0]), last_float)
        builder.do(ir.BinaryOp("+", plain, item), plain)
        for sooner, later in itertools.pairwise(lost):
            builder.move(sooner, later)
        grown = apply("+", total, last_float)
        builder.do(ir.BinaryOp("-", last_float, apply("-", grown, total)), lost[-1])
        builder.move(total, grown)
        builder.start(done)

    iteration.each(builder, iterable, consume, prepare=lambda: _start(builder, exact, start))
    with builder.if_tag(last_float, Tag.FLOAT):
        result = apply("+", total, functools.reduce(functools.partial(apply, "+"), lost))
        is_finite = BasicBlock()
        builder.test(ir.Compare("==", apply("-", result, result), Constant(0.0)), True, is_finite)
        builder.move(result, plain)  # an infinity makes NaNs of the corrections
        builder.start(is_finite)
        builder.move_last(exact, operators.binary(builder, "+", exact, result))
    return exact


def _sum_of_doubles(builder: Builder, iterable: ast.expr, start: ast.expr | int) -> Variable:
    """As the host's CPython adds them, which makes up for its roundings from 3.12 on."""
    if sys.version_info < (3, 12) or builder.function.hidden:
        return accumulate(builder, "+", iterable, start)
    total, lost = Variable(), builder.op(ir.Move(Constant(0.0)))

    def consume(item: Operand) -> None:
        grown = operators.binary(builder, "+", total, item)
        builder.move_last(lost, builder.call_library(wide.lost_so_far, lost, total, item, grown))
        builder.move(total, grown)

    iteration.each(builder, iterable, consume, prepare=lambda: _start(builder, total, start))
    return builder.call_library(wide.made_up, total, lost)


@function("builtins.sum")
def _sum(builder: Builder, iterable: ast.expr, /, start: ast.expr | None = None) -> Item:
    if is_64_bit():
        return _sum_of_doubles(builder, iterable, start or 0)
    if iteration.is_lazy(builder, iterable) or iteration.is_range(builder, iterable):
        return _sum_as_they_come(builder, iterable, start or 0)
    items, *given = builder.values([iterable, start] if start else [iterable])
    operands = [items, *(given or [Constant(0)])]
    return builder.by_kind(
        items,
        lambda: builder.op(ir.LateCall(protocols.total, operands)),
        lambda: builder.call_library(sums.summed, *operands),
    )


def _search(wanted: bool, builder: Builder, iterable: ast.expr, /) -> Item:
    result, stop = Variable(), BasicBlock()

    def consider(item: Operand) -> None:
        goes_on = BasicBlock()
        builder.test(ir.Truth(item), not wanted, goes_on)
        builder.move(result, Constant(wanted))
        builder.jump(stop)
        builder.start(goes_on)

    builder.move(result, Constant(not wanted))
    iteration.each(builder, iterable, consider, stop)
    return result


function("builtins.any")(functools.partial(_search, True))
function("builtins.all")(functools.partial(_search, False))


@taking_stars
def _extreme(
    symbol: str,
    builder: Builder,
    first: ast.expr,
    /,
    *rest: ast.expr,
    key: ast.expr | None = None,
    default: ast.expr | None = None,
) -> Item:
    if rest and default:
        raise builder.error("cannot give a default together with several values")
    if displays.has_star([first, *rest]):
        listed = displays.spread(builder, [first, *rest])
        first, rest = (
            Evaluated(builder.call_library(protocols.candidates, listed) if not rest else listed, first),
            (),
        )
    measure, fallback = (Variable() if given else None for given in (key, default))
    best = builder.op(ir.Unbind())
    best_key = builder.op(ir.Unbind()) if measure else best

    def prepare() -> None:
        for variable, given in ((measure, key), (fallback, default)):
            if variable and given:
                builder.move_last(variable, builder.value(given))

    def consider(item: Operand) -> None:
        better, skip, item_key = BasicBlock(), BasicBlock(), item
        if measure:
            item_key = builder.by_tag(
                measure, {Tag.NONE: lambda: item}, lambda: builder.call(measure, [item])
            )
        builder.test(ir.HasTag(best_key, frozenset([Tag.UNBOUND])), True, better)
        operators.compare(builder, symbol, item_key, best_key, False, skip)
        builder.start(better)
        builder.move(best, item)
        if measure:
            builder.move(best_key, item_key)
        builder.start(skip)

    if rest:
        candidates = builder.values([first, *rest])
        if key:
            candidates = [builder.held(candidate) for candidate in candidates]
        prepare()
        for candidate in candidates:
            consider(candidate)
    else:
        iteration.each(builder, first, consider, prepare=prepare)
    with builder.if_tag(best, Tag.UNBOUND):
        if fallback:
            builder.move(best, fallback)
        else:
            builder.fail(Fault.EMPTY, "min" if symbol == "<" else "max")
    return builder.op(ir.Move(best))


function("builtins.min")(functools.partial(_extreme, "<"))
function("builtins.max")(functools.partial(_extreme, ">"))
