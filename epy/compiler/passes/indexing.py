"""Takes `a[i][j]` apart, so that each step can have the instruction that suits it."""

from dataclasses import replace
from typing import TypeVar

from epy.compiler import ir
from epy.compiler.passes.rewriting import Inserter, rewrite
from epy.compiler.types import NONE, may_have_rows, tags_of
from epy.machine.faults import Fault
from epy.machine.values import Tag

Subscript = TypeVar("Subscript", ir.GetItem, ir.SetItem)


def _split(node: Subscript, before: Inserter) -> Subscript:
    container, indexes = node.container, node.indexes
    if len(indexes) == 1:
        return node
    while node.chained and len(indexes) > 1 and not may_have_rows(container.type):
        row = ir.after_indexes(container.type, indexes[:1], True)
        container, indexes = before.value(ir.GetItem(container, indexes[:1]), row), indexes[1:]
    is_optional = tags_of(container.type) == {Tag.NONE, Tag.ARRAY}
    if len(indexes) > 1 and is_optional and isinstance(container, ir.Variable):
        # As after `bcast(a if root else None)`. One check is far cheaper than indexing generically.
        before.do(ir.Require(container, frozenset([Tag.ARRAY]), Fault.NOT_A_SEQUENCE))
        container = container.typed(container.type - NONE)
    return replace(node, container=container, indexes=indexes)


def split_indexes(function: ir.Function) -> None:
    """Takes the indexes one by one, up to the last or to an array, which takes the rest with no view of a row."""
    rewrite(function, ir.GetItem, _split)
    rewrite(function, ir.SetItem, _split)
