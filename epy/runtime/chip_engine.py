"""A device that is a chip, simulated or real."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from epy.backends import Backend
from epy.machine.dtypes import DType
from epy.memory import Memory
from epy.profiling.tally import DeviceIdentity
from epy.runtime.chip_thread import ChipThread
from epy.runtime.engine import LaunchRequest, encode_variable, prepare_launch, record_of
from epy.runtime.jobs import Fetch, Free, Job, Measure, Store
from epy.runtime.launch import ChipLaunch
from epy.runtime.preparation import Prepared
from epy.runtime.residents import ResidentRecord
from epy.runtime.shared_heap import Allocation, Bytes, SharedHeap
from epy.runtime.shared_jobs import ReadShared, WriteShared
from epy.runtime.work import EVERY_CORE, Placement, Work

T = TypeVar("T")


class ChipEngine:
    def __init__(self, backend: Backend, device: DeviceIdentity) -> None:
        # Held from reading the records to queueing the work, so that they always describe the queue's end.
        self._issuing = threading.RLock()
        self._records: dict[str, ResidentRecord] = {}
        self.shared_heap = SharedHeap()
        self.thread = ChipThread(backend, device, self._forget_data)
        self.queue = self.thread.queue

    def _forget_data(self) -> None:
        self._records.clear()
        self.shared_heap.is_lost, self.shared_heap = True, SharedHeap()

    def _issue(self, job: Job[T]) -> Job[T]:
        self.queue.put(job)
        return job

    def _record(self, name: str) -> ResidentRecord:
        return record_of(self._records, name)

    def _names(self) -> dict[int, str]:
        return {record.id: name for name, record in list(self._records.items())}

    def launch(
        self,
        request: LaunchRequest,
        make: Callable[[Prepared, Placement, float | None, dict[int, str]], ChipLaunch] = ChipLaunch,
    ) -> Work[list[Any]]:
        with self._issuing:
            prepared = self.prepare(request)
            job = make(prepared, request.placement, request.timeout, self._names())
            for name, description in prepared.linked.program.summary.residents_after_success.items():
                self._record(name).note_outcome(
                    job.future, dict.fromkeys(request.placement.cores or (), description)
                )
            return self._issue(job)

    def prepare(self, request: LaunchRequest) -> Prepared:
        with self._issuing:
            return prepare_launch(request, self._records, self.shared_heap)

    def _store(
        self, name: str, value: Any, placement: Placement, record: ResidentRecord, in_dram: bool
    ) -> Work[None]:
        images = encode_variable(name, value, placement, in_dram)
        job = Store(images, record.id, self._names() | {record.id: name})
        record.note_outcome(job.future, {core: image.descriptions[0] for core, image in images.items()})
        return self._issue(job)

    def define(self, name: str, value: Any, in_dram: bool) -> None:
        with self._issuing:
            is_new = name not in self._records
            record = self._records.get(name) or ResidentRecord(in_dram)
            job = self._store(name, value, EVERY_CORE, record, in_dram)
            self._records[name] = record
        try:
            job.future.result()
            record.in_dram = in_dram
        finally:
            if is_new and job.future.done() and (job.future.cancelled() or job.future.exception()):
                self._records.pop(name, None)

    def store(self, name: str, value: Any, placement: Placement) -> Work[None]:
        with self._issuing:
            record = self._record(name)
            return self._store(name, value, placement, record, record.in_dram)

    def fetch(self, name: str, placement: Placement) -> Work[list[Any]]:
        with self._issuing:
            return self._issue(Fetch(placement, self._record(name).id, self._names()))

    def free(self, name: str) -> None:
        with self._issuing:
            job = self._issue(Free(EVERY_CORE, self._record(name).id, self._names()))
            del self._records[name]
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
            self._issue(job)
        return job.future.result()

    def read_shared(self, allocation: Allocation, address: int, size: int) -> Bytes:
        return self._access(allocation, ReadShared(address, size))

    def write_shared(
        self, allocation: Allocation, address: int, data: Bytes, chosen: NDArray[np.bool_] | None
    ) -> None:
        self._access(allocation, WriteShared(address, data, chosen))

    def close(self, patient: bool) -> None:
        self.thread.close(patient)
