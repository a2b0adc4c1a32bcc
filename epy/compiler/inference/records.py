"""The types of records and of their fields."""

from epy.compiler import ir
from epy.compiler.errors import InputsOutdated
from epy.compiler.inference.rules import RuleContext, result_type
from epy.compiler.types import INT, NONE, NOTHING, UNBOUND, Type, only, records_of, union


@result_type.register
def _new_record(node: ir.NewRecord, context: RuleContext) -> Type:
    if node.like:
        return frozenset(r for r in records_of(context.type(node.like[0])) if r.layout is node.layout)
    key = {"never": None, "by place": node, "by caller": context.key}[node.layout.told_apart]
    return only(context.heap.record(key, node.layout, node.certain))


@result_type.register
def _get_field(node: ir.GetField, context: RuleContext) -> Type:
    records = records_of(context.type(node.record))
    return union(context.heap.field(record, node.name, node.place) for record in records)


@result_type.register
def _set_field(node: ir.SetField, context: RuleContext) -> Type:
    for record in records_of(context.type(node.record)):
        context.heap.field(record, node.name, node.place, context.type(node.value))
        if record.size and not record.layout.is_library and node.name not in record.layout.assigned:
            record.layout.assigned.add(node.name)
            context.heap.outdated = InputsOutdated(
                *node.place.error("this kernel assigns too many attributes").args
            )
    return NONE


@result_type.register
def _refuse(_: ir.Refuse, __: RuleContext) -> Type:
    return NOTHING


@result_type.register
def _catch(node: ir.Catch, context: RuleContext) -> Type:
    context.heap.pool(node.raised, UNBOUND)
    return INT
