"""Reports on the cores' memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


class _Drawn:
    """Draws itself in a terminal and in a notebook."""

    def _cores(self) -> Sequence["Memory"]:
        raise NotImplementedError

    def __rich__(self) -> Any:
        from epy.profiling.memory_map import for_terminal

        return for_terminal(self._cores())

    def __repr__(self) -> str:
        from epy.profiling.terminal import plain_text

        return plain_text(self)

    def _repr_html_(self) -> str:
        from epy.profiling.memory_map import for_notebook

        return for_notebook(self._cores())


@dataclass(frozen=True, repr=False)
class Memory(_Drawn):
    """Sizes are in bytes of the core's own 32 KB."""

    core: int
    free: int  # one list or array whose items take this much will fit
    used: int  # by resident variables
    variables: dict[str, int]  # what two of them share counts towards both
    # The variables' items that lie there.
    _in_dram: dict[str, int] = field(default_factory=dict, compare=False)

    def _cores(self) -> Sequence["Memory"]:
        return [self]


class ChipMemory(_Drawn, tuple[Memory, ...]):
    """By core."""

    def _cores(self) -> Sequence[Memory]:
        return self
