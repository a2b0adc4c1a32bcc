"""The functions of ePython's modules that are an instruction or two, and Python's own that it lacks."""

import functools
from collections.abc import Callable

from epy.compiler import ir
from epy.compiler.frontend.epython import library, operators
from epy.compiler.frontend.epython.modules import FLOAT_FUNCTIONS
from epy.compiler.frontend.epython.world import World
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.frontend.python.numerics import as_float
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.machine.faults import Fault
from epy.machine.values import Tag

MAX_ARRAY_DIMENSIONS = 7
Inline = Callable[..., Operand]


def own_id(builder: Builder, world: World) -> Operand:
    core = builder.op(ir.intrinsic("physical_core_id"))
    return builder.op(ir.BinaryOp("+", core, Constant(world.first_id))) if world.first_id else core


def cells(builder: Builder, x: Operand) -> Operand:
    return builder.by_tag(x, {Tag.TUPLE: lambda: builder.op(ir.GetItem(x, [Constant(0)]))}, lambda: x)


def size(builder: Builder, x: Operand) -> Operand:
    cases: dict[Tag, Callable[[], Operand]] = {
        Tag.LIST: lambda: builder.op(ir.intrinsic("length", x)),
        Tag.TUPLE: lambda: builder.op(ir.intrinsic("length", builder.op(ir.GetItem(x, [Constant(0)])))),
    }
    return builder.by_tag(x, cases, lambda: Constant(0))


def array(builder: Builder, first: Operand, *rest: Operand, target: Variable | None = None) -> Operand:
    """Made straight in the `target`, its old value need not fit beside it."""
    if len(rest) >= MAX_ARRAY_DIMENSIONS:
        raise builder.error(f"an array has at most {MAX_ARRAY_DIMENSIONS} dimensions")
    dimensions: list[Operand] = [builder.op(ir.Convert("index", dimension)) for dimension in (first, *rest)]
    for dimension in dimensions:
        fine = BasicBlock()
        builder.test(ir.Compare(">=", dimension, Constant(0)), True, fine)
        builder.fail(Fault.NEGATIVE_DIMENSION)
        builder.start(fine)
    count = (
        builder.call_library(library.cell_count, shape := builder.op(ir.Build(Tag.LIST, dimensions)))
        if rest
        else dimensions[0]
    )
    result = target or Variable()
    builder.do(ir.Fill(Constant(0), count), result)
    if rest:
        builder.do(ir.Build(Tag.TUPLE, [result, shape]), result)
    else:
        builder.do(ir.intrinsic("fix_length", result))
    return result


def float_function(routine: str, builder: Builder, x: Operand) -> Operand:
    return builder.op(ir.MathCall(routine, [as_float(builder, x)], checked=False))


def _extreme(symbol: str, builder: Builder, first: Operand, second: Operand, *rest: Operand) -> Operand:
    best = builder.op(ir.Move(first))
    for other in (second, *rest):
        keep = BasicBlock()
        builder.test(ir.Compare(symbol, other, best), False, keep)
        builder.move(best, other)
        builder.start(keep)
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
    "int": lambda builder, x: builder.op(ir.Convert("int", x)),
    "float": as_float,
    "abs": lambda builder, x: builder.op(ir.UnaryOp("abs", x)),
    "min": functools.partial(_extreme, "<"),
    "max": functools.partial(_extreme, ">"),
}
