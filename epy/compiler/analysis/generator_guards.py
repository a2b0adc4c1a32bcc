"""Finds the generators that need a guard: those that may be resumed while they run, or let out a StopIteration."""

from epy.compiler import ir
from epy.compiler.ir.calls import reached_from
from epy.compiler.stdlib.objects.iterators import Generator
from epy.compiler.types import RecordSite, reachable, records_of, union


def _raises_stop(node: ir.Node) -> bool:
    if not isinstance(node, ir.AskHost):
        return False
    records = records_of(node.arguments[0].type) if node.request.effect == "raise record" else ()
    kinds = [node.request.raises, *(record.layout.kind for record in records)]
    return any(kind and issubclass(kind, StopIteration) for kind in kinds)


def _is_handled(block: ir.BasicBlock) -> bool:
    handler = block.handler
    while handler:
        catches = (node for node in handler.operations if isinstance(node, ir.Catch))
        if any(issubclass(StopIteration, clause) for catch in catches for clause in catch.clauses):
            return True
        handler = handler.handler
    return False


def _lets_stop_out(function: ir.Function, raising: set[ir.Function]) -> bool:
    raises_again = any(
        isinstance(node, ir.AskHost) and node.request.effect == "raise again" for node in function.nodes
    )
    return any(
        _raises_stop(node) or (isinstance(node, ir.Invoke) and node.function in raising)
        for block in function.blocks
        if raises_again or not _is_handled(block)
        for node in block.operations
    )


def _letting_stop_out(unit: ir.TypedUnit) -> set[ir.Function]:
    """It goes no further than a generator, which is about to get its guard."""
    found = set[ir.Function]()
    while True:
        raising = {function for function in found if not function.generic.add_guard}
        if not (
            fresh := {own for own in unit.functions if own not in found and _lets_stop_out(own, raising)}
        ):
            return found
        found |= fresh


def _may_be_reentered(body: ir.Function, unit: ir.TypedUnit) -> bool:
    """One that only other generators hold cannot get at itself, however it recurses."""
    called = reached_from(body.nodes)
    if body.hidden or not any(own.generic is body.generic or own.name == "close" for own in called):
        return False
    frame, sent = (parameter.variable.type for parameter in body.parameters)
    held = (
        site.items
        for site in unit.sites
        if not (isinstance(site, RecordSite) and issubclass(site.layout.kind, Generator))
    )
    return not frame.isdisjoint(reachable(union([sent, *unit.globals.values(), *held])))


def guard_generators(unit: ir.TypedUnit) -> bool:
    """Changes the untyped unit, and says whether it did."""
    bodies = [function for function in unit.functions if function.generic.add_guard]
    stopping = _letting_stop_out(unit) if bodies else set()
    chosen = [body.generic for body in bodies if body in stopping or _may_be_reentered(body, unit)]
    for body in chosen:
        if add_guard := body.add_guard:
            body.add_guard = None
            add_guard()
    return bool(chosen)
