"""What the runtime must know of a compiled kernel, apart from its code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from epy.compiler.descriptions import Description
from epy.compiler.source import Source


@dataclass(frozen=True)
class Footprint:
    """What a run of it may touch."""

    written_inputs: frozenset[int]  # the positions of those whose copies it may change
    written_arguments: frozenset[str]  # likewise, by name
    keepers: tuple[str, ...]  # the resident variables that it may leave one of those in
    # It prints, draws random numbers, or changes what a later call in the same launch could see.
    has_side_effects: bool
    allocates: bool  # more than views and displays


class StatePart(NamedTuple):
    """Something that outlasts a call: a part of a resident variable, or of an input that holds shared arrays."""

    name: str
    part: Literal["value", "items", "lengths"]
    is_argument: bool = False


@dataclass(frozen=True)
class CarriedState:
    read: frozenset[StatePart]  # what its result may depend on
    changed: frozenset[StatePart]


class LinePlan(NamedTuple):
    """One thing that a line does with arrays under `@epy.jit`."""

    filename: str
    lineno: int
    text: str
    is_spread: bool
    how: str

    @property
    def in_words(self) -> str:
        return f"{'all cores' if self.is_spread else 'one core'}: {self.how}"


class CallPlan(NamedTuple):
    name: str
    cores: int
    arrays: list[str]  # where each argument lives, in words
    lines: tuple[LinePlan, ...]
    narrowings: tuple[str, ...]


@dataclass(frozen=True)
class Summary:
    footprint: Footprint
    carried_state: CarriedState
    residents_after: dict[str, Description]  # however the launch ends
    residents_after_success: dict[str, Description]
    # Its last input is then a tuple of the copies that may change. That and the keepers follow its result.
    sends_changes_back: bool
    ir_text: Callable[[], str]  # for `epy dis --ir`
    writes_shared_arrays: bool = False
    shared_updates: frozenset[tuple[Source, int]] = frozenset()  # the lines that may update one
    bits: int = 32
    narrowings: tuple[str, ...] = ()
    plan: tuple[LinePlan, ...] | None = None  # under `@epy.jit`

    @property
    def is_spread(self) -> bool:
        return self.plan is not None

    @property
    def forks(self) -> bool:
        return any(plan.is_spread for plan in self.plan or ())
