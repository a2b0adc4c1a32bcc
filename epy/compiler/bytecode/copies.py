"""Copy propagation: a temporary that only ever repeats a variable or a constant needs no slot and no move."""

from collections import Counter
from dataclasses import replace
from typing import Any

from epy.compiler import ir
from epy.compiler.bytecode.liveness import Liveness, written_by
from epy.compiler.bytecode.program import Label
from epy.compiler.bytecode.selection.chosen import Chosen, Selected

Copies = dict[ir.Variable, ir.Operand]  # what each repeats, by its home


def move_in(item: Selected) -> tuple[ir.Variable, ir.Operand] | None:
    """The home of a temporary, and what the instruction moves there."""
    if isinstance(item, Chosen) and item.opcode.name == "move":
        dest, source = item.operands
        if not dest.name and not dest.is_global:
            return dest.home, source
    return None


def find_copies(items: list[Selected], live: Liveness, parameters: list[ir.Variable]) -> Copies:
    writes = Counter([*parameters, *(variable for item in items for variable in written_by(item))])
    outliving: dict[ir.Variable, int] = {}  # for each variable, those that are live when it is written
    for item, after in zip(items, live.after, strict=True):
        for variable in written_by(item):
            outliving[variable] = outliving.get(variable, 0) | after
    copies: Copies = {}
    originals: set[ir.Variable | None] = set()  # a loop may read one above the move that makes it
    for dest, source in filter(None, map(move_in, items)):
        if isinstance(source, ir.Variable):
            source = copies.get(source.home, source)
        is_steady = isinstance(source, ir.Constant) or (
            source.is_fixed if source.is_global else not outliving.get(source.home, 0) & live.bits[dest]
        )
        if is_steady and writes[dest] == 1 and dest not in originals:
            copies[dest] = source
            originals.add(getattr(source, "home", None))
    return copies


def original(operand: Any, copies: Copies) -> Any:
    if isinstance(operand, list):
        return [original(part, copies) for part in operand]
    return copies.get(operand.home, operand) if isinstance(operand, ir.Variable) else operand


def without_copies(items: list[Selected], copies: Copies) -> list[Selected]:
    kept: list[Selected] = []
    for item in items:
        if isinstance(item, Label):
            kept.append(item)
        elif isinstance(item, ir.Invoke):
            kept.append(item.with_operands(lambda operand: original(operand, copies)))
        elif not (move := move_in(item)) or move[0] not in copies:
            kept.append(replace(item, operands=original(item.operands, copies)))
    return kept
