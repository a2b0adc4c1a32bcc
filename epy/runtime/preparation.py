"""From a call to what the cores need for it. Compiled code is kept for as long as it serves."""

import contextlib
import functools
import os
import threading
import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from epy.compiler.bindings import (
    ChannelData,
    Definition,
    HostView,
    ResidentName,
    SharedData,
    entries_of,
    is_table,
    signature,
    table_like,
)
from epy.compiler.descriptions import ANYTHING, ChannelOf, Description, Inputs, Passing
from epy.compiler.errors import MOST_ATTEMPTS, InputsOutdated
from epy.compiler.layouts import is_code
from epy.compiler.namespaces import Residents
from epy.compiler.options import Options
from epy.compiler.place import Place
from epy.compiler.source import Source
from epy.compiler.summary import StatePart
from epy.compiler.width import at_width
from epy.errors import KernelWarning
from epy.firmware import Firmware, shipped
from epy.firmware.linker import Linked, link
from epy.firmware.sharing import for_shared_arrays
from epy.machine.protocol import CORE_BYTES, SPILL_MARGIN
from epy.machine.values import LEFT_FOR_HEAP
from epy.runtime.channel_use import ChannelUse
from epy.runtime.encoding import NO_IMAGE, Image, LocalArrays, encode
from epy.runtime.narrowed_descriptions import at_32_bits
from epy.runtime.narrowing import check_narrowing
from epy.runtime.oversize import refuse_oversize
from epy.runtime.residents import VariableHandle
from epy.runtime.stand_ins import NarrowedArrays, NarrowedVariable
from epy.runtime.watching import CoreInputs, cut, find_overlaps, watch
from epy.splitting import Split

if TYPE_CHECKING:
    from epy.compiler.frontend.lowered import Lowered

_MOST_KEPT = 64
V = TypeVar("V")


@dataclass(frozen=True)
class Resident:
    id: int
    description: Description


@dataclass(frozen=True)
class Prepared:
    linked: Linked
    inputs: list[CoreInputs]  # by rank
    images: list[Image]  # likewise
    far_images: list[Image]  # the same values for a core that has no room for them, if they may spill
    spill_margin: int  # core memory that data which may spill leaves free, for the code too
    name: str
    channels: Mapping[int, ChannelUse]  # by their bits
    named_inputs: list[tuple[str, Any]]  # each with its label, if there are shared arrays among them
    narrowed_arrays: NarrowedArrays
    narrowed_variables: tuple[NarrowedVariable, ...] = ()

    @property
    def shared_arrays(self) -> frozenset[int]:
        return frozenset().union(*(image.shared_arrays for image in self.images))

    def depends_on_earlier_calls(
        self, reused: Collection[str], changed: frozenset[StatePart] = frozenset()
    ) -> bool:
        """Whether a call's result may. `reused` are the arguments that they got too.

        They may have `changed` more than this call does, if they were compiled for other types.
        """
        state = self.linked.program.summary.carried_state
        carried = state.read & (state.changed | changed)
        return any(not part.is_argument or part.name in reused for part in carried)

    def is_repeatable(self, reused: Iterable[str]) -> bool:
        """Whether a call changes nothing that outlasts it. `reused` are the arguments that later calls get too."""
        footprint = self.linked.program.summary.footprint
        return not footprint.has_side_effects and footprint.written_arguments.isdisjoint(reused)


def local_arrays_for(linked: Linked) -> LocalArrays:
    """Under `@epy.jit`. A program without tasks keeps what it can, and leaves its machine code room."""
    if linked.program.summary.forks:
        return LocalArrays()
    end = min(linked.limits[0], linked.machine_code_span[1] or CORE_BYTES)
    room = max(end - shipped().addresses["heap_start"] - LEFT_FOR_HEAP, 0)
    return LocalArrays(room, room)


def _kept(cache: dict[Hashable, V], key: Hashable, make: Callable[[], V]) -> V:
    cache[key] = cache.pop(key) if key in cache else make()
    if len(cache) > _MOST_KEPT:
        del cache[next(iter(cache))]
    return cache[key]


