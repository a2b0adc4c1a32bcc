"""Emits the instructions of a region whose values have registers. Side exits go after the hot code."""

from typing import Any

from epy.compiler.bytecode.program import Addresses
from epy.compiler.native.analysis.far_items import Suspects
from epy.compiler.native.codegen.assembly import AsmLabel, Line, LoopEnd, LoopStart, Register
from epy.compiler.native.codegen.padding import padded
from epy.compiler.native.codegen.writer import (
    FLOAT_MODE,
    HANDLER_MASK,
    INTEGER_MODE,
    PC,
    SCRATCH,
    SLOTS,
    SPARE,
    Source,
    Writer,
    same,
)
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ops import IMMEDIATES
from epy.compiler.native.mir.ssa import (
    Condition,
    Linear,
    MachineBlock,
    Operand,
    SideExit,
    Value,
    fits_displacement,
    heap_block_size,
)
from epy.machine.protocol import HEAP
from epy.machine.values import BLOCK, VALUE, as_int32, float_bits

_SUFFIXES = {1: "b", 2: "h", 4: "", 8: "d"}
_MODES = {"float": FLOAT_MODE, "integer": INTEGER_MODE, None: None}
_OFFSETS = {**BLOCK.offsets, "code": BLOCK.size, "upper": BLOCK.size + 4}
_SURELY_AN_INT = float_bits(2.0**31 * (1 - 2.0**-16)) >> 15  # the upper bits of a product's estimate


