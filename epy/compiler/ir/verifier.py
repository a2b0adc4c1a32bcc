"""Checks that IR is well formed, and that typed IR has types that cover all that can reach them.

A block that declares its types is checked against those, as a JVM does with stack maps, so one sweep is enough.
"""

from epy.compiler.ir import control, operations
from epy.compiler.ir.channels import RequireIterable
from epy.compiler.ir.core import BasicBlock, Function, Node, Operand, Operation, Terminator, Types, Variable
from epy.compiler.ir.loops import loops_of, reverse_postorder
from epy.compiler.ir.printer import ir_text
from epy.compiler.ir.units import TypedUnit
from epy.compiler.types import INT, UNBOUND, Type, channels_of, covers, only, type_name, with_tags
from epy.machine.opcodes import OPCODES, Effect, Role


class InvalidIR(Exception):
    """A bug in the compiler."""


def _refusal(function: Function, problem: str) -> InvalidIR:
    return InvalidIR(f"{problem}, in {function.name}()")


def _check_node(function: Function, node: Node) -> None:
    name = type(node).__name__
    if not hasattr(node, "place"):
        raise _refusal(function, f"a {name} has no place in the source")
    if not hasattr(node, "opcode"):
        raise _refusal(function, f"{name} declares no effects")
    if not all(isinstance(operand, Operand) for operand in node.operands):
        raise _refusal(function, f"a {name} has an operand that is no variable or constant")
    if isinstance(node, operations.Intrinsic):
        opcode = OPCODES[node.opcode]
        if opcode.roles != (Role.OUT,) * bool(opcode.gives) + (Role.IN,) * len(node.arguments):
            raise _refusal(function, f"{node.opcode} is no intrinsic of {len(node.arguments)} arguments")
    if isinstance(node, Terminator):
        expected = 2 if isinstance(node, control.Branch) else 1 if isinstance(node, control.Jump) else 0
        if len(node.targets) != expected:
            raise _refusal(function, f"a {name} has {len(node.targets)} targets")


def verify_structure(function: Function) -> None:
    own = set(function.blocks)
    if not own or len(own) != len(function.blocks):
        raise _refusal(function, "there is no block, or one is listed twice")
    for block in function.blocks:
        if not isinstance(getattr(block, "terminator", None), Terminator):
            raise _refusal(function, "a block has no terminator")
        if not all(isinstance(node, Operation) for node in block.operations):
            raise _refusal(function, "a terminator stands amid a block")
        if function.blocks[0] in block.successors or not own.issuperset(block.successors):
            raise _refusal(function, "an edge leads to the entry, or out of the function")
        for node in block.nodes:
            _check_node(function, node)
    if any(function.blocks[0] in loop.blocks for loop in loops_of(function)):
        raise _refusal(function, "a loop has more than one way in")


class _TypeChecker:
    def __init__(self, function: Function, unit: TypedUnit) -> None:
        self._function = function
        self._unit = unit
        self._entries: dict[BasicBlock, Types] = {}
        self._checked: set[BasicBlock] = set()

    def _require(self, found: Type, declared: Type, what: str) -> None:
        if not covers(declared, found):
            problem = f"{what} may be {type_name(found)}, but is declared {type_name(declared)}"
            raise _refusal(self._function, f"{problem}\n{ir_text([self._function])}\n")

    def _check_use(self, operand: Operand, types: Types) -> None:
        if isinstance(operand, Variable) and operand.is_global:  # a call may change it, so it is not followed
            self._require(operand.type, self._unit.globals[operand.home], operand.name)
        elif isinstance(operand, Variable):
            self._require(types.get(operand.home, UNBOUND), operand.type, operand.name or "a temporary")

    def _check_result(self, node: Operation) -> None:
        if isinstance(node, operations.Call):
            raise _refusal(self._function, "a call has not been specialised")
        if isinstance(node, operations.Invoke):
            callee = node.function
            if callee not in self._unit.functions or len(node.arguments) != len(callee.parameters):
                raise _refusal(self._function, f"a call does not suit {callee.name}()")
            for argument, parameter in zip(node.arguments, callee.parameters, strict=True):
                self._require(argument.type, parameter.variable.type, f"an argument of {callee.name}()")
            self._require(callee.result, node.result, f"the result of {callee.name}()")
        elif isinstance(node, operations.Move):
            self._require(node.source.type, node.result, "what is moved")
        elif isinstance(node, operations.Intrinsic) and (gives := OPCODES[node.opcode].gives):
            self._require(only(gives), node.result, f"the result of {node.opcode}")
        if node.dest and node.dest.is_global:
            self._require(node.result, self._unit.globals[node.dest.home], node.dest.name)
        if node.written and Effect.WRITES not in node.effects:
            raise _refusal(self._function, f"a {type(node).__name__} writes, and does not declare it")

    def _reach(self, block: BasicBlock, types: Types) -> None:
        if block.types is not None:
            for variable, declared in block.types.items():
                if not variable.is_global:
                    self._require(types.get(variable, UNBOUND), declared, variable.name or "a temporary")
        elif block in self._checked:
            raise _refusal(self._function, "a loop's header declares no types")
        elif (known := self._entries.setdefault(block, dict(types))) != types:
            for variable in known.keys() | types.keys():
                known[variable] = known.get(variable, UNBOUND) | types.get(variable, UNBOUND)

    def _check_block(self, block: BasicBlock) -> None:
        self._checked.add(block)
        types = self._entries.pop(block) if block.types is None else dict(block.types)
        for node in block.nodes:
            if block.handler:
                self._reach(block.handler, types)
            types |= {word.home: INT for word in node.word_results}
            for operand in node.operands:
                self._check_use(operand, types)
            if isinstance(node, operations.Require) and isinstance(node.value, Variable):
                passed = channels_of(node.value.type) if isinstance(node, RequireIterable) else frozenset()
                types[node.value.home] = with_tags(node.value.type, node.tags) | passed
            if isinstance(node, Operation):
                self._check_result(node)
                if node.dest:
                    types[node.dest.home] = node.result
        end = block.terminator
        if isinstance(end, control.Return):
            self._require(end.value.type, self._function.result, "what is returned")
        outcomes = end.outcomes(lambda operand: operand.type) if isinstance(end, control.Branch) else [{}]
        for target, learnt in zip(end.targets, outcomes, strict=False):
            if learnt is None:
                raise _refusal(self._function, "a branch has an edge that it never takes")
            self._reach(target, types | learnt)

    def run(self) -> None:
        function = self._function
        order = reverse_postorder(function)
        if len(order) < len(function.blocks):
            raise _refusal(function, "a block cannot be reached")
        self._entries[order[0]] = {p.variable.home: p.variable.type for p in function.parameters}
        for block in order:
            self._check_block(block)


def verify(unit: TypedUnit) -> None:
    for function in unit.functions:
        verify_structure(function)
        _TypeChecker(function, unit).run()
