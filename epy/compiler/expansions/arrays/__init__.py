"""NumPy's whole arrays, as views and loops."""

from epy.compiler import ir
from epy.compiler.expansions.arrays.dispatch import dispatch_on_forms
from epy.compiler.expansions.arrays.fusion import fuse
from epy.compiler.expansions.arrays.indexing import lower_subscript, unchain
from epy.compiler.expansions.arrays.operators import lower_operation
from epy.compiler.passes.blocks import merge_blocks
from epy.compiler.passes.rewriting import rewrite
from epy.compiler.types import arrays_of, reachable, union

_ALWAYS = (
    *(ir.Elementwise, ir.AsArray, ir.ResultType, ir.PartOf),
    *(ir.Subscript, ir.SetSubscript, ir.Rearrange, ir.Flatten),
)


def _meets_arrays(function: ir.Function) -> bool:
    if any(isinstance(node, _ALWAYS) for node in function.nodes):
        return True
    return any(
        arrays_of(reachable(union(operand.type for node in function.nodes for operand in node.operands)))
    )


def expand_arrays(function: ir.Function) -> bool:
    if not _meets_arrays(function):
        return False
    has_changed = rewrite(function, ir.Operation, unchain)
    if dispatch_on_forms(function):  # the rest needs one form for each operand
        return True
    merge_blocks(function)
    has_changed |= rewrite(
        function, ir.Operation, lambda node, before: lower_subscript(function, node, before)
    )
    has_changed |= rewrite(function, ir.Node, lambda node, before: lower_operation(function, node, before))
    return fuse(function) or has_changed
