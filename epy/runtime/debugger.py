"""The prompt that `breakpoint()` opens on a chip, with pdb's commands."""

import cmd
import linecache
import pprint
import time
import traceback
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from epy.compiler.bytecode.program import Instruction
from epy.compiler.request import Request
from epy.firmware.linker import Linked
from epy.machine.protocol import CORE_BYTES, WAIT, Command
from epy.machine.values import VALUE, Tag
from epy.runtime.decoding import UNBOUND, decode
from epy.runtime.encoding import encode
from epy.runtime.mailbox import HostMessage, Mailbox, Received
from epy.runtime.reports import call_stack, users_frames
from epy.runtime.snapshot import Snapshot
from epy.runtime.variables import CoreFrame, CoreVariables

_SECONDS_TO_HALT = 2.0  # for a core amid one long statement
_LINES_AROUND = 5


@dataclass
class _Halt:
    reply: Received
    request: Request
    stack: list[Instruction]
    wants_prompt: bool  # and does not only wait while another core has it


class Debugger(cmd.Cmd):
    """One launch's. A core asks before each statement while it is stepped, or a line has a `break`."""

    prompt = "(epy) "

    def __init__(self, mailbox: Mailbox, linked: Linked, cores: Sequence[int]) -> None:
        super().__init__()
        self._mailbox, self._linked, self._cores = mailbox, linked, cores
        self._halts: dict[int, _Halt] = {}
        self._answers: dict[int, HostMessage] = {}
        self._breaks: set[tuple[str, int]] = set()
        self._stepped: tuple[int, float] | None = None  # the core, and the most frames that it may halt in
        self._since: float | None = None  # the other cores were told to halt
        self._running: Collection[int] = ()
        self._core, self._depth = 0, 0
        self._frames: list[CoreFrame] = []
        self._globals: dict[str, Any] = {}
        self.has_quit = False

    # The cores

    def arrive(self, reply: Received, request: Request, stack: list[Instruction]) -> None:
        place, core = stack[-1].place, reply.core
        is_stepped = (
            self._stepped and self._stepped[0] == core and len(users_frames(stack)) <= self._stepped[1]
        )
        is_marked = request.effect == "break" or (place.source.filename, place.lineno) in self._breaks
        self._halts[core] = _Halt(reply, request, stack, bool(is_stepped or is_marked))

    def answer(self, core: int) -> HostMessage | None:
        return self._answers.pop(core, None)

    def _release(self, core: int) -> None:
        del self._halts[core]
        steps = bool(self._breaks or (self._stepped and self._stepped[0] == core))
        self._answers[core] = HostMessage(Command.RESUME, encode([steps], ["a flag"]))

    def _waits_at(self, core: int) -> int:
        return int(WAIT.unpack_from(self._mailbox.read_symbols([core], "waiting", WAIT.size)[0])[0])

    def _ask_to_halt(self, core: int) -> None:
        assert self._linked.program.stepping
        if Snapshot(self._mailbox, core).roots_end == self._linked.code:  # it has begun
            address = self._linked.address_of(self._linked.program.stepping)
            self._mailbox.write_core(core, address, VALUE.pack(1, Tag.BOOL))

    def look(self, running: Collection[int]) -> None:
        """Opens the prompt if a core wants it, once the others have halted or are waiting."""
        wanting = sorted(core for core, halt in self._halts.items() if halt.wants_prompt)
        if wanting and not self._answers:
            moving = [core for core in running if core not in self._halts]
            for core in moving:
                self._ask_to_halt(core)
            self._since = self._since or time.monotonic()
            if not all(map(self._waits_at, moving)) and time.monotonic() < self._since + _SECONDS_TO_HALT:
                return
            first = self._stepped[0] if self._stepped and self._stepped[0] in wanting else wanting[0]
            self._since, self._stepped, self._running = None, None, running
            self._halts[first].wants_prompt = False
            self._show_core(first)
            self.cmdloop()
        for core in [
            core for core, halt in self._halts.items() if not halt.wants_prompt and not self.has_quit
        ]:
            self._release(core)

    def _show_core(self, core: int) -> None:
        halt = self._halts.get(core)
        if not halt and not (core in self._running and self._waits_at(core)):
            return self._say(
                f"core {core} {'is amid a statement' if core in self._running else 'has returned'}"
            )
        memory = self._mailbox.read_core(core, 0, CORE_BYTES)
        stack = (
            halt.stack
            if halt
            else call_stack(Snapshot(self._mailbox, core, memory), self._linked, self._waits_at(core))
        )
        variables = CoreVariables(self._mailbox, core, self._linked, memory)
        self._core, self._frames, self._globals = core, variables.frames(stack), variables.globals()
        if halt:
            sent = halt.request.compute(decode(halt.reply.image, self._mailbox.read_dram, to_show=True))
            self._frames[-1].variables.update(
                {name: value for name, value in sent.items() if value is not UNBOUND}
            )
        self._select(len(self._frames) - 1)

    # The prompt

    def _say(self, text: str) -> None:
        print(text, file=self.stdout, flush=True)

    def _entry(self, depth: int) -> str:
        name, place, _ = self._frames[depth]
        mark = ">" if depth == self._depth else " "
        return f"{mark} {place.source.filename}({place.lineno}){name}() on core {self._core}\n-> {place.text.strip()}"

    def _select(self, depth: int) -> None:
        if not 0 <= depth < len(self._frames):
            return self._say(f"*** {'Oldest' if depth < 0 else 'Newest'} frame")
        self._depth = depth
        self._say(self._entry(depth))

    def onecmd(self, line: str) -> bool:
        try:
            return super().onecmd(line)
        except Exception as error:
            self._say(f"*** {traceback.format_exception_only(error)[-1].strip()}")
            return False

    def _evaluated(self, text: str) -> Any:
        return eval(text, {"np": np, **self._globals, **self._frames[self._depth].variables})

    def default(self, line: str) -> None:
        self.do_p(line.removeprefix("!"))

    def do_p(self, text: str) -> None:
        """p EXPRESSION: show its value, worked out on copies of the core's variables."""
        self._say(repr(self._evaluated(text)))

    def do_pp(self, text: str) -> None:
        """pp EXPRESSION: likewise, on several lines."""
        self._say(pprint.pformat(self._evaluated(text)))

    def do_where(self, _: str) -> None:
        """w(here): show the calls that are under way."""
        self._say("\n".join(map(self._entry, range(len(self._frames)))))

    def do_up(self, _: str) -> None:
        """u(p): look at the caller."""
        self._select(self._depth - 1)

    def do_down(self, _: str) -> None:
        """d(own): look at what it called."""
        self._select(self._depth + 1)

    def do_list(self, _: str) -> None:
        """l(ist): show the source around the line."""
        place = self._frames[self._depth].place
        for number in range(max(place.lineno - _LINES_AROUND, 1), place.lineno + _LINES_AROUND + 1):
            line = place.source.line(number) or linecache.getline(place.source.filename, number).rstrip()
            marks = "B" * ((place.source.filename, number) in self._breaks) + "->" * (number == place.lineno)
            self._say(f"{number:3} {marks:3}\t{line}".rstrip())

    def do_core(self, text: str) -> None:
        """core N: look at the core that has that number on the chip."""
        if int(text) not in self._cores:
            raise ValueError(f"this launch has the cores {', '.join(map(str, self._cores))}")
        self._show_core(int(text))

    def do_break(self, text: str) -> None:
        """b(reak) LINE: halt any core at that line of this file. Without a line, list them."""
        filename = self._frames[self._depth].place.source.filename
        steps = (
            step
            for step in self._linked.program.instructions
            if step.request and step.request.effect == "step"
        )
        if text and (filename, int(text)) not in {
            (step.place.source.filename, step.place.lineno) for step in steps
        }:
            raise ValueError(f"no statement of this kernel begins on line {text}")
        self._breaks |= {(filename, int(text))} if text else set()
        for filename, number in sorted(self._breaks):
            self._say(f"Breakpoint at {filename}:{number}")

    def do_clear(self, _: str) -> None:
        """cl(ear): forget every break."""
        self._breaks.clear()

    def _go_on(self, most_frames: float) -> bool:
        self._stepped = self._core, most_frames
        if self._core in self._halts:
            self._halts[self._core].wants_prompt = False
        return True

    def do_step(self, _: str) -> bool:
        """s(tep): go on to this core's next statement."""
        return self._go_on(np.inf)

    def do_next(self, _: str) -> bool:
        """n(ext): likewise, but not into a call."""
        halt = self._halts.get(self._core)
        inside = len(self._frames) - 1 - self._depth
        return self._go_on((len(users_frames(halt.stack)) if halt else len(self._frames)) - inside)

    def do_continue(self, _: str) -> bool:
        """c(ontinue): go on to the next breakpoint."""
        return True

    def do_quit(self, _: str) -> bool:
        """q(uit): end the launch, whose call raises BdbQuit."""
        self.has_quit = True
        return True

    do_w = do_bt = do_where
    do_u, do_d, do_l, do_b, do_cl = do_up, do_down, do_list, do_break, do_clear
    do_s, do_n, do_c, do_cont = do_step, do_next, do_continue, do_continue
    do_q = do_EOF = do_quit
