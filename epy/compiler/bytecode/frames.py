"""Gives every variable a fixed slot, and turns calls into instructions.

A function's frame lies above those of all its callers, so functions that never run together share slots. Only
a recursive call needs a stack: it saves the caller's live slots and restores them afterwards.

The collector takes every slot for a root. So before anything is allocated, the slots of temporaries that are
done with, and those of functions that have returned, are cleared if they may hold a reference.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from epy.compiler import ir
from epy.compiler.bitsets import members
from epy.compiler.bytecode.copies import Copies, find_copies, move_in, original, without_copies
from epy.compiler.bytecode.liveness import Liveness
from epy.compiler.bytecode.program import Bytecode, Field, Frame, Instruction, Label, Literal, LoopSpan, Slot
from epy.compiler.bytecode.selection.chosen import Chosen, Selected, gives_reference
from epy.compiler.bytecode.selection.nodes import select
from epy.compiler.ir.loops import loops_of
from epy.compiler.summary import Summary
from epy.compiler.types import (
    APART,
    NOTHING,
    RecordSite,
    Type,
    may_be_reference,
    only,
    reachable,
    records_of,
    tag_of,
    type_name,
)
from epy.machine.dtypes import DType
from epy.machine.opcodes import OPCODES, Effect
from epy.machine.values import Tag, float_bits

_Add = Callable[..., Instruction]
_ABOVE = 1  # in a set of slots, the link's bit stands for the frames of functions that have returned


def _literal(constant: ir.Constant) -> Literal:
    (atom,) = constant.type
    match constant.value:
        case float(number):
            bits = float_bits(number)
        case ir.Function(number=bits) | DType(item=bits):
            pass
        case other:
            bits = int(other or 0)
    return Literal(int(bits) & 0xFFFFFFFF, tag_of(atom))


def _allocates(item: Selected) -> bool:
    return isinstance(item, Chosen) and Effect.ALLOCATES in item.opcode.effects


def _container_of(node: ir.Node) -> Type:
    if isinstance(node, ir.NextItem):
        return node.sequence.type
    if isinstance(node, ir.GetField):
        return frozenset(records_of(node.record.type))
    if isinstance(node, ir.GetWords | ir.SetWords):
        return node.array.type
    if not isinstance(node, ir.GetItem | ir.SetItem):
        return NOTHING
    return reachable(node.container.type) if len(node.indexes) > 1 else node.container.type


def _objects_of(node: ir.Node) -> str:
    atoms = [atom for operand in node.operands for atom in operand.type if tag_of(atom) is Tag.OBJECT]
    names = {repr(atom.layout) if isinstance(atom, RecordSite) else "complex" for atom in atoms}
    return "" if names == {"complex"} else " or ".join(sorted(names))


class _FrameLayout:
    """One function's frame: its link, then its named variables, then its temporaries."""

    def __init__(self, function: ir.Function) -> None:
        self.function = function
        self.labels = {block: Label() for block in function.blocks}
        self.entry = self.labels[function.blocks[0]]
        self.items = select(function, self.labels)
        self.parameters = [parameter.variable for parameter in function.parameters]
        homes = [parameter.home for parameter in self.parameters]
        handlers = {
            label: self.labels[block.handler] for block, label in self.labels.items() if block.handler
        }
        self.live = Liveness(self.items, homes, handlers)
        copies = find_copies(self.items, self.live, homes)
        self.loops = loops_of(function)
        self.handlers = list(dict.fromkeys(block.handler for block in function.blocks if block.handler))
        typed = [*(loop.header for loop in self.loops), *self.handlers]
        self.entry_types = {block: self._live_types(block, copies) for block in typed}
        if copies:
            self.items = without_copies(self.items, copies)
            self.live = Liveness(self.items, homes, handlers)
        self.offsets = self._assign_offsets()
        self.size = max(self.offsets.values(), default=0) + 1
        self.base = 0  # its first slot
        self.end = 0  # the position after its last instruction
        self.callees = [item.function for item in self.items if isinstance(item, ir.Invoke)]
        self.allocates = any(map(_allocates, self.items))
        self.holds_references = any(may_be_reference(parameter.type) for parameter in self.parameters) or any(
            not isinstance(item, Label) and gives_reference(item) for item in self.items
        )

    def _live_types(self, block: ir.BasicBlock, copies: Copies) -> ir.Types:
        """Where a variable and its copies are all live, the one of which most is known speaks for them."""
        live, found = self.live.before[self.items.index(self.labels[block])], ir.Types()
        for variable, type_ in (block.types or {}).items():
            own = original(variable, copies)
            if variable.is_global or (
                live & self.live.bits.get(variable, 0) and isinstance(own, ir.Variable)
            ):
                found[own.home] = min(found.get(own.home, type_), type_, key=len)
        return found

    def slot_of(self, variable: ir.Variable) -> Slot:
        return Slot(self.base + self.offsets[variable.home])

    def _assign_offsets(self) -> dict[ir.Variable, int]:
        variables = self.live.variables
        offsets = dict(zip([variable for variable in variables if variable.name], itertools.count(1)))
        self.first_temporary = len(offsets) + 1
        partners = defaultdict[ir.Variable, list[ir.Variable]](
            list
        )  # in one slot with these, it needs no move
        for dest, source in filter(None, map(move_in, self.items)):
            if isinstance(source, ir.Variable) and not source.name:
                partners[dest].append(source.home)
                partners[source.home].append(dest)
        for variable, conflicts in zip(variables, self.live.conflicts(), strict=True):
            if not variable.name:
                taken = {offsets.get(variables[other]) for other in members(conflicts)}
                preferred = [offsets[partner] for partner in partners[variable] if partner in offsets]
                choices = itertools.chain(preferred, itertools.count(self.first_temporary))
                offsets[variable] = next(n for n in choices if n not in taken)
        return offsets

    def slots(self, variables: int) -> int:
        """From a set of variables to the set of their offsets."""
        return sum({1 << self.offsets[self.live.variables[number]] for number in members(variables)})


