"""The program dependence graph of a unit.

Values flow along data and control dependences, whatever the order of the nodes and whoever the caller. So it errs
towards finding a dependence. That a node may fault is none.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from epy.compiler import ir
from epy.compiler.analysis.footprint import identity, is_unknown
from epy.compiler.descriptions import Array
from epy.compiler.ir.loops import reverse_postorder
from epy.compiler.types import NONE, Atom, Site, Type, arrays_of, reachable, sites_of, union
from epy.machine.opcodes import Effect

# The graph's vertices are nodes, blocks (whether they run), variables, parts of the heap, and these.
OUTPUT = "the result, or what is printed"
SHARED_ARRAYS = "the contents of any shared array"
_UNKNOWN = "any container that inference has lost track of"


def control_dependences(function: ir.Function) -> dict[ir.BasicBlock, list[ir.BasicBlock]]:
    """The blocks whose running each block's choice of successor decides. Paths that never return do not count."""
    blocks = reverse_postorder(function)[::-1]
    bits = {block: 1 << position for position, block in enumerate(blocks)}
    every = (1 << len(blocks) + 1) - 1  # with a bit that no block has, which stays in those that never return
    post_dominators = dict.fromkeys(blocks, every)
    has_changed = True
    while has_changed:
        has_changed = False
        for block in blocks:
            common = 0 if isinstance(block.terminator, ir.Return) else every
            for successor in block.successors:
                common &= post_dominators[successor]
            has_changed |= post_dominators[block] != common | bits[block]
            post_dominators[block] = common | bits[block]
    found = {}
    for block in blocks:
        decided = 0
        for successor in block.successors:
            decided |= 0 if post_dominators[successor] == every else post_dominators[successor]
        decided &= ~post_dominators[block] | bits[block]
        found[block] = [other for other in blocks if decided & bits[other]] if decided else []
    return found


class DependenceGraph:
    def __init__(self, unit: ir.TypedUnit) -> None:
        self._anything = unit.anything
        stored_blindly = union(
            operand.type
            for node in unit.nodes
            if any(map(self._is_unknown, node.written))
            for operand in node.operands
        )
        self._escaped = set(map(identity, reachable(stored_blindly))) - {None}
        self._sources: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
        self.changed: set[Hashable] = set()  # the globals and the parts of the heap that the unit may change
        for function in unit.functions:
            decided = control_dependences(function)
            for block, others in decided.items():
                self._add(block.nodes if block.handler else [block.terminator], others)
                for node in block.nodes:
                    self._add([block], [node])
                    self._add_node(function, block, node)
        self._add([("result", unit.launch), *self.heap_parts(reachable(unit.launch.result))], [OUTPUT])

    def sources_of(self, targets: Iterable[Hashable]) -> set[Hashable]:
        """All that they depend on, directly or not."""
        found = set(targets)
        pending = list(found)
        while pending:
            fresh = self._sources[pending.pop()] - found
            found |= fresh
            pending += fresh
        return found

    def heap_parts(self, type_: Type) -> set[Hashable]:
        return self.items(type_) | self.lengths(type_)

    def _is_unknown(self, atom: Atom) -> bool:
        return is_unknown(atom, self._anything)

    def _alias_class(self, atom: Atom) -> Hashable:
        return _UNKNOWN if self._is_unknown(atom) or identity(atom) in self._escaped else identity(atom)

    def items(self, type_: Type) -> set[Hashable]:
        return {("items", self._alias_class(atom)) for atom in type_ if isinstance(atom, Site | Array)}

    def lengths(self, type_: Type) -> set[Hashable]:
        return {("length", self._alias_class(site)) for site in sites_of(type_)}

    def _add(self, sources: Iterable[Hashable], targets: Iterable[Hashable]) -> None:
        sources = list(sources)
        for target in targets:
            self._sources[target].update(sources)

    def _add_node(self, function: ir.Function, block: ir.BasicBlock, node: ir.Node) -> None:
        # ("called", f) is whether f is called. That decides its side effects, but not what it returns when it is.
        called = "called", function
        if isinstance(node, ir.Invoke):
            for argument, parameter in zip(node.arguments, node.function.parameters, strict=True):
                self._add(_variables(function, [argument]), _variables(node.function, [parameter.variable]))
            self._add([block, called], [("called", node.function)])
            self._add([("result", node.function)], [node])
        else:
            types = union(operand.type for operand in node.operands)
            read = self.heap_parts(reachable(types)) if Effect.READS in node.effects else self.lengths(types)
            self._add([*_variables(function, node.operands), *read], [node])
        if isinstance(node, ir.Return) and function.result != NONE:
            self._add([node], [("result", function)])
        self._add([node], _variables(function, _assigned(node)))

        changed = self.items(node.written) if isinstance(node, ir.SetItem) else self.heap_parts(node.written)
        changed |= {variable.home for variable in _assigned(node) if variable.is_global}
        self.changed |= changed
        if any(array.shared for array in arrays_of(node.written)):
            changed.add(SHARED_ARRAYS)
        if isinstance(node, ir.AskHost) and node.request.effect == "print":
            changed.add(OUTPUT)
        self._add([node, called], changed)


def _variables(function: ir.Function, operands: Iterable[ir.Operand]) -> list[Hashable]:
    variables = [operand for operand in operands if isinstance(operand, ir.Variable)]
    return [variable.home if variable.is_global else (function, variable.home) for variable in variables]


def _assigned(node: ir.Node) -> list[ir.Variable]:
    assigned = [node.dest, *node.word_results] if node.dest else []
    if isinstance(node, ir.NextInRange):
        assigned.append(node.counter)
    if isinstance(node, ir.NextItem):
        assigned.append(node.position)
    return assigned
