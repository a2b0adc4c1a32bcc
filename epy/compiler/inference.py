"""Gives the IR its types, by running it on types in place of values until nothing more changes.

A variable's type may differ from one instruction to the next. A function gets a compiled copy, an instance,
for each outline of argument types that it is called with.
"""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from epy.compiler import ir
from epy.compiler.descriptions import Inputs
from epy.compiler.heap_model import HeapModel
from epy.compiler.rules import RULES, Step
from epy.compiler.types import (
    INT,
    NONE,
    NOTHING,
    UNBOUND,
    ZERO,
    Type,
    constant_type,
    item_type,
    outline,
    with_tags,
)
from epy.machine.values import Tag

MAX_INSTANCES = 24  # of one function; further calls share one more
MAX_CALL_DEPTH = 100  # of different functions

Types = dict[ir.Variable, Type]


@dataclass
class Target:
    """One function that a call may reach. Without an instance, the arguments do not suit it."""

    function: ir.Function
    instance: Instance | None = None
    operands: list[ir.Operand] = field(default_factory=list)
    mismatch: str = ""


@dataclass
class Fact:
    """What holds at one instruction."""

    types: list[Type]  # of its operands
    result: Type = NOTHING
    continues: bool = False
    jumps: bool = False
    targets: list[Target] = field(default_factory=list)


@dataclass(eq=False)
class Instance:
    function: ir.Function
    parameters: list[Type]
    result: Type = NOTHING
    assigns: set[ir.Variable] = field(default_factory=set)  # shared variables, here or in what it calls
    leaves: Types | None = None  # in the shared variables whose types it knows at every return
    facts: dict[int, Fact] = field(default_factory=dict)  # by position, for the instructions that can run
    entries: dict[int, Types] = field(default_factory=dict)  # by position, for the labels among them


def _merged(known: Types | None, types: Types) -> Types:
    """What one way in knows nothing of is dead, or is a shared variable that its pool describes."""
    return dict(types) if known is None else {v: t | types[v] for v, t in known.items() if v in types}


