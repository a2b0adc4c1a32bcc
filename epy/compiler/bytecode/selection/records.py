"""Choosing instructions for records."""

from epy.compiler import ir
from epy.compiler.bytecode.program import Label
from epy.compiler.bytecode.selection.chosen import Chosen, choose
from epy.compiler.types import INT, Type, records_of, tags_of
from epy.machine.values import BLOCK, RECORDS, VALUE, Tag, tag_set


def operation(node: ir.NewRecord | ir.GetField | ir.SetField) -> Chosen:
    if isinstance(node, ir.NewRecord):
        return choose(node, "new_record", node.layout.size, ir.Constant(node.layout.number))
    (offset,) = {record.layout.offset_of(node.name) for record in records_of(node.record.type)}
    return choose(node, node.opcode, *node.operands, BLOCK.size + VALUE.size * offset)


def layout_test(node: ir.HasLayout, target: Label) -> list[Chosen]:
    """Goes to the target if the test holds."""
    number = ir.Variable().typed(INT)
    matching = sorted({record.layout.number for record in records_of(node.matching(node.value.type))})
    return [
        choose(ir.LayoutOf(node.value).at(node.place, number), "layout_of", node.value),
        *(choose(node, "jump_eq_int", target, number, ir.Constant(layout)) for layout in matching),
    ]


def tag_mask(node: ir.HasTag | ir.Require, when: bool = True) -> int:
    """The tags for which the test's outcome is `when`. On a core, a record has the tag of a complex number."""
    type_: Type = node.value.type
    tags, possible, records = node.tags, tags_of(type_), frozenset(records_of(type_))
    if records:
        wanted = tags >= RECORDS
        if Tag.OBJECT in tags_of(type_ - records) and wanted != (Tag.OBJECT in tags):
            raise node.place.error(
                "in a kernel, this cannot be a complex number at times and an object at others"
            )
        tags, possible = tags | {Tag.OBJECT} if wanted else tags - {Tag.OBJECT}, possible | RECORDS
    return tag_set(*(tags if when else possible - tags))
