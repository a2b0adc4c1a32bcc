"""Runs a unit on types in place of values, until nothing more changes.

A variable's type may differ from one node to the next. A function has an instance for each outline of argument
types that it is called with.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from epy.compiler import ir
from epy.compiler.descriptions import Inputs
from epy.compiler.inference import records
from epy.compiler.inference.heap_model import HeapModel
from epy.compiler.inference.rules import RuleContext, result_type
from epy.compiler.inference.widening import PLAIN_ROUNDS, Widening
from epy.compiler.options import Options
from epy.compiler.place import Place
from epy.compiler.types import (
    IN_ARITHMETIC,
    INT,
    NONE,
    NOTHING,
    NUMPY_BOOL,
    NUMPY_FLOAT,
    NUMPY_INT,
    NUMPY_SCALARS,
    UNBOUND,
    WIDE,
    Type,
    channels_of,
    only,
    outline,
    with_tags,
)
from epy.compiler.width import is_64_bit
from epy.machine.values import Tag

__all__ = ["Inference", "Instance", "TypeFlow", "records"]  # importing that one adds its rules

MAX_INSTANCES = 24  # of one function; further calls share one more
MAX_CALL_DEPTH = 100  # of different functions


@dataclass(eq=False)
class Instance:
    """What is known of a function when it is called with one outline of types."""

    function: ir.Function
    parameters: list[Type]
    result: Type = NOTHING
    assigns: set[ir.Variable] = field(default_factory=set)  # globals, here or in what it calls
    leaves: ir.Types | None = None  # in the globals whose types it knows at every return
    joins: dict[ir.BasicBlock, ir.Types] = field(default_factory=dict)  # on entry, where paths may meet


@dataclass
class Callee:
    """One function that a call may reach. Without an instance, the arguments do not suit it."""

    function: ir.Function
    instance: Instance | None = None
    arguments: list[ir.Operand] = field(default_factory=list)
    mismatch: str = ""


class _Shape:
    """What every instance of a function has in common."""

    def __init__(self, function: ir.Function) -> None:
        self.positions = {block: position for position, block in enumerate(function.blocks)}
        self.joins = {block for block, sources in function.predecessors().items() if len(sources) > 1}
        self.joins |= {block.handler for block in function.blocks if block.handler}
        assigned = (node.dest for node in function.nodes)
        self.unbound = {dest: UNBOUND for dest in assigned if dest and dest.name and not dest.is_global}
        # The temporaries that only one block mentions. To carry their types on would take quadratic time.
        homes: dict[ir.Operand | None, ir.BasicBlock | None] = {
            own.variable: None for own in function.parameters
        }
        for block in function.blocks:
            for own in (own for node in block.nodes for own in (node.dest, *node.operands)):
                homes[own] = block if homes.get(own, block) is block else None
        self.private: defaultdict[ir.BasicBlock | None, list[ir.Variable]] = defaultdict(list)
        for own, home in homes.items():
            if isinstance(own, ir.Variable) and not own.name and not own.is_global:
                self.private[home].append(own)
        self.instances: dict[Hashable, Instance] = {}


def _merged(known: ir.Types | None, types: ir.Types) -> ir.Types:
    """What one way in knows nothing of is dead, or is a global that its pool describes."""
    return dict(types) if known is None else {v: t | types[v] for v, t in known.items() if v in types}


class Inference:
    def __init__(self, unit: ir.Unit, inputs: Inputs, options: Options) -> None:
        self.heap = HeapModel(options, inputs.computes_with_items)
        self.instances: dict[Instance, None] = {}  # those that the latest round reached, in that order
        self._shapes: dict[ir.Function, _Shape] = {}
        self._depth = 0
        self.dispatcher = unit.dispatcher

        place = unit.launch.place
        arguments = [parameter.variable for parameter in unit.launch.parameters]
        given = len(inputs.values) - len(arguments) + len(inputs.residents)
        if unit.hosts_variables != given:
            raise unit.outdated()
        self.input_types: ir.Types = {
            variable: self.heap.from_description(
                description, None if inputs.aliased else variable, variable, place
            )
            for variable, description in zip([*arguments, *unit.captures], inputs.values, strict=True)
        }
        for variable in unit.captures:
            self.heap.pool(variable, self.input_types[variable])
        for variable, description in zip(unit.residents.values(), inputs.residents, strict=True):
            self.heap.pool(variable, self.heap.from_description(description, variable, variable, place))

        self.heap.changed = True
        while self.heap.changed:
            self.heap.changed = False
            self.instances = {}
            self.launch = self.enter(
                unit.launch, [self.input_types[variable] for variable in arguments], place
            )
            self.heap.settle_escapes(place)
        if unit.hosts_variables != given:
            raise unit.outdated()
        if self.heap.outdated:
            raise self.heap.outdated

    def shape_of(self, function: ir.Function) -> _Shape:
        if function not in self._shapes:
            self._shapes[function] = _Shape(function)
        return self._shapes[function]

    def enter(self, function: ir.Function, arguments: Sequence[Type], place: Place) -> Instance:
        known = self.shape_of(function).instances
        telling = only(NUMPY_BOOL, *IN_ARITHMETIC)
        if any(Tag.UINT in type_ for type_ in arguments):
            telling |= {NUMPY_INT}
        if is_64_bit():
            telling |= WIDE | NUMPY_SCALARS - {NUMPY_FLOAT}
        key: Hashable = tuple(outline(type_, telling) for type_ in arguments)
        if key not in known and len(known) >= MAX_INSTANCES:
            key = None
        self.heap.changed |= self.heap.has_records and key not in known  # lowering it may have taught more
        instance = known.setdefault(key, Instance(function, list(arguments)))
        widened = [old | new for old, new in zip(instance.parameters, arguments, strict=True)]
        self.heap.changed |= widened != instance.parameters
        instance.parameters = widened
        if instance not in self.instances:
            if self._depth == MAX_CALL_DEPTH:
                raise place.error(f"calls of different functions can be nested at most {MAX_CALL_DEPTH} deep")
            self.instances[instance] = None
            self._depth += 1
            TypeFlow(self, instance).solve()
            self._depth -= 1
        return instance


class TypeFlow:
    """The transfer functions for one instance. Each acts on `types`, which holds what is known at the node."""

    def __init__(self, inference: Inference, instance: Instance) -> None:
        self._inference = inference
        self._heap = inference.heap
        self._instance = instance
        self._shape = inference.shape_of(instance.function)
        parameters = (parameter.variable for parameter in instance.function.parameters)
        self.types: ir.Types = self._shape.unbound | dict(zip(parameters, instance.parameters, strict=True))

    def type_of(self, operand: ir.Operand) -> Type:
        if isinstance(operand, ir.Constant):
            return operand.type
        if operand in self.types:
            return self.types[operand]
        # A global's own type is what it holds at first, where no input says so.
        return self._heap.pool(operand, operand.type) if operand.is_global else UNBOUND

    def solve(self) -> None:
        """One round over the instance. Blocks are taken in the order of the code."""
        self._instance.joins = {}
        blocks, joins = self._instance.function.blocks, self._instance.joins
        waiting, pending = {0: self.types}, [0]
        rounds = Counter[ir.BasicBlock]()
        widening: Widening | None = None

        def reach(block: ir.BasicBlock, types: ir.Types) -> None:
            nonlocal widening
            if block in self._shape.joins:
                merged = _merged(joins.get(block), types)
                if merged == joins.get(block):
                    return
                if self._shape.positions[block] <= position:  # a loop goes round again
                    rounds[block] += 1
                    if widening and rounds[block] > PLAIN_ROUNDS:
                        merged = widening.widened(joins[block], merged, self._applied_to)
                    elif rounds[block] == PLAIN_ROUNDS:
                        widening = Widening()
                joins[block], types = merged, dict(merged)
            target = self._shape.positions[block]
            if target not in waiting:
                heapq.heappush(pending, target)
            waiting[target] = types

        while pending:
            position = heapq.heappop(pending)
            block, self.types = blocks[position], waiting.pop(position)
            for operation in block.operations:
                if block.handler:
                    reach(block.handler, self.without_globals())
                if widening:
                    widening.note(operation, self.type_of)
                if not self.apply(operation):
                    break
            else:
                if block.handler:
                    reach(block.handler, self.without_globals())
                for target, types in self.edges(block.terminator):
                    for variable in self._shape.private[block]:
                        types.pop(variable, None)
                    reach(target, types)

    def _applied_to(self, node: ir.Operation, types: ir.Types) -> Type:
        before, self.types = self.types, types
        result = self.apply(node)
        self.types = before
        return result

    def without_globals(self) -> ir.Types:
        """What holds after a fault, which may come amid a call."""
        return {variable: type_ for variable, type_ in self.types.items() if not variable.is_global}

    def replacement(self, node: ir.Node) -> ir.Replacement | None:
        """What stands for the node, given the classes of its operands."""
        dispatcher = self._inference.dispatcher
        if dispatcher and (self._heap.has_records or isinstance(node, ir.Dynamic) or self._is_on_class(node)):
            return dispatcher.replacement(node, self.type_of, self._instance.function)
        return None

    def _is_on_class(self, node: ir.Node) -> bool:
        """An enum has items and a length before any of its members has been met."""
        owners = node.operands[:1] if isinstance(node, ir.GetItem | ir.Intrinsic) else []
        return any(
            isinstance(atom, ir.Function) and atom.makes for own in owners for atom in self.type_of(own)
        )

    def _apply_all(self, operations: Sequence[ir.Operation]) -> Type:
        result = NONE
        for operation in operations:
            if not (result := self.apply(operation)):
                break
        return result

    def apply(self, node: ir.Operation) -> Type:
        """Gives its result's type, or NOTHING if it always faults."""
        if replacement := self.replacement(node):
            return self._apply_all(replacement.operations)
        if isinstance(node, ir.Require):
            result = with_tags(self.type_of(node.value), node.tags)
            if isinstance(node, ir.RequireIterable):
                result |= channels_of(self.type_of(node.value))
            if isinstance(node.value, ir.Variable) and result != self.type_of(node.value):
                self.types[node.value] = result
            return result
        if isinstance(node, ir.Call):
            result = self._call(node)
        else:
            self.note_words(node)
            key, counts = (self._instance, node), not self._instance.function.generic.meets_records
            result = result_type(node, RuleContext(self.type_of, self._heap, key, node.place, counts))
        if node.dest:
            self.types[node.dest] = result
            if node.dest.is_global:
                self._heap.refuse_closures(result, node.place)
                self._heap.pool(node.dest, result)
                self._note_assigned({node.dest})
        return result

    def note_words(self, node: ir.Operation) -> None:
        for word in node.word_results:
            self.types[word] = INT
            if word.is_global:
                self._heap.pool(word, INT)
                self._note_assigned({word})

    def _note_assigned(self, variables: set[ir.Variable]) -> None:
        self._heap.changed |= not variables <= self._instance.assigns
        self._instance.assigns |= variables

    def edges(self, node: ir.Terminator) -> list[tuple[ir.BasicBlock, ir.Types]]:
        """The targets that it can go to, each with what is known there."""
        if replacement := self.replacement(node):
            return self._edges_of(replacement, node.targets)
        if isinstance(node, ir.Return):
            self._return(node)
        if not isinstance(node, ir.Branch):
            return [(target, self.types) for target in node.targets]
        outcomes = zip(node.targets, node.outcomes(self.type_of), strict=True)
        return [(target, self.types | learnt) for target, learnt in outcomes if learnt is not None]

    def _edges_of(
        self, replacement: ir.Replacement, targets: Sequence[ir.BasicBlock]
    ) -> list[tuple[ir.BasicBlock, ir.Types]]:
        assert replacement.branch
        if not self._apply_all(replacement.operations):
            return []
        edges = []
        for target, types in self.edges(replacement.branch):
            self.types, is_true = types, target is replacement.branch.targets[0]
            if not is_true or self._apply_all(replacement.if_true):
                edges.append((targets[0 if is_true else 1], self.types))
        return edges

    def _return(self, node: ir.Return) -> None:
        instance, result = self._instance, self.type_of(node.value)
        self._heap.refuse_closures(result, node.place, of=instance.function)
        known = {variable: type_ for variable, type_ in self.types.items() if variable.is_global}
        leaves = _merged(instance.leaves, known)
        self._heap.changed |= not result <= instance.result or leaves != instance.leaves
        instance.result, instance.leaves = instance.result | result, leaves

    def callees(self, call: ir.Call) -> Iterator[Callee]:
        called = self.type_of(call.callee)
        atoms = called | self._heap.escaped_functions if Tag.FUNCTION in called else called
        functions = [atom for atom in atoms if isinstance(atom, ir.Function)]
        for function in sorted(functions, key=lambda function: function.number):
            try:
                dispatcher = self._inference.dispatcher
                adapter = dispatcher and dispatcher.adapter(
                    function, call, self.type_of, self._instance.function
                )
                is_bound = adapter or isinstance(call, ir.BoundCall)
                arguments = call.arguments if is_bound else function.bind(call.arguments, call.keywords)
            except TypeError as mismatch:
                yield Callee(function, mismatch=str(mismatch))
                continue
            types = list(map(self.type_of, arguments))
            yield Callee(
                function,
                self._inference.enter(adapter or function, types, call.place) if all(types) else None,
                arguments,
            )

    def _call(self, call: ir.Call) -> Type:
        result, assigned = NOTHING, set[ir.Variable]()
        leaves: ir.Types | None = None
        for callee in self.callees(call):
            if instance := callee.instance:
                result |= instance.result
                assigned |= instance.assigns
                if instance.leaves is not None:
                    leaves = _merged(leaves, instance.leaves)
        self._note_assigned(assigned)
        for variable in assigned:
            self.types.pop(variable, None)
            if leaves and variable in leaves:
                self.types[variable] = leaves[variable]
        return result
