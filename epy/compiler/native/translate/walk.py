"""Translates single steps, and keeps the edges that wait at the steps still to come. `loops` gives the order."""

from epy.compiler.bytecode.program import Addresses
from epy.compiler.native.analysis.flow import RANGE_ENDS
from epy.compiler.native.analysis.graph import Graph, Step, Unsupported
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.translate import instructions, paths
from epy.compiler.native.translate.slots import Slots

_KNOWN = {*instructions.OPERATIONS, *instructions.TESTS, *RANGE_ENDS} - {"push"}  # in a loop


class Walk:
    def __init__(
        self, graph: Graph, layout: Addresses, unrolls: bool, keeps_tuples: bool, reaches_dram: bool
    ) -> None:
        self.graph = graph
        self.unrolls = unrolls
        self.slots = Slots(graph, layout, keeps_tuples, reaches_dram)
        self.slots.builder.has_spare_registers = unrolls
        self.refusals: list[Unsupported] = []  # what it hands to bytecode on some paths
        self.covered: set[int] = set()  # the positions that it has translated, in the region's own function
        self.translated = 0  # steps
        self._waiting: dict[Step, list[paths.Edge]] = {}

    def start(self) -> None:
        for step in self.graph.steps:  # before any time is spent on the loops inside
            if step.is_in_every_iteration and step.name not in _KNOWN:
                raise instructions.refusal(step)
        self.send([paths.onward(self.slots)], self.graph.entry)

    def take(self, step: Step) -> list[paths.Edge]:
        return self._waiting.pop(step, [])

    def send(self, edges: list[paths.Edge], step: Step) -> None:
        """Leads the edges to a step, or to a side exit if the step lies outside the region."""
        if step.number >= 0:
            self._waiting.setdefault(step, []).extend(edges)
            return
        for edge in edges:
            paths.follow(self.slots, edge)
            self._side_exit(step)

    def _side_exit(self, step: Step) -> None:
        slots = self.slots
        paths.end_block(slots, slots.builder.block, ops.EXIT).exit = slots.exit(slots.checkpoint_at(step))

    def arrive(self, step: Step) -> bool:
        """Joins the edges that wait at the step. Returns whether there were any."""
        if not (edges := self.take(step)):
            return False
        paths.join(self.slots, edges, self.slots.live_at(step))
        checkpoint = self.slots.state.checkpoint
        if checkpoint and checkpoint.step.loop and not checkpoint.step.loop.holds(step):
            self.slots.state.checkpoint = None  # it would keep the values of an iteration live
        return True

    def operate(self, step: Step) -> Test | None:
        """Emits the step's operations. For a conditional jump, returns its test."""
        self.slots.begin(step)
        test = None
        try:
            if step.name in instructions.TESTS:
                test = instructions.TESTS[step.name](self.slots)
            elif step.name in instructions.OPERATIONS:
                instructions.OPERATIONS[step.name](self.slots)
            else:
                raise instructions.refusal(step)
        except Unsupported as reason:
            reason.step = reason.step or step
            raise
        self.translated += 1
        if not step.calls:
            self.covered.add(step.position)
        return test

    def translate(self, step: Step) -> None:
        """Emits the step and its edges, or a side exit if it is unsupported and only some iterations run it."""
        slots = self.slots
        try:
            test = self.operate(step)
        except Unsupported as reason:
            if step.is_in_every_iteration:
                raise
            self.refusals.append(reason)
            slots.expects_to_deoptimise = True
            return self._side_exit(step)
        if test:
            self._branch(step, test)
        elif step.successors:
            self.send([paths.onward(slots)], step.successors[0])

    def _branch(self, step: Step, test: Test) -> None:
        slots, builder = self.slots, self.slots.builder
        outside = [side for side, successor in enumerate(step.successors) if successor.number < 0]
        if len(outside) == 1 and builder.outcome(test) is None:
            # As a guard it does not end the block, so the scheduler has more to work with.
            exits = test.negated if outside[0] else test
            condition, args = builder.compared(exits)
            builder.append(ops.GUARD, args, condition).exit = slots.exit(
                slots.checkpoint_at(step.successors[outside[0]])
            )
            paths.fresh_block(slots)
            for fact in builder.implied_by(exits.negated):
                builder.facts.assume(fact, builder.block)
            instructions.learn(slots, bool(outside[0]))
            return self.send([paths.onward(slots)], step.successors[1 - outside[0]])
        for jumps, edges, successor in zip(
            (True, False), paths.fork(slots, test), step.successors, strict=True
        ):
            if edges and step.name == "jump_tag":
                paths.follow(slots, edges[0])
                instructions.learn(slots, jumps)
                edges = [paths.onward(slots)]
            self.send(edges, successor)
