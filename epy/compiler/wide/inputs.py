"""What kernels of different widths cannot take from each other."""

from epy.compiler import ir
from epy.compiler.descriptions import Container, Description, GroupField, Inputs
from epy.compiler.frontend.lowered import Lowered
from epy.compiler.types import COMPLEXES, NOTHING, dtypes_in, is_wide_data, reachable
from epy.machine.dtypes import COMPLEX64


def _holds_wide_data(description: Description) -> bool:
    inner = [part.items for part in description if isinstance(part, Container)]
    inner += [part.holds for part in description if isinstance(part, GroupField)]
    return any(map(is_wide_data, description)) or any(map(_holds_wide_data, inner))


def refuse_wide_inputs(lowered: Lowered, inputs: Inputs) -> None:
    """The host narrows what it sends, but not resident variables and shared arrays."""
    unit = lowered.unit
    names = [*lowered.argument_names, *(capture.name for capture in unit.captures), *unit.residents]
    for name, description in zip(names, (*inputs.values, *inputs.residents), strict=False):
        if _holds_wide_data(description):
            raise unit.launch.place.error(f"'{name}' holds 64-bit numbers, so this kernel needs bits=64")


def refuse_complex_residents(unit: ir.TypedUnit) -> None:
    """Nothing that is known of a complex number tells its width."""
    for name, home in unit.residents.items():
        atoms = reachable(unit.globals.get(home, NOTHING))
        if atoms & COMPLEXES or COMPLEX64 in dtypes_in(atoms):
            raise unit.launch.place.error(
                f"with bits=64, a resident variable such as '{name}' holds complex numbers only in a complex128 array"
            )
