"""Spares a kernel that catches nothing the handlers that only tidy up."""

from epy.compiler import ir
from epy.compiler.ir.loops import reverse_postorder


def drop_idle_handlers(unit: ir.TypedUnit) -> None:
    """Where every fault ends the launch, which gives up its locks anyway."""
    catches = [node for node in unit.nodes if isinstance(node, ir.Catch)]
    if not catches or not all(catch.is_cleanup for catch in catches):
        return
    for function in unit.functions:
        for block in function.blocks:
            block.handler = None
        reached = set(reverse_postorder(function))
        function.blocks = [block for block in function.blocks if block in reached]
