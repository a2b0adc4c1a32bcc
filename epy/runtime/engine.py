"""What a device can do, whether it is a chip or CPython."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from epy.compiler.bindings import LIVE_HOST, HostView, entries_of, is_table
from epy.compiler.descriptions import Passing, widened
from epy.compiler.errors import MOST_ATTEMPTS, InputsOutdated
from epy.compiler.summary import StatePart
from epy.machine.dtypes import DType
from epy.machine.protocol import CORES
from epy.machine.values import Tag
from epy.memory import Memory
from epy.profiling import open_tallies
from epy.runtime.encoding import Image, encode
from epy.runtime.explaining import call_plan
from epy.runtime.narrowed_descriptions import after_changes, at_32_bits, holds_wide_data
from epy.runtime.narrowing import check_narrowing
from epy.runtime.nesting import parts_of
from epy.runtime.preparation import Code, Prepared, Resident
from epy.runtime.residents import ResidentTable, VariableHandle
from epy.runtime.shared_heap import Allocation, Bytes, SharedHeap
from epy.runtime.stand_ins import NarrowedVariable
from epy.runtime.work import Placement, Work, WorkQueue
from epy.splitting import Split, piece_of


@dataclass(frozen=True)
class LaunchRequest:
    code: Code
    arguments: Mapping[str, Any]
    placement: Placement
    timeout: float | None = None
    passing: Passing = Passing.BY_RESULT
    # The rest is for maps.
    reused: Sequence[str] = ()  # the arguments that every call gets
    is_batch: bool = False  # so it is refused unless `Prepared.is_repeatable`
    # If other cores get calls too, what those have changed. It is refused if it `depends_on_earlier_calls`.
    changed_elsewhere: frozenset[StatePart] | None = None
    host: HostView = LIVE_HOST
    call_stream: bytes | None = None  # where its random numbers start, if they are not its core's


class NotRepeatable(Exception):
    """A batch was refused, since its caller could tell it from separate launches."""


class Engine(Protocol):
    """A device's operations, for any thread. Each copies its values, and refuses bad ones, before it returns."""

    records: ResidentTable
    shared_heap: SharedHeap

    @property
    def queue(self) -> WorkQueue: ...

    def open(self) -> None:
        """Starts its threads, and returns once it is ready. They end once its queue is closed."""

    def launch(self, request: LaunchRequest) -> Work[list[Any]]: ...

    def preload(self, request: LaunchRequest) -> None:
        """Sends that launch's code to all the idle cores that would do for it, ahead of many launches like it."""

    def prepare(self, request: LaunchRequest) -> Prepared:
        """What that launch would send."""

    def define(self, handle: VariableHandle, value: Any, in_dram: bool, bits: int) -> None: ...

    def store(self, handle: VariableHandle, value: Any, placement: Placement) -> Work[None]: ...

    def fetch(self, handle: VariableHandle, placement: Placement) -> Work[list[Any]]: ...

    def free(self, handle: VariableHandle) -> None: ...

    def memory(self, core: int) -> Memory: ...

    def stored_dtype(self, dtype: DType) -> np.dtype[Any]:
        """How the items of a shared array lie in DRAM."""

    def read_shared(self, allocation: Allocation, address: int, size: int) -> Bytes:
        """Reads the bytes of a shared array, once the work that was given it has ended."""

    def write_shared(
        self, allocation: Allocation, address: int, data: Bytes, chosen: NDArray[np.bool_] | None
    ) -> None:
        """Writes a shared array, or only its `chosen` bytes, once all the work that was issued has ended."""

    def close(self) -> None:
        """Stops all the work that is left."""


def prepare_launch(
    request: LaunchRequest, records: ResidentTable, shared_heap: SharedHeap, is_for_chip: bool = False
) -> Prepared:
    """Compiles for what the resident variables hold, and notes in their records what they may hold afterwards."""
    for _ in range(MOST_ATTEMPTS):
        with contextlib.suppress(InputsOutdated):
            return _prepare_launch(request, records, shared_heap, is_for_chip)
    return _prepare_launch(request, records, shared_heap, is_for_chip)


