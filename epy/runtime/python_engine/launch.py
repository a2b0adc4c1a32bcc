"""One launch under CPython: its cores' turns, faults, deadlocks and timeout."""

import bdb
import contextlib
import itertools
import linecache
import math
import operator
import sys
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import CellType
from typing import Any

import numpy as np

from epy.compiler.bindings import ChannelData
from epy.compiler.width import at_width
from epy.errors import DeviceError, leaving_core, raised_on_core
from epy.machine.faults import Fault
from epy.machine.protocol import CLOCK_HZ, LOCKS
from epy.parallel import current_core
from epy.runtime.channel_queue import NOT_YET, Parcel
from epy.runtime.deadlock import CoreWait, Position, Whereabouts, deadlock_error, stop_error, stuck
from epy.runtime.nesting import copied
from epy.runtime.python_engine.capturing import Captured, CoreEnvironment
from epy.runtime.python_engine.copying import for_the_host, on_a_core, on_the_host
from epy.runtime.python_engine.library import Library
from epy.runtime.python_engine.messages import Mesh, Messenger
from epy.runtime.python_engine.recompiling import CHECK_IN, STOPPED, TICK
from epy.runtime.python_engine.turns import CoreThread
from epy.runtime.python_engine.wrapping import HOOKS
from epy.runtime.reports import MOST_FRAMES_SHOWN, with_other_failures
from epy.runtime.stand_ins import NarrowedArrays, NarrowedVariable
from epy.runtime.work import Placement, Work
from epy.runtime.write_back import CoreCopies, write_back, write_back_in_place

# Turns are counted and not timed, so that a program prints in the same order each time.
_PASSES_PER_CHECK = 100
_CHECKS_PER_TURN = 500
_LONGEST_NAP = 1e-4  # seconds, for which the other cores stand still too


@dataclass
class Home:
    """What a core keeps between launches."""

    number: int
    thread: CoreThread
    library: Library
    lock_holders: dict[int, Any]  # the same for all the cores of a device
    variables: dict[int, CellType] = field(default_factory=dict)  # by id


class _Stopped(BaseException):
    pass


def _positions(error: BaseException) -> list[Position]:
    """The kernel's own frames, outermost first."""
    return [
        Position(code.co_filename, lineno, code.co_name, linecache.getline(code.co_filename, lineno))
        for frame, lineno in traceback.walk_tb(error.__traceback__)
        if TICK in frame.f_globals and (code := frame.f_code)
    ]


def _on_core(error: Exception, core: int) -> DeviceError:
    positions = _positions(error)[-MOST_FRAMES_SHOWN:]
    if not positions:
        return raised_on_core(error, "", core, None, None)
    where = "\n  ".join([f"\nOn core {core}:", *map(str, positions)])
    reported = raised_on_core(error, where, core, positions[-1].filename, positions[-1].lineno)
    return reported.with_traceback(error.__traceback__)  # for pdb's post-mortem


def _is_being_debugged() -> bool:
    return isinstance(getattr(sys.gettrace(), "__self__", None), bdb.Bdb)


