"""A launch on a chip, between the making of its narrowed copies and the return of their changes."""

from collections.abc import Mapping
from typing import Any

from epy.errors import ChipFailure
from epy.runtime.engine import encode_variable
from epy.runtime.jobs import Conversation, Fetch, Free, Job, Measure, Store, T
from epy.runtime.preparation import Prepared
from epy.runtime.shared_heap import Bytes
from epy.runtime.snapshot import Snapshot
from epy.runtime.stand_ins import NarrowedSpan, NarrowedVariable, merged
from epy.runtime.work import Placement


class WithStandIns(Job[Any]):
    """It runs as a part of the launch's own job, so no other work can come between its steps."""

    def __init__(self, launch: Job[Any], steps: Conversation[Any], prepared: Prepared) -> None:
        super().__init__(launch.placement, launch._names)
        self._launch, self._steps, self._prepared = launch, steps, prepared
        self._copies: list[int] = []
        # Each original as it was, and what the kernel was given for it.
        self._variables: dict[NarrowedVariable, tuple[list[Any], list[Any]]] = {}
        self._arrays: dict[NarrowedSpan, tuple[bytes, Bytes]] = {}

    def _run(self) -> Conversation[Any]:
        failure = None
        for steps in (self._narrow_and_launch(), self._return_changes(), self._free_copies()):
            try:
                yield from steps
            except BaseException as error:
                if isinstance(error, ChipFailure | GeneratorExit) or self._launch.is_mid_exchange:
                    raise
                failure = failure or error
        if failure:
            raise failure
        return self._result

    def _narrow_and_launch(self) -> Conversation[None]:
        for span in self._prepared.narrowed_arrays.spans.values():
            wide = self._mailbox.read_dram(span.address, span.size) if span.size else b""
            if (given := span.narrowed(wide)).size:
                yield from self._write(span.copy_address, given)
                self._arrays[span] = wide, given
        for variable in self._prepared.narrowed_variables:
            values = yield from self._fetch(variable.id)
            for core in self._cores if variable.may_change else ():
                if Snapshot(self._mailbox, core).shares_its_array(variable.id):
                    raise variable.aliased()
            self._copies.append(variable.copy_id)
            yield from self._store(variable, dict(zip(self._cores, values, strict=True)), 32)
            if variable.may_change:
                self._variables[variable] = values, (yield from self._fetch(variable.copy_id))
        self._result = yield from self._steps

    def _return_changes(self) -> Conversation[None]:
        summary = self._prepared.linked.program.summary
        for span, (wide, given) in (
            self._arrays.items() if summary.writes_shared_arrays or summary.is_spread else ()
        ):
            left = self._mailbox.read_dram(span.copy_address, span.copy_size)
            if left != given.tobytes():
                yield from self._write(span.address, span.merged(wide, given, left))
        for variable, (values, copies) in self._variables.items():
            after = map(merged, values, copies, (yield from self._fetch(variable.copy_id)))
            triples = zip(self._cores, values, after, strict=True)
            if changed := {core: new for core, old, new in triples if new is not old}:
                yield from self._store(variable, changed, 64)

    def _free_copies(self) -> Conversation[None]:
        for copy_id in self._copies:
            yield from self._do(Free(Placement.on(self._cores), copy_id, self._names))

    def _do(self, job: Job[T]) -> Conversation[T]:
        assert job.placement.cores
        job.tallies = self._launch.tallies
        try:
            return (yield from job.begin(self._mailbox, job.placement.cores))
        finally:
            self._launch.is_mid_exchange = job.is_mid_exchange

    def _fetch(self, id_: int) -> Conversation[list[Any]]:
        return self._do(Fetch(Placement.on(self._cores), id_, self._names))

    def _store(self, variable: NarrowedVariable, values: Mapping[int, Any], bits: int) -> Conversation[None]:
        images = {
            core: encode_variable(variable.name, value, Placement.on([core]), variable.in_dram, bits)[core]
            for core, value in values.items()
        }
        for image in images.values() if bits == 32 else ():
            variable.check(image.descriptions[0])
        return self._do(Store(images, variable.id if bits == 64 else variable.copy_id, self._names))

    def _write(self, address: int, data: Bytes) -> Conversation[None]:
        self._mailbox.write_dram(address, data.tobytes())
        # A core's stamp follows the write into DRAM, so its answer shows that the write has landed.
        yield from self._do(Measure(Placement.on(self._cores[:1]), self._names))
