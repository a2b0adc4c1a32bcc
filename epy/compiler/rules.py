"""The type that each operation gives. NOTHING means that it can only fault."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from epy.compiler import ir
from epy.compiler.descriptions import Array
from epy.compiler.heap_model import HeapModel
from epy.compiler.types import (
    BOOL,
    FLOAT,
    INT,
    INT_ATOMS,
    NONE,
    NOTHING,
    NUMBER_ATOMS,
    RANGE,
    STR,
    UINT,
    UNBOUND,
    ZERO,
    Atom,
    Site,
    Type,
    arrays_of,
    indexed,
    item_type,
    only,
    sites_of,
    tag_of,
    union,
)
from epy.machine.values import Tag

INTEGER_OPERATORS = ("<<", ">>", "&", "|", "^")
_REPEATABLE = (Tag.BYTES, Tag.STR, Tag.TUPLE, Tag.LIST)


@dataclass
class Step:
    """One operation, in one compiled copy of a function."""

    op: ir.Op
    types: list[Type]
    heap: HeapModel
    key: Hashable

    def made(self, tag: Tag, items: Type, fields: list[Type] | None = None) -> Type:
        return only(self.heap.site(self.key, tag, items, self.op.place, fields))

    def copy_of(self, atom: Atom, more: Type = NOTHING) -> Type:
        return self.made(atom.tag, atom.items | more) if isinstance(atom, Site) else only(atom)

    def store(self, container: Type, items: Type) -> None:
        for site in sites_of(container):
            if site.tag is Tag.LIST:
                self.heap.store(site, items, self.op.place)


def literal_int(operand: ir.Operand) -> int | None:
    is_int = isinstance(operand, ir.Constant) and isinstance(operand.value, int)
    return int(operand.value) if isinstance(operand, ir.Constant) and is_int else None


def _of_numbers(symbol: str, a: Atom, b: Atom, right: ir.Operand) -> Type:
    if symbol == "/":
        return FLOAT
    if Tag.FLOAT in (a, b):
        return NOTHING if symbol in INTEGER_OPERATORS else FLOAT
    if Tag.UINT in (a, b):
        return UINT
    if symbol in "&|^" and a is b is Tag.BOOL:
        return BOOL
    if (symbol in "+-" and a is b is ZERO) or (symbol == "*" and ZERO in (a, b)):
        return only(ZERO)
    exponent = literal_int(right)
    return INT | FLOAT if symbol == "**" and b is Tag.INT and (exponent is None or exponent < 0) else INT


def _of_sequences(step: Step, a: Atom, b: Atom) -> Type:
    symbol, in_place = step.op.detail, step.op.name == "update" and tag_of(a) is Tag.LIST
    if symbol == "+" and in_place and tag_of(b) >= Tag.RANGE:
        step.store(only(a), item_type(only(b)))
        return only(a)
    if symbol == "+" and tag_of(a) is tag_of(b) and tag_of(a) in _REPEATABLE:
        return step.copy_of(a, item_type(only(b)))
    if symbol == "%" and a is Tag.STR:
        return STR
    if symbol == "*":
        for sequence, count in ((a, b), (b, a)):
            if tag_of(sequence) in _REPEATABLE and count in INT_ATOMS | UINT:
                return only(a) if in_place else step.copy_of(sequence)
    return NOTHING


def _binary(step: Step) -> Type:
    return union(
        _of_numbers(step.op.detail, a, b, step.op.args[1])
        if {a, b} <= NUMBER_ATOMS
        else _of_sequences(step, a, b)
        for a in step.types[0]
        for b in step.types[1]
    )


def _promoted(step: Step) -> Type:
    return frozenset(Tag.INT if atom is Tag.BOOL else atom for atom in step.types[0] & NUMBER_ATOMS)


def after_indexes(container: Type, indexes: list[ir.Operand], nested: bool) -> Type:
    if not nested and len(indexes) > 1:
        return union(indexed(array, len(indexes)) for array in arrays_of(container))
    for index in indexes:
        container = item_type(container, literal_int(index))
    return container


def _set(step: Step) -> Type:
    if step.op.detail:
        step.store(after_indexes(step.types[1], step.op.args[2:-1], True), step.types[0])
    return NONE


def _append(step: Step) -> Type:
    step.store(step.types[0], step.types[1])
    return NONE


def _build(step: Step) -> Type:
    return step.made(step.op.detail, union(step.types), step.types if step.op.detail is Tag.TUPLE else None)


def _convert(step: Step) -> Type:
    copies = [step.made(step.op.detail or site.tag, site.items) for site in sites_of(step.types[0])]
    return union(copies) | {
        Array(array.item, array.ndim, step.heap.near) for array in arrays_of(step.types[0])
    }


def _new_array(step: Step) -> Type:
    kind, _, *dimensions = step.types
    given = literal_int(step.op.args[0])
    items = [given] if given is not None else [array.item for array in arrays_of(kind)]
    ndims: list[int | None] = [len(dimensions)]
    if len(dimensions) == 1:
        ndims = [
            1
            if tag_of(atom) < Tag.RANGE
            else len(atom.fields)
            if isinstance(atom, Site) and atom.fields
            else None
            for atom in dimensions[0]
        ]
    return frozenset(Array(item, ndim, step.heap.near) for item in items for ndim in ndims)


def _shape(step: Step) -> Type:
    return frozenset(
        step.heap.site((step.key, ndim), Tag.TUPLE, INT, step.op.place, [INT] * ndim if ndim else None)
        for ndim in {array.ndim for array in arrays_of(step.types[0])}
    )


def _host(step: Step) -> Type:
    return step.heap.from_description(step.op.detail.result, step.key, None, step.op.place)


def _message(step: Step) -> Type:
    # Every core runs this same program, so what arrives is something that this program sends.
    sent = NOTHING if step.op.name == "receive" else step.types[0]
    step.heap.refuse_closures(sent, step.op.place)
    if step.op.name != "broadcast":  # whose root keeps the original
        sent = frozenset(replace(atom, shared=False) if isinstance(atom, Array) else atom for atom in sent)
    known = step.heap.pool(("message", step.op.detail), sent)
    return NONE if step.op.name == "send" else known


def _reduce(step: Step) -> Type:
    numbers = step.types[0] & NUMBER_ATOMS
    code = literal_int(step.op.args[1])
    # Cores that run different reductions never meet.
    known = step.heap.pool(("reduce", code), numbers) | step.heap.pool(("reduce", None))
    step.heap.pool(("reduce", "any"), numbers)
    known = step.heap.pool(("reduce", "any")) if code is None else known
    return known | INT if Tag.BOOL in known else known


def _set_cell(step: Step) -> Type:
    # The cells that a list gains are zeros with the value's tag.
    step.store(step.types[1], step.types[0])
    return NONE


def _letter(step: Step) -> Type:
    """A letter is something that this program posts, or else what the detail says."""
    known = step.heap.pool("letters", step.types[0] if step.op.name == "post" else step.op.detail)
    return NONE if step.op.name == "post" else known


def _letters_reduced(step: Step) -> Type:
    # It may meet any letter, since it has no others of its own.
    numbers = step.heap.pool("letters", step.types[0] | step.op.detail) & NUMBER_ATOMS
    return frozenset(Tag.FLOAT if atom is Tag.FLOAT else Tag.INT for atom in numbers)


_FIXED: dict[Type, str] = {
    NONE: "check_length truncate move_item assign_array random_seed sync forget fix_length await_taken",
    BOOL: "probe has_post is_taken",
    INT: "length to_int to_index to_whole ordinal dimension array_size array_ndim core_id core_count physical_core_id"
    " c_divide c_remainder cell_offset",
    UINT: "to_uint random_bits",
    FLOAT: "to_float math1 math2 round_digits random_float apply1 apply2",
    STR: "character",
    RANGE: "range slice_range",
    UNBOUND: "unbind",
    NOTHING: "fail",
}

RULES: dict[str, Callable[[Step], Type]] = {
    **{name: (lambda _, result=result: result) for result, names in _FIXED.items() for name in names.split()},
    "move": lambda step: step.types[0],
    "binary": _binary,
    "update": _binary,
    "negate": _promoted,
    "positive": _promoted,
    "absolute": _promoted,
    "invert": lambda step: frozenset(Tag.INT if atom is ZERO else atom for atom in _promoted(step) - FLOAT),
    "get": lambda step: after_indexes(step.types[0], step.op.args[1:], step.op.detail),
    "set": _set,
    "append": _append,
    "build": _build,
    "fill": lambda step: step.made(Tag.LIST, step.types[0]),
    "slice": lambda step: union(step.copy_of(atom) for atom in step.types[0] if tag_of(atom) >= Tag.RANGE),
    "convert": _convert,
    "new_array": _new_array,
    "shape": _shape,
    "flatten": lambda step: frozenset(replace(array, ndim=1) for array in arrays_of(step.types[0])),
    "host": _host,
    **dict.fromkeys(["send", "receive", "exchange", "broadcast"], _message),
    "reduce": _reduce,
    **dict.fromkeys(["post", "take_post"], _letter),
    "post_reduce": _letters_reduced,
    "set_cell": _set_cell,
}
