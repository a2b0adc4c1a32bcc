"""Makes typed IR: a copy of each function for each way in which it is called, with only the code that can run.

Every operand gets the type that inference found for it, a branch that the types decide becomes a jump, and every
call becomes direct.
"""

from collections.abc import Sequence
from typing import Any

from epy.compiler import ir
from epy.compiler.descriptions import Description, Inputs
from epy.compiler.inference.dataflow import Inference, Instance, TypeFlow
from epy.compiler.options import Options
from epy.compiler.place import Place
from epy.compiler.types import Type, only
from epy.machine.faults import Fault


class _Specialiser:
    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.functions: dict[Instance, ir.Function] = {}
        self.globals: dict[ir.Variable, None] = {}
        self.callers: dict[Instance, Place] = {}  # a call in the user's code that leads to each
        self._pending: list[Instance] = []
        self.function_of(inference.launch)
        for instance in self._pending:  # grows meanwhile
            _Copier(self, instance).run()

    def function_of(self, instance: Instance) -> ir.Function:
        if instance not in self.functions:
            generic = instance.function
            function = ir.Function(generic.name, generic.place, generic.wraps, generic.hidden)
            function.generic, function.has_cells, function.result = (
                generic.generic,
                generic.has_cells,
                instance.result,
            )
            function.spreads = self.inference.heap.spreads
            function.parameters = [
                ir.Parameter(parameter.variable.typed(type_))
                for parameter, type_ in zip(generic.parameters, instance.parameters, strict=True)
            ]
            self.functions[instance] = function
            self._pending.append(instance)
        return self.functions[instance]

    def typed(self, variable: ir.Variable, type_: Type) -> ir.Variable:
        if variable.is_global:
            self.globals[variable] = None
        return variable.typed(type_)


class _Copier:
    """Goes through one instance as inference did, and writes down what it meets."""

    def __init__(self, whole: _Specialiser, instance: Instance) -> None:
        self._whole = whole
        self._instance = instance
        self._flow = TypeFlow(whole.inference, instance)
        self._copies: dict[ir.BasicBlock, list[ir.BasicBlock]] = {}  # a call may turn one block into several
        self._pending: list[tuple[ir.BasicBlock, ir.Types]] = []
        self._own: list[ir.BasicBlock] = []  # the copies of the block in hand

    def run(self) -> None:
        generic = self._instance.function
        self._copy_of(generic.blocks[0], self._flow.types)
        for block, types in self._pending:  # grows meanwhile
            self._own, self._flow.types = self._copies[block], types
            handler = block.handler and self._copy_of(block.handler, {})
            self._copy_nodes(block)
            for copy in self._own:
                copy.handler = handler
        blocks = [copy for block in generic.blocks for copy in self._copies.get(block, [])]
        self._whole.functions[self._instance].blocks = blocks

    def _copy_of(self, block: ir.BasicBlock, types: ir.Types) -> ir.BasicBlock:
        if block not in self._copies:
            self._copies[block] = [copy := ir.BasicBlock()]
            copy.types = self._instance.joins.get(block)
            self._pending.append((block, types if copy.types is None else dict(copy.types)))
        return self._copies[block][0]

    def _blamed(self, place: Place) -> Place:
        return self._whole.callers.get(self._instance, place) if self._instance.function.hidden else place

    def _typed(self, operand: ir.Operand) -> ir.Operand:
        if isinstance(operand, ir.Constant):
            return operand
        return self._whole.typed(operand, self._flow.type_of(operand))

    def _end(self, terminator: ir.Terminator, place: Place, *targets: ir.BasicBlock) -> None:
        self._own[-1].terminator = terminator.at(place).to(*targets)

    def _copy_nodes(self, block: ir.BasicBlock) -> None:
        if self._copy_operations(block.operations):
            self._terminator(block.terminator, block.terminator.targets)

    def _copy_operations(self, operations: Sequence[ir.Operation]) -> bool:
        """Whether the code goes on after them."""
        for node in operations:
            if replacement := self._flow.replacement(node):
                if not self._copy_operations(replacement.operations):
                    return False
                continue
            if isinstance(node, ir.Refuse):
                raise self._blamed(node.place).error(node.message)
            if isinstance(node, ir.Call):
                self._call(node)
                result = self._flow.apply(node)
            else:
                self._flow.note_words(node)
                copy = node.with_operands(self._typed)
                result = self._flow.apply(node)
                copy.dest = node.dest and self._whole.typed(node.dest, result)
                self._own[-1].operations += [] if isinstance(node, ir.IsSpread) else [copy]
            if not result:
                self._end(ir.Fail(Fault.UNREACHABLE), node.place)
                return False
        return True

    def _terminator(
        self, node: ir.Terminator, leads_to: Sequence[ir.BasicBlock], if_true: Sequence[ir.Operation] = ()
    ) -> None:
        """`leads_to` is in step with its own targets, which a replacement's are only stand-ins for."""
        if replacement := self._flow.replacement(node):
            if replacement.branch and self._copy_operations(replacement.operations):
                self._terminator(replacement.branch, leads_to, replacement.if_true)
            return
        copy, edges = node.with_operands(self._typed), self._flow.edges(node)
        if node.dest:
            copy.dest = node.dest.typed(edges[0][1].get(node.dest, only()))
        last, targets = self._own[-1], []
        for target, types in edges:
            position = node.targets.index(target)
            if position or not if_true:
                targets.append(self._copy_of(leads_to[position], types))
                continue
            self._own.append(on_the_way := ir.BasicBlock())
            targets.append(on_the_way)
            self._flow.types = types
            if self._copy_operations(if_true):
                self._end(ir.Jump(), node.place, self._copy_of(leads_to[0], self._flow.types))
        if len(targets) != len(node.targets):
            copy = (ir.Jump() if targets else ir.Fail(Fault.UNREACHABLE)).at(node.place)
        last.terminator = copy.to(*targets)

    def _call(self, call: ir.Call) -> None:
        """Where the callee is not certain, tests for each that it may be."""
        place, called, callees = call.place, self._typed(call.callee), list(self._flow.callees(call))
        is_certain, end = len(callees) == 1 and called.type == only(callees[0].function), ir.BasicBlock()
        for callee in callees:
            if callee.mismatch and isinstance(called, ir.Constant):
                raise self._blamed(place).error(callee.mismatch)
            other = ir.BasicBlock()
            if not is_certain:
                self._end(ir.Is(called, ir.Constant(callee.function)), place, same := ir.BasicBlock(), other)
                self._own.append(same)
            if callee.instance:
                self._whole.callers.setdefault(callee.instance, self._blamed(place))
                function = self._whole.function_of(callee.instance)
                invoke = ir.Invoke(function, list(map(self._typed, callee.arguments)), call.fork)
                invoke.types = dict(self._flow.types) if function.hidden else None
                dest = self._whole.typed(call.dest or ir.Variable(), function.result)
                self._own[-1].operations.append(invoke.at(place, dest))
            elif callee.mismatch:
                self._own[-1].operations.append(
                    ir.Require(called, frozenset(), Fault.BAD_CALL, callee.mismatch).at(place)
                )
            if is_certain:
                return
            if callee.instance and callee.instance.result:
                self._end(ir.Jump(), place, end)
            else:
                self._end(ir.Fail(Fault.UNREACHABLE), place)
            self._own.append(other)
        self._own[-1].operations.append(ir.Require(called, frozenset(), Fault.NOT_CALLABLE).at(place))
        if any(callee.instance and callee.instance.result for callee in callees):
            self._end(ir.Fail(Fault.UNREACHABLE), place)
            self._own.append(end)


