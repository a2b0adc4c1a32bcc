"""Methods and attributes of lists, tuples, strings and arrays."""

import ast
import functools
from collections.abc import Callable
from typing import Any

from epy.compiler import ir
from epy.compiler.bounded_text import method_result
from epy.compiler.descriptions import Container, Description
from epy.compiler.frontend.python import displays, iteration, operators, text
from epy.compiler.frontend.python.builder import Builder, Evaluated, Item
from epy.compiler.frontend.python.float_steps import exact
from epy.compiler.frontend.python.table import NONE, method, taking_stars
from epy.compiler.ir import Constant, Operand
from epy.compiler.stdlib import complexes, lists, scalars
from epy.compiler.stdlib.numpy import sorting
from epy.compiler.stdlib.text import ON_CORE
from epy.compiler.width import is_64_bit
from epy.machine.faults import Fault
from epy.machine.values import ARRAYS, HOST_TYPES, NUMBER_TAGS, SEQUENCES, Tag

ARRAY_ATTRIBUTES: dict[str, Callable[[Operand], ir.Operation]] = {
    "shape": ir.Shape,
    "size": functools.partial(ir.intrinsic, "array_size"),
    "ndim": functools.partial(ir.intrinsic, "array_ndim"),
    "dtype": lambda array: ir.ResultType([array]),
    "T": lambda array: ir.Rearrange("transpose", array, [Constant(None)]),
}

_BOOL: Description = frozenset([Tag.BOOL])
_INT: Description = frozenset([Tag.INT])
_TEXT_METHODS: dict[str, Description] = {
    **dict.fromkeys("format join upper lower strip lstrip rstrip replace ljust rjust center zfill".split(), text.TEXT),
    **dict.fromkeys("capitalize title swapcase removeprefix removesuffix decode".split(), text.TEXT),
    **dict.fromkeys("casefold expandtabs translate".split(), text.TEXT),
    **dict.fromkeys("startswith endswith isdigit isalpha isalnum isspace islower isupper".split(), _BOOL),
    **dict.fromkeys("isnumeric isdecimal istitle isascii isidentifier isprintable".split(), _BOOL),
    **dict.fromkeys("find rfind rindex".split(), _INT),
    **dict.fromkeys(["partition", "rpartition"], frozenset([Container(Tag.TUPLE, text.TEXT, (text.TEXT,) * 3)])),
    **dict.fromkeys("split rsplit splitlines".split(), frozenset([Container(Tag.LIST, text.TEXT)])),
    "encode": frozenset([Tag.BYTES]),
}  # fmt: skip


def owner(
    builder: Builder, node: ast.expr, name: str, *tags: Tag, later: tuple[ast.expr, ...] = ()
) -> Operand:
    """The object that a method or attribute is taken from."""
    operand = builder.before(builder.value(node), later)
    builder.require(operand, tags, Fault.NO_ATTRIBUTE, name)
    return operand


def _in_library(builder: Builder, function: Callable[..., Any], node: ast.expr, *args: ast.expr) -> Item:
    return builder.call_library(
        function, owner(builder, node, function.__name__, Tag.LIST, later=args), *builder.values(args)
    )


@method("append")
def _append(builder: Builder, node: ast.expr, item: ast.expr, /) -> Item:
    builder.do(ir.Append(owner(builder, node, "append", Tag.LIST, later=(item,)), builder.value(item)))
    return Constant(None)


@method("extend")
def _extend(builder: Builder, node: ast.expr, iterable: ast.expr, /) -> Item:
    items = owner(builder, node, "extend", Tag.LIST, later=(iterable,))
    if iteration.is_lazy(builder, iterable):
        iteration.extend(builder, items, iterable)
    else:
        builder.do(ir.Extend(items, builder.value(iterable)))
    return Constant(None)


@method("clear")
def _clear(builder: Builder, node: ast.expr, /) -> Item:
    builder.do(ir.intrinsic("truncate", owner(builder, node, "clear", Tag.LIST), Constant(0)))
    return Constant(None)


@method("pop")
def _pop(builder: Builder, node: ast.expr, index: ast.expr | None = None, /) -> Item:
    return _in_library(builder, lists.pop, node, *[index] if index else [])


@method("insert")
def _insert(builder: Builder, node: ast.expr, index: ast.expr, item: ast.expr, /) -> Item:
    return _in_library(builder, lists.insert, node, index, item)


@method("remove")
def _remove(builder: Builder, node: ast.expr, item: ast.expr, /) -> Item:
    return _in_library(builder, lists.remove, node, item)


@method("reverse")
def _reverse(builder: Builder, node: ast.expr, /) -> Item:
    return _in_library(builder, lists.reverse, node)


@method("sort")
def _sort(
    builder: Builder,
    node: ast.expr,
    /,
    axis: ast.expr | None = None,
    *,
    key: ast.expr = NONE,
    reverse: ast.expr = NONE,
) -> Item:
    if key is not NONE or reverse is not NONE:
        return _in_library(builder, lists.sort, node, key, reverse)
    items = owner(builder, node, "sort", *ARRAYS, *[] if axis else [Tag.LIST])
    return builder.by_tag(
        items,
        {
            ARRAYS: lambda: builder.call_library(
                sorting.sort_in_place, items, *builder.values([axis] if axis else [])
            )
        },
        lambda: builder.call_library(lists.sort, items, Constant(None), Constant(None)),
    )


@method("copy")
def _copy(builder: Builder, node: ast.expr, /) -> Item:
    return builder.op(ir.Copy(owner(builder, node, "copy", Tag.LIST, *ARRAYS)))


