"""The functions of ePython's modules that are an instruction or two, and Python's own that it lacks."""

import functools
from collections.abc import Callable

from epy.compiler.epython import operators
from epy.compiler.epython.modules import FLOAT_FUNCTIONS
from epy.compiler.epython.world import World
from epy.compiler.ir import Constant, Label, Operand, Variable
from epy.compiler.lowering.builder import Builder
from epy.compiler.lowering.numerics import as_float
from epy.machine.faults import Fault
from epy.machine.values import Tag

MAX_ARRAY_DIMENSIONS = 7
Inline = Callable[..., Operand]


def own_id(builder: Builder, world: World) -> Operand:
    core = builder.op("physical_core_id")
    return builder.op("binary", core, Constant(world.first_id), detail="+") if world.first_id else core


def cells(builder: Builder, x: Operand) -> Operand:
    return builder.by_tag(x, {Tag.TUPLE: lambda: builder.op("get", x, Constant(0), detail=True)}, lambda: x)


def size(builder: Builder, x: Operand) -> Operand:
    cases: dict[Tag, Callable[[], Operand]] = {
        Tag.LIST: lambda: builder.op("length", x),
        Tag.TUPLE: lambda: builder.op("length", builder.op("get", x, Constant(0), detail=True)),
    }
    return builder.by_tag(x, cases, lambda: Constant(0))


def array(builder: Builder, first: Operand, *rest: Operand, target: Variable | None = None) -> Operand:
    """Made straight in the `target`, its old value need not fit beside it."""
    if len(rest) >= MAX_ARRAY_DIMENSIONS:
        raise builder.error(f"an array has at most {MAX_ARRAY_DIMENSIONS} dimensions")
    dimensions = [builder.op("to_index", dimension) for dimension in (first, *rest)]
    for dimension in dimensions:
        fine = Label()
        builder.test("compare", [dimension, Constant(0)], True, fine, ">=")
        builder.do("fail", detail=(Fault.NEGATIVE_DIMENSION, ""))
        builder.emit(fine)
    count = (
        builder.call_library("epython.cell_count", shape := builder.op("build", *dimensions, detail=Tag.LIST))
        if rest
        else dimensions[0]
    )
    result = target or Variable()
    builder.do("fill", Constant(0), count, dest=result)
    if rest:
        builder.do("build", result, shape, detail=Tag.TUPLE, dest=result)
    else:
        builder.do("fix_length", result)
    return result


def float_function(routine: str, builder: Builder, x: Operand) -> Operand:
    return builder.op("apply1", as_float(builder, x), detail=routine)


def _extreme(symbol: str, builder: Builder, first: Operand, second: Operand, *rest: Operand) -> Operand:
    best = builder.op("move", first)
    for other in (second, *rest):
        keep = Label()
        builder.test("compare", [other, best], False, keep, symbol)
        builder.move(best, other)
        builder.emit(keep)
    return best


def of_modules(world: World) -> dict[str, Inline]:
    return {
        **{name: functools.partial(float_function, routine) for name, routine in FLOAT_FUNCTIONS.items()},
        "pow": lambda builder, a, b: operators.binary(builder, "**", a, b),
        "len": size,
        "size": size,
        "array": array,
        "shared_mem_array": array,
        "coreid": lambda builder: own_id(builder, world),
        "numcores": lambda _: Constant(len(world.ids)),
        "ishost": lambda _: Constant(world.is_virtual),
        "isdevice": lambda _: Constant(not world.is_virtual),
    }


WITHOUT_IMPORT: dict[str, Inline] = {
    "str": lambda _, x: x,
    "len": size,
    "int": lambda builder, x: builder.op("to_int", x),
    "float": as_float,
    "abs": lambda builder, x: builder.op("absolute", x),
    "min": functools.partial(_extreme, "<"),
    "max": functools.partial(_extreme, ">"),
}
