"""Gives every variable a fixed slot, and turns calls into instructions.

A function's frame lies above those of all its callers, so functions that never run together share slots. Only
a recursive call needs a stack: it saves the caller's live slots and restores them afterwards.

The collector takes every slot for a root. So before anything is allocated, the slots of temporaries that are
done with, and those of functions that have returned, are cleared if they may hold a reference.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from epy.compiler import ir
from epy.compiler.inference import Inference, Instance
from epy.compiler.liveness import Liveness, members
from epy.compiler.program import Field, Frame, Instruction, Literal, Program, Slot
from epy.compiler.selection import select
from epy.compiler.selection.output import Chosen, Invocation, Selected
from epy.compiler.types import Type, constant_type, describe, may_be_reference, tag_of
from epy.machine.opcodes import OPCODES
from epy.machine.values import float_bits

_Add = Callable[..., Instruction]
_ABOVE = 1  # in a set of slots, the link's bit stands for the frames of functions that have returned


def literal(constant: ir.Constant) -> Literal:
    (atom,) = constant_type(constant)
    value = constant.value
    bits = (
        float_bits(value)
        if isinstance(value, float)
        else value.number
        if isinstance(value, ir.Function)
        else value
    )
    return Literal(int(bits or 0) & 0xFFFFFFFF, tag_of(atom))


class _Layout:
    """One instance's frame: its link, then its named variables, then its temporaries."""

    def __init__(self, instance: Instance, prologue: list[Chosen]) -> None:
        self.instance = instance
        output = select(instance)
        cleared = dict.fromkeys(output.maybe_unbound)
        unbind = [Chosen(OPCODES["clear"], [variable, 1], instance.function.place) for variable in cleared]
        self.parameters = [parameter.variable for parameter in instance.function.parameters]
        self.items = [
            *prologue,
            *(item for item in unbind if item.operands[0] not in self.parameters),
            *output.items,
        ]
        self.known = output.known
        self.live = Liveness(self.items, self.parameters)
        self.offsets = self._assign_offsets()
        self.size = max(self.offsets.values(), default=0) + 1
        self.entry = ir.Label()
        self.base = 0
        self.callees = [item.callee for item in self.items if isinstance(item, Invocation)]
        self.allocates = any(isinstance(item, Chosen) and item.opcode.allocates for item in self.items)
        self.holds_references = any(map(may_be_reference, instance.parameters)) or any(
            not isinstance(item, ir.Label) and item.gives_reference for item in self.items
        )

    def _assign_offsets(self) -> dict[ir.Variable, int]:
        variables = self.live.variables
        offsets = dict(zip([variable for variable in variables if variable.name], itertools.count(1)))
        self.first_temporary = len(offsets) + 1
        for variable, conflicts in zip(variables, self.live.conflicts(), strict=True):
            if not variable.name:
                taken = {offsets.get(variables[other]) for other in members(conflicts)}
                offsets[variable] = next(n for n in itertools.count(self.first_temporary) if n not in taken)
        return offsets

    def slots(self, variables: int) -> int:
        """From a set of variables to the set of their offsets."""
        return sum({1 << self.offsets[self.live.variables[number]] for number in members(variables)})


