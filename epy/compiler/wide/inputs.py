"""What a 32-bit kernel cannot take from the cores."""

from epy.compiler.descriptions import Container, Description, GroupField, Inputs
from epy.compiler.frontend.lowered import Lowered
from epy.compiler.types import is_wide_data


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
