"""Finds a loop's induction variables, and the counter that gives its trip count beforehand."""

from dataclasses import dataclass
from typing import Any

from epy.compiler.bitsets import members
from epy.compiler.bytecode.program import Literal, Slot
from epy.compiler.native.analysis.flow import RANGE_ENDS, Flow
from epy.compiler.native.analysis.graph import NEXT, RESIZING, NaturalLoop, Step
from epy.machine.values import INT_MAX, Tag, as_int32

_SIGNS = {"add_int": 1, "add_wrap_int": 1, "sub_int": -1, "sub_wrap_int": -1}
_COMPARISONS = ("jump_lt_int", "jump_le_int")

# A sum of slots as they were when the iteration began, each with its factor. The key None has the constant.
Sum = dict[Any, int]


@dataclass
class LoopCounter:
    slot: int
    stride: Slot | Literal
    factor: int  # each iteration adds the stride times this
    direction: int  # 1 or -1, in which it must move to end the loop; a range's own stride says which
    test: Step
    before_test: list[Step]  # from the header on; they only work out what is compared
    body: Step
    after: Step

    @property
    def is_range(self) -> bool:
        """A range's test ends each iteration and advances the counter. Other tests begin the iteration."""
        return self.test.name in RANGE_ENDS


class _Iteration:
    """Runs an iteration symbolically: what each slot holds, where that is a sum of the values at the header."""

    def __init__(self, loop: NaturalLoop) -> None:
        self._loop = loop
        self.sums: dict[int, Sum | None] = {}

    def of(self, field: Any) -> Sum | None:
        if isinstance(field, Slot):
            return self.sums.get(field.index, {field: 1})
        return {None: as_int32(field.bits)} if field.tag is Tag.INT else None

    def changing(self, total: Sum) -> Sum:
        writes = self._loop.writes
        return {
            term: factor
            for term, factor in total.items()
            if isinstance(term, Slot) and writes >> term.index & 1
        }

    def run(self, step: Step) -> bool:
        """Returns whether the result is known."""
        total = self._result(step) if step.loop is self._loop and self._loop.always_runs(step) else None
        self.sums |= dict.fromkeys(members(step.writes))
        if total is not None:
            self.sums[step.fields[3 if step.name == "fetch" else 0].index] = total
        return total is not None

    def _result(self, step: Step) -> Sum | None:
        fields = step.fields
        if step.name in ("move", "to_index"):
            return self.of(fields[1])
        if step.name == "fetch":
            return _added(self.of(fields[3]), {None: 1}, 1)
        if step.name in _SIGNS:
            return _added(self.of(fields[1]), self.of(fields[2]), _SIGNS[step.name])
        if step.name in (
            "length",
            "dimension",
            "array_size",
            "mul_int",
            "rshift_int",
            "floordiv_int",
        ) and self.is_fixed(*fields[1:]):
            return None if step.name == "length" and _resizes(self._loop) else {step: 1}
        return None

    def is_fixed(self, *fields: Any) -> bool:
        return all((total := self.of(field)) is not None and not self.changing(total) for field in fields)


def _added(a: Sum | None, b: Sum | None, sign: int) -> Sum | None:
    if a is None or b is None:
        return None
    return {term: factor for term in a | b if (factor := a.get(term, 0) + sign * b.get(term, 0))}


def _resizes(loop: NaturalLoop) -> bool:
    return any(step.name in RESIZING for step in loop.steps)


def _range_counter(loop: NaturalLoop) -> LoopCounter | None:
    test = loop.latches[0]
    counter, *bounds = test.fields[1:]
    others = 0
    for step in loop.steps:
        if step is not test:
            others |= step.writes
    if any(isinstance(field, Slot) and others >> field.index & 1 for field in (counter, *bounds)):
        return None
    stride = bounds[1] if test.name == "loop_step" else Literal(1, Tag.INT)
    return LoopCounter(counter.index, stride, 1, 1, test, [], loop.header, test.successors[1])


def counter_of(loop: NaturalLoop) -> LoopCounter | None:
    if len(loop.latches) == 1 and loop.latches[0].name in RANGE_ENDS:
        return _range_counter(loop)
    state, before, test = _Iteration(loop), [], loop.header
    while len(test.successors) == 1 and test.loop is loop and (test.name == "jump" or state.run(test)):
        before.append(test)
        test = test.successors[0]
        if test is loop.header:
            return None
    if test.name in NEXT and state.is_fixed(test.fields[2]) and not _resizes(loop):
        gap = state.of(test.fields[3])
    elif test.name in _COMPARISONS:
        gap = _added(state.of(test.fields[1]), state.of(test.fields[2]), -1)
    else:
        return None
    staying = [step for step in test.successors if loop.holds(step)]
    moving = state.changing(gap or {})
    if test.loop is not loop or len(staying) != 1 or [abs(factor) for factor in moving.values()] != [1]:
        return None
    (slot,) = moving
    if any(step.writes >> slot.index & 1 for step in before):
        return None
    for step in loop.steps:
        if step not in before:
            state.run(step)
    change = _added(state.of(slot), {slot: 1}, -1)
    if not change or len(change) != 1 or state.changing(change):
        return None
    ((term, factor),) = change.items()
    direction = moving[slot] if staying[0] is test.successors[0] else -moving[slot]
    if isinstance(term, Step) or (abs(factor) != 1 if term else not 0 < factor * direction <= INT_MAX):
        return None
    (after,) = [step for step in test.successors if step is not staying[0]]
    return LoopCounter(
        slot.index, term or Literal(1, Tag.INT), factor, direction, test, before, staying[0], after
    )


def direction_of(loop: NaturalLoop, slot: int) -> int:
    """1 if the int in the slot never falls, -1 if it never rises, and otherwise 0."""
    directions = set()
    for step in loop.steps:
        if not step.writes >> slot & 1:
            continue
        fields = step.fields
        if step.name == "fetch" and fields[3].index == slot:
            directions.add(1)
        elif (
            step.name in ("add_int", "sub_int") and fields[0] == fields[1] and isinstance(fields[2], Literal)
        ):
            directions.add(_SIGNS[step.name] * (1 if as_int32(fields[2].bits) >= 0 else -1))
        else:
            return 0
    return directions.pop() if len(directions) == 1 else 0


def starting_value(flow: Flow, loop: NaturalLoop, slot: int) -> int | None:
    """The literal that the straight code before a loop leaves in the slot, if it does."""
    position = min(step.position for step in loop.steps if step.calls == loop.header.calls)
    joins = set(flow.program.labels.values())
    while position:
        position -= 1
        step = flow.program.instructions[position]
        if flow.writes[position] >> slot & 1:
            source = step.fields[1] if step.opcode.name == "move" else None
            if not isinstance(source, Slot):
                return (
                    as_int32(source.bits) if isinstance(source, Literal) and source.tag is Tag.INT else None
                )
            slot = source.index
        if position in joins or step.opcode.name == "call":
            break
    return None