class Inference:
    def __init__(self, unit: ir.Unit, inputs: Inputs) -> None:
        self.heap = HeapModel(inputs.spill)
        self.instances: list[Instance] = []  # those that can run
        self._known: dict[ir.Function, dict[Hashable, Instance]] = {}
        self._depth = 0
        place = unit.launch.place
        arguments = [parameter.variable for parameter in unit.launch.parameters]
        self.input_types: Types = {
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
            self.instances = []
            self._enter(unit.launch, [self.input_types[variable] for variable in arguments], place)
            self.heap.settle_escapes(place)

    def _enter(self, function: ir.Function, arguments: Sequence[Type], place: ir.Place) -> Instance:
        known = self._known.setdefault(function, {})
        key: Hashable = tuple(map(outline, arguments))
        if key not in known and len(known) >= MAX_INSTANCES:
            key = None
        instance = known.setdefault(key, Instance(function, list(arguments)))
        widened = [old | new for old, new in zip(instance.parameters, arguments, strict=True)]
        self.heap.changed |= widened != instance.parameters
        instance.parameters = widened
        if instance not in self.instances:
            if self._depth == MAX_CALL_DEPTH:
                raise place.error(f"calls of different functions can be nested at most {MAX_CALL_DEPTH} deep")
            self.instances.append(instance)
            self._depth += 1
            _Flow(self, instance).run()
            self._depth -= 1
        return instance


class _Flow:
    """One pass of inference over one instance."""

    def __init__(self, whole: Inference, instance: Instance) -> None:
        self._whole = whole
        self._heap = whole.heap
        self._instance = instance
        self._body = instance.function.body
        self._positions = {item: at for at, item in enumerate(self._body) if isinstance(item, ir.Label)}
        self._entries: dict[int, Types] = {}
        self._pending: list[int] = []

    def run(self) -> None:
        self._instance.facts, self._instance.entries = {}, self._entries
        start: Types = {}
        for instruction in self._body:
            dest = getattr(instruction, "dest", None)
            if dest and dest.name and not dest.shared:
                start[dest] = UNBOUND
        for parameter, type_ in zip(
            self._instance.function.parameters, self._instance.parameters, strict=True
        ):
            start[parameter.variable] = type_
        self._reach(0, start)
        while self._pending:
            first = position = heapq.heappop(self._pending)
            types = dict(self._entries[first])
            while self._step(position, types):
                position += 1
                if isinstance(self._body[position], ir.Label):
                    self._reach(position, types)
                    break

    def _reach(self, position: int, types: Types) -> None:
        known = self._entries.get(position)
        merged = _merged(known, types)
        if merged != known:
            self._entries[position] = merged
            if position not in self._pending:
                heapq.heappush(self._pending, position)

    def _type(self, operand: ir.Operand, types: Types) -> Type:
        if isinstance(operand, ir.Constant):
            return constant_type(operand)
        if operand in types:
            return types[operand]
        return self._heap.pool(operand) if operand.shared else UNBOUND

    def _assign(self, variable: ir.Variable, type_: Type, types: Types, place: ir.Place) -> None:
        types[variable] = type_
        if variable.shared:
            self._heap.refuse_closures(type_, place)
            self._heap.pool(variable, type_)
            self._note_assigned({variable})

    def _note_assigned(self, variables: set[ir.Variable]) -> None:
        self._heap.changed |= not variables <= self._instance.assigns
        self._instance.assigns |= variables

    def _step(self, position: int, types: Types) -> bool:
        """Returns whether the next instruction can follow."""
        instruction = self._body[position]
        operands = (
            [instruction.value] if isinstance(instruction, ir.Return) else getattr(instruction, "args", [])
        )
        fact = self._instance.facts[position] = Fact([self._type(operand, types) for operand in operands])
        match instruction:
            case ir.Label():
                fact.continues = True
            case ir.Jump(target):
                fact.jumps = True
                self._reach(self._positions[target], types)
            case ir.Op("require", _, [operand], requirement):
                fact.result = with_tags(fact.types[0], requirement.tags)
                fact.continues = bool(fact.result)
                if isinstance(operand, ir.Variable) and fact.result != fact.types[0]:
                    types[operand] = fact.result
            case ir.Op(name, dest):
                fact.result = RULES[name](
                    Step(instruction, fact.types, self._heap, (self._instance, position))
                )
                fact.continues = bool(fact.result)
                if dest:
                    self._assign(dest, fact.result, types, instruction.place)
            case ir.Branch():
                self._branch(instruction, fact, types)
            case ir.Call():
                self._call(instruction, fact, types)
            case ir.Return(_, place):
                self._heap.refuse_closures(fact.types[0], place, of=self._instance.function)
                self._heap.changed |= not fact.types[0] <= self._instance.result
                self._instance.result |= fact.types[0]
                shared = {variable: type_ for variable, type_ in types.items() if variable.shared}
                leaves = _merged(self._instance.leaves, shared)
                self._heap.changed |= leaves != self._instance.leaves
                self._instance.leaves = leaves
        return fact.continues

    def _branch(self, branch: ir.Branch, fact: Fact, types: Types) -> None:
        first, operand = fact.types[0], branch.args[0]
        if_true = if_false = first
        if branch.test == "tag":
            if_true = with_tags(first, branch.detail)
            if_false = first - if_true
        elif branch.test == "truth":
            if_true = first - NONE - {ZERO}
        elif branch.test == "count":
            if_true = INT
        taken, passed = (if_true, if_false) if branch.when else (if_false, if_true)
        there = dict(types)
        if isinstance(operand, ir.Variable) and branch.test in ("tag", "truth", "count"):
            there[operand], types[operand] = taken, passed
        if branch.dest:
            taken = fact.result = there[branch.dest] = item_type(first)
            there[branch.args[1]] = INT  # type: ignore[index]
        fact.jumps, fact.continues = bool(taken), bool(passed)
        if taken:
            self._reach(self._positions[branch.target], there)

    def _call(self, call: ir.Call, fact: Fact, types: Types) -> None:
        callee = self._type(call.callee, types)
        fact.types.insert(0, callee)
        functions = {atom for atom in callee if isinstance(atom, ir.Function)}
        if Tag.FUNCTION in callee:
            functions |= self._heap.escaped_functions
        assigned: set[ir.Variable] = set()
        leaves: Types | None = None
        for function in sorted(functions, key=lambda function: function.number):
            target = Target(function)
            fact.targets.append(target)
            try:
                target.operands = function.bind(call.args, call.keywords)
            except TypeError as mismatch:
                target.mismatch = str(mismatch)
                continue
            arguments = [self._type(operand, types) for operand in target.operands]
            if all(arguments):
                target.instance = self._whole._enter(function, arguments, call.place)
                fact.result |= target.instance.result
                assigned |= target.instance.assigns
                if target.instance.leaves is not None:
                    leaves = _merged(leaves, target.instance.leaves)
        self._note_assigned(assigned)
        for variable in assigned:
            types.pop(variable, None)
            if leaves and variable in leaves:
                types[variable] = leaves[variable]
        fact.continues = bool(fact.result)
        self._assign(call.dest, fact.result, types, call.place)
