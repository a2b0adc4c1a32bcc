"""Collects instructions, and keeps track of the flags and the FPU's mode so as not to set them needlessly."""

from typing import Any

from epy.compiler.native.codegen.assembly import AsmLabel, Line, Register, Written
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ssa import Condition

# As device_runtime/resident/vm.h has them.
FLOAT_MODE, INTEGER_MODE, PC, HANDLER_MASK = map(Register, range(32, 36))
SLOTS, SCRATCH, SPARE = map(Register, range(41, 44))

_LOGIC = {op.name for op in ops.ALL if op.is_logic}
# The conditions that can be read from the flags that an instruction leaves, in place of comparing its result with 0.
_OF_ANY_RESULT = (Condition.EQ, Condition.NE)
_OF_LOGIC = (*_OF_ANY_RESULT, Condition.LT, Condition.GTE, Condition.GT, Condition.LTE)

Source = Register | int


def same(a: Source, b: Source) -> bool:
    return a == b and isinstance(a, Register) == isinstance(b, Register)


class Writer:
    def __init__(self) -> None:
        self.items: list[Written] = []
        self.origin = 0
        self.mode: Register | None = None
        self._flags_from: Line | None = None
        self._changed: set[int] = set()  # the registers written since

    def __call__(self, op: str, *operands: Any) -> None:
        line = Line(op, operands, self.origin)
        self.items.append(line)
        if op in _LOGIC or op in ("add", "sub"):
            self._flags_from, self._changed = line, set()
        elif op == "bl":
            self._flags_from = None
        elif operands and isinstance(operands[0], Register):
            self._changed.update(operands[:2] if op.startswith(("ldr", "str")) else operands[:1])
            if op == "ldrd":
                self._changed.add(operands[0] + 1)

    def place(self, label: AsmLabel) -> None:
        self.items.append(label)
        self._flags_from = None

    def set_mode(self, mode: Register | None) -> None:
        if mode is not None and mode is not self.mode:
            self("movts", "config", mode)
            self.mode = mode

    def move(self, target: Register, source: Source) -> None:
        if isinstance(source, Register):
            if source != target:
                self("mov", target, source)
            return
        self("mov", target, source & 0xFFFF)
        if source >> 16:
            self("movt", target, source >> 16 & 0xFFFF)

    def parallel_move(self, moves: list[tuple[Register, Source]]) -> None:
        pending = {
            target: source for target, source in moves if isinstance(source, Register) and source != target
        }
        while pending:
            free = next((target for target in pending if target not in pending.values()), None)
            if free is None:
                free = next(iter(pending))
                self.move(SCRATCH, free)
                pending = {
                    target: SCRATCH if source == free else source for target, source in pending.items()
                }
            self.move(free, pending.pop(free))
        for target, constant in moves:
            if not isinstance(constant, Register):
                self.move(target, constant)

    def compare(self, condition: Condition, a: Register, b: Source) -> None:
        if (line := self._flags_from) and a not in self._changed:
            result, first, second = line.operands
            if (
                result == a
                and same(b, 0)
                and condition in (_OF_LOGIC if line.op in _LOGIC else _OF_ANY_RESULT)
            ):
                return
            is_same = line.op == "sub" and result == SCRATCH and first == a and same(second, b)
            if is_same and a != SCRATCH and not (isinstance(b, Register) and b in self._changed):
                return
        self("sub", SCRATCH, a, b)

    def branch(self, condition: Condition, label: AsmLabel) -> None:
        self(f"b{condition.name.lower()}", label)