class _Assembler:
    def __init__(self, unit: ir.TypedUnit, summary: Summary) -> None:
        self._unit = unit
        self.program = program = Bytecode(summary)
        self._layouts = {function: _FrameLayout(function) for function in unit.functions}
        self._reach = {layout: self._reachable(layout) for layout in self._layouts.values()}
        self._place_frames()
        self._frames_end = program.slots = max(layout.base + layout.size for layout in self._reach)
        self._globals: dict[ir.Variable, Slot] = {}
        self._positions: dict[Label, int] = {}
        self._changing = [
            ir.Variable("the inputs that may change", is_global=True)
        ] * summary.sends_changes_back
        keepers = summary.footprint.keepers if summary.sends_changes_back else ()
        self._sent_back = [*self._changing, *(unit.residents[name] for name in keepers)]
        for layout in self._layouts.values():
            self._emit(layout)
        for layout in self._layouts.values():
            self._note_facts(layout)
        targets = (target for step in program.instructions for target in (step.fields[0], step.handler))
        program.labels = {label: self._positions[label] for label in targets if isinstance(label, Label)}
        for variable, slot in self._globals.items():
            program.global_types[slot.index] = type_ = unit.globals.get(variable, only(Tag.TUPLE))
            program.reference_slots |= may_be_reference(type_) << slot.index
        apart = [variable.home for variable in unit.inputs] if unit.inputs_are_apart else []
        program.own_arrays = frozenset([APART, *apart])

    def _reachable(self, start: _FrameLayout) -> set[_FrameLayout]:
        found: set[_FrameLayout] = set()
        pending = [start]
        while pending:
            fresh = {self._layouts[callee] for callee in pending.pop().callees} - found
            found |= fresh
            pending += fresh
        return found

    def _cycle(self, layout: _FrameLayout) -> list[_FrameLayout]:
        """The functions that it is mutually recursive with, itself included."""
        return [
            o for o in self._reach if o is layout or (o in self._reach[layout] and layout in self._reach[o])
        ]

    def _place_frames(self) -> None:
        self._cycle_ends: dict[_FrameLayout, int] = {}
        # A caller reaches all that its callees do, and more unless they are one cycle.
        for layout in sorted(self._reach, key=lambda layout: -len(self._reach[layout] | {layout})):
            function = layout.function
            if function.has_cells and any(
                o.function.generic is function.generic for o in self._reach[layout]
            ):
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

    def _entered(self, item: Selected) -> set[_FrameLayout]:
        """The functions that may run during an instruction."""
        if not isinstance(item, ir.Invoke):
            return set()
        return self._reach[self._layouts[item.function]] | {self._layouts[item.function]}

    def _stale_slots(self, layout: _FrameLayout) -> tuple[list[int], list[int]]:
        """For each instruction, the slots to clear before it, and those to clear once a call has its arguments."""
        items, live = layout.items, layout.live
        temporaries = (1 << layout.size) - (1 << layout.first_temporary)
        dirty, early, late = [0] * len(items), [0] * len(items), [0] * len(items)
        if layout.function is self._unit.launch:
            dirty[0] = sum(1 << layout.offsets[parameter.home] for parameter in layout.parameters)
        pending = list(reversed(range(len(items))))
        while pending:
            position = pending.pop()
            item, state = items[position], dirty[position]
            written = layout.slots(live.written[position]) & temporaries
            if _allocates(item):
                early[position] = state & ~layout.slots(live.before[position])
            elif any(callee.allocates for callee in self._entered(item)):
                early[position] = state & _ABOVE
                late[position] = (
                    state & ~_ABOVE & ~layout.slots(live.after[position] & ~live.written[position])
                )
            state &= ~(early[position] | late[position])
            if not isinstance(item, Label):
                is_conditional = len(live.successors[position]) > 1
                state = (
                    state | written
                    if gives_reference(item)
                    else state
                    if is_conditional
                    else state & ~written
                )
            if any(callee.holds_references for callee in self._entered(item)):
                state |= _ABOVE
            handler = live.handlers.get(position)
            if handler is not None and (left := state | dirty[position]) & ~dirty[handler]:
                dirty[handler] |= left
                pending.append(handler)
            for successor in live.successors[position]:
                if state & ~dirty[successor]:
                    dirty[successor] |= state
                    pending.append(successor)
        return early, late

    def _field(self, layout: _FrameLayout, operand: Any) -> Iterator[Field]:
        if isinstance(operand, list):
            yield len(operand)
            for part in operand:
                yield from self._field(layout, part)
        elif isinstance(operand, ir.Constant):
            yield _literal(operand)
        elif not isinstance(operand, ir.Variable):
            yield operand
        elif not operand.is_global:
            yield layout.slot_of(operand)
        else:
            if operand.home not in self._globals:
                self._globals[operand.home] = slot = Slot(self.program.slots)
                self.program.global_names[slot] = operand.name
                self.program.slots += 1
            yield self._globals[operand.home]

    def _take_inputs(self, add: _Add) -> None:
        """The id of each resident variable follows the inputs."""
        residents = self._unit.residents
        if inputs := [*self._unit.inputs, *residents.values(), *self._changing]:
            add("take_inputs", inputs)
        for name, variable in residents.items():
            add("bind_variable", variable).subject = name
        self.program.inputs = len(inputs)

    def _emit(self, layout: _FrameLayout) -> None:
        function, program, place = layout.function, self.program, layout.function.place
        names = {layout.slot_of(variable): variable.name for variable in layout.offsets if variable.name}
        signature = ", ".join(f"{v.name}: {type_name(v.type)}" for v in layout.parameters if v.name)
        handler: Any = None
        frame = Frame(function.name, function.hidden, signature, Slot(layout.base), names)

        def add(name: str, *operands: Any) -> Instruction:
            fields = [field for operand in operands for field in self._field(layout, operand)]
            program.instructions.append(Instruction(OPCODES[name], fields, place, frame))
            program.instructions[-1].handler = handler
            return program.instructions[-1]

        if function is self._unit.launch:
            self._take_inputs(add)
        early, late = self._stale_slots(layout)
        for position, item in enumerate(layout.items):
            if isinstance(item, Label):
                self._positions[item] = len(program.instructions)
                continue
            place = item.node.place if isinstance(item, Chosen) else item.place
            handler = (
                layout.items[layout.live.handlers[position]] if position in layout.live.handlers else None
            )
            if gives_reference(item):
                program.reference_slots |= layout.slots(layout.live.written[position]) << layout.base
            self._clear(layout, early[position], add)
            if isinstance(item, ir.Invoke):
                self._call(layout, position, item, late[position], add)
            elif move_in(item) and len({next(self._field(layout, end)) for end in item.operands}) == 1:
                continue
            elif item.opcode.name != "return":
                added = add(item.opcode.name, *item.operands)
                added.subject, added.changes = item.subject, item.node.written
                added.result = item.node.dest.type if item.node.dest else NOTHING
                added.container, added.objects = _container_of(item.node), _objects_of(item.node)
                added.catch = item.node if isinstance(item.node, ir.Catch) else None
                added.request = item.node.request if isinstance(item.node, ir.AskHost) else None
            elif function is self._unit.launch:
                add("finish", [item.operands[0], *self._sent_back])
            else:
                add("return", item.operands[0], frame.link)
        layout.end = len(program.instructions)

    def _note_facts(self, layout: _FrameLayout) -> None:
        """Gives the bytecode the function's loops, and the types at its entry, their headers and its handlers."""
        program, labels = self.program, layout.labels
        known = {layout.slot_of(parameter).index: parameter.type for parameter in layout.parameters}
        program.known[self._positions[layout.entry]] = known
        program.reference_slots |= sum(may_be_reference(type_) << slot for slot, type_ in known.items())
        starts = [self._positions[label] for label in labels.values()]
        ends = dict(zip(labels, [*starts[1:], layout.end], strict=True))
        items = {item: position for position, item in enumerate(layout.items) if isinstance(item, Label)}
        for loop in sorted(layout.loops, key=lambda loop: items[labels[loop.blocks[0]]]):
            header, first = self._positions[labels[loop.header]], self._positions[labels[loop.blocks[0]]]
            program.loops.append(LoopSpan(header, range(first, ends[loop.blocks[-1]])))
        for block, types in layout.entry_types.items():
            program.known[self._positions[labels[block]]] = {
                (self._globals[variable] if variable.is_global else layout.slot_of(variable)).index: type_
                for variable, type_ in types.items()
                if not variable.is_global or variable in self._globals
            }

    def _clear(self, layout: _FrameLayout, stale: int, add: _Add) -> None:
        indexes = [layout.base + offset for offset in members(stale & ~_ABOVE)]
        if stale & _ABOVE:
            indexes += range(self._cycle_ends[layout], self._frames_end)
        for _, run in itertools.groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]):
            (_, first), *rest = run
            add("clear", Slot(first), 1 + len(rest))

    def _call(self, layout: _FrameLayout, position: int, call: ir.Invoke, stale: int, add: _Add) -> None:
        callee, saved = self._layouts[call.function], []
        if layout in self._reach[callee]:
            kept = layout.slots(layout.live.after[position] & ~layout.live.written[position])
            saved = [Slot(layout.base + offset) for offset in (0, *members(kept))]
            add("push", saved)
        targets = [callee.slot_of(parameter) for parameter in callee.parameters]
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
        added = add("call", callee.entry, Slot(callee.base), call.dest)
        added.saved, added.result = len(saved), call.result
        if saved:
            add("pop", saved)


def assemble(unit: ir.TypedUnit, summary: Summary) -> Bytecode:
    return _Assembler(unit, summary).program
