"""Translates a region's steps in order, loop by loop.

A counted loop gets its range checks before its first iteration. If it is small it is also emitted twice: an
unrolled copy takes the iterations a few at a time, and a remainder loop takes those that are left. One that
reaches items in DRAM is strip-mined: both of those lie inside a loop that brings in the items for each strip.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

from epy.compiler.bitsets import members
from epy.compiler.bytecode.program import Literal, Slot
from epy.compiler.native.analysis.far_items import far_containers
from epy.compiler.native.analysis.graph import NaturalLoop, Step, Unsupported
from epy.compiler.native.analysis.induction import LoopCounter, counter_of, direction_of, starting_value
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Level, Recurrence, Test
from epy.compiler.native.mir.ssa import ZERO, Condition, Linear, MachineBlock, Value, number
from epy.compiler.native.mir.strips import Strip
from epy.compiler.native.translate import dram, floats, integers, paths, versioning
from epy.compiler.native.translate.slots import Checkpoint, State, Tagged, typed
from epy.compiler.native.translate.walk import Walk
from epy.compiler.types import INT, INT_ATOMS, NOTHING
from epy.machine.opcodes import Effect
from epy.machine.values import INT_MAX, INT_MIN

_COPIES = {4: 12, 2: 26}  # for a body of at most so many steps
_FREE = frozenset("top jump move clear call return".split())
_SLOW = frozenset(
    "math1 math2 apply1 apply2 pow_float div_float floordiv_float mod_float random_bits random_float append truncate "
    "round_digits floordiv_int floordiv_wrap mod_int floordiv_uint mod_uint c_divide c_remainder "
    "wide wide_checked modular_power".split()
)
_MOST_WITHOUT_POLL = 1 << 16  # iterations of an innermost loop


def _is_slow(step: Step) -> bool:
    if step.name == "div_float" or step.fields[-1:] == ["float_divide"]:
        return not (
            isinstance(divisor := step.fields[2], Literal) and floats.is_quick_divisor(number(divisor.bits))
        )
    return step.name in _SLOW


@dataclass
class _Count:
    counter: LoopCounter
    first: Linear
    last: Linear  # it goes no further
    stride: Linear
    direction: int
    whole: _Count | None = None  # if this counts a strip of that

    def goes_on(self, value: Linear, last: Linear) -> Test:
        """The test for another iteration. It is a strict one where that spares working out `last`."""
        if last.terms and last.constant == -self.direction:
            return Test(
                Condition.LT if self.direction > 0 else Condition.GT, value, last.offset(self.direction)
            )
        return Test(Condition.LTE if self.direction > 0 else Condition.GTE, value, last)

    def remaining(self, value: Linear) -> Linear:
        return self.last.minus(value).times(self.direction)


class _LoopTranslation:
    def __init__(self, walk: Walk, loop: NaturalLoop) -> None:
        self._walk = walk
        self._loop = loop
        self._slots = walk.slots
        self._builder = walk.slots.builder
        self._live = walk.slots.live_at(loop.header)
        self._repeats = False
        self._expected: dict[Value, int] = {}

    def run(self) -> None:
        slots, loop = self._slots, self._loop
        counter = counter_of(loop)
        slots.begin(loop.header)
        if loop.header is self._walk.graph.entry:
            self._expect_starting_values(counter)
        if counter:
            self._counted(counter)
        else:
            self._open_level()
            self._repeat(None, 1)
            self._builder.levels.pop()
        if not self._repeats and loop.header is self._walk.graph.entry:
            raise (
                self._walk.refusals[0]
                if self._walk.refusals
                else Unsupported("a body that never runs a second time")
            )

    def _expect_starting_values(self, counter: LoopCounter | None) -> None:
        """Bytecode may enter at any iteration, so a guard says that what starts at 0 and rises is not negative."""
        for slot in members(self._loop.writes & self._live):
            direction = direction_of(self._loop, slot)
            if counter and slot == counter.slot:
                stride = self._slots.bits(counter.stride)
                direction = (
                    -1 if counter.is_range and not stride.terms and stride.constant < 0 else counter.direction
                )
            start = starting_value(self._walk.graph.flow, self._loop, slot) if direction else None
            tagged = self._slots.read(Slot(slot))
            if start is not None and tagged.type <= INT_ATOMS:
                if direction > 0:
                    self._builder.require(tagged.bits, number(start))
                else:
                    self._builder.require(number(start), tagged.bits)
                self._expected |= {value: start for value, _ in tagged.bits.terms}

    def _open_level(self) -> Level:
        slots = self._slots
        preheader = paths.fresh_block(slots)
        changes = [step.changes for step in self._loop.steps if step.changes]
        level = Level(
            preheader, functools.partial(slots.exit, slots.state.checkpoint), changes, preheader, preheader
        )
        self._builder.levels.append(level)
        return level

    # Counting

    def _test(self, counter: LoopCounter) -> Test:
        """For a loop that tests before each iteration, the test that holds when it goes on."""
        for step in counter.before_test:
            self._walk.operate(step)
        test = self._walk.operate(counter.test)
        assert test
        return test if counter.body is counter.test.successors[0] else test.negated

    def _count(self, counter: LoopCounter, test: Test | None) -> _Count:
        slots, builder = self._slots, self._builder
        first, stride = slots.bits(Slot(counter.slot)), slots.bits(counter.stride).times(counter.factor)
        direction = -1 if counter.is_range and builder.bounds(stride)[1] < 0 else counter.direction
        builder.require(stride.times(direction), number(1))
        if test is None:
            test = Test(
                Condition.LT if direction > 0 else Condition.GT, first, slots.bits(counter.test.fields[2])
            )
        (gap,) = builder.implied_by(test)
        builder.facts.assume(gap, builder.block)
        last = first.plus(gap, direction)
        builder.make_fit(last, builder.level_to_hoist_to(last))
        if not builder.fits(last):
            raise Unsupported("a limit that may not fit an int")
        # The iteration after the last is never made, but its counter is worked out and compared.
        is_left = (test.condition in (Condition.LT, Condition.LTE)) == (direction > 0)
        for end in dict.fromkeys([last, (test.left if is_left else test.right).plus(gap, direction)]):
            self._require_room(end, stride, direction)
        return _Count(counter, first, last, stride, direction)

    def _require_room(self, end: Linear, stride: Linear, direction: int) -> None:
        builder, beyond = self._builder, end.plus(stride)
        integers.add(builder, end, stride, 1, False)
        builder.facts.assume(
            number(INT_MAX).minus(beyond) if direction > 0 else beyond.offset(-INT_MIN), builder.block
        )

    def _may_end_early(self, counter: LoopCounter) -> bool:
        ways = (way for step in self._loop.steps if step is not counter.test for way in step.successors)
        return not all(map(self._loop.holds, ways))

    def _copies(self, count: _Count) -> int:
        loop, counter = self._loop, count.counter
        steps = [step for step in loop.steps if step.name not in _FREE and step is not counter.test]
        forks = [step for step in steps if len(step.successors) > 1]
        if (
            not (self._walk.unrolls and loop.is_innermost)
            or count.stride.terms
            or abs(count.stride.constant) > INT_MAX // 8
            or any(map(_is_slow, steps))
            or (forks and any(step.changes for step in steps))
            or self._may_end_early(counter)
        ):
            return 1
        most = (
            self._builder.facts.highest(count.remaining(count.first), self._builder.block)
            // abs(count.stride.constant)
            + 1
        )
        return next((copies for copies, size in _COPIES.items() if len(steps) <= size and copies <= most), 1)

    def _counted(self, counter: LoopCounter) -> None:
        slots, builder, done = self._slots, self._builder, list[paths.Edge]()
        entering, test = [paths.onward(slots)], None
        if not counter.is_range:
            before = dict(slots.state.values)
            test = self._test(counter)
            slots.state.values = before
            entering, done = paths.fork(slots, test)
        if entering:
            paths.follow(slots, entering[0])
            count = self._count(counter, test)
            copies = self._copies(count)
            has_strips = self._has_strips(count)
            if copies > 1:
                earliest_last = count.first if has_strips else count.last
                self._require_room(earliest_last, count.stride.times(1 - copies), -count.direction)
            self._open_level()
            done += self._in_strips(count, copies) if has_strips else self._unrolled(count, copies)
            builder.levels.pop()
        if not done:
            return
        paths.join(slots, done, self._live | slots.live_at(counter.test))
        slots.note_effect()
        if counter.is_range:
            tagged = slots.read(Slot(counter.slot))
            slots.write(
                Slot(counter.slot), tagged._replace(bits=builder.word(tagged.bits.minus(count.stride)))
            )
        else:
            for step in counter.before_test:
                self._walk.operate(step)
        self._walk.send([paths.onward(slots)], counter.after)

    def _has_strips(self, count: _Count) -> bool:
        is_plain = self._loop.is_innermost and not count.stride.terms
        return self._slots.reaches_dram and is_plain and any(map(far_containers, self._loop.steps))

    def _in_strips(self, count: _Count, copies: int) -> list[paths.Edge]:
        slots, builder, counter = self._slots, self._builder, Slot(count.counter.slot)
        level = builder.levels[-1]
        level.entry = paths.fresh_block(slots)
        record = dram.begin_strips(builder)
        phis, header = self._begin_iteration(count), level.header
        self._poll(header, slots.state.checkpoint)
        first = slots.bits(counter)
        builder.facts.assume(first.minus(count.first).times(count.direction), header)
        builder.facts.assume(count.remaining(first), header)
        # A shift stands in for a division. Where it gives too few iterations, another strip follows.
        shift = (abs(count.stride.constant) - 1).bit_length()
        left = builder.compute(ops.LSR, count.remaining(first), number(shift))
        level.strip, level.is_bounded = Strip(header, record, first.times(count.direction)), True
        dram.begin_strip(builder, level.strip, left)
        paths.fresh_block(slots)
        last = builder.word(first.plus(dram.length_of_strip(builder, level.strip), count.stride.constant))
        builder.operand(last.plus(count.stride, 1 - copies))  # here, and not in each iteration
        builder.facts.assume(last.minus(first).times(count.direction), builder.block)
        builder.facts.assume(count.remaining(last), builder.block)
        if not (edges := self._unrolled(replace(count, first=first, last=last, whole=count), copies)):
            return []
        paths.join(slots, edges, self._live | slots.live_at(count.counter.test))
        again, ended = paths.fork(slots, count.goes_on(slots.bits(counter), count.last))
        if again:
            paths.follow(slots, again[0]).is_edge = again[0].side is not None
            self._close(header, phis)
        return ended

    def _unrolled(self, count: _Count, copies: int) -> list[paths.Edge]:
        if copies == 1:
            return self._repeat(count, 1)
        slots, builder = self._slots, self._builder
        level, gate, before = builder.levels[-1], builder.block, slots.state.copy()
        ended, entry = self._repeat(count, copies), level.entry
        builder.block, slots.state = gate, before
        iterations = count.remaining(count.first)
        is_even = (
            not iterations.terms and (iterations.constant // abs(count.stride.constant) + 1) % copies == 0
        )
        is_worthwhile = count.goes_on(count.first, count.last.plus(count.stride, 1 - copies))
        obstacles = versioning.overlap_tests(slots, builder.blocks[entry.index :])
        # A view may start at any item. Other items start on a double word.
        if Effect.VIEWS not in slots.program.effects:
            obstacles += versioning.misalignment_tests(builder, builder.blocks[entry.index :], self._expected)
        if obstacles:
            verdict = builder.select(is_worthwhile, number(1), ZERO)
            for obstacle in obstacles:
                verdict = builder.select(obstacle, ZERO, verdict)
            is_worthwhile = Test(Condition.NE, verdict, ZERO)
        rest, done = list[paths.Edge](), list[paths.Edge]()
        if builder.outcome(is_worthwhile) is not True:
            condition, args = builder.compared(is_worthwhile)
            paths.end_block(slots, gate, ops.BRANCH, args, condition)
            gate.successors = [entry, entry]
            rest.append(paths.Edge(gate, before, 1))
        for edge in ended:
            paths.follow(slots, edge)
            value = slots.bits(Slot(count.counter.slot))
            more, finished = (
                ([], [paths.onward(slots)])
                if is_even
                else paths.fork(slots, count.goes_on(value, count.last))
            )
            rest, done = rest + more, done + finished
        if rest:
            paths.join(slots, rest, self._live)
            done += self._repeat(count, 1)
        return done

    # One copy of the loop

    def _repeat(self, count: _Count | None, copies: int) -> list[paths.Edge]:
        """Emits a loop with that many copies of the body. Returns the edges by which a counted loop ends."""
        slots, builder, loop = self._slots, self._builder, self._loop
        level = builder.levels[-1]
        level.entry = paths.fresh_block(slots)
        level.recurrences, level.induction_variables = {}, {}
        starts = slots.state.values
        phis = self._begin_iteration(count)
        header_checkpoint = slots.state.checkpoint
        if count:
            last = count.last.plus(count.stride, 1 - copies)
            edges = self._counted_iterations(count, starts[count.counter.slot].bits, last, copies)
        else:
            self._walk.send([paths.onward(slots)], loop.header)
            translate_steps(self._walk, loop)
            edges = self._walk.take(loop.header)
        if not edges:
            return []
        self._repeats = True
        paths.join(slots, edges, self._live)
        ended: list[paths.Edge] = []
        advanced = [
            (phi, builder.advanced(phi, stride, copies))
            for phi, _, stride in level.induction_variables.values()
        ]
        if count:
            builder.origin = count.counter.test.position
            again, ended = paths.fork(slots, count.goes_on(slots.bits(Slot(count.counter.slot)), last))
            if not again:
                return ended
            paths.follow(slots, again[0]).is_edge = again[0].side is not None
        for phi, following in advanced:
            phi.args.append(following)
        self._close(level.header, phis)
        is_short = (
            count is not None
            and builder.facts.highest(count.remaining(count.first), level.preheader) < _MOST_WITHOUT_POLL
        )
        calls = any(
            value.op is ops.CALL for block in builder.blocks[level.header.index :] for value in block.values
        )
        if calls or not (loop.is_innermost and (level.is_bounded or is_short)):
            self._poll(level.header, header_checkpoint)
        elif count and copies > 1 and abs(count.stride.constant) == 1 and level.entry.end:
            builder.block, iterations = level.entry, count.remaining(count.first).offset(1)
            level.entry.end.args = [
                builder.operand(builder.compute(ops.LSR, iterations, number(copies.bit_length() - 1)))
            ]
        return ended

    def _close(self, header: MachineBlock, phis: list[tuple[Value, int, int]]) -> None:
        """Makes the back edge."""
        slots, builder = self._slots, self._builder
        for phi, slot, part in phis:
            phi.args.append(builder.operand(slots.read(Slot(slot))[part]))  # type: ignore[arg-type]
        paths.connect(slots, builder.block, header)
        header.predecessors.append(builder.block)

    def _poll(self, header: MachineBlock, checkpoint: Checkpoint | None) -> None:
        poll = Value(ops.POLL, [], header, self._loop.header.position)
        poll.exit = self._slots.exit(checkpoint)
        header.values.insert(0, poll)

    def _begin_iteration(self, count: _Count | None) -> list[tuple[Value, int, int]]:
        """Makes the loop's header. Returns its phis, each with its slot and its place in a Tagged."""
        slots, builder, loop = self._slots, self._builder, self._loop
        level, known = builder.levels[-1], slots.program.types_at(loop.header.position)
        level.header = header = builder.new_block([level.entry])
        values, phis = dict(slots.state.values), []
        for slot in members(loop.writes & self._live):
            start = slots.read(Slot(slot))
            bits, tag = (
                Value(ops.PHI, [builder.operand(word)], header, builder.origin) for word in start[:2]
            )
            header.phis += [bits, tag]
            phis += [(bits, slot, 0), (tag, slot, 1)]
            values[slot] = typed(bits.linear, known.get(slot, NOTHING), tag.linear)
            if count and slot == count.counter.slot:
                values[slot] = values[slot]._replace(bits=bits.linear)
            elif direction := direction_of(loop, slot):
                builder.facts.assume(bits.linear.minus(start.bits).times(direction), header)
        paths.connect(slots, level.entry, header)
        builder.block, slots.state = header, State(values, stack=slots.state.stack)
        slots.begin(loop.header)
        return phis

    def _counted_iterations(
        self, count: _Count, start: Linear, last: Linear, copies: int
    ) -> list[paths.Edge]:
        slots, builder, walk, counter = self._slots, self._builder, self._walk, count.counter
        level, slot = builder.levels[-1], Slot(counter.slot)
        phi = slots.bits(slot).terms[0][0]
        is_exact = not count.stride.terms and abs(count.stride.constant) == 1
        # A search may count on ending long before an index or a sum would go out of range.
        whole = count.whole or count
        final = None if self._may_end_early(counter) else whole.last
        ends = (whole.first, final) if count.direction > 0 else (final, whole.first)
        level.recurrences[phi] = Recurrence(
            start, count.stride, ends, None if is_exact else int(count.direction > 0), count.first
        )
        if count.whole:
            builder.facts.assume(phi.linear.minus(whole.first).times(count.direction), level.header)
            builder.facts.assume(whole.remaining(phi.linear.plus(count.stride, copies - 1)), level.header)
        builder.facts.assume(phi.linear.minus(count.first).times(count.direction), level.header)
        builder.facts.assume(last.minus(phi.linear).times(count.direction), level.header)
        for copy in range(copies):
            level.copy = copy
            if level.strip and is_exact:
                level.strip.iteration = phi.linear.times(count.direction).offset(copy)
            for step in counter.before_test:
                walk.operate(step)
            walk.send([paths.onward(slots)], counter.body)
            end = counter.test if counter.is_range else self._loop.header
            translate_steps(walk, self._loop, end)
            if not (edges := walk.take(end)):
                return []
            paths.join(slots, edges, self._live | slots.live_at(end))
            tagged = slots.read(slot)
            slots.write(
                slot, Tagged(phi.linear.plus(count.stride, level.copy + 1), tagged.tag, tagged.type | INT)
            )
        level.copy = 0
        return [paths.onward(slots)]


def translate_steps(walk: Walk, loop: NaturalLoop | None, last: Step | None = None) -> None:
    """One iteration of the loop, or the whole graph, from the steps that edges wait at. `last` is left out."""
    for step in loop.steps if loop else walk.graph.steps:
        if step is last or not walk.arrive(step):
            continue
        if step.loop is loop or not step.loop:
            walk.translate(step)
        else:
            _LoopTranslation(walk, step.loop).run()
