"""Statements."""

import ast
from collections.abc import Sequence

from epy.compiler import ir
from epy.compiler.frontend.python import iteration, locks, operators, text
from epy.compiler.frontend.python.builder import Item, Surroundings
from epy.compiler.frontend.python.expressions import Expressions
from epy.compiler.frontend.python.iteration import LoopTargets
from epy.compiler.frontend.python.refusals import refusal, unsupported
from epy.compiler.frontend.python.scopes import (
    HostObject,
    Names,
    Scope,
    declare_parameters,
    defaults_of,
    stored_names,
)
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.compiler.stdlib import lists
from epy.compiler.stdlib.numpy import signals
from epy.machine.faults import Fault
from epy.machine.values import ARRAYS, Tag


def _reads_its_target(node: ast.Assign) -> bool:
    """As `a[i] = a[i] + 1` does."""
    targets = {ast.unparse(target) for target in node.targets if isinstance(target, ast.Subscript)}
    read = (part for part in ast.walk(node.value) if isinstance(part, ast.Subscript))
    return bool(targets) and any(ast.unparse(part) in targets for part in read)


class Statements(Expressions):
    def __init__(self, surroundings: Surroundings, scope: Scope) -> None:
        super().__init__(surroundings, scope)
        self._loops: list[LoopTargets] = []
        self._locks: list[tuple[int, Operand]] = []  # those held, each with the number of loops around it

    def body(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            lower = getattr(self, f"_{type(statement).__name__.lower()}", None)
            if lower is None:
                raise self.error(refusal(statement), statement)
            self.place = self.place_of(statement)
            lower(statement)

    def _pass(self, _: ast.stmt) -> None:
        """Declarations and imports have had their effect on the scope."""

    _global = _nonlocal = _import = _importfrom = _pass

    def _expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.item(node.value)

    def _return(self, node: ast.Return) -> None:
        if self.scope.is_module:
            raise self.error("'return' outside function")
        result = self.value(node.value) if node.value else Constant(None)
        self._release_locks(within_loops=0)
        self.finish(result)

    # Assignment

    def _variable(self, node: ast.Name) -> Variable:
        holder = self.scope.holder(node.id)
        meaning = (
            holder.meanings[node.id] if holder else self.surroundings.resident(self.scope.host_name(node.id))
        )
        if isinstance(meaning, Variable):
            return meaning
        if holder:
            raise self.error(
                f"cannot assign to the function or module '{node.id}' here; use another name", node
            )
        raise self.error(
            f"a kernel cannot assign the host's variable '{node.id}'; return the value, or keep the variable "
            f"on the cores with define_on_device({node.id!r}, ...)",
            node,
        )

    def _steady(self, item: Item, names: set[str]) -> Item:
        """Safe from assignments to the names."""
        if isinstance(item, list):
            return [self._steady(part, names) for part in item]
        is_exposed = isinstance(item, Variable) and (item.is_global or item.name in names)
        return self.held(item) if is_exposed else item

    def assign(self, target: ast.expr, item: Item) -> None:
        match target:
            case ast.Name():
                self.move_last(self._variable(target), self.built(item))
            case ast.Tuple(parts) | ast.List(parts):
                self._unpack(parts, item)
            case ast.Subscript():
                self._store(target, self.before(self.built(item), [target]))
            case ast.Attribute(owner, part) if part in ir.PARTS:
                self._store_part(self.before(self.built(item), [owner]), self.value(owner), part)
            case ast.Attribute():
                raise self.error(unsupported("assignments to attributes", "use a variable or a list"), target)
            case _:
                raise self.error(refusal(target), target)

    def _unpack(self, targets: list[ast.expr], item: Item) -> None:
        for target in targets:
            if isinstance(target, ast.Starred):
                raise self.error(refusal(target), target)
        item = self._steady(item, stored_names(targets))
        if not isinstance(item, list) or len(item) != len(targets):
            sequence = self.built(item)
            self.do(ir.CheckLength(sequence, len(targets)))
            if all(isinstance(target, ast.Name) for target in targets):
                for position, target in enumerate(targets):
                    self.assign(target, self.op(ir.GetItem(sequence, [Constant(position)])))
                return
            item = [self.op(ir.GetItem(sequence, [Constant(position)])) for position in range(len(targets))]
        for target, part in zip(targets, item, strict=True):
            self.assign(target, part)

    def _store_part(self, value: Operand, array: Operand, part: str) -> None:
        self.require(array, ARRAYS, Fault.BAD_CALL, f"only an array's .{part} can be assigned")
        self.call_library(signals.set_part, array, Constant(True if part == "imag" else None), value)

    def _suited(self, value: Operand, container: Operand) -> Operand:
        element = operators.as_element(value)
        return value if element is value else self.by_tag(container, {ARRAYS: lambda: element}, lambda: value)

    def _store_slice(self, place: ir.Slice, value: Operand, updates: bool = False) -> None:
        """If it `updates`, the value was read from there and changed in place."""
        done = BasicBlock()
        self.require(place.container, (Tag.LIST, *ARRAYS), Fault.IMMUTABLE)
        with self.if_tag(place.container, *ARRAYS):
            if not updates:
                is_all = ir.slice_part(place.start, place.stop, place.step) == "all"
                self.do(
                    ir.AssignArray(place.container if is_all else self.op(place), operators.as_element(value))
                )
            self.jump(done)
        self.call_library(lists.set_slice, *place.operands, value)
        self.start(done)

    def _store(self, target: ast.Subscript, value: Operand) -> None:
        if parts := self.slice_parts(target):
            self._store_slice(ir.Slice(*self.values(parts)), value)
            return
        if place := self.array_subscript(target):
            self.do(ir.SetSubscript(operators.as_element(value), place.array, place.parts, place.bounds))
            return
        path = self.indexing(target)
        container, *indexes = self.values([path.container, *path.indexes])
        self.do(ir.SetItem(self._suited(value, container), container, [*indexes], path.chained))

    def _assigned(self, targets: Sequence[ast.expr], node: ast.expr) -> Item:
        # These take any iterable, and not only what can be a value.
        takes_items = all(
            isinstance(target, ast.Tuple | ast.List)
            or (isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Slice))
            for target in targets
        )
        return (
            iteration.as_sequence(self, node)
            if takes_items and iteration.is_lazy(self, node)
            else self.item(node)
        )

    def _assign(self, node: ast.Assign) -> None:
        if _reads_its_target(node):
            self.function.updates.add(self.place)
        item = self._assigned(node.targets, node.value)
        if len(node.targets) > 1:
            common = Variable()
            self.move_last(common, self.built(item))
            item = common
        for target in node.targets:
            self.assign(target, item)

    def _annassign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.item(node.value))

    def _augassign(self, node: ast.AugAssign) -> None:
        symbol, target = self.symbol(node.op), node.target
        self.function.updates.add(self.place)

        def updated(old: Operand) -> Operand:
            if symbol != "+" or not iteration.is_lazy(self, node.value):
                return operators.binary(self, symbol, old, self.value(node.value), in_place=True)
            self.require(old, [Tag.LIST], Fault.IMMUTABLE)
            iteration.extend(self, old, node.value)
            return old

        if isinstance(target, ast.Name):
            variable = self._variable(target)
            self.check_bound(variable)
            self.move_last(variable, updated(self.before(variable, [node.value])))
        elif isinstance(target, ast.Attribute) and target.attr in ir.PARTS:
            array = self.before(self.value(target.value), [node.value])
            self._store_part(updated(self.op(ir.PartOf(array, target.attr))), array, target.attr)
        elif not isinstance(target, ast.Subscript):
            raise self.error(unsupported("assignments to attributes", "use a variable or a list"), target)
        elif parts := self.slice_parts(target):
            cut = ir.Slice(*(self.before(part, [node.value]) for part in self.values(parts)))
            self._store_slice(cut, updated(self.op(cut)), updates=True)
        elif place := self.array_subscript(target, [node.value]):
            self.do(
                ir.SetSubscript(updated(self.op(place)), place.array, place.parts, place.bounds, updates=True)
            )
        else:
            path = self.indexing(target, [node.value])
            container, *indexes = [
                self.before(part, [node.value]) for part in self.values([path.container, *path.indexes])
            ]
            new = updated(self.op(ir.GetItem(container, indexes, path.chained)))
            self.do(ir.SetItem(new, container, indexes, path.chained, updates=True))

    def _delete(self, node: ast.Delete) -> None:
        pending = list(node.targets)
        while pending:
            match target := pending.pop(0):
                case ast.Name():
                    variable = self._variable(target)
                    self.check_bound(variable)
                    self.do(ir.Unbind(), variable)
                case ast.Tuple(parts) | ast.List(parts):
                    pending[:0] = parts
                case ast.Subscript(container, index):
                    bounds = self.slice_parts(target)
                    items, *rest = self.values(bounds or [container, index])
                    self.require(items, [Tag.LIST], Fault.IMMUTABLE)
                    self.call_library(lists.delete_slice if bounds else lists.delete_item, items, *rest)
                case _:
                    raise self.error(
                        unsupported("deletions of attributes", "delete a variable or an item"), target
                    )

    # Control

    def _if(self, node: ast.If) -> None:
        otherwise, end = BasicBlock(), BasicBlock()
        match node.body:
            case [ast.Break() | ast.Continue() as only] if not node.orelse and not self._locks:
                self.branch(node.test, True, self._loop_label(only))
                return
        self.branch(node.test, False, otherwise)
        self.body(node.body)
        if node.orelse:
            self.jump(end)
        self.start(otherwise)
        self.body(node.orelse)
        self.start(end)

    def _loop_body(self, loop: LoopTargets, statements: Sequence[ast.stmt]) -> None:
        self._loops.append(loop)
        self.body(statements)
        self._loops.pop()

    def _while(self, node: ast.While) -> None:
        # With the test at the bottom, an iteration takes one jump.
        loop, top = LoopTargets(), BasicBlock()
        self.jump(loop.next)
        self.start(top)
        self._loop_body(loop, node.body)
        self.start(loop.next)
        self.place = self.place_of(node)
        self.branch(node.test, True, top)
        self.body(node.orelse)
        self.start(loop.exit)

    def _for(self, node: ast.For) -> None:
        loop = LoopTargets()
        with iteration.for_loop(self, node, loop):
            self._loop_body(loop, node.body)
        self.body(node.orelse)
        self.start(loop.exit)

    def _loop_label(self, node: ast.Break | ast.Continue) -> BasicBlock:
        if not self._loops:
            raise self.error(f"'{type(node).__name__.lower()}' outside loop", node)
        return self._loops[-1].exit if isinstance(node, ast.Break) else self._loops[-1].next

    def _break(self, node: ast.Break | ast.Continue) -> None:
        self._release_locks(within_loops=len(self._loops))
        self.jump(self._loop_label(node))

    _continue = _break

    def _with(self, node: ast.With) -> None:
        for item in node.items:
            self._locks.append((len(self._loops), locks.acquire(self, item)))
        self.body(node.body)
        self.place = self.place_of(node)
        for _ in node.items:
            locks.release(self, self._locks.pop()[1])

    def _release_locks(self, within_loops: int) -> None:
        """On the way out of their with statements."""
        for loops, number in reversed(self._locks):
            if loops >= within_loops:
                locks.release(self, number)

    def _assert(self, node: ast.Assert) -> None:
        holds = BasicBlock()
        self.branch(node.test, True, holds)
        text.raise_(self, AssertionError, [node.msg] if node.msg else [])
        self.start(holds)

    def _raise(self, node: ast.Raise) -> None:
        if node.exc is None or node.cause:
            raise self.error(unsupported("re-raising and 'raise from'", "raise a new exception"))
        call = node.exc if isinstance(node.exc, ast.Call) else ast.Call(node.exc, [], [])
        meaning = self.meaning(call.func)
        kind = meaning.value if isinstance(meaning, HostObject) else None
        if not (isinstance(kind, type) and issubclass(kind, Exception)) or call.keywords:
            raise self.error(
                "a kernel raises an exception class with positional arguments: raise ValueError(...)"
            )
        if issubclass(kind, StopIteration):  # no future can carry one
            raise self.error("a kernel cannot raise StopIteration; return, or raise another exception")
        text.raise_(self, kind, call.args)

    # Functions

    def _functiondef(self, node: ast.FunctionDef) -> None:
        function = self.inner_function(node)
        if self.scope.meanings.get(node.name) is not function:
            self.move(self._variable(ast.copy_location(ast.Name(node.name), node)), function)

    def inner_function(self, node: ast.FunctionDef | ast.Lambda) -> Constant:
        name = node.name if isinstance(node, ast.FunctionDef) else "<lambda>"
        if isinstance(node, ast.FunctionDef) and node.decorator_list:
            raise self.error(unsupported("decorators on functions inside kernels", "define it without one"))
        declared = self.scope.meanings.get(name)
        constant = declared if isinstance(declared, Constant) else Constant(self.new_function(name, node))
        function: ir.Function = constant.value
        holders = [
            holder
            for free in Names.of(node).free - {name}
            if (holder := self.scope.holder(free))
            and not holder.runs_once
            and not isinstance(holder.meanings[free], HostObject)
        ]
        if holders:
            function.outer = max(holders, key=lambda holder: holder.depth).function  # the first to end
        declare_parameters(
            function, node, [self._default(function, default) for default in defaults_of(node)]
        )
        self.surroundings.define(function, node, self.scope)
        return constant

    def new_function(self, name: str, node: ast.FunctionDef | ast.Lambda) -> ir.Function:
        return ir.Function(name, self.place_of(node), self.function.wraps, self.function.hidden)

    def _default(self, function: ir.Function, node: ast.expr | None) -> Operand | None:
        value = self.narrowed(self.value(node)) if node else None
        if not isinstance(value, Variable) or value.is_fixed:
            return value
        # There is one slot for it, however often the definition runs.
        if self._loops or not self.scope.runs_once:
            what = "computed defaults for functions defined in loops or helpers"
            raise self.error(unsupported(what, "pass the value as an argument"), node)
        self.function.has_cells = True
        slot = Variable(f"a default of {function.name}", is_global=True)
        self.move(slot, value)
        return slot
