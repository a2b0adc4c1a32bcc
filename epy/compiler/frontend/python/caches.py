"""A function of the host's that `functools.cache` or `lru_cache` wraps. Each launch begins with an empty cache."""

from dataclasses import replace

from epy.compiler import ir
from epy.compiler.frontend.python import displays
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.ir import Constant, Operand, Variable
from epy.compiler.stdlib.objects.functions import remember
from epy.compiler.stdlib.primitives import ABSENT
from epy.compiler.types import UNBOUND
from epy.machine.values import Tag


def call_through_cache(builder: Builder, inner: ir.Function, maxsize: int | None) -> None:
    parameters = [replace(own, variable=Variable(own.variable.name)) for own in inner.parameters]
    builder.function.parameters = parameters
    arguments: list[Operand] = [parameter.variable for parameter in parameters]
    results, missing = Variable(f"the cache of {inner.name}", is_global=True), ir.BasicBlock()
    results.type = UNBOUND
    with builder.if_tag(results, Tag.UNBOUND):
        builder.move(results, displays.empty(builder, dict))
    table = builder.op(ir.Move(results))
    key = arguments[0] if len(arguments) == 1 else builder.op(ir.Build(Tag.TUPLE, arguments))
    known = builder.call_method(table, "get", key, ABSENT)
    builder.test(ir.Is(known, ABSENT), True, missing)
    builder.finish(known)
    builder.start(missing)
    result = builder.op(ir.BoundCall(Constant(inner), arguments, []))
    builder.call_library(remember, table, key, result, Constant(maxsize))
    builder.finish(result)
