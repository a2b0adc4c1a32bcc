"""The compiler's two steps: a unit for what the names mean, and a program for each set of input types."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from epy.compiler import ir
from epy.compiler.bindings import Definition, Guard
from epy.compiler.descriptions import Inputs
from epy.compiler.effects import lost_writes
from epy.compiler.footprint import footprint
from epy.compiler.frames import assemble
from epy.compiler.inference import Inference
from epy.compiler.lowering.unit import UnitBuilder
from epy.compiler.program import Program
from epy.compiler.source import Source


@contextlib.contextmanager
def depth_refused(place: ir.Place) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise place.error(
            "this code is nested too deeply to compile; split it into shorter statements"
        ) from None


@dataclass(eq=False)
class Lowered:
    unit: ir.Unit
    guards: list[Guard]
    argument_names: list[str]  # of the launch's parameters

    def is_current(self, residents: Collection[str]) -> bool:
        return all(guard.holds(residents) for guard in self.guards)

    def compile(self, inputs: Inputs) -> Program:
        unit = self.unit
        with depth_refused(unit.launch.place):
            inference = Inference(unit, inputs)
            program = assemble(unit, inference)
        program.own_arrays = frozenset(() if inputs.aliased else inference.input_types)
        pools = {name: inference.heap.pool(variable) for name, variable in unit.residents.items()}
        for name, pool in pools.items():
            inference.heap.refuse_shared_arrays(pool, name, unit.launch.place)
        program.residents_after = inference.heap.describe_apart(pools)
        leaves = inference.instances[0].leaves or {}
        at_the_end = {name: leaves.get(variable, pools[name]) for name, variable in unit.residents.items()}
        program.residents_after_success = inference.heap.describe_apart(at_the_end)
        program.footprint = footprint(unit, inference, self.argument_names)
        names = dict(zip(inference.input_types, self.argument_names, strict=False))
        for variable, place in lost_writes(inference):
            message = (
                f"the kernel writes into '{names.get(variable, variable.name)}', which is a copy of the host's "
                "data, and neither reads nor returns it; return it, or keep it on the cores with define_on_device"
            )
            program.warnings.append((message, place))
        return program


def lower(code: Definition | Source, arguments: dict[str, Any], residents: Collection[str]) -> Lowered:
    """`arguments` has a function or a resident variable where one is passed, and None for data."""
    source = code if isinstance(code, Source) else code.source
    assert source
    place = ir.Place(source, source.first_line)
    builder = UnitBuilder(residents, place)
    with depth_refused(place):
        if isinstance(code, Source):
            builder.module(code)
        else:
            builder.kernel(code, list(arguments.values()))
    return Lowered(builder.unit, builder.guards, [name for name, value in arguments.items() if value is None])
