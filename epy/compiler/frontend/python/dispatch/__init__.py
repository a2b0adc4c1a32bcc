"""What nodes mean when their operands are records.

Inference asks at each node, so a method is lowered only once a value that has it turns out to reach a call of it. A
node becomes a call of the method, or of a small function that first tests for each class that the value may have.
"""

import weakref
from collections.abc import Hashable

from epy.compiler import ir
from epy.compiler.frontend.python.dispatch import attributes, calls, overloads
from epy.compiler.frontend.python.dispatch.stubs import Context, Host
from epy.compiler.types import records_of


class RecordDispatcher:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._made = weakref.WeakKeyDictionary[ir.Node, dict[Hashable, object]]()

    def _context(self, node: ir.Node, type_of: ir.TypeOf, wraps: bool) -> Context:
        return Context(self._host, node, type_of, wraps, self._made)

    def replacement(self, node: ir.Node, type_of: ir.TypeOf, function: ir.Function) -> ir.Replacement | None:
        context = self._context(node, type_of, function.wraps)
        if isinstance(node, attributes.NODES):
            owner = type_of(node.owner)  # with the fields that there are so far, it is all that matters
            key = owner, sum(len(record.layout.offsets) for record in records_of(owner))
            return context.once(key, lambda: attributes.replacement(node, context))
        return overloads.replacement(node, context)

    def adapter(
        self, callee: ir.Function, call: ir.Call, type_of: ir.TypeOf, caller: ir.Function
    ) -> ir.Function | None:
        return calls.adapter(callee, call, self._context(call, type_of, caller.wraps))