def _as_compiled(argument: Any) -> Any:
    """What the compiler needs of an argument: a function, a resident variable's bare name, or None for data."""
    if isinstance(argument, ResidentName):
        return VariableHandle(argument.name)
    if is_table(argument):
        return table_like(type(argument), ((key, _as_compiled(item)) for key, item in entries_of(argument)))
    return argument if is_code(argument) else None


class Code:
    """A kernel or a whole program, with what has been compiled from it for each set of input types."""

    def __init__(
        self, origin: Definition | Source, options: Options | None = None, *, warns: bool = True
    ) -> None:
        self.origin = origin
        self.name = origin.filename if isinstance(origin, Source) else origin.function.__name__
        self.options = options or Options()
        self.code_in_dram: bool | None = False  # as `link` takes it
        self.spill_margin = SPILL_MARGIN if self.options.spill or self.options.spread else 0
        self.compilations = 0  # for launches, so far
        self._warns = warns
        self._lock = threading.Lock()
        self._lowered: dict[Hashable, Lowered] = {}
        self._linked: dict[Hashable, Linked] = {}
        self._computing: dict[Hashable, bool] = {}
        self._warned: set[str] = set()

    def lowered(self, arguments: Mapping[str, Any], residents: Residents) -> "Lowered":
        code = {name: _as_compiled(value) for name, value in arguments.items()}
        key = tuple(value if value is None else signature(value) for value in code.values())
        with self._lock:
            if key in self._lowered and not self._lowered[key].is_current(residents):
                del self._lowered[key]
            return _kept(self._lowered, key, lambda: self._lower(code, residents))

    def _lower(self, arguments: dict[str, Any], residents: Residents) -> "Lowered":
        from epy.compiler.frontend.python.unit import lower  # so that importing epy does not load the parser

        with at_width(self.options.bits):
            return lower(self.origin, arguments, residents, may_debug=not self.options.spread)

    def prepare(
        self,
        lowered: "Lowered",
        arguments: Mapping[str, Any],
        count: int,
        residents: list[Resident],
        host: HostView,
        passing: Passing,
        is_for_chip: bool,
    ) -> Prepared:
        """Copies the arguments and the captured values. `residents` are the unit's own, in its order."""
        captures = lowered.unit.captures
        values = [
            *(arguments[name] for name in lowered.argument_names),
            *(host.contents(read()) for read in captures.values()),
        ]
        labels = [f"argument '{name}'" for name in lowered.argument_names] + [f"'{v.name}'" for v in captures]
        if is_for_chip:
            refuse_oversize(values, labels, count)
        # A map checks each item as it takes it in.
        if passing in (Passing.BY_RESULT, Passing.IN_PLACE) and self.options.bits == 32:
            check_narrowing(values, labels)
        by_rank = cut(values, count)
        common = [p for p, value in enumerate(values) if count > 1 and not isinstance(value, Split)]

        def encoded(far: bool = False, local: LocalArrays | None = None) -> list[Image]:
            images = {}
            for own in dict.fromkeys(by_rank):
                sent = [*own.values, *(resident.id for resident in residents)]
                sent += [tuple(watched.sent for watched in own.watched)] if sends_changes_back else []
                images[own] = (
                    encode(
                        sent,
                        labels,
                        far,
                        overlaps=own.overlaps,
                        keep_dtypes=self.options.keep_dtypes,
                        common=common,
                        bits=self.options.bits,
                        channels=channels,
                        spread=(local or LocalArrays()) if self.options.spread else None,
                        stand_in=narrowed.stand_in,
                    )
                    if sent
                    else NO_IMAGE
                )
            return [images[own] for own in by_rank]

        sends_changes_back = computes = False
        channels: dict[ChannelData, ChannelOf] = {}
        narrowed = NarrowedArrays()
        images = encoded()
        has_shared_arrays = any(image.shared_heaps for image in images)
        if (
            has_shared_arrays
            and self.options.bits == 32
            and (narrowed := NarrowedArrays(values, labels)).spans
        ):
            images = encoded()

        def inputs(overlap: bool) -> Inputs:
            distinct = {image.descriptions[: len(values)] for image in images}
            return Inputs(
                tuple(frozenset().union(*column) for column in zip(*distinct, strict=True)),
                tuple(resident.description for resident in residents),
                overlap or any(image.aliased for image in images),
                passing,
                computes,
            )

        def compiled(overlap: bool) -> Linked:
            return self._compiled(lowered, inputs(overlap), has_shared_arrays)

        if self.options.bits == 32 and not all(known.is_declared for known in channels.values()):
            computes = self._computes_with_items(lowered, inputs(False))
        linked = compiled(False)
        if written := linked.program.summary.footprint.written_inputs:
            for own in dict.fromkeys(by_rank):
                find_overlaps(own, values, labels, written)
            if any(own.overlaps for own in by_rank):
                images = encoded()
                linked = compiled(True)
            if sends_changes_back := linked.program.summary.sends_changes_back:
                watch(by_rank, values, labels, linked.program.summary.footprint.written_inputs)
                if self.options.spread:  # so that they are not read back
                    by_rank[0].watched = [
                        own for own in by_rank[0].watched if not isinstance(own.sent, SharedData)
                    ]
                images = encoded()
        for message in lowered.unit.notes:
            self._warn(message, lowered.unit.launch.place)
        far_images = encoded(True) if self.options.spill else []
        if self.options.spread and not linked.program.summary.forks:  # no other core needs its arrays
            images, far_images = encoded(local=local_arrays_for(linked)), images
        uses = {
            channel._bits: ChannelUse(channel._queue, known.items(computes), self.options)
            for channel, known in channels.items()
        }
        name = os.path.basename(self.name)
        named = list(zip(labels, values, strict=True)) if has_shared_arrays else []
        return Prepared(linked, by_rank, images, far_images, self.spill_margin, name, uses, named, narrowed)

    def _computes_with_items(self, lowered: "Lowered", inputs: Inputs) -> bool:
        from epy.compiler.pipeline import computes_with_items

        with self._lock:
            return _kept(self._computing, (lowered, inputs), lambda: computes_with_items(lowered, inputs))

    def _compiled(self, lowered: "Lowered", inputs: Inputs, has_shared_arrays: bool) -> Linked:
        with self._lock:
            return _kept(
                self._linked, (lowered, inputs), lambda: self._build(lowered, inputs, has_shared_arrays)
            )

    def for_any_values(self, parameters: list[str], residents: Residents) -> Linked:
        """The program for arguments of unknown types. It is for listings, and is never launched."""
        for _ in range(MOST_ATTEMPTS):
            with contextlib.suppress(InputsOutdated):
                return self._for_any_values(parameters, residents)
        return self._for_any_values(parameters, residents)

    def _for_any_values(self, parameters: list[str], residents: Residents) -> Linked:
        lowered = self.lowered(dict.fromkeys(parameters), residents)
        captured = encode(
            [read() for read in lowered.unit.captures.values()],
            [v.name for v in lowered.unit.captures],
            keep_dtypes=self.options.keep_dtypes,
            bits=self.options.bits,
        )
        known = captured.descriptions
        values = (ANYTHING,) * len(parameters) + (
            known if self.options.bits == 64 else tuple(map(at_32_bits, known))
        )
        inputs = Inputs(values, (ANYTHING,) * len(lowered.unit.residents), captured.aliased)
        return self._link(lowered, inputs, shipped())

    def _link(self, lowered: "Lowered", inputs: Inputs, firmware: Firmware) -> Linked:
        from epy.compiler.pipeline import compile_unit  # so that importing epy stays quick
        from epy.firmware.machine_code import add_machine_code
        from epy.firmware.spreading import link_spread

        if self.options.spread:
            return link_spread(functools.partial(compile_unit, lowered, inputs), firmware, self.options)
        linked = link(compile_unit(lowered, inputs, self.options), firmware, self.code_in_dram)
        if self.options.native and not lowered.unit.is_debugged:
            add_machine_code(linked, firmware, self.options)
        return linked

    def _build(self, lowered: "Lowered", inputs: Inputs, has_shared_arrays: bool) -> Linked:
        firmware = (
            for_shared_arrays(shipped()) if has_shared_arrays and not self.options.spread else shipped()
        )
        linked = self._link(lowered, inputs, firmware)
        self.compilations += 1
        return linked

    def _warn(self, message: str, place: Place) -> None:
        if self._warns and message not in self._warned:
            self._warned.add(message)
            warnings.warn_explicit(message, KernelWarning, place.source.filename, place.lineno)