def _residents_after(unit: ir.Unit, inference: Inference, known: ir.Types) -> dict[str, Description]:
    pool = inference.heap.pool
    types = {name: known.get(variable, pool(variable)) for name, variable in unit.residents.items()}
    return inference.heap.describe_apart(types, unit.launch.place)


def specialise(unit: ir.Unit, inputs: Inputs, options: Options) -> ir.TypedUnit:
    inference = Inference(unit, inputs, options)
    specialiser, heap = _Specialiser(inference), inference.heap
    for name, variable in unit.residents.items():
        heap.refuse_shared_arrays(heap.pool(variable), name, unit.launch.place)
        heap.refuse_views(heap.pool(variable), name, unit.launch.place)
        heap.refuse_private_records(heap.pool(variable), name, unit.launch.place)
    every_global = [*unit.captures, *unit.residents.values(), *specialiser.globals]
    return ir.TypedUnit(
        functions=[
            specialiser.functions[each] for each in inference.instances if each in specialiser.functions
        ],
        captures=[variable.typed(inference.input_types[variable]) for variable in unit.captures],
        residents=unit.residents,
        globals={variable: heap.pool(variable) for variable in every_global},
        sites=heap.sites,
        anything=heap.anything,
        inputs_are_apart=not inputs.aliased,
        residents_after=_residents_after(unit, inference, {}),
        residents_after_success=_residents_after(unit, inference, inference.launch.leaves or {}),
        dispatcher=unit.dispatcher,
    )


def _home(operand: ir.Operand) -> ir.Operand:
    return operand.home if isinstance(operand, ir.Variable) else operand


def forget_types(function: ir.Function) -> None:
    function.parameters = [ir.Parameter(parameter.variable.home) for parameter in function.parameters]
    for block in function.blocks:
        *operations, terminator = map(_untyped, block.nodes)
        block.operations, block.terminator, block.types = operations, terminator, None


def without_types(typed: ir.TypedUnit) -> ir.Unit:
    """Makes the unit fit to be specialised again, once it has new code whose types are not known. It uses it up."""
    for function in typed.functions:
        forget_types(function)
    captures: dict[ir.Variable, Any] = {capture.home: lambda: None for capture in typed.captures}
    return ir.Unit(typed.launch, captures, typed.residents, dispatcher=typed.dispatcher)


def _untyped(node: ir.Node) -> Any:
    if isinstance(node, ir.Invoke):
        node = ir.Call(ir.Constant(node.function), node.arguments, [], node.fork).at(node.place, node.dest)
    return node.with_operands(_home).at(node.place, node.dest and node.dest.home)
