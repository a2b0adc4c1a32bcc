"""The python device's queue and resident variables."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Generator
from types import CellType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from epy.compiler.bindings import SharedData
from epy.compiler.width import at_width
from epy.copies import SharedMemory
from epy.errors import raised_on_core
from epy.firmware import shipped
from epy.machine.dtypes import DType
from epy.machine.protocol import CORES, HEAP_END, SHARED_ARRAYS, SHARED_ARRAYS_BYTES
from epy.machine.values import Tag
from epy.memory import Memory
from epy.profiling.tally import DeviceIdentity
from epy.runtime.encoding import encode
from epy.runtime.engine import LaunchRequest, encode_variable, prepare_launch
from epy.runtime.narrowing import is_narrowed
from epy.runtime.nesting import copied, snapshot
from epy.runtime.preparation import Prepared
from epy.runtime.python_engine.capturing import Captured
from epy.runtime.python_engine.copying import for_a_core, for_the_host
from epy.runtime.python_engine.elements import CoreArray, bare, element_class
from epy.runtime.python_engine.launch import Home, PythonLaunch
from epy.runtime.python_engine.library import Library
from epy.runtime.python_engine.stand_ins import narrowed_span, narrowed_variable
from epy.runtime.python_engine.turns import CoreThread
from epy.runtime.random_streams import derive
from epy.runtime.recording import COPY_IN, COPY_OUT, FREE, LAUNCH, Recording
from epy.runtime.residents import ResidentRecord, ResidentTable, VariableHandle
from epy.runtime.shared_heap import Allocation, Bytes, SharedHeap
from epy.runtime.work import EVERY_CORE, NO_CORE, Placement, Work, WorkQueue, is_in_a_device
from epy.splitting import piece_of

_SECONDS_TO_END = 2.0

T = TypeVar("T")


class _Errand(Work[T]):
    """Work that takes a single turn."""

    def __init__(self, placement: Placement, action: Callable[[list[Home]], T]) -> None:
        super().__init__(placement)
        self._action = action

    def rounds(self, homes: list[Home]) -> Generator[None, None, T]:
        yield from ()
        return self._action(homes)


def _size_on_a_core(cell: CellType) -> int:
    def narrowed(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            return np.zeros_like(part)
        if callable(part) or isinstance(part, range):
            return range(0) if isinstance(part, range) else None
        return type(bare(part))(bool(part)) if isinstance(bare(part), int | float) else part

    value = None if cell == CellType() else copied(cell.cell_contents, narrowed)
    return encode([value, None], ["a variable"], root_tag=Tag.INTERNAL, keep_dtypes=True).size


def _fetched(name: str, cell: CellType, core: int) -> Any:
    try:
        if cell == CellType():
            raise NameError(f"a kernel has deleted '{name}' on core {core}")
        return for_the_host(cell.cell_contents)
    except (NameError, TypeError) as error:
        raise raised_on_core(error, "", core, None, None) from None


class PythonEngine:
    def __init__(self, device: DeviceIdentity, seed: int) -> None:
        self._issuing = threading.RLock()
        self.records = ResidentTable(device)
        self.shared_heap = SharedHeap()
        self._dram = np.asarray(SharedMemory(SHARED_ARRAYS_BYTES, np.uint8))
        self.queue = WorkQueue(device)
        lock_holders: dict[int, Any] = {}
        self._homes = [
            Home(core, CoreThread(core), Library(derive(seed, core)), lock_holders) for core in range(CORES)
        ]
        self._running: dict[Work[Any], Generator[None, None, Any]] = {}
        self._recordings: dict[Work[Any], Recording] = {}
        self._thread = threading.Thread(target=self._main, name="epy device", daemon=True)
        self._is_ready = threading.Event()

    def open(self) -> None:
        self._thread.start()
        self._is_ready.wait()

    def _main(self) -> None:
        for home in self._homes:  # here, where Ctrl-C cannot come between starting them and ending them
            home.thread.start()
        self._is_ready.set()
        while self._turn():
            pass
        for home in self._homes:
            home.thread.close()

    def _turn(self) -> bool:
        started = self.queue.take(block=not self._running)
        for work, cores in started or []:
            assert isinstance(work, PythonLaunch | _Errand)
            self._running[work] = self._rounds(work, [self._homes[core] for core in cores])
            if work.subject and work.tallies:
                self._recordings[work] = Recording(work.tallies, "python", *work.subject, cores)
        for work, rounds in list(self._running.items()):
            result, error = None, None
            try:
                next(rounds)
                continue
            except StopIteration as end:
                result = end.value
            except BaseException as raised:
                error = raised
            del self._running[work]
            if recording := self._recordings.pop(work, None):
                recording.end()
            self.queue.finish(work, result, error)
        return started is not None

    def _rounds(self, work: PythonLaunch | _Errand[Any], homes: list[Home]) -> Generator[None, None, Any]:
        with contextlib.ExitStack() as copies:
            if isinstance(work, PythonLaunch):
                for span in work.narrowed_arrays.spans.values():
                    copies.enter_context(narrowed_span(span, self._bytes))
                for variable, home in itertools.product(work.narrowed_variables, homes):
                    wide = _fetched(variable.name, home.variables[variable.id], home.number)
                    copies.enter_context(narrowed_variable(variable, home.variables, wide))
            return (yield from work.rounds(homes))

    def _issue(self, work: Work[T], kind: str = "", name: str = "") -> Work[T]:
        """Queues the work. Profiles know it by its kind and name, if it has any."""
        work.subject = (kind, name) if kind else None
        self.queue.put(work)
        return work

    def launch(self, request: LaunchRequest) -> Work[list[Any]]:
        with self._issuing, request.host.in_use():
            prepared = self.prepare(request)  # for all that it refuses
            ids = {name: record.id for name, record in self.records.items()}
            ids |= {variable.name: variable.copy_id for variable in prepared.narrowed_variables}
            residents = self.records.hiding()
            residents = request.code.lowered(request.arguments, residents).as_seen(residents)
            with at_width(request.code.options.bits):
                captured = Captured(
                    request.code.origin,
                    request.arguments,
                    residents,
                    lambda array: self._view(prepared.narrowed_arrays.stand_in(array)),
                    request.host,
                    prepared.inputs,
                    request.code.options.keep_dtypes,
                )
            if request.code.options.spread:
                self.shared_heap.workspace(prepared.images[0].far_size)  # for its refusal
            work = PythonLaunch(captured, ids, request.placement, request.timeout)
            work.summary = prepared.linked.program.summary
            work.shared_arrays = prepared.shared_arrays
            work.narrowed_arrays, work.narrowed_variables = (
                prepared.narrowed_arrays,
                prepared.narrowed_variables,
            )
            work.uses_scratch = bool(prepared.narrowed_arrays.spans)
            work.call_stream = request.call_stream
            work.use_channels(prepared.channels)
            return self._issue(work, LAUNCH, prepared.name)

    def preload(self, request: LaunchRequest) -> None:
        """There is no code to send."""

    def prepare(self, request: LaunchRequest) -> Prepared:
        with self._issuing, request.host.in_use():
            return prepare_launch(request, self.records, self.shared_heap)

    def _store(
        self, name: str, value: Any, placement: Placement, record: ResidentRecord, bits: int
    ) -> Work[None]:
        images, value = encode_variable(name, value, placement, record.in_dram, bits), snapshot(value)
        record.is_narrowed = record.is_narrowed or (bits == 32 and is_narrowed(value))

        def store(homes: list[Home]) -> None:
            for rank, home in enumerate(homes):
                cell = home.variables.setdefault(record.id, CellType())
                with at_width(bits):
                    cell.cell_contents = for_a_core(piece_of(value, rank, len(homes)))

        work = _Errand(placement, store)
        record.note_outcome(work.completion, {core: image.descriptions[0] for core, image in images.items()})
        return self._issue(work, COPY_IN, name)

    def define(self, handle: VariableHandle, value: Any, in_dram: bool, bits: int) -> None:
        name = handle.name
        with self._issuing:
            record = self.records.get(name) or ResidentRecord(in_dram)
            work = self._store(name, value, EVERY_CORE, record, bits)
            record.bits, record.is_narrowed = bits, bits == 32 and is_narrowed(value)
            self.records[name], record.owner = record, record.owner.passed_to(handle)
        work.future.result()

    def store(self, handle: VariableHandle, value: Any, placement: Placement) -> Work[None]:
        with self._issuing:
            record = self.records.of(handle)
            return self._store(handle.name, value, placement, record, record.bits)

    def fetch(self, handle: VariableHandle, placement: Placement) -> Work[list[Any]]:
        def fetch(homes: list[Home]) -> list[Any]:
            return [_fetched(handle.name, home.variables.get(id_, CellType()), home.number) for home in homes]

        with self._issuing:
            id_ = self.records.of(handle).id
            return self._issue(_Errand(placement, fetch), COPY_OUT, handle.name)

    def free(self, handle: VariableHandle) -> None:
        def free(homes: list[Home]) -> None:
            for home in homes:
                home.variables.pop(id_, None)

        with self._issuing:
            id_ = self.records.of(handle).id
            work = self._issue(_Errand(EVERY_CORE, free), FREE, handle.name)
            del self.records[handle.name]
        work.future.result()

    def memory(self, core: int) -> Memory:
        """What the variables would take if they were copied to a core."""

        def measure(homes: list[Home]) -> Memory:
            sizes = {
                name: _size_on_a_core(homes[0].variables.get(id_, CellType())) for name, id_ in ids.items()
            }
            used = sum(sizes.values())
            return Memory(core, max(HEAP_END - shipped().addresses["heap_start"] - used, 0), used, sizes)

        with self._issuing:
            ids = {name: record.id for name, record in self.records.items()}
            work = self._issue(_Errand(Placement.on([core]), measure))
        return work.future.result()

    def stored_dtype(self, dtype: DType) -> np.dtype[Any]:
        return np.dtype(dtype.name)

    def _bytes(self, address: int, size: int) -> Bytes:
        return self._dram[address - SHARED_ARRAYS :][:size]

    def _view(self, array: SharedData) -> NDArray[Any]:
        dtype, start = array._dtype, array._address - SHARED_ARRAYS
        view = np.ndarray(array.shape, self.stored_dtype(dtype), self._dram, start).view(CoreArray)
        view.element = element_class(np.dtype(dtype.stands_for or dtype.name), False)
        return view

    def read_shared(self, allocation: Allocation, address: int, size: int) -> Bytes:
        work = _Errand(NO_CORE, lambda _: self._bytes(address, size).copy())
        work.shared_arrays = frozenset([allocation.address])
        return self._issue(work).future.result()

    def write_shared(
        self, allocation: Allocation, address: int, data: Bytes, chosen: NDArray[np.bool_] | None
    ) -> None:
        def write(_: list[Home]) -> None:
            np.copyto(self._bytes(address, len(data)), data, where=True if chosen is None else chosen)

        with self._issuing:
            work = _Errand(EVERY_CORE, write)
            work.shared_arrays = frozenset([allocation.address])
            self._issue(work)
        work.future.result()

    def close(self) -> None:
        self.queue.close()
        if self._thread.is_alive() and not is_in_a_device():
            self._thread.join(_SECONDS_TO_END)
