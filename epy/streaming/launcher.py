"""Issues a kernel's calls to whichever core is free: one to a launch, or a batch of them."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from epy.compiler.descriptions import Passing
from epy.compiler.summary import StatePart
from epy.device import choose_device
from epy.firmware import shipped
from epy.machine.protocol import CORES, HEAP_END
from epy.runtime.engine import LaunchRequest
from epy.runtime.oversize import refuse_oversize
from epy.runtime.preparation import Code, Prepared
from epy.runtime.random_streams import derive
from epy.runtime.work import Placement, Work
from epy.spec import KernelSpec
from epy.splitting import Split
from epy.streaming.batches import batch_code, batch_parameter
from epy.streaming.frozen_host import FrozenHost
from epy.streaming.tasks import CallArguments
from epy.streaming.values import Intake, largest_piece, measured


class Launcher:
    def __init__(
        self,
        spec: KernelSpec,
        arity: int,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        team: int | None = None,
    ) -> None:
        """An item fills the first `arity` parameters. `args` and `kwargs` go to every call."""
        self.team = team
        self._width = width = team or 1  # the cores of each call
        self.name = spec.name
        self.spec = spec
        self._template = spec.bind([None] * arity + list(args), kwargs)
        self._varying = list(self._template)[:arity]
        self._fixed = list(self._template)[arity:]
        self.device = choose_device(spec.device)
        for name in self._fixed:
            if self.device.name != "python":
                refuse_oversize([self._template[name]], [f"argument '{name}'"], width)
            if isinstance(self._template[name], Split) and not team:
                raise TypeError(f"each call runs on one core, so argument '{name}' cannot be an epy.split()")
            measured([largest_piece(self._template[name], width)], [f"argument '{name}'"])

        self._number = next(self.device._map_numbers)
        self._host = FrozenHost(spec.code, self._template, self.device._engine.records.hiding())
        self._template = {name: self._host.contents(value) for name, value in self._template.items()}
        where = spec.placement
        self.candidates = where.cores or tuple(range(CORES))
        self._placement = Placement(width, None, frozenset(self.candidates))
        self.cores = where.count // width  # or teams
        self._takes_all = where.count == len(self.candidates)
        # A second launch for each core waits in the queue, except where that would take more cores than asked.
        self.most_in_flight = self.cores * (2 if self._takes_all else 1)
        self.keeps_order = False  # until `choose_cores`
        self._changed: frozenset[StatePart] | None = None  # by the calls so far, if they are spread
        self._preloaded: set[Code] = set()
        capacity = HEAP_END - shipped().addresses["heap_start"]
        labels = tuple(f"argument '{name}'" for name in self._varying)
        self.intake = Intake(
            labels,
            capacity,
            spec.options.spill,
            spec.options.keep_dtypes,
            self._host.large_numbers,
            spec.options.bits,
            team=team,
        )

    @property
    def _is_spread(self) -> bool:
        return len(self.candidates) > self._width

    def choose_cores(self, first: CallArguments) -> None:
        """Keeps all the calls on one core if each may depend on those before it."""
        with contextlib.suppress(Exception):  # for the launch to report
            self.keeps_order = self._depends_on_earlier_calls(first)
        if not self.keeps_order and self._is_spread:
            self._changed = frozenset()
        if self.keeps_order:
            self.candidates = self.candidates[: self._width]
            self._placement, self.cores, self.most_in_flight = Placement.on(self.candidates), 1, 2

    def _issue(self, request: LaunchRequest) -> Work[list[Any]]:
        # With `auto`, the calls would go to other cores while those take in the code.
        if request.code not in self._preloaded and self._takes_all and self._is_spread:
            self._preloaded.add(request.code)
            self.device._engine.preload(request)
        return self.device._engine.launch(request)

    def _depends_on_earlier_calls(self, call: CallArguments) -> bool:
        # A call may give a resident variable a new type, such as a list in place of None, and only the code for that
        # type may read it. Each `prepare` allows for what the one before may leave, until that brings nothing new.
        earlier = None
        while not (prepared := self.prepare(call)).depends_on_earlier_calls(self._fixed):
            left = prepared.linked.program.summary.residents_after
            if left == earlier or prepared.is_repeatable(self._fixed):
                return False
            earlier = left
        return True

    def _request(self, call: CallArguments, stream: bytes | None = None) -> LaunchRequest:
        arguments = self._template | dict(zip(self._varying, call.arguments, strict=True))
        return LaunchRequest(
            self.spec.code,
            arguments,
            self._placement,
            self.spec.timeout,
            Passing.ITEM,
            self._fixed,
            changed_elsewhere=self._changed,
            host=self._host,
            call_stream=stream,
        )

    def prepare(self, call: CallArguments) -> Prepared:
        return self.device._engine.prepare(self._request(call))

    def is_repeatable(self, call: CallArguments) -> bool:
        return self.prepare(call).is_repeatable(self._fixed)

    def launch(self, call: CallArguments, index: int) -> Work[list[Any]]:
        """`index` is the item's, or the record's. With the piece, it chooses a spread call's random numbers."""
        stream = derive(self.device.seed, "map", self._number, index, call.start) if self._is_spread else None
        work = self._issue(self._request(call, stream))
        if self._changed is not None and work.summary:
            self._changed |= work.summary.carried_state.changed
        return work

    def launch_batch(self, calls: Sequence[CallArguments]) -> Work[list[Any]]:
        """One launch, which gives a list of the calls' results. Raises NotRepeatable if the caller could tell."""
        arity = len(self._varying)
        columns = map(list, zip(*(call.arguments for call in calls), strict=True))
        values = [*columns, *map(self._template.get, self._fixed)]
        arguments = {batch_parameter(position): value for position, value in enumerate(values)}
        code, reused = batch_code(self.spec, arity), list(arguments)[arity:]
        return self._issue(
            LaunchRequest(
                code,
                arguments,
                self._placement,
                self.spec.timeout,
                Passing.COPY,
                reused,
                is_batch=True,
                changed_elsewhere=self._changed,
                host=self._host,
            )
        )
