"""Liveness of slots, for each bytecode instruction. A set of slots is an int, with a bit for each."""

from epy.compiler.bytecode.program import Bytecode, Instruction, Slot
from epy.machine.opcodes import READ_ROLES, WRITTEN_ROLES

# The first of an instruction's fields that are indexes.
_FIRST_INDEX = dict.fromkeys(
    """get_word get_byte get_item get_any set_word set_any set_cell get_2d set_2d get_at set_at get_strided set_strided
    get_far set_far
    cell_offset""".split(),
    2,
) | dict.fromkeys(["get_wide", "set_wide"], 3)
_INDEX_ARITHMETIC = set(
    "move to_index add_int sub_int mul_int add_wrap_int sub_wrap_int mul_wrap_int".split()
)
RANGE_ENDS = ("loop_up", "loop_step")


def _slots(fields: list[object]) -> int:
    return sum({1 << field.index for field in fields if isinstance(field, Slot)})


def _reads_and_writes(instruction: Instruction) -> tuple[int, int]:
    roles, reads, writes = instruction.opcode.roles, 0, 0
    for position, field in enumerate(instruction.fields):
        if isinstance(field, Slot):
            role = roles[position] if position < len(roles) else roles[-1]
            reads |= (role in READ_ROLES) << field.index
            writes |= (role in WRITTEN_ROLES) << field.index
    if instruction.opcode.name == "clear" and isinstance(count := instruction.fields[1], int):
        writes *= (1 << count) - 1  # that many slots from the first
    return reads, writes


class Flow:
    """Each list has an entry for each instruction."""

    def __init__(self, program: Bytecode) -> None:
        self.program = program
        self.targets = [program.target_of(step) for step in program.instructions]
        effects = [_reads_and_writes(step) for step in program.instructions]
        self.reads, self.writes = [reads for reads, _ in effects], [writes for _, writes in effects]
        self.range_tops = {
            target
            for target, step in zip(self.targets, program.instructions, strict=True)
            if step.opcode.name in RANGE_ENDS
        }
        self.headers = {loop.header for loop in program.loops}
        self.globals = sum(1 << slot.index for slot in program.global_names)
        count = len(program.instructions) + 1
        self.live = [0] * count  # the slots that may be read before they are next written
        self.indexing = [0] * count  # those among them that go into an index
        while self._propagate():
            pass

    def kept_across(self, call: int) -> int:
        return self.live[call + 1] & ~self.writes[call] | self._needed_by_handler(call)

    def _needed_by_handler(self, position: int) -> int:
        handler = self.program.instructions[position].handler
        return self.live[self.program.labels[handler]] if handler else 0

    def link_of(self, call: int) -> int:
        """The slot with the call's return address. A traceback reads it, even where the function will never return."""
        return _slots([self.program.instructions[call].fields[1]])

    def makes_index(self, position: int) -> bool:
        return bool(self.indexing[position + 1] & self.writes[position])

    def _propagate(self) -> bool:
        changed, live, indexing = False, self.live, self.indexing
        for position in reversed(range(len(self.targets))):
            step, target = self.program.instructions[position], self.targets[position]
            name, kept = step.opcode.name, ~self.writes[position]
            needed = indexes = 0
            if step.opcode.continues:
                # A loop that ends leaves its variable as it was.
                untouched = kept if target is None or name == "call" else -1
                needed, indexes = live[position + 1] & untouched, indexing[position + 1] & untouched
            if target is not None:
                passed = ~self.link_of(position) if name == "call" else kept
                needed, indexes = needed | live[target] & passed, indexes | indexing[target] & passed
            if name in _FIRST_INDEX:
                indexes |= _slots([*step.fields[_FIRST_INDEX[name] :]])
            elif name in _INDEX_ARITHMETIC and self.makes_index(position):
                indexes |= self.reads[position]
            needed |= self.reads[position] | self._needed_by_handler(position)
            changed |= needed != live[position] or indexes != indexing[position]
            live[position], indexing[position] = needed, indexes
        return changed