class _Core(Messenger):
    def __init__(self, launch: "PythonLaunch", mesh: Mesh, rank: int, home: Home) -> None:
        super().__init__(mesh, rank, home.number)
        self.awaited: Callable[[], Iterable[int]] = list
        self.has_ended = False
        self.result: Any = None
        self._raw_result: Any = None
        self.error: BaseException | None = None
        self.stopped_at: Whereabouts | None = None
        self._launch, self._thread = launch, home.thread
        self._lock_holders: dict[int, _Core] = home.lock_holders
        self._began = time.perf_counter()
        self.call: str | None = None
        self._has_begun = self._must_stop = False
        self._checks = itertools.count(1)
        home.library.generator.rank = rank
        home.library.stream.select(launch.call_stream, rank)
        ticks = itertools.cycle(reversed(range(_PASSES_PER_CHECK)))
        hooks = {TICK: ticks.__next__, CHECK_IN: self._check_in, STOPPED: _Stopped, **HOOKS}
        variables = {
            name: home.variables.setdefault(id_, CellType()) for name, id_ in launch.residents.items()
        }
        self._kernel, functions = launch.captured.for_core(
            CoreEnvironment(rank, mesh.count, home.library, variables, hooks)
        )
        mesh.functions.append(functions)
        self._variables = variables

    def copies(self) -> CoreCopies:
        captured = self._launch.captured
        residents = [cell.cell_contents for cell in self._variables.values() if cell != CellType()]
        copies, kept = copied((captured.copies[self.rank], (self._raw_result, residents)), on_the_host)
        return CoreCopies(self.physical, captured.inputs[self.rank].watched, copies, kept)

    def take_turn(self) -> None:
        if not self.has_ended and (self._must_stop or not self.awaited()):
            self._thread.give_turn(self._run)

    def stop(self) -> None:
        self._must_stop = True
        if self._has_begun:
            self.take_turn()
        else:
            self.stopped_at = Whereabouts(None)

    # The rest runs in the core's own thread.

    def _run(self) -> None:
        self._has_begun = True
        token = current_core.set(self)
        try:
            try:
                with at_width(self._launch.captured.bits):
                    result = self._kernel()
            finally:
                if _is_being_debugged():
                    sys.settrace(None)
            self.result = for_the_host(result)
            self._raw_result = result
        except _Stopped as stop:
            self.stopped_at = Whereabouts(_positions(stop)[-1], self.call)
        except Exception as error:
            self.error = leaving_core(_on_core(error, self.physical))
        except BaseException as error:  # such as exit() in the debugger
            self.error = error
        current_core.reset(token)
        self.has_ended = True

    def _pause(self) -> None:
        self._thread.pause()
        if self._must_stop:
            raise _Stopped

    def _wait(self, call: str, awaited: Callable[[], Iterable[int]]) -> None:
        self.call, self.awaited = call, awaited
        self._pause()
        self.call, self.awaited = None, list

    @contextlib.contextmanager
    def lock(self, number: int) -> Iterator[None]:
        holders, number = self._lock_holders, operator.index(number)
        if not 0 <= number < LOCKS:
            raise ValueError(Fault.NO_SUCH_LOCK.message.format(a=number, b=LOCKS))

        def holder_in_launch() -> list[int]:
            holder = holders.get(number)
            return [holder.rank] if holder and holder._launch is self._launch else []

        while number in holders:
            self._wait("lock", holder_in_launch)
        holders[number] = self
        try:
            yield
        finally:
            del holders[number]

    def cycles(self) -> np.uint32:
        return np.uint32(int((time.perf_counter() - self._began) * CLOCK_HZ) % 2**32)

    def sleep(self, seconds: float) -> None:
        if not hasattr(seconds, "__float__"):
            raise TypeError(Fault.NOT_A_NUMBER.message.format(type_a=type(seconds).__name__))
        if not 0 <= seconds < 2**31:
            raise ValueError(Fault.SLEEP_LENGTH.message)
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            time.sleep(min(left, _LONGEST_NAP))
            self._pause()

    def await_channel(self, channel: ChannelData, attempt: Callable[[], Any]) -> Any:
        self._pause()
        while True:
            with channel._queue.changed:
                if not self._launch.is_to_stop() and (outcome := attempt()) is not NOT_YET:
                    return outcome
                channel._queue.changed.wait(_LONGEST_NAP)
            self._pause()

    def for_channel(self, value: Any) -> Any:
        return for_the_host(value)

    def from_channel(self, channel: ChannelData, parcel: Parcel) -> Any:
        use = self._launch.channels[channel._bits]
        with use.queue.changed:
            use.checked(parcel)
        return copied(parcel.value, lambda part: on_a_core(part, use.options.keep_dtypes))

    def _check_in(self) -> bool:
        is_turn_over = next(self._checks) % _CHECKS_PER_TURN == 0 and not _is_being_debugged()
        if is_turn_over or self._launch.is_to_stop():
            self._pause()
        return True


class PythonLaunch(Work[list[Any]]):
    call_stream: bytes | None = None  # as in the request
    narrowed_arrays: NarrowedArrays
    narrowed_variables: Sequence[NarrowedVariable]

    def __init__(
        self, captured: Captured, residents: Mapping[str, int], placement: Placement, timeout: float | None
    ) -> None:
        """`residents` are the ids of the variables that the kernel uses."""
        super().__init__(placement)
        self.captured = captured
        self.residents = residents
        self._timeout = timeout or math.inf

    def is_to_stop(self) -> bool:
        if time.monotonic() - self._started > self._timeout:
            self.time_out(self._timeout)
        return self.control.stop_request is not None

    def rounds(self, homes: list[Home]) -> Generator[None, None, Any]:
        """Yields each time that every core has had a turn."""
        self._started = time.monotonic()
        is_spread = bool(self.summary and self.summary.is_spread)
        homes = homes[:1] if is_spread else homes  # here there is nothing to gain from the others
        mesh = Mesh(len(homes))
        cores = [_Core(self, mesh, rank, home) for rank, home in enumerate(homes)]
        deadlock: dict[int, CoreWait] = {}
        while _take_turns(cores) and not (deadlock := _deadlock(cores)) and not self.is_to_stop():
            yield
        for core in cores:
            core.stop()
        if errors := {core.physical: core.error for core in cores if core.error}:
            raise with_other_failures(next(iter(errors.values())), errors)
        stopped = {core.physical: core.stopped_at for core in cores if core.stopped_at}
        if deadlock:
            raise deadlock_error([core.physical for core in cores], stopped, deadlock)
        if stopped and self.control.stop_request:
            raise stop_error(self.control.stop_request, stopped)
        if is_spread:
            left = cores[0].copies()
            return write_back_in_place(left._replace(kept=left.kept[0]), self.captured.bits)
        if any(self.captured.copies):
            write_back([core.copies() for core in cores], self.captured.bits)
        return [core.result for core in cores]


def _take_turns(cores: list[_Core]) -> bool:
    """Whether the launch goes on."""
    for core in cores:
        core.take_turn()
        if core.error:
            if not isinstance(core.error, bdb.BdbQuit):
                for other in cores:  # on a chip, they would have run meanwhile
                    other.take_turn()
            return False
    return not all(core.has_ended for core in cores)


def _deadlock(cores: list[_Core]) -> dict[int, CoreWait]:
    returned = {core.physical for core in cores if core.has_ended}
    waits = {}
    for core in cores:
        if awaited := {cores[rank].physical for rank in core.awaited()}:
            # Other calls need all of them, so one that can never come is enough.
            needed = awaited if core.call == "recv_any" else [min(awaited & returned or awaited)]
            waits[core.physical] = CoreWait(frozenset(needed))
    return stuck(waits, waits, returned)