class _Assembler:
    def __init__(self, unit: ir.Unit, inference: Inference) -> None:
        self.program = Program()
        launch = inference.instances[0]
        self._layouts = {
            instance: _Layout(instance, self._prologue(unit) if instance is launch else [])
            for instance in inference.instances
        }
        self._launch = self._layouts[launch]
        self._reach = {layout: self._reachable(layout) for layout in self._layouts.values()}
        self._used = [
            self._launch,
            *(layout for layout in self._layouts.values() if layout in self._reach[self._launch]),
        ]
        self._place_frames()
        self._frames_end = self.program.slots = max(layout.base + layout.size for layout in self._used)
        self._shared: dict[ir.Variable, Slot] = {}
        self._labelled: dict[int, tuple[_Layout, int, ir.Label]] = {}
        for layout in self._used:
            self._emit(layout)
        self.program.known |= {at: self._known_at(*label) for at, label in self._labelled.items()}
        for variable, slot in self._shared.items():
            self.program.shared_types[slot.index] = type_ = inference.heap.pool(variable)
            self.program.reference_slots |= may_be_reference(type_) << slot.index

    def _prologue(self, unit: ir.Unit) -> list[Chosen]:
        place = unit.launch.place
        inputs = [
            *(parameter.variable for parameter in unit.launch.parameters),
            *unit.captures,
            *unit.residents.values(),
        ]
        self.program.inputs = len(inputs)
        return [
            *([Chosen(OPCODES["take_inputs"], [inputs], place, gives_reference=True)] if inputs else []),
            *(
                Chosen(OPCODES["bind_variable"], [v], place, subject=name)
                for name, v in unit.residents.items()
            ),
        ]

    def _reachable(self, start: _Layout) -> set[_Layout]:
        found: set[_Layout] = set()
        pending = [start]
        while pending:
            fresh = {self._layouts[callee] for callee in pending.pop().callees} - found
            found |= fresh
            pending += fresh
        return found

    def _cycle(self, layout: _Layout) -> list[_Layout]:
        """The functions that it is mutually recursive with, itself included."""
        return [
            o for o in self._used if o is layout or (o in self._reach[layout] and layout in self._reach[o])
        ]

    def _place_frames(self) -> None:
        self._cycle_ends: dict[_Layout, int] = {}
        # A caller reaches all that its callees do, and more unless they are one cycle.
        for layout in sorted(self._used, key=lambda layout: -len(self._reach[layout] | {layout})):
            function = layout.instance.function
            if function.shares_locals and any(o.instance.function is function for o in self._reach[layout]):
                raise function.place.error(
                    f"closures in recursive functions are not supported in kernels; pass the variables of "
                    f"{function.name}() to its inner function as arguments"
                )
            if layout in self._cycle_ends:
                continue
            cycle = self._cycle(layout)
            end = max(
                (end for caller, end in self._cycle_ends.items() if layout in self._reach[caller]), default=0
            )
            for member in cycle:
                member.base, end = end, end + member.size
            self._cycle_ends |= dict.fromkeys(cycle, end)

    def _entered(self, item: Selected) -> set[_Layout]:
        """The functions that may run during an instruction."""
        if not isinstance(item, Invocation):
            return set()
        return self._reach[self._layouts[item.callee]] | {self._layouts[item.callee]}

    def _stale_slots(self, layout: _Layout) -> tuple[list[int], list[int]]:
        """For each instruction, the slots to clear before it, and those to clear once a call has its arguments."""
        items, live = layout.items, layout.live
        temporaries = (1 << layout.size) - (1 << layout.first_temporary)
        dirty, early, late = [0] * len(items), [0] * len(items), [0] * len(items)
        pending = list(reversed(range(len(items))))
        while pending:
            position = pending.pop()
            item, state = items[position], dirty[position]
            written = layout.slots(live.written[position]) & temporaries
            if isinstance(item, Chosen) and item.opcode.allocates:
                early[position] = state & ~layout.slots(live.before[position])
            elif any(callee.allocates for callee in self._entered(item)):
                early[position] = state & _ABOVE
                late[position] = (
                    state & ~_ABOVE & ~layout.slots(live.after[position] & ~live.written[position])
                )
            state &= ~(early[position] | late[position])
            if not isinstance(item, ir.Label):
                is_conditional = len(live.successors[position]) > 1
                state = (
                    state | written if item.gives_reference else state if is_conditional else state & ~written
                )
            if any(callee.holds_references for callee in self._entered(item)):
                state |= _ABOVE
            for successor in live.successors[position]:
                if state & ~dirty[successor]:
                    dirty[successor] |= state
                    pending.append(successor)
        return early, late

    def _field(self, layout: _Layout, operand: Any) -> Iterator[Field]:
        if isinstance(operand, list):
            yield len(operand)
            for part in operand:
                yield from self._field(layout, part)
        elif isinstance(operand, ir.Constant):
            yield literal(operand)
        elif not isinstance(operand, ir.Variable):
            yield operand
        elif not operand.shared:
            yield Slot(layout.base + layout.offsets[operand])
        else:
            if operand not in self._shared:
                self._shared[operand] = slot = Slot(self.program.slots)
                self.program.shared_names[slot] = operand.name
                self.program.slots += 1
            yield self._shared[operand]

    def _emit(self, layout: _Layout) -> None:
        function, program = layout.instance.function, self.program
        names = {Slot(layout.base + offset): v.name for v, offset in layout.offsets.items() if v.name}
        types = zip(layout.parameters, layout.instance.parameters, strict=True)
        signature = ", ".join(
            f"{variable.name}: {describe(type_)}" for variable, type_ in types if variable.name
        )
        frame = Frame(function.name, function.hidden, signature, Slot(layout.base), names)
        program.labels[layout.entry] = len(program.instructions)
        # Instances of one function have its labels in common, so each gets its own.
        labels = {item: ir.Label() for item in layout.items if isinstance(item, ir.Label)}

        def add(name: str, *operands: Any) -> Instruction:
            fields = [field for operand in operands for field in self._field(layout, operand)]
            own = [labels.get(field, field) if isinstance(field, ir.Label) else field for field in fields]
            program.instructions.append(Instruction(OPCODES[name], own, place, frame))
            return program.instructions[-1]

        early, late = self._stale_slots(layout)
        given = zip(layout.parameters, layout.instance.parameters, strict=True)
        program.known[len(program.instructions)] = known = {
            layout.base + layout.offsets[v]: t for v, t in given
        }
        program.reference_slots |= sum(may_be_reference(type_) << slot for slot, type_ in known.items())
        for position, item in enumerate(layout.items):
            if isinstance(item, ir.Label):
                program.labels[labels[item]] = len(program.instructions)
                if item in layout.known:
                    self._labelled[len(program.instructions)] = layout, position, item
                continue
            place = item.place
            if item.gives_reference:
                program.reference_slots |= layout.slots(layout.live.written[position]) << layout.base
            self._clear(layout, early[position], add)
            if isinstance(item, Invocation):
                self._call(layout, position, item, late[position], add)
            elif item.opcode.name != "return":
                added = add(item.opcode.name, *item.operands)
                added.subject, added.request, added.changes = item.subject, item.request, item.changes
            elif layout is self._launch:
                add("finish", item.operands[0])
            else:
                add("return", item.operands[0], frame.link)

    def _known_at(self, layout: _Layout, position: int, label: ir.Label) -> dict[int, Type]:
        live = {layout.live.variables[number] for number in members(layout.live.before[position])}
        return {
            (
                self._shared[variable].index if variable.shared else layout.base + layout.offsets[variable]
            ): type_
            for variable, type_ in layout.known[label].items()
            if variable in live or variable in self._shared
        }

    def _clear(self, layout: _Layout, stale: int, add: _Add) -> None:
        indexes = [layout.base + offset for offset in members(stale & ~_ABOVE)]
        if stale & _ABOVE:
            indexes += range(self._cycle_ends[layout], self._frames_end)
        for _, run in itertools.groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]):
            (_, first), *rest = run
            add("clear", Slot(first), 1 + len(rest))

    def _call(self, layout: _Layout, position: int, call: Invocation, stale: int, add: _Add) -> None:
        callee, saved = self._layouts[call.callee], []
        if layout in self._reach[callee]:
            kept = layout.slots(layout.live.after[position] & ~layout.live.written[position])
            saved = [Slot(layout.base + offset) for offset in (0, *members(kept))]
            add("push", saved)
        targets = [Slot(callee.base + callee.offsets[parameter]) for parameter in callee.parameters]
        sources = [next(self._field(layout, argument)) for argument in call.arguments]
        moves = {target: source for target, source in zip(targets, sources, strict=True) if target != source}
        # In a function that calls itself, one parameter's new value may be another's old one.
        while moves:
            free = next((target for target in moves if target not in moves.values()), None)
            if free is None:
                spare, free = Slot(callee.base), next(iter(moves))  # the link, which has been saved
                add("move", spare, free)
                moves = {target: spare if source == free else source for target, source in moves.items()}
            add("move", free, moves.pop(free))
        self._clear(layout, stale, add)
        add("call", callee.entry, Slot(callee.base), call.dest).saved = len(saved)
        if saved:
            add("pop", saved)


def assemble(unit: ir.Unit, inference: Inference) -> Program:
    return _Assembler(unit, inference).program
