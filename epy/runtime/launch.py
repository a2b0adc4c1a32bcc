"""One launch of a kernel on a chip: its requests, faults, deadlocks and timeout."""

import functools
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from epy.compiler.bounded_text import check_values
from epy.compiler.bytecode.program import Instruction
from epy.compiler.request import Request
from epy.errors import FUNCTION_STAYS, ChipFailure, leaving_core
from epy.firmware.linker import Linked
from epy.machine.faults import Fault
from epy.machine.opcodes import Effect
from epy.machine.protocol import CLOCK_HZ, CORE_BYTES, SPILL_MARGIN, TIMER_PERIOD, WAIT, Command, Reply
from epy.runtime import printing
from epy.runtime.blocks import damaged
from epy.runtime.deadlock import CoreWait, Position, Whereabouts, core_list, deadlock_error, stop_error, stuck
from epy.runtime.decoding import decode
from epy.runtime.encoding import NO_IMAGE, Image, encode
from epy.runtime.jobs import Conversation, Job
from epy.runtime.lending import Attempt, Lender
from epy.runtime.mailbox import Group, HostMessage, Received
from epy.runtime.nesting import parts_of, stays_on_core
from epy.runtime.preparation import Prepared
from epy.runtime.recording import LAUNCH
from epy.runtime.reports import call_stack, fault_error, on_core, users_frames, with_other_failures
from epy.runtime.rollback import rollbacks
from epy.runtime.snapshot import Snapshot
from epy.runtime.stand_in_jobs import WithStandIns
from epy.runtime.unwinding import Raised, Unwinder, cpythons_message
from epy.runtime.work import Placement
from epy.runtime.write_back import CoreCopies, write_back

if TYPE_CHECKING:
    from epy.runtime.debugger import Debugger
    from epy.runtime.race_reports import RaceWatch

# Far longer than any write takes to cross the mesh. After a fault the other cores get as long again, so that
# when all of them fail alike it is the first that is reported.
LOOK_CYCLES = 150_000
_CYCLES_TO_NOTICE = 5_000
_SECONDS_TO_OBEY_A_STOP = 10.0


