"""What a 64-bit kernel cannot leave for kernels of another width."""

from epy.compiler import ir
from epy.compiler.types import COMPLEXES, NOTHING, dtypes_in, reachable
from epy.machine.dtypes import COMPLEX64


def refuse_complex_residents(unit: ir.TypedUnit) -> None:
    """Nothing that is known of a complex number tells its width."""
    for name, home in unit.residents.items():
        atoms = reachable(unit.globals.get(home, NOTHING))
        if atoms & COMPLEXES or COMPLEX64 in dtypes_in(atoms):
            raise unit.launch.place.error(
                f"with bits=64, a resident variable such as '{name}' holds complex numbers only in a complex128 array"
            )