def _prepare_launch(
    request: LaunchRequest, records: ResidentTable, shared_heap: SharedHeap, is_for_chip: bool
) -> Prepared:
    code, arguments, placement = request.code, request.arguments, request.placement
    cores = placement.cores or range(CORES)
    lowered = code.lowered(arguments, records.hiding())
    if lowered.unit.residents:
        given: list[Any] = []
        for guard in lowered.guards:
            if isinstance(value := guard.read(), VariableHandle):
                records.check_use(value, guard.name, guard.namespace)
            elif is_table(value):
                given += [item for _, item in entries_of(value)]
        for value in arguments.values():
            given += [item for _, item in entries_of(value)] if is_table(value) else [value]
        for value in given:
            if isinstance(value, VariableHandle):
                records.of(value)
    used = {name: records[name] for name in lowered.unit.residents}
    for name in (name for name, record in used.items() if record.is_narrowed and code.options.bits == 64):
        raise TypeError(
            f"the value of '{name}' was narrowed to 32 bits on its way to the cores, and {code.name} has bits=64; "
            "pass that to define_on_device() too, or convert the value with np.float32() or astype() first"
        )
    held = {name: record.description(cores) for name, record in used.items()}
    copies = {
        name: widened([at_32_bits(held[name], record.in_dram)])
        for name, record in used.items()
        if code.options.bits == 32 and holds_wide_data(held[name])
    }
    residents = [
        Resident(record.copy_id if name in copies else record.id, copies.get(name, held[name]))
        for name, record in used.items()
    ]
    prepared = code.prepare(
        lowered, arguments, placement.count, residents, request.host, request.passing, is_for_chip
    )
    summary = prepared.linked.program.summary
    after = dict(summary.residents_after)
    for name, copy in copies.items():
        record = used[name]
        may_change = any(part.name == name and not part.is_argument for part in summary.carried_state.changed)
        kept = after_changes(held[name], after[name], record.in_dram) if may_change else held[name]
        if kept is None:
            raise lowered.unit.launch.place.error(
                f"'{name}' holds 64-bit numbers, so this kernel needs bits=64 to change it. A 32-bit kernel "
                "may change only a number, or an array that keeps its dtype and its number of dimensions"
            )
        after[name] = kept
        variable = NarrowedVariable(name, record.id, record.copy_id, record.in_dram, may_change, copy)
        prepared = replace(prepared, narrowed_variables=(*prepared.narrowed_variables, variable))
    if request.is_batch and not prepared.is_repeatable(request.reused):
        raise NotRepeatable
    changed = request.changed_elsewhere
    if changed is not None and prepared.depends_on_earlier_calls(request.reused, changed):
        raise ValueError(
            f"for an item of this type, the result of {code.name}() depends on what earlier calls left, and those "
            f"were spread over the cores. Run them all on one: {code.name}.on(0)"
        )
    for other in frozenset().union(*(image.shared_heaps for image in prepared.images)):
        shared_heap.require_own(other)
    for name, record in used.items():
        record.note_launch(cores, after[name])
    for tally in open_tallies():
        with tally.lock:
            tally.programs[prepared.linked] = code.name
            if code.options.spread:
                tally.add_plan(call_plan(prepared, arguments, placement.count))
    return prepared


def encode_variable(
    name: str, value: Any, placement: Placement, in_dram: bool, bits: int
) -> dict[int, Image]:
    """Each core's image of a value. Its root is the variable itself, with room for the link to the next."""
    assert placement.cores
    if bits == 32:
        check_narrowing([value], [f"the value for '{name}'"])
    elif any(isinstance(part, complex | np.complexfloating) for part, _ in parts_of(value)):
        raise TypeError(
            f"with bits=64, the resident variable '{name}' keeps complex numbers only in an array"
        )
    pieces = [
        piece_of(value, rank, placement.count)
        for rank in range(placement.count if isinstance(value, Split) else 1)
    ]
    common = [0] if len(pieces) < placement.count else []
    encoded = [
        encode([piece, None], [f"the value for '{name}'"], in_dram, Tag.INTERNAL, common=common, bits=bits)
        for piece in pieces
    ]
    if any(image.channels for image in encoded):
        raise TypeError(f"the resident variable '{name}' cannot keep a channel; pass it to each launch")
    if any(image.shared_heaps for image in encoded):
        raise TypeError(
            f"the resident variable '{name}' cannot keep a shared array; pass the array to each launch"
        )
    return {core: encoded[rank % len(encoded)] for rank, core in enumerate(placement.cores)}
