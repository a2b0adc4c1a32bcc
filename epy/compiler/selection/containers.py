"""Choosing instructions that read and write items."""

from epy.compiler import ir
from epy.compiler.descriptions import Array
from epy.compiler.ir import Operand
from epy.compiler.rules import after_indexes
from epy.compiler.selection.arithmetic import as_float
from epy.compiler.selection.output import Output
from epy.compiler.types import (
    INT_ATOMS,
    NONE,
    NOTHING,
    NUMBER_ATOMS,
    UINT,
    Atom,
    Site,
    Type,
    arrays_of,
    reachable,
    tags_of,
)
from epy.machine.faults import Fault
from epy.machine.values import Item, Tag, tag_set

_SETTERS = {Tag.LIST: "set_in_list", Tag.ARRAY: "set_in_array"}


def _is_array_of_words(atom: Atom, ndim: int) -> bool:
    return isinstance(atom, Array) and atom.near and atom.ndim == ndim and atom.item not in (None, Item.BYTE)


def _holds_words(atom: Atom) -> bool:
    """Items that all have one tag are stored as their bits alone."""
    return (
        atom.near and len(tags_of(atom.items)) <= 1 if isinstance(atom, Site) else _is_array_of_words(atom, 1)
    )


def _holds_bytes(atom: Atom) -> bool:
    return atom is Tag.BYTES or (
        isinstance(atom, Array) and (atom.item, atom.ndim, atom.near) == (Item.BYTE, 1, True)
    )


def _may_have_rows(container: Type) -> bool:
    return any(array.ndim != 1 for array in arrays_of(container))


def _way_to_read(container: Type) -> str:
    return "any" if Tag.STR in container or _may_have_rows(container) else "item"


def _as_ints(out: Output, indexes: list[Operand], types: list[Type]) -> list[Operand] | None:
    if not all(type_ <= INT_ATOMS | UINT for type_ in types):
        return None
    return [
        i if t <= INT_ATOMS else out.temporary("to_index", i) for i, t in zip(indexes, types, strict=True)
    ]


def _get_one(
    out: Output, dest: ir.Variable | None, args: list[Operand], types: list[Type], gives: Type
) -> None:
    for name, suits in (("get_word", _holds_words), ("get_byte", _holds_bytes)):
        if all(map(suits, types[0])) and (index := _as_ints(out, args[1:], types[1:])):
            return out.emit(name, dest, args[0], *index, gives=gives)
    out.emit(f"get_{_way_to_read(types[0])}", dest, *args, gives=gives)


def _descend(
    out: Output, args: list[Operand], types: list[Type], nested: bool
) -> tuple[list[Operand], list[Type]]:
    """Takes the indexes of `a[i][j]...` one by one, up to the last or to an array that can take the rest."""
    while nested and len(args) > 2 and not _may_have_rows(types[0]):
        row, row_type = ir.Variable(), after_indexes(types[0], args[1:2], True)
        _get_one(out, row, args[:2], types[:2], row_type)
        args, types = [row, *args[2:]], [row_type, *types[2:]]
    if len(args) > 2 and tags_of(types[0]) == {Tag.NONE, Tag.ARRAY}:
        # As after `bcast(a if root else None)`. One check is far cheaper than indexing generically.
        out.emit("check_tag", args[0], tag_set(Tag.ARRAY), Fault.NOT_A_SEQUENCE.code)
        types = [types[0] - NONE, *types[1:]]
    return args, types


def get(out: Output, op: ir.Op) -> None:
    args, types = _descend(out, op.args, out.fact.types, op.detail)
    is_matrix = len(args) == 3 and all(_is_array_of_words(atom, 2) for atom in types[0])
    if len(args) == 2:
        _get_one(out, op.dest, args, types, out.fact.result)
    elif is_matrix and (indexes := _as_ints(out, args[1:], types[1:])):
        out.emit("get_2d", op.dest, args[0], *indexes)
    else:
        out.emit("get_at", op.dest, args[0], int(bool(op.detail)), args[1:])


def _word_tags(container: Type, ndim: int) -> set[int | None]:
    """The tags of the words that the container holds. None stands for any other way to store items."""
    tags: set[int | None] = set()
    for atom in container:
        if isinstance(atom, Site) and atom.tag is Tag.LIST and ndim == 1 and _holds_words(atom):
            tags |= tags_of(atom.items)
        else:
            tags.add(atom.item if isinstance(atom, Array) and _is_array_of_words(atom, ndim) else None)
    return tags


def set_(out: Output, op: ir.Op) -> None:
    value, value_type = op.args[0], out.fact.types[0]
    args, types = _descend(out, op.args[1:], out.fact.types[1:], op.detail)
    stored = _word_tags(types[0], len(args) - 1)
    converts = stored == {Tag.FLOAT} and tags_of(types[0]) == {Tag.ARRAY} and value_type <= NUMBER_ATOMS
    suits = len(args) <= 3 and len(stored) == 1 and (converts or stored == tags_of(value_type))
    if suits and (indexes := _as_ints(out, args[1:], types[1:])):
        value = as_float(out, value, value_type) if converts else value
        out.emit("set_word" if len(args) == 2 else "set_2d", value, args[0], *indexes, changes=types[0])
        return
    last = after_indexes(types[0], args[1:-1], True) if op.detail else NOTHING
    setters = [name if tag in tags_of(last) else 0 for tag, name in _SETTERS.items()]
    if len(args) == 2:
        out.emit("set_any", value, *args, *setters, changes=types[0])
    else:
        out.emit(
            "set_at", value, args[0], int(bool(op.detail)), *setters, args[1:], changes=reachable(types[0])
        )


def next_item(out: Output, branch: ir.Branch) -> None:
    sequence = out.fact.types[0]
    way = "word" if all(map(_holds_words, sequence)) else _way_to_read(sequence)
    out.emit(f"next_{way}", branch.target, branch.dest, *branch.args)
