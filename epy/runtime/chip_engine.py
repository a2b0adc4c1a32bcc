"""A device that is a chip, simulated or real."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from epy.backends import Backend
from epy.machine.dtypes import DType
from epy.machine.protocol import CORES
from epy.memory import Memory
from epy.profiling.tally import DeviceIdentity
from epy.runtime.chip_thread import ChipThread
from epy.runtime.engine import LaunchRequest, encode_variable, prepare_launch
from epy.runtime.jobs import Fetch, Free, Job, Measure, Store
from epy.runtime.launch import ChipLaunch, Preload
from epy.runtime.narrowing import is_narrowed
from epy.runtime.oversize import refuse_oversize
from epy.runtime.preparation import Prepared
from epy.runtime.residents import ResidentRecord, ResidentTable, VariableHandle
from epy.runtime.shared_heap import Allocation, Bytes, SharedHeap
from epy.runtime.shared_jobs import ReadShared, WriteShared
from epy.runtime.spread_launch import SpreadLaunch
from epy.runtime.work import EVERY_CORE, Placement, Work

T = TypeVar("T")


class ChipEngine:
    def __init__(self, backend: Backend, device: DeviceIdentity, seed: int) -> None:
        # Held from reading the records to queueing the work, so that they always describe the queue's end.
        self._issuing = threading.RLock()
        self.records = ResidentTable(device)
        self.shared_heap = SharedHeap()
        self.thread = ChipThread(backend, device, seed, self._forget_data)
        self.queue = self.thread.queue

    def open(self) -> None:
        self.thread.open()

    def _forget_data(self) -> None:
        self.records.clear()
        self.shared_heap.is_lost, self.shared_heap = True, SharedHeap()

    def _issue(self, job: Job[T]) -> Job[T]:
        self.queue.put(job)
        return job

    def _names(self) -> dict[int, str]:
        return {record.id: name for name, record in list(self.records.items())}

    def launch(
        self,
        request: LaunchRequest,
        make: Callable[[Prepared, Placement, float | None, dict[int, str]], ChipLaunch] = ChipLaunch,
    ) -> Work[list[Any]]:
        with self._issuing:
            prepared = self.prepare(request)
            if request.code.options.spread:
                workspace = self.shared_heap.workspace((prepared.far_images or prepared.images)[0].far_size)
                team = request.placement.cores or range(request.placement.count)
                return self._issue(SpreadLaunch(prepared, team, request.timeout, self._names(), workspace))
            job = make(prepared, request.placement, request.timeout, self._names())
            job.call_stream = request.call_stream
            job.use_channels(prepared.channels)
            narrowed = {variable.name for variable in prepared.narrowed_variables}
            for name, description in prepared.linked.program.summary.residents_after_success.items():
                if name not in narrowed:
                    self.records[name].note_outcome(
                        job.completion, dict.fromkeys(request.placement.cores or (), description)
                    )
            return self._issue(job)

    def preload(self, request: LaunchRequest) -> None:
        with self._issuing:
            placement = Placement(CORES, None, request.placement.among, may_be_fewer=True)
            self._issue(Preload(self.prepare(request), placement, None, self._names()))

    def prepare(self, request: LaunchRequest) -> Prepared:
        with self._issuing, request.host.in_use():
            return prepare_launch(request, self.records, self.shared_heap, is_for_chip=True)

    def _store(
        self, name: str, value: Any, placement: Placement, record: ResidentRecord, in_dram: bool, bits: int
    ) -> Work[None]:
        refuse_oversize([value], [f"the value for '{name}'"], placement.count)
        images = encode_variable(name, value, placement, in_dram, bits)
        record.is_narrowed = record.is_narrowed or (bits == 32 and is_narrowed(value))
        job = Store(images, record.id, self._names() | {record.id: name})
        record.note_outcome(job.completion, {core: image.descriptions[0] for core, image in images.items()})
        return self._issue(job)

    def define(self, handle: VariableHandle, value: Any, in_dram: bool, bits: int) -> None:
        name = handle.name
        with self._issuing:
            is_new = name not in self.records
            record = self.records.get(name) or ResidentRecord(in_dram)
            job = self._store(name, value, EVERY_CORE, record, in_dram, bits)
            self.records[name] = record
            earlier_owner, record.owner = record.owner, record.owner.passed_to(handle)
        try:
            job.future.result()
            record.in_dram, record.bits = in_dram, bits
            record.is_narrowed = bits == 32 and is_narrowed(value)
        finally:
            if job.future.done() and not job.completion.has_succeeded:
                record.owner = earlier_owner
                if is_new:
                    self.records.pop(name, None)

    def store(self, handle: VariableHandle, value: Any, placement: Placement) -> Work[None]:
        with self._issuing:
            record = self.records.of(handle)
            return self._store(handle.name, value, placement, record, record.in_dram, record.bits)

    def fetch(self, handle: VariableHandle, placement: Placement) -> Work[list[Any]]:
        with self._issuing:
            return self._issue(Fetch(placement, self.records.of(handle).id, self._names()))

    def free(self, handle: VariableHandle) -> None:
        with self._issuing:
            job = self._issue(Free(EVERY_CORE, self.records.of(handle).id, self._names()))
            del self.records[handle.name]
        job.future.result()

    def memory(self, core: int) -> Memory:
        with self._issuing:
            job = self._issue(Measure(Placement.on([core]), self._names()))
        return job.future.result()

    def stored_dtype(self, dtype: DType) -> np.dtype[Any]:
        return dtype.stored

    def _access(self, allocation: Allocation, job: Job[T]) -> T:
        with self._issuing:
            self.shared_heap.require_own(allocation.heap)
            job.shared_arrays = frozenset([allocation.address])
            self._issue(job)
        return job.future.result()

    def read_shared(self, allocation: Allocation, address: int, size: int) -> Bytes:
        return self._access(allocation, ReadShared(address, size))

    def write_shared(
        self, allocation: Allocation, address: int, data: Bytes, chosen: NDArray[np.bool_] | None
    ) -> None:
        self._access(allocation, WriteShared(address, data, chosen))

    def close(self) -> None:
        self.thread.close()