@method("conj")
@method("conjugate")
def _conjugate(builder: Builder, node: ast.expr, /) -> Item:
    return builder.call_library(
        complexes.conjugated, owner(builder, node, "conjugate", *NUMBER_TAGS, *ARRAYS)
    )


@method("fill")
def _fill(builder: Builder, node: ast.expr, value: ast.expr, /) -> Item:
    array = owner(builder, node, "fill", *ARRAYS, later=(value,))
    builder.do(ir.AssignArray(array, operators.as_element(builder.value(value))))
    return Constant(None)


def _of_number(
    function: Callable[..., Any], tags: tuple[Tag, ...], builder: Builder, node: ast.expr, /
) -> Item:
    return builder.call_library(function, owner(builder, node, function.__name__, *tags))


for _function in (scalars.bit_length, scalars.bit_count):
    method(_function.__name__)(functools.partial(_of_number, _function, (Tag.BOOL, Tag.INT)))
method("is_integer")(functools.partial(_of_number, scalars.is_integer, (Tag.BOOL, Tag.INT, Tag.FLOAT)))


def _call_method(name: str, receiver: Any, *args: Any, keywords: tuple[str, ...] = ()) -> Any:
    """`keywords` are the names of the last arguments."""
    count = len(args) - len(keywords)
    return method_result(receiver, name, args[:count], dict(zip(keywords, args[count:], strict=True)))


def _look_for(builder: Builder, function: Callable[..., Any], node: ast.expr, *args: ast.expr) -> Item:
    name = function.__name__
    sequence = owner(builder, node, name, *SEQUENCES - ARRAYS, later=args)
    operands = [sequence, *builder.values(args)]

    def in_text() -> Operand:
        return text.on_host(builder, functools.partial(_call_method, name), operands, _INT)

    return builder.by_tag(
        sequence, {Tag.STR: in_text, Tag.BYTES: in_text}, lambda: builder.call_library(function, *operands)
    )


@method("index")
def _index(
    builder: Builder,
    node: ast.expr,
    item: ast.expr,
    start: ast.expr | None = None,
    stop: ast.expr | None = None,
    /,
) -> Item:
    return _look_for(builder, lists.index, node, *filter(None, (item, start, stop)))


@method("count")
def _count(builder: Builder, node: ast.expr, item: ast.expr, /, *bounds: ast.expr) -> Item:
    if bounds:
        sequence = owner(builder, node, "count", Tag.STR, Tag.BYTES, later=(item, *bounds))
        return text.on_host(
            builder, functools.partial(_call_method, "count"), [sequence, item, *bounds], _INT
        )
    return _look_for(builder, lists.count, node, item)


def _for_bytes(result: Description) -> Description:
    """What the method of bytes gives, where that of a str gives this."""

    def changed(part: Any) -> Any:
        if not isinstance(part, Container):
            return Tag.BYTES if part is Tag.STR else part
        return Container(
            part.tag, _for_bytes(part.items), part.fields and tuple(map(_for_bytes, part.fields))
        )

    return frozenset(map(changed, result))


def _on_core_if_it_can(
    builder: Builder, name: str, operands: list[Operand], on_host: Callable[[], Operand]
) -> Operand:
    result = builder.call_library(ON_CORE[name], *operands)
    with builder.if_tag(result, Tag.NONE):
        builder.move_last(result, on_host())
    return result


@taking_stars
def _text_method(name: str, builder: Builder, node: ast.expr, /, *args: ast.expr, **named: ast.expr) -> Item:
    call, result = functools.partial(_call_method, name, keywords=tuple(named)), _TEXT_METHODS[name]
    args += tuple(named.values())
    tags = [tag for tag in (Tag.STR, Tag.BYTES) if hasattr(HOST_TYPES[tag], name)]
    may_be_on_core = name in ON_CORE and not named and len(args) + 1 == ON_CORE[name].__code__.co_argcount
    is_literal = isinstance(node, ast.Constant) and isinstance(node.value, str) and Tag.STR in tags
    if not is_literal or may_be_on_core:
        node = Evaluated(owner(builder, node, name, *tags, later=args), node)
    if displays.has_star(args):
        if named or name != "format":
            raise builder.error(f"in a kernel, {name}() takes no starred arguments; write each one out")
        listed = Evaluated(displays.spread(builder, args), node)
        return text.on_host(builder, lambda own, items: call(own, *items), [node, listed], result, "any")
    if not isinstance(node, Evaluated) or len(tags) == 1:
        return text.on_host(builder, call, [node, *args], result, "any")
    is_join = name == "join" and len(args) == 1
    operands = [
        node.operand,
        *([iteration.as_sequence(builder, args[0])] if is_join else builder.values(args)),
    ]

    def of_str() -> Operand:
        on_host = functools.partial(text.on_host, builder, call, operands, result)
        return _on_core_if_it_can(builder, name, operands, on_host) if may_be_on_core else on_host()

    of_bytes = functools.partial(text.on_host, builder, call, operands, _for_bytes(result))
    return builder.by_tag(node.operand, {Tag.BYTES: of_bytes}, of_str)


for _name in _TEXT_METHODS:
    method(_name)(functools.partial(_text_method, _name))


@method("hex")
def _hex(builder: Builder, node: ast.expr, /, *args: ast.expr, **named: ast.expr) -> Item:
    is_wide, keywords = is_64_bit(), tuple(named)

    def digits(receiver: Any, *given: Any) -> Any:
        is_single = isinstance(receiver, float) and not is_wide
        return _call_method("hex", exact(receiver) if is_single else receiver, *given, keywords=keywords)

    args += tuple(named.values())
    return text.on_host(
        builder, digits, [owner(builder, node, "hex", Tag.BYTES, Tag.FLOAT, later=args), *args]
    )
