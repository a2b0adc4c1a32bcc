"""Finds the handler of an exception, and brings a core that is holding still to it.

So a `try` costs a core nothing until something is raised, and no memory for tables.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from epy.compiler.bytecode.program import Instruction, Slot
from epy.compiler.ir.exceptions import IS_RECORD, TICKET_SHIFT
from epy.compiler.types import tags_of
from epy.errors import DeviceError, original_of
from epy.firmware.linker import Linked
from epy.machine.faults import Fault
from epy.machine.opcodes import Effect
from epy.machine.protocol import HEAP, PAGE_BYTES, Command
from epy.machine.values import VALUE, Tag
from epy.runtime.mailbox import HostMessage, Mailbox
from epy.runtime.snapshot import Snapshot

_TICKETS = 1 << 31 - TICKET_SHIFT
_INDEXED = {Tag.LIST: "list", Tag.TUPLE: "tuple", Tag.STR: "string", Tag.RANGE: "range object"}


@dataclass(frozen=True)
class Raised:
    error: DeviceError  # what ends the launch, unless a handler takes it
    is_record: bool = False  # the core has it too
    message: str | None = None  # for a handler, if that is another

    @property
    def caught(self) -> BaseException:
        original = original_of(self.error)
        return original if self.message is None else type(original)(self.message)


def cpythons_message(code: int, instruction: Instruction) -> str | None:
    """For the commonest faults. A kernel that catches one may print it, and should then print what CPython does."""
    name, tags = instruction.opcode.name, tags_of(instruction.container)
    if code == Fault.INDEX.code and name == "move_item":
        return "pop index out of range"
    if code == Fault.INDEX.code and (indexed := sorted(tags & _INDEXED.keys())):
        return f"{_INDEXED[indexed[-1]]}{' assignment' * name.startswith('set')} index out of range"
    if code == Fault.ZERO_DIVISION.code:
        operators = {"floordiv": "//", "mod": "%", "//": "//", "%": "%"}
        one = 1.0 if name.endswith("float") and not name.startswith("div") else 1
        try:
            {"//": one.__floordiv__, "%": one.__mod__, "/": one.__truediv__}[
                operators.get(instruction.subject.partition("_")[0], "/")
            ](0)
        except ZeroDivisionError as error:
            return str(error)
    return None


class Unwinder:
    """One launch's. It keeps what was raised under tickets, by which a core asks for it or raises it again."""

    def __init__(self, mailbox: Mailbox, linked: Linked) -> None:
        self._mailbox, self._linked = mailbox, linked
        self._raised: dict[int, Raised] = {}
        self._count = 0

    def with_ticket(self, ticket: int) -> Raised:
        return self._raised[ticket >> TICKET_SHIFT]

    def answer(self, core: int, stack: Sequence[Instruction], raised: Raised) -> HostMessage | None:
        """What sends the core to its handler, if it has one. Amid a message, the other core could not go on."""
        program = self._linked.program
        effects = stack[-1].opcode.effects if stack else Effect.PURE
        is_past_saving = Effect.COMMUNICATES in effects and Effect.HOST not in effects
        if is_past_saving or isinstance(raised.error, SystemError):
            return None
        for depth in reversed(range(len(stack))):
            handler = stack[depth].handler
            while handler:
                position = program.labels[handler]
                catch = program.instructions[position].catch
                assert catch
                for clause, classes in enumerate(catch.clauses):
                    if isinstance(original_of(raised.error), classes):
                        self._return_from(core, stack[depth:-1])
                        return self._enter(core, position, clause, raised)
                handler = program.instructions[position].handler
        return None

    def _return_from(self, core: int, calls: Sequence[Instruction]) -> None:
        """Restores what the recursive ones have saved."""
        calls = [call for call in reversed(calls) if call.saved]
        if not calls:
            return
        snapshot, steps = Snapshot(self._mailbox, core), self._linked.program.instructions
        pops = {
            call: next(s for s in steps[steps.index(call) :] if s.opcode.name == "pop") for call in set(calls)
        }
        top, restored = snapshot.stack, {}
        for slot in (field for call in calls for field in pops[call].fields if isinstance(field, Slot)):
            restored[slot], top = snapshot.slot(top), top + VALUE.size
        for slot, value in restored.items():
            self._mailbox.write_core(core, self._linked.address_of(slot), VALUE.pack(*value))
        self._mailbox.write_symbol(core, "heap", struct.pack("<I", top), HEAP.offsets["stack"])

    def _enter(self, core: int, position: int, clause: int, raised: Raised) -> HostMessage:
        mailbox, linked = self._mailbox, self._linked
        self._count = (self._count + 1) % _TICKETS
        self._raised[self._count] = raised
        ticket, slot = (
            self._count << TICKET_SHIFT | IS_RECORD * raised.is_record | clause,
            linked.program.instructions[position].fields[0],
        )
        assert isinstance(slot, Slot)
        mailbox.write_core(core, linked.address_of(slot), VALUE.pack(ticket, Tag.INT))
        page, address = divmod(linked.addresses[position], 1 << 16)
        if page:
            mailbox.write_core(
                core, linked.page_frame, linked.pages[(page - 1) * PAGE_BYTES : page * PAGE_BYTES]
            )
            mailbox.write_symbol(core, "current_page", struct.pack("<I", page))
        unwind = next(at for routine, at in linked.places.items() if routine.name == "unwind")
        return HostMessage(Command.RESUME, variable=address << 16 | unwind)
