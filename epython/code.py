"""Programs and kernels in ePython's dialect, as code for epy's runtime."""

from collections.abc import Callable, Sequence
from typing import Any

from epy.compiler.frontend.epython.script import Finder, Script
from epy.compiler.frontend.epython.statements import DialectStatements
from epy.compiler.frontend.epython.unit import DialectUnitBuilder
from epy.compiler.frontend.epython.world import World
from epy.compiler.frontend.lowered import Lowered, depth_refused
from epy.compiler.ir import Constant, Operand
from epy.compiler.namespaces import Residents
from epy.compiler.options import Options
from epy.compiler.place import Place
from epy.compiler.source import Source
from epy.machine.protocol import CORE_BYTES, SPILL_MARGIN
from epy.runtime.preparation import Code

# One kernel's data must leave room for the code of the next, which may be larger.
_MARGIN_BETWEEN_KERNELS = 9000

# Emits what the launch does after the top-level code, and gives its result.
Ending = Callable[[DialectStatements, list[Operand]], Operand]


def _nothing(_: DialectStatements, __: list[Operand]) -> Operand:
    return Constant(None)


class DialectCode(Code):
    def __init__(
        self,
        sources: Sequence[Source],
        find: Finder,
        world: World,
        ending: Ending = _nothing,
        data_in_dram: bool = False,
        code_in_dram: bool | None = None,
    ) -> None:
        """The last source is the one to blame for errors that have no line of their own."""
        # Programs that worked in ePython should run without new complaints.
        super().__init__(sources[-1], Options(spill=True), warns=False)
        self.spill_margin = (
            CORE_BYTES if data_in_dram else _MARGIN_BETWEEN_KERNELS if world.has_script else SPILL_MARGIN
        )
        self.code_in_dram = code_in_dram
        self.world = world
        self._sources = sources
        self._find = find
        self._ending = ending

    def _lower(self, arguments: dict[str, Any], residents: Residents) -> Lowered:
        place, names = Place(self._sources[-1], self._sources[-1].first_line), frozenset(residents)
        with depth_refused(place):
            script = Script(self._sources, self._find, names)
        return DialectUnitBuilder(script, self.world, names, place).lower_entry(list(arguments), self._ending)