class ChipLaunch(Job[list[Any]]):
    linked: Linked
    call_stream: bytes | None = None  # as in the request

    def __init__(
        self, prepared: Prepared, placement: Placement, timeout: float | None, names: dict[int, str]
    ) -> None:
        super().__init__(placement, names, "the kernel's code and arguments")
        self.linked = prepared.linked
        self.summary = prepared.linked.program.summary
        self.shared_arrays = prepared.shared_arrays
        self.uses_scratch = bool(prepared.narrowed_arrays.spans)
        self._prepared = prepared
        self._timeout = timeout
        self.subject = LAUNCH, prepared.name
        self._communicates = Effect.WAITS in prepared.linked.program.effects
        margin = prepared.spill_margin
        self._spill_margin = margin and max(margin - self.linked.beyond_reserve, SPILL_MARGIN)
        self._group: Group | None = None  # while the kernel runs
        self._stopped_at: dict[int, list[Instruction]] = {}
        self._stop_sent: float | None = None
        self._waits: dict[int, CoreWait] = {}
        self._timers: dict[int, int] = {}  # of the cores in `_waits`
        self._deadlock: dict[int, CoreWait] = {}
        self._returned: set[int] = set()
        self._has_failed_to_load = False  # on some core, whose peers' signals are then left over
        self._parked: dict[
            int, tuple[Received, Attempt]
        ] = {}  # the cores that wait for the host, oldest first
        self._lender: Lender | None = None
        self._races: RaceWatch | None = None
        self._debugger: Debugger | None = None
        self.is_debugged = self.linked.program.stepping is not None
        # The memory of the failed core with the lowest number, and its calls, as they were when the error was raised.
        self._remains: tuple[int, bytes, list[Instruction]] | None = None

    @property
    def is_polled(self) -> bool:
        return bool(self._lender and self._lender.loans)

    def _run(self) -> Conversation[list[Any]]:
        if not (self.uses_scratch or self._prepared.narrowed_variables):
            return self._launch()
        self._names |= {variable.copy_id: variable.name for variable in self._prepared.narrowed_variables}
        return WithStandIns(self, self._launch(), self._prepared).begin(self._mailbox, self._cores)

    def _launch(self) -> Conversation[list[Any]]:
        self._lender = Lender(self._mailbox, self.linked, self.channels) if self.channels else None
        self._unwinder = Unwinder(self._mailbox, self.linked)
        images = yield from self._choose_images()
        if Effect.RANDOM in self.linked.program.effects:
            for rank, core in enumerate(self._cores):
                self._mailbox.streams[core].select(self.call_stream, rank)
        self._watch_for_races()
        if self.is_debugged:
            from epy.runtime.debugger import Debugger

            self._debugger = Debugger(self._mailbox, self.linked, self._cores)
        done = yield from self._start(Command.LAUNCH, images)
        self.computing = max(reply.cycles for reply in done.values()) / CLOCK_HZ
        self._explain_first_error()
        self._raise_first_error()
        if self._stopped_at:
            raise self._why_stopped()
        outcome: list[Any] = self._outcome(done)
        return outcome

    def _outcome(self, done: Mapping[int, Received]) -> Any:
        return (
            self._with_changes(done)
            if self.linked.program.summary.sends_changes_back
            else self._results(done)
        )

    def _explain_first_error(self) -> None:
        if not self._errors:
            return
        error = with_other_failures(self._errors[min(self._errors)], self._errors)
        if self._remains and self._remains[0] == min(self._errors):
            from epy.runtime.variables import CoreVariables, traceback_of

            core, memory, stack = self._remains
            variables = CoreVariables(self._mailbox, core, self.linked, memory)
            error.__traceback__ = traceback_of(variables.frames(stack), variables.globals())

    def _watch_for_races(self) -> None:
        summary, kind = self.linked.program.summary, self._mailbox.backend.kind
        if kind != "board" and summary.writes_shared_arrays and (summary.shared_updates or kind == "chaos"):
            from epy.runtime.race_reports import RaceWatch  # a board may have no simulator

            self._races = RaceWatch(self._mailbox, self._cores, self._prepared)

    def _start(self, kind: Command, images: list[Image]) -> Conversation[dict[int, Received]]:
        """Sends the program, and sees the cores through to their end."""
        self._started, self._next_look = time.monotonic(), self._mailbox.backend.cycle() + LOOK_CYCLES
        self._group = group = Group(self._cores, self.linked, self._spill_margin)
        done = yield from self._exchange(
            {
                core: HostMessage(kind, image, group=group)
                for core, image in zip(self._cores, images, strict=True)
            }
        )
        self._group = None
        if self._has_failed_to_load or (self._communicates and (self._errors or self._stopped_at)):
            for core in self._cores:
                self._mailbox.clear_symbol(core, "mesh")
                self._mailbox.clear_symbol(core, "signals")
            yield from self._to_all(HostMessage(Command.COLLECT))  # so that those writes have landed
        return done

    def _with_changes(self, done: Mapping[int, Received]) -> list[Any]:
        """The results, once the host's own lists and arrays have what the cores changed."""
        results, left = [], []
        for core, inputs in zip(self._cores, self._prepared.inputs, strict=True):
            result, copies, *residents = decode(
                done[core].image, self._mailbox.read_dram, keeps_functions=True
            )
            if any(stays_on_core(part) for part, _ in parts_of(result)):
                raise on_core(TypeError(FUNCTION_STAYS), core, [], None)
            results.append(result)
            left.append(CoreCopies(core, inputs.watched, copies, (result, residents)))
        write_back(left, self.linked.program.summary.bits)
        return results

    def _choose_images(self) -> Conversation[list[Image]]:
        near, far = self._prepared.images, self._prepared.far_images
        if not any(image.far_size for image in far):
            return near
        margin = self._spill_margin + self.linked.beyond_reserve
        checks = {
            core: HostMessage(Command.CHECK, Image(image.size + margin))
            for core, image in zip(self._cores, near, strict=True)
        }
        yield from self._exchange(checks)
        short, self._errors = self._errors, {}
        return [(far if core in short else near)[rank] for rank, core in enumerate(self._cores)]

    def _stack(self, reply: Received) -> list[Instruction]:
        return call_stack(Snapshot(self._mailbox, reply.core), self.linked, reply.pc)

    def _answer(self, reply: Received) -> HostMessage | None:
        if reply.kind is Reply.REQUEST:
            return self._serve(reply)
        if not reply.pc:
            self._mailbox.loaded[reply.core], self._has_failed_to_load = None, True
        if reply.fault == Fault.STOPPED.code:
            self._stopped_at[reply.core] = self._stack(reply)
            return HostMessage(Command.ABANDON)
        snapshot, stack = Snapshot(self._mailbox, reply.core), self._stack(reply)
        error = fault_error(reply, snapshot, self.linked, self._names, self._purpose, stack)
        if isinstance(error, MemoryError):
            if self._lender:
                self._lender.note_lack_of_memory(reply)
                is_amid_relay = stack and stack[-1].request and stack[-1].request.effect == "relay"
                stack = (
                    [] if is_amid_relay else stack
                )  # the channel takes its item back, so no handler may go on
            for address, data in rollbacks(snapshot, self.linked, self._stack(reply)):
                self._mailbox.write_core(reply.core, address, data)
        message = cpythons_message(reply.fault, stack[-1]) if stack else None
        return self._raise(reply.core, stack, Raised(error, message=message))

    def _raise(self, core: int, stack: list[Instruction], raised: Raised) -> HostMessage:
        if to_handler := self._unwinder.answer(core, stack, raised):
            return to_handler
        self._note_failure()
        self._errors[core] = leaving_core(raised.error)
        is_whole = stack and not isinstance(raised.error, SystemError)
        if is_whole and core == min(self._errors) and Effect.COMMUNICATES not in stack[-1].opcode.effects:
            self._remains = core, self._mailbox.read_core(core, 0, CORE_BYTES), stack
        return HostMessage(Command.ABANDON)

    def _note_failure(self) -> None:
        if not self._errors:
            self._next_look = self._mailbox.backend.cycle() + LOOK_CYCLES

    def _serve(self, reply: Received) -> HostMessage | None:
        instruction = self.linked.instruction_before(reply.pc)
        request = instruction.request if instruction else None
        if request is None:
            raise damaged(f"a request from {reply.pc:#x}")
        if self._debugger and request.effect in ("break", "step"):
            self._debugger.arrive(reply, request, self._stack(reply))
            self._parked[reply.core] = reply, functools.partial(self._debugger.answer, reply.core)
            return None
        if request.effect == "relay":
            return self._unless_failing(reply, functools.partial(self._park, reply, request))
        values = decode(reply.image, self._mailbox.read_dram, to_show=True)
        bits = self.linked.program.summary.bits
        if request.effect == "raise again":
            return self._raise(reply.core, self._stack(reply), self._unwinder.with_ticket(values[0]))
        if request.effect == "caught":
            caught = request.compute([self._unwinder.with_ticket(values[0]).caught])
            return HostMessage(Command.RESUME, encode([caught], ["the exception"], bits=bits))
        try:
            check_values(values)
            outcome = request.compute(values)
            if request.effect == "value":
                return HostMessage(Command.RESUME, encode([outcome], ["the result"], bits=bits))
            if request.effect == "print":
                printing.show(reply.core, outcome)
                return HostMessage(Command.RESUME)
        except Exception as error:
            outcome = error.with_traceback(None)
        return self._fail(reply, outcome, request.effect == "raise record" and outcome is values[0])

    def _fail(self, reply: Received, error: Exception, is_record: bool = False) -> HostMessage:
        stack = self._stack(reply)
        return self._raise(reply.core, stack, Raised(on_core(error, reply.core, stack, None), is_record))

    def _unless_failing(self, reply: Received, attempt: Attempt) -> HostMessage | None:
        try:
            return attempt()
        except ChipFailure:
            raise
        except Exception as error:
            return self._fail(reply, error.with_traceback(None))

    def _park(self, reply: Received, request: Request) -> None:
        self._parked[reply.core] = reply, self._relay(reply, request)

    def _relay(self, reply: Received, request: Request) -> Attempt:
        """For a request whose answer depends on the host's threads, or on other launches."""
        if not self._lender:
            raise AttributeError(f"'function' object has no attribute '{request.method}'")
        return self._lender.attempt(reply, request.method)

    def _answer_parked(self) -> None:
        answers = {}
        for core, (reply, attempt) in self._parked.items():
            if self._stop_sent is not None:
                self._stopped_at[core], answers[core] = self._stack(reply), HostMessage(Command.ABANDON)
            elif self.control.stop_request or self._errors:
                continue  # it would take a value with it
            elif answer := self._unless_failing(reply, attempt):
                answers[core] = answer
        if answers:
            self._parked = {core: parked for core, parked in self._parked.items() if core not in answers}
            self._mailbox.send(answers)

    def settle(self, result: Any, error: BaseException | None) -> None:
        if self._lender:
            self._lender.abandon()
        if self._races:
            self._races.end()
        super().settle(result, error)

    def _watch(self, done: Mapping[int, Received]) -> None:
        if not self._group:
            return
        if self._lender:
            self._lender.look(done, self._parked)
        if self._races:
            self._races.look()
            if self._races.error and not self._errors:
                self._errors.update([self._races.error])
                self._next_look = 0
        if self._debugger and not self._errors and not self.control.stop_request:
            self._debug(self._debugger, done)
        self._answer_parked()
        if self._parked and len(self._parked) + len(done) == len(self._cores):
            self._next_look = 0  # the chip's clock may be standing still
        running, now = [core for core in self._cores if core not in done], time.monotonic()
        if self._stop_sent is not None:
            if running and now - self._stop_sent > _SECONDS_TO_OBEY_A_STOP:
                raise ChipFailure(f"{core_list(running)} did not stop when told to")
            return
        if self._timeout is not None and now - self._started > self._timeout:
            self.time_out(self._timeout)
        is_time_to_look = self._mailbox.backend.cycle() >= self._next_look
        if is_time_to_look and self._communicates and not self._errors:
            self._look_for_deadlock(running)
        if self.control.stop_request or self._deadlock or (is_time_to_look and self._errors):
            self._mailbox.stop(running, self._group)
            self._stop_sent = now
            self._answer_parked()

    def _debug(self, debugger: "Debugger", done: Mapping[int, Received]) -> None:
        began = time.monotonic()
        debugger.look([core for core in self._cores if core not in done])
        self._started += time.monotonic() - began  # the prompt does not count towards a timeout
        if debugger.has_quit:
            from bdb import BdbQuit

            self._errors[self._cores[0]], self._next_look = BdbQuit(), 0

    def _look_for_deadlock(self, running: list[int]) -> None:
        # A board's clock is only the host's, so a wait counts if the core's own timer shows that it went on.
        for core, timer in self._mailbox.timers(self._timers).items():
            if (self._timers[core] - timer) & TIMER_PERIOD < _CYCLES_TO_NOTICE:
                del self._waits[core]
        waits = {}
        for core, data in zip(
            running, self._mailbox.read_symbols(running, "waiting", WAIT.size), strict=True
        ):
            pc, peers, count = WAIT.unpack_from(data)
            if pc:
                awaited = frozenset(peer for rank, peer in enumerate(self._cores) if peers >> rank & 1)
                waits[core] = CoreWait(awaited, count)
        # A core counts as returned only if it had by the earlier look, so that its last writes have landed.
        self._deadlock = stuck(self._waits, waits, self._returned)
        self._waits, self._returned = waits, set(self._cores) - set(running)
        self._timers = self._mailbox.timers(waits)
        self._next_look = self._mailbox.backend.cycle() + LOOK_CYCLES

    def _why_stopped(self) -> BaseException:
        stopped = {core: _whereabouts(stack) for core, stack in self._stopped_at.items()}
        if self._deadlock:
            return deadlock_error(self._cores, stopped, self._deadlock)
        assert self.control.stop_request
        return stop_error(self.control.stop_request, stopped)


class Preload(ChipLaunch):
    """Gives a program to several cores at once, ahead of launches on one each. It is for those to report any error."""

    is_speculative = True

    def _run(self) -> Conversation[list[Any]]:
        self._communicates, self._unwinder = False, Unwinder(self._mailbox, self.linked)
        if sum(self._mailbox.loaded[core] is not self.linked for core in self._cores) > 1:
            yield from self._start(Command.LOAD, [NO_IMAGE] * len(self._cores))
        return []


def _whereabouts(stack: list[Instruction]) -> Whereabouts:
    frames = users_frames(stack)
    if not frames:
        return Whereabouts(None)
    place = frames[-1].place
    position = Position(place.source.filename, place.lineno, frames[-1].frame.name, place.text)
    waits = Effect.WAITS in stack[-1].opcode.effects
    return Whereabouts(position, stack[-1].opcode.shown_as if waits else None)
