"""The variables of a core that is holding still, and a traceback whose frames have them."""

import contextlib
import functools
import keyword
from collections.abc import Sequence
from types import FunctionType, TracebackType
from typing import Any, NamedTuple

import numpy as np

from epy.compiler.bytecode.program import Instruction, Slot
from epy.compiler.native.analysis.flow import Flow
from epy.compiler.place import Place
from epy.errors import STANDS_FOR_CORE
from epy.firmware.linker import Linked
from epy.machine.values import VALUE, Tag
from epy.runtime.decoding import value_in
from epy.runtime.mailbox import Mailbox
from epy.runtime.snapshot import Snapshot

MOST_FRAMES = 50  # the innermost
_MOST_BYTES_FROM_DRAM = 1 << 16  # for one variable


class CoreFrame(NamedTuple):
    name: str
    place: Place
    variables: dict[str, Any]


def _assigned(flow: Flow, goal: int) -> int:
    """The slots that the function has set on every way to that position. Others may hold a stranger's values."""
    steps = flow.program.instructions
    entry = next(position for position, step in enumerate(steps) if step.frame is steps[goal].frame)
    states = {entry: sum(1 << slot for slot in flow.program.known.get(entry, ())) | flow.live[entry]}
    pending = [entry]
    while pending:
        step, before = steps[position := pending.pop()], states[position]
        target, is_call = flow.targets[position], step.opcode.name.startswith("call")
        after = (0 if step.saved else before) | flow.writes[position]
        ways = [(position + 1, after if target is None or is_call else before)] * step.opcode.continues
        ways += [(target, after)] if target is not None and not is_call else []
        ways += [(flow.program.labels[step.handler], before)] if step.handler else []
        for following, state in ways:
            if states.get(following) != (met := states.get(following, state) & state):
                states[following] = met
                pending.append(following)
    return states.get(goal, 0)


class CoreVariables:
    def __init__(self, mailbox: Mailbox, core: int, linked: Linked, memory: bytes) -> None:
        self._snapshot, self._linked = Snapshot(mailbox, core, memory), linked
        self._read, self._flow = functools.partial(value_in, memory, mailbox.read_dram), Flow(linked.program)
        self._positions = {step: position for position, step in enumerate(linked.program.instructions)}
        self._in_loops = {position for loop in linked.program.loops for position in loop.positions}

    def _values(self, named: dict[str, tuple[int, int]]) -> dict[str, Any]:
        """Without functions, and what may be only the mark of a complex or a 64-bit number that is kept in parts."""
        found, marks = {}, [Tag.UNBOUND, Tag.FUNCTION]
        marks += [Tag.INT, Tag.UINT, Tag.FLOAT] * (self._linked.program.summary.bits > 32)
        for name, value in named.items():
            if name.isidentifier() and not keyword.iskeyword(name) and value[1] not in marks:
                with contextlib.suppress(Exception), np.errstate(invalid="ignore"):  # it may be half made
                    size = sum(block.items_size for block in self._snapshot.reached([value]) if block.far)
                    found[name] = (
                        self._read(*value) if size <= _MOST_BYTES_FROM_DRAM else f"<{size:,} bytes in DRAM>"
                    )
        return found

    def _slot(self, slot: Slot) -> tuple[int, int]:
        return self._snapshot.slot(self._linked.address_of(slot))

    def globals(self) -> dict[str, Any]:
        return self._values(
            {name: self._slot(slot) for slot, name in self._linked.program.global_names.items()}
        )

    def _kept(self, stack: Sequence[Instruction]) -> int:
        """The slots of the last frame that are up to date. Machine code stores only what will be read again."""
        flow, position = self._flow, self._positions[stack[-1]]
        if not self._linked.machine_code:
            return -1
        own = [at for step, at in self._positions.items() if step.frame is stack[-1].frame]
        is_recursive = any(flow.program.instructions[at].saved for at in own)
        is_repeated = is_recursive or any(
            call.saved or self._positions[call] in self._in_loops for call in stack[:-1]
        )
        stale = -1 if is_repeated else 0
        for at in self._in_loops.intersection(own):
            stale |= flow.writes[at]
        return ~stale | flow.live[position]

    def frames(self, stack: Sequence[Instruction]) -> list[CoreFrame]:
        """The user's, outermost first."""
        frames: list[CoreFrame] = []
        top, steps = self._snapshot.stack, self._linked.program.instructions
        restored: dict[Slot, tuple[int, int]] = {}
        for depth in reversed(range(len(stack))):
            step, position = stack[depth], self._positions[stack[depth]]
            if step.saved:  # it has only what it saved across the call
                pop = next(later for later in steps[position:] if later.opcode.name == "pop")
                for slot in (field for field in pop.fields if isinstance(field, Slot)):
                    restored[slot], top = self._snapshot.slot(top), top + VALUE.size
            if step.frame.hidden:
                continue
            known = self._flow.writes[self._positions[pop]] if step.saved else _assigned(self._flow, position)
            known &= self._kept(stack[: depth + 1]) | known * bool(step.saved)
            own = {
                name: restored[slot] if step.saved else self._slot(slot)
                for slot, name in step.frame.names.items()
                if known >> slot.index & 1
            }
            frames.insert(0, CoreFrame(step.frame.name, step.place, self._values(own)))
            if len(frames) == MOST_FRAMES:
                break
        return frames


def traceback_of(frames: Sequence[CoreFrame], globals_: dict[str, Any]) -> TracebackType | None:
    """Each frame is that of a generator which has not begun, since those lead to no frame of the host's."""
    traceback = None
    for name, place, variables in reversed(frames):
        made: dict[str, FunctionType] = {}
        exec(f"def frame({', '.join(variables)}): yield", {"np": np, **globals_}, made)
        function = made["frame"]
        function.__code__ = function.__code__.replace(
            co_name=name, co_filename=place.source.filename, co_firstlineno=place.lineno
        )
        generator = function.__globals__[STANDS_FOR_CORE] = function(**variables)
        traceback = TracebackType(traceback, generator.gi_frame, -1, place.lineno)
    return traceback