class Emission:
    def __init__(
        self, blocks: list[MachineBlock], registers: dict[Value, int], layout: Addresses, leaving: str | None
    ) -> None:
        """`leaving` is a routine to call on each way out."""
        self._leaving = leaving
        self._blocks = blocks
        self._registers = {value: Register(register) for value, register in registers.items()}
        self._seconds = {
            value.detail: own for value, own in self._registers.items() if value.op is ops.SECOND
        }
        self._layout = layout
        self._hot, self._cold = Writer(), Writer()
        self._labels = {block: AsmLabel() for block in blocks}
        self._exits: dict[SideExit, AsmLabel] = {}
        self._modes: dict[MachineBlock, Register | None] = {}  # at their ends
        self._multiplies = any(value.op.fpu_mode == "integer" for block in blocks for value in block.values)
        self._to_bytecode, self._to_entry = AsmLabel(), AsmLabel()
        self._entry = 0
        self._switching: set[MachineBlock] = set()  # they may hold nothing but a change of the FPU's mode
        for block in blocks:
            # A branch may lead straight to two loops, and can set the mode for only one of them.
            if {self._loop_mode(self._target(way)) for way in block.successors} == {FLOAT_MODE, INTEGER_MODE}:
                self._switching.update(way for way in block.successors if self._target(way) is not block)

    def pass_on_unless_spilled(self, entry: int, suspects: Suspects, twin: AsmLabel, is_spread: bool) -> None:
        hot, own = self._hot, AsmLabel()
        hot.origin = entry
        if not is_spread:  # whose arrays lie in DRAM without having spilled
            hot.move(SPARE, self._layout.words["heap"])
            hot("ldr", SCRATCH, SPARE, HEAP.offsets["far_top"], False)
            hot("ldr", SPARE, SPARE, HEAP.offsets["far_start"], False)
            hot("sub", SCRATCH, SCRATCH, SPARE)
            hot.branch(Condition.EQ, twin)
        if not suspects.is_complete:
            return
        for slot in suspects.slots:
            hot.move(SPARE, self._layout.slots + VALUE.size * slot)
            hot("ldr", SPARE, SPARE, 0, False)
            hot("ldrb", SPARE, SPARE, BLOCK.offsets["far"], False)
            hot("sub", SCRATCH, SPARE, 0)
            hot.branch(Condition.NE, own)
        hot("b", twin)
        hot.place(own)

    def region(
        self, entry: int, handler: str, cleared: list[int], functions: dict[int, AsmLabel]
    ) -> list[Line | AsmLabel]:
        """Stands in for the `handler` of the instruction at `entry`, and first unbinds the tags at `cleared`.

        A recursive call jumps straight to the machine code that `functions` has for its position.
        """
        hot, cold, self._entry, self._functions = self._hot, self._cold, entry, functions
        hot.origin = cold.origin = entry
        hot.move(SLOTS, self._layout.slots)
        if cleared:
            hot.move(SCRATCH, 0)
        for offset in cleared:
            hot("str", SCRATCH, SLOTS, offset, False)
        order = self._order()
        for block, following in zip(order, [*order[1:], None], strict=True):
            self._block(block, following)
        cold.origin = entry
        targets = {
            item.operands[0] for item in hot.items + cold.items if isinstance(item, Line) and item.op == "b"
        }
        if self._to_entry in targets:
            cold.place(self._to_entry)
            cold.move(PC, self._layout.instructions[entry])
            cold.move(SCRATCH, self._layout.routines[handler])
            self._dispatch(cold, SCRATCH)
        if self._to_bytecode in targets:
            cold.place(self._to_bytecode)
            self._dispatch(cold, Register(0))
        return padded(hot.items + cold.items)

    def _source(self, operand: Operand) -> Source:
        return self._registers[operand] if isinstance(operand, Value) else operand

    # Basic blocks

    def _moves(self, block: MachineBlock) -> list[tuple[Register, Source]]:
        if len(block.successors) != 1:
            return []
        place = block.successors[0].predecessors.index(block)
        moves = [(self._registers[phi], self._source(phi.args[place])) for phi in block.successors[0].phis]
        return [(target, source) for target, source in moves if not same(target, source)]

    def _is_empty(self, block: MachineBlock) -> bool:
        is_plain = (
            len(block.successors) == 1 and block.end is not None and not block.end.args and not block.phis
        )
        has_work = block.values or block in self._switching or (is_plain and self._moves(block))
        return is_plain and len(block.predecessors) == 1 and not has_work

    def _target(self, block: MachineBlock) -> MachineBlock:
        while self._is_empty(block):
            block = block.successors[0]
        return block

    def _order(self) -> list[MachineBlock]:
        order, aside = list[MachineBlock](), list[MachineBlock]()
        for block in self._blocks:
            if not self._is_empty(block):
                (aside if block.is_edge and block.predecessors[0] is not order[-1] else order).append(block)
        return order + aside

    def _loop_mode(self, header: MachineBlock) -> Register | None:
        """A loop's header expects the mode that the loop needs first."""
        latches = [block.index for block in header.predecessors if block.index >= header.index]
        if not latches or not self._multiplies:
            return None
        inside = (block for block in self._blocks if header.index <= block.index <= max(latches))
        return next(
            (mode for block in inside for value in block.values if (mode := _MODES[value.op.fpu_mode])), None
        )

    def _mode_at(self, block: MachineBlock) -> Register | None:
        if not block.predecessors or not self._multiplies:
            return FLOAT_MODE
        found = set()
        for source in block.predecessors:
            while self._is_empty(source):
                source = source.predecessors[0]
            found.add(self._modes.get(source))
        return self._loop_mode(block) or (found.pop() if len(found) == 1 else None)

    def _block(self, block: MachineBlock, following: MachineBlock | None) -> None:
        hot, end = self._hot, block.end
        assert end
        hot.place(self._labels[block])
        hot.mode = self._mode_at(block)
        for value in block.values:
            self._value(value)
        hot.origin = end.origin
        targets = [self._target(successor) for successor in block.successors]
        if end.exit and end.op is ops.RETURN:
            return self._return(end.exit, *map(self._source, end.args))
        if end.exit:
            return self._side_exit(hot, end.exit, is_hot=True)
        for target in targets:
            hot.set_mode(self._loop_mode(target))
        self._modes[block] = hot.mode
        if len(targets) == 1:
            return self._jump(block, targets[0], following)
        if self._is_hardware_loop(block):
            hot.items.append(LoopEnd(self._labels[block], self._loop_end))
            hot("gie")
            targets = targets[1:]
        else:
            condition, (a, b) = end.detail, map(self._source, end.args)
            if targets[0] is following:
                condition, targets = condition.negated, targets[::-1]
            hot.compare(condition, Register(a), b)
            hot.branch(condition, self._labels[targets.pop(0)])
        if targets[0] is not following:
            hot("b", self._labels[targets[0]])

    def _jump(self, block: MachineBlock, target: MachineBlock, following: MachineBlock | None) -> None:
        hot = self._hot
        if block.end and block.end.args and self._is_hardware_loop(target):
            assert target is following
            hot("gid")
            self._loop_end = AsmLabel()
            for register, label in (("ls", self._labels[target]), ("le", self._loop_end)):
                hot("mov", SCRATCH, label)
                hot("movts", register, SCRATCH)
            trip_count = self._source(block.end.args[0])
            if not isinstance(trip_count, Register):
                hot.move(SCRATCH, trip_count)
            hot("movts", "lc", trip_count if isinstance(trip_count, Register) else SCRATCH)
            hot.parallel_move(self._moves(block))
            hot.items.append(LoopStart())
            return
        hot.parallel_move(self._moves(block))
        if target is not following:
            hot("b", self._labels[target])

    # Hardware loops. They need interrupts off, so only loops that are soon over have one.

    def _is_hardware_loop(self, block: MachineBlock) -> bool:
        entry = block.predecessors[0].end if block.predecessors else None
        if (
            not entry
            or entry.op is not ops.JUMP
            or not entry.args
            or entry.args[0] in (1, 2)
            or len(block.successors) != 2
        ):
            return False
        is_plain = not any(value.op.is_guard or value.op is ops.CALL for value in block.values)
        return is_plain and self._target(block.successors[0]) is block

    # Values

    def _value(self, value: Value) -> None:
        hot, op = self._hot, value.op
        hot.origin = value.origin
        hot.set_mode(_MODES[value.op.fpu_mode])
        args, result = [self._source(arg) for arg in value.args], self._registers.get(value, SCRATCH)
        if op.is_guard:
            self._guard(value, args)
        elif op in (ops.UPPER, ops.SECOND):
            return
        elif op is ops.LOAD_SLOT:
            hot("ldr", result, SLOTS, value.detail, False)
        elif op is ops.SPILL:
            hot("str", args[0], SLOTS, value.detail, False)
        elif op is ops.CONSTANT:
            hot.move(result, value.detail)
        elif op.accesses_memory:
            name = f"{'ldr' if op is ops.LOAD else 'str'}{_SUFFIXES[value.detail.width]}"
            hot(name, result if op is ops.LOAD else args[2], *args[:2], value.detail.post_increments)
        elif op is ops.SELECT:
            condition, (a, b, then, otherwise) = value.detail, args
            hot.compare(condition, Register(a), b)
            if result == then and isinstance(otherwise, Register):
                condition, then = condition.negated, otherwise
            elif result == then:
                hot.move(SPARE, otherwise)
                condition, then = condition.negated, SPARE
            else:
                hot.move(result, otherwise)
            hot(f"mov{condition.name.lower()}", result, then)
        elif op in (ops.FMADD, ops.FMSUB):
            total = SPARE if result in args[1:] and result != args[0] else result
            hot.move(total, args[0])
            hot(op.name, total, *args[1:])
            hot.move(result, total)
        elif op is ops.CALL:
            hot.parallel_move([(Register(place), arg) for place, arg in enumerate(args)])
            # So that a profile knows whose time it is.
            hot.move(PC, self._layout.instructions[value.origin + 1])
            hot("bl", value.detail.routine)
            results = [(result, Register(value.detail.result))]
            results += [(self._seconds[value], Register(1))] if value in self._seconds else []
            hot.parallel_move([(target, source) for target, source in results if not same(target, source)])
        else:
            hot(op.name, result, *args)

    def _guard(self, guard: Value, args: list[Source]) -> None:
        hot = self._hot
        assert guard.exit
        if guard.exit not in self._exits:
            self._cold.origin = guard.origin
            self._cold.place(self._exits.setdefault(guard.exit, AsmLabel()))
            self._side_exit(self._cold, guard.exit)
        if guard.op is ops.ALLOCATE:
            return self._allocate(guard, args, self._exits[guard.exit])
        if guard.op is ops.GUARD_PRODUCT:
            return self._guard_product(args, self._exits[guard.exit])
        condition = Condition.EQ if guard.op is ops.POLL else guard.detail
        a, b = args or (HANDLER_MASK, 0)
        hot.compare(condition, Register(a), b)
        hot.branch(condition, self._exits[guard.exit])

    def _allocate(self, value: Value, args: list[Source], exit: AsmLabel) -> None:
        hot, block, size = self._hot, self._registers[value], heap_block_size(value.detail)
        hot.move(SPARE, self._layout.words["heap"] + HEAP.offsets["top"])
        hot("ldr", block, SPARE, 0, False)
        hot.compare(Condition.GTEU, block, args[0])
        hot.branch(Condition.GTEU, exit)
        hot("add", SCRATCH, block, size)
        hot("str", SCRATCH, SPARE, 0, False)
        words = dict(zip(value.detail, args[1:], strict=True), size=size, variable=0)
        if "code" in words:
            hot("add", SPARE, block, BLOCK.size)
            words |= {"data": SPARE, "owner": block}
        for field, word in words.items():
            if not isinstance(word, Register):
                hot.move(SCRATCH, word)
            hot("str", word if isinstance(word, Register) else SCRATCH, block, _OFFSETS[field], False)

    def _guard_product(self, args: list[Source], exit: AsmLabel) -> None:
        """Factors of 16 bits are safe. For larger ones the FPU makes an estimate."""
        (a, b, bias), hot, cold, large, safe = args, self._hot, self._cold, AsmLabel(), AsmLabel()
        hot("add", SCRATCH, a, bias)
        hot("add", SPARE, b, bias)
        hot("orr", SCRATCH, SCRATCH, SPARE)
        hot("lsr", SCRATCH, SCRATCH, 16)
        hot.branch(Condition.NE, large)
        hot.place(safe)
        cold.place(large)
        cold("movts", "config", FLOAT_MODE)
        cold("float", SCRATCH, a)
        cold("float", SPARE, b)
        cold("fmul", SCRATCH, SCRATCH, SPARE)
        cold("lsl", SCRATCH, SCRATCH, 1)
        cold("lsr", SCRATCH, SCRATCH, 16)
        cold.move(SPARE, _SURELY_AN_INT)
        cold("sub", SCRATCH, SCRATCH, SPARE)
        cold.branch(Condition.GTEU, exit)
        if hot.mode is INTEGER_MODE:
            cold("movts", "config", INTEGER_MODE)
        cold("b", safe)

    # Side exits

    def _term(self, out: Writer, value: Value, spare: Register) -> Register:
        if value.op is not ops.SPILLED:
            return self._registers[value]
        out("ldr", spare, SLOTS, value.detail, False)
        return spare

    def _word(self, out: Writer, word: Linear) -> Register:
        constant = as_int32(word.constant)
        if len(word.terms) == 1 and word.terms[0][1] == 1 and constant in IMMEDIATES:
            own = self._term(out, word.terms[0][0], SCRATCH)
            if constant:
                out("add", SCRATCH, own, constant)
            return SCRATCH if constant else own
        out.move(SCRATCH, constant)
        for value, factor in word.terms:
            for bit in (bit for bit in range(32) if abs(factor) >> bit & 1):
                own = self._term(out, value, SPARE)
                if bit:
                    out("lsl", SPARE, own, bit)
                out("add" if factor > 0 else "sub", SCRATCH, SCRATCH, SPARE if bit else own)
        return SCRATCH

    def _write_slots(self, out: Writer, exit: SideExit) -> None:
        latest, register = None, SCRATCH
        for offset, word in sorted(exit.stores, key=lambda store: (bool(store[1].terms), store[1].constant)):
            register = register if word == latest else self._word(out, word)
            latest = word
            if fits_displacement(offset, 4):
                out("str", register, SLOTS, offset, False)
            else:
                out.move(SPARE, self._layout.slots + offset)
                out("str", register, SPARE, 0, False)

    def _side_exit(self, out: Writer, exit: SideExit, is_hot: bool = False) -> None:
        self._write_slots(out, exit)
        if exit.position == self._entry and not exit.is_afresh:
            return out("b", self._to_entry)
        # It need not poll for a stop, since calls without returns soon use up the stack.
        if exit.is_afresh and exit.position in self._functions:
            return self._leave(out, [("b", self._functions[exit.position])])
        out.move(PC, self._layout.instructions[exit.position])
        if is_hot:
            self._dispatch(out, Register(0))
        else:
            out("b", self._to_bytecode)

    def _return(self, exit: SideExit, address: Source, result: Source, bits: Source, tag: Source) -> None:
        hot = self._hot
        self._write_slots(hot, exit)
        hot.move(PC, address)
        hot("str", bits, result, 0, False)
        hot("str", tag, result, VALUE.offsets["tag"], False)
        self._dispatch(hot, Register(0))

    def _leave(self, out: Writer, last: list[tuple[Any, ...]]) -> None:
        """Ends with those instructions. The change of mode comes late among them, so that it needs no filler."""
        if self._leaving:
            out("bl", self._leaving)
        for instruction in last[:-1]:
            out(*instruction)
        if self._multiplies and (out is self._cold or out.mode is not FLOAT_MODE):
            out("movts", "config", FLOAT_MODE)
        out(*last[-1])

    def _dispatch(self, out: Writer, handler: Register) -> None:
        fetch = "ldrd", Register(0), PC, 8, True
        self._leave(out, [fetch, ("and", SCRATCH, handler, HANDLER_MASK), ("jr", SCRATCH)])
