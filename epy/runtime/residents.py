"""What the host knows of a device's resident variables. Kernels are compiled for it, so it errs towards more."""

import itertools
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from epy.compiler.descriptions import Description
from epy.machine.protocol import CORES

_ids = itertools.count(1)


@dataclass
class ResidentRecord:
    in_dram: bool  # whether what the host copies to it goes to DRAM
    id: int = field(default_factory=lambda: next(_ids))
    _descriptions: list[Description] = field(default_factory=lambda: [frozenset()] * CORES)
    _outcomes: dict[int, tuple[Future[Any], Description]] = field(default_factory=dict)

    def description(self, cores: Iterable[int]) -> Description:
        """What the variable may hold on those cores, once the work issued so far is done."""
        for core, (work, description) in list(self._outcomes.items()):
            if work.done():
                del self._outcomes[core]
                if not work.cancelled() and work.exception() is None:
                    self._descriptions[core] = description
        return frozenset().union(*{self._descriptions[core] for core in cores})

    def note_outcome(self, work: Future[Any], descriptions: Mapping[int, Description]) -> None:
        """Notes what the variable holds if the work succeeds. Until that is known, the old value may still be there."""
        self.description(())
        for core, description in descriptions.items():
            self._descriptions[core] |= description
            self._outcomes[core] = work, description

    def note_launch(self, cores: Iterable[int], description: Description) -> None:
        """Notes what the variable may hold however a launch ends. `description` covers all that it held before."""
        for core in cores:
            self._descriptions[core] = description
            self._outcomes.pop(core, None)
