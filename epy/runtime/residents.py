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
class Record:
    shared: bool  # what the host copies to it goes to DRAM
    id: int = field(default_factory=lambda: next(_ids))
    _descriptions: list[Description] = field(default_factory=lambda: [frozenset()] * CORES)
    _copies: dict[int, tuple[Future[Any], Description]] = field(default_factory=dict)

    def description(self, cores: Iterable[int]) -> Description:
        """What it may hold on those cores, once the work issued so far is done."""
        for core, (copy, description) in list(self._copies.items()):
            if copy.done():
                del self._copies[core]
                if not copy.cancelled() and copy.exception() is None:
                    self._descriptions[core] = description
        return frozenset().union(*{self._descriptions[core] for core in cores})

    def note_copy(self, copy: Future[Any], descriptions: Mapping[int, Description]) -> None:
        """Until the copy is known to have succeeded, the old value may still be there."""
        self.description(())
        for core, description in descriptions.items():
            self._descriptions[core] |= description
            self._copies[core] = copy, description

    def note_launch(self, cores: Iterable[int], description: Description) -> None:
        """`description` covers all that it held before."""
        for core in cores:
            self._descriptions[core] = description
            self._copies.pop(core, None)
