"""Statements."""

import ast
import collections
import contextlib
from collections.abc import Sequence

from epy.compiler import ir
from epy.compiler.frontend.python import (
    classes,
    closures,
    debugging,
    exceptions,
    iteration,
    locks,
    operators,
    patterns,
    text,
)
from epy.compiler.frontend.python.builder import Item, LoopTargets
from epy.compiler.frontend.python.expressions import Expressions
from epy.compiler.frontend.python.members import class_in, class_value
from epy.compiler.frontend.python.refusals import refusal, unsupported
from epy.compiler.frontend.python.scopes import (
    Cell,
    HostObject,
    Names,
    declare_parameters,
    defaults_of,
    stored_names,
)
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.compiler.stdlib import lists
from epy.compiler.stdlib.numpy import signals
from epy.compiler.stdlib.objects import protocols
from epy.machine.faults import Fault
from epy.machine.values import ARRAYS, RECORDS, Tag


def _reads_its_target(targets: Sequence[ast.expr], sources: Sequence[ast.expr]) -> bool:
    """As `a[i] = a[i] + 1` and `np.add(a, 1, out=a)` do."""
    stored = set(map(ast.unparse, targets))
    read = (
        part for source in sources for part in ast.walk(source) if isinstance(part, ast.Subscript | ast.Name)
    )
    return bool(stored) and any(ast.unparse(part) in stored for part in read)


def _is_idle(statement: ast.stmt) -> bool:
    """So that a step does not halt there. A breakpoint halts by itself."""
    match statement:
        case ast.Global() | ast.Nonlocal() | ast.Expr(ast.Constant() | ast.Call(ast.Name("breakpoint"))):
            return True
    return False


class Statements(Expressions):
    def body(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            lower = getattr(self, f"_{type(statement).__name__.lower()}", None)
            if lower is None:
                raise self.error(refusal(statement), statement)
            self.place = self.place_of(statement)
            if self.surroundings.stepping and not self.function.hidden and not _is_idle(statement):
                debugging.before_statement(self, self.surroundings.stepping)
            lower(statement)

    def _pass(self, _: ast.stmt) -> None:
        """Declarations and imports have had their effect on the scope."""

    _global = _nonlocal = _import = _importfrom = _pass

    def _expr(self, node: ast.Expr) -> None:
        if isinstance(call := node.value, ast.Call):
            outs = [keyword.value for keyword in call.keywords if keyword.arg == "out"]
            if _reads_its_target(outs, call.args):
                self.function.updates.add(self.place)
        if not isinstance(node.value, ast.Constant):
            self.item(node.value)

    def _return(self, node: ast.Return) -> None:
        if self.scope.is_module:
            raise self.error("'return' outside function")
        result = self.value(node.value) if node.value else Constant(None)
        result = self.held(result) if self.exits else result
        self.leave_blocks(0, lambda: self.finish(result))

    # Assignment

    def _variable(self, node: ast.Name) -> Variable | Cell:
        holder = self.scope.holder(node.id)
        meaning = (
            holder.meanings[node.id] if holder else self.surroundings.resident(self.scope.host_name(node.id))
        )
        if isinstance(meaning, Variable | Cell):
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
                variable, value = self._variable(target), self.built(item)
                self.store_cell(variable, value) if isinstance(variable, Cell) else self.move_last(
                    variable, value
                )
            case ast.Tuple(parts) | ast.List(parts):
                self._unpack(parts, item)
            case ast.Subscript():
                self._store(target, self.before(self.built(item), [target]))
            case ast.Attribute(owner, name):
                self._store_attribute(self.before(self.built(item), [owner]), self.value(owner), name)
            case _:
                raise self.error(refusal(target), target)

    def _unpack(self, targets: list[ast.expr], item: Item) -> None:
        item = self._steady(item, stored_names(targets))
        if any(isinstance(target, ast.Starred) for target in targets):
            return self._unpack_starred(targets, self.iterable(self.built(item), "items"))
        if not isinstance(item, list) or len(item) != len(targets):
            sequence = self.iterable(self.built(item), "items")
            self.do(ir.CheckLength(sequence, len(targets)))
            if all(isinstance(target, ast.Name) for target in targets):
                for position, target in enumerate(targets):
                    self.assign(target, self.op(ir.GetItem(sequence, [Constant(position)])))
                return
            item = [self.op(ir.GetItem(sequence, [Constant(position)])) for position in range(len(targets))]
        for target, part in zip(targets, item, strict=True):
            self.assign(target, part)

    def _unpack_starred(self, targets: list[ast.expr], items: Operand) -> None:
        star, *others = [
            position for position, target in enumerate(targets) if isinstance(target, ast.Starred)
        ]
        if others:
            raise self.error("multiple starred expressions in assignment", targets[others[0]])
        after = len(targets) - 1 - star
        rest = self.call_library(protocols.starred_part, items, Constant(star), Constant(after))
        parts = [self.op(ir.GetItem(items, [Constant(index)])) for index in (*range(star), *range(-after, 0))]
        for target, part in zip(targets, [*parts[:star], rest, *parts[star:]], strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, part)

    def _store_attribute(self, value: Operand, owner: Operand, name: str) -> None:
        def of_record() -> Operand:
            return self.nothing_from(ir.SetAttribute(owner, name, [value]))

        if name in ir.PARTS:
            self.by_kind(owner, of_record, lambda: self._store_part(value, owner, name))
        else:
            of_record()

    def _store_part(self, value: Operand, array: Operand, part: str) -> Operand:
        self.require(array, ARRAYS, Fault.BAD_CALL, f"only an array's .{part} can be assigned")
        return self.call_library(signals.set_part, array, Constant(True if part == "imag" else None), value)

    def _suited(self, value: Operand, container: Operand) -> Operand:
        element = operators.as_element(value)
        return value if element is value else self.by_tag(container, {ARRAYS: lambda: element}, lambda: value)

    def _store_slice(self, place: ir.Slice, value: Operand, updates: bool = False) -> None:
        """If it `updates`, the value was read from there and changed in place."""
        done = BasicBlock()
        if self.function.meets_records:
            with self.if_tag(place.container, *RECORDS):
                bounds = self.op(ir.LateCall(protocols.bounds, place.operands[1:]))
                self.do(ir.SetItem(value, place.container, [bounds]))
                self.jump(done)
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
        if _reads_its_target([own for own in node.targets if isinstance(own, ast.Subscript)], [node.value]):
            self.function.updates.add(self.place)
        if node in self.scope.classes and isinstance(node.value, ast.Call):
            maker = self.meaning(node.value.func)
            if isinstance(maker, HostObject) and maker.value is collections.namedtuple:
                return self._name_class(
                    node, min(stored_names(node.targets)), class_value(classes.named_tuple(self, node.value))
                )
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
            self._variable(target)
            self.assign(target, updated(self.before(self.value(target), [node.value])))
        elif isinstance(target, ast.Attribute):
            owner = self.before(self.value(target.value), [node.value])
            self._store_attribute(updated(self.attribute_of(owner, target)), owner, target.attr)
        elif not isinstance(target, ast.Subscript):
            raise self.error(refusal(target), target)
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
                    self.value(target)
                    if isinstance(variable, Cell):
                        self.store_cell(variable, self.op(ir.Unbind()))
                    else:
                        self.do(ir.Unbind(), variable)
                case ast.Tuple(parts) | ast.List(parts):
                    pending[:0] = parts
                case ast.Subscript(container, index):
                    bounds = self.slice_parts(target)
                    items, *rest = self.values(bounds or [container, index])
                    done = BasicBlock()
                    with self.if_tag(items, *RECORDS):
                        key = self.op(ir.LateCall(protocols.bounds, rest)) if bounds else rest[0]
                        self.op(ir.LateCall(protocols.delete_item, [items, key]))
                        self.jump(done)
                    self.require(items, [Tag.LIST], Fault.IMMUTABLE)
                    self.call_library(lists.delete_slice if bounds else lists.delete_item, items, *rest)
                    self.start(done)
                case ast.Attribute(owner, name):
                    self.do(ir.SetAttribute(self.value(owner), name, []))

    # Control

    def _if(self, node: ast.If) -> None:
        otherwise, end = BasicBlock(), BasicBlock()
        match node.body:
            case [ast.Break() | ast.Continue() as only] if not node.orelse and not self.exits:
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
        self.loops.append(loop)
        self.body(statements)
        self.loops.pop()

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
        if not self.loops:
            raise self.error(f"'{type(node).__name__.lower()}' outside loop", node)
        return self.loops[-1].exit if isinstance(node, ast.Break) else self.loops[-1].next

    def _break(self, node: ast.Break | ast.Continue) -> None:
        target = self._loop_label(node)
        self.leave_blocks(len(self.loops), lambda: self.jump(target))

    _continue = _break

    def _with(self, node: ast.With) -> None:
        with contextlib.ExitStack() as blocks:
            for item in node.items:
                blocks.enter_context(
                    (locks.locked if locks.is_lock(self, item) else exceptions.managed)(self, item)
                )
            self.body(node.body)

    def _try(self, node: ast.Try) -> None:
        exceptions.try_statement(self, node, self.body)

    def _match(self, node: ast.Match) -> None:
        subject, end = self.op(ir.Move(self.value(node.subject))), BasicBlock()
        for case in node.cases:
            patterns.match_case(self, case, subject, other := BasicBlock())
            self.body(case.body)
            self.jump(end)
            self.start(other)
        self.start(end)

    def _assert(self, node: ast.Assert) -> None:
        holds = BasicBlock()
        self.branch(node.test, True, holds)
        text.raise_(self, AssertionError, [node.msg] if node.msg else [])
        self.start(holds)

    def _raise(self, node: ast.Raise) -> None:
        exceptions.raise_statement(self, node)

    # Functions and classes

    def _classdef(self, node: ast.ClassDef) -> None:
        self._name_class(node, node.name, classes.define_class(self, node, self.inner_function))

    def _name_class(self, node: ast.stmt, name: str, kind: Constant) -> None:
        if node in self.scope.classes:
            self.scope.meanings[name] = kind
        else:
            self.assign(ast.copy_location(ast.Name(name), node), kind)

    def _functiondef(self, node: ast.FunctionDef) -> None:
        decorators = [self.held(decorator) for decorator in self.values(node.decorator_list)]
        function = self.inner_function(node)
        for decorator in reversed(decorators):
            function = self.call(decorator, [function])
        if self.scope.meanings.get(node.name) is not function:
            self.assign(ast.copy_location(ast.Name(node.name), node), function)

    def inner_function(self, node: ast.FunctionDef | ast.Lambda) -> Operand:
        name = node.name if isinstance(node, ast.FunctionDef) else "<lambda>"
        declared = self.scope.meanings.get(name)
        constant = declared if isinstance(declared, Constant) else Constant(self.new_function(name, node))
        function: ir.Function = constant.value
        shared = [
            (holder, meaning)
            for free in sorted(Names.of(node).free)
            if (holder := self.scope.holder(free))
            and not isinstance(meaning := holder.meanings[free], HostObject)
            and meaning is not constant
            and not class_in(meaning)
        ]
        cells = list(dict.fromkeys(meaning.layout for _, meaning in shared if isinstance(meaning, Cell)))
        holders = [
            holder for holder, meaning in shared if not holder.runs_once and not isinstance(meaning, Cell)
        ]
        if holders:
            function.outer = max(holders, key=lambda holder: holder.depth).function  # the first to end
        defaults = [self._default(function, default) for default in defaults_of(node)]
        declare_parameters(function, node, defaults)
        own = {
            at: value
            for at, value in enumerate(defaults)
            if isinstance(value, Variable) and not value.is_global
        }
        if not cells and not own:
            self.surroundings.define(function, node, self.scope)
            return constant
        if holders:
            what = (
                f"functions that use both variables of {holders[0].function.name}() and values of their own"
            )
            raise self.error(unsupported(what, "pass those as arguments"), node)
        closure, begin = closures.close_over(self, function, cells, own)
        self.surroundings.define(function, node, self.scope, begin)
        return closure

    def new_function(self, name: str, node: ast.FunctionDef | ast.Lambda) -> ir.Function:
        function = ir.Function(name, self.place_of(node), self.function.wraps, self.function.hidden)
        function.meets_records = self.function.meets_records
        return function

    def _default(self, function: ir.Function, node: ast.expr | None) -> Operand | None:
        value = self.narrowed(self.value(node)) if node else None
        if not isinstance(value, Variable) or value.is_fixed:
            return value
        if self.loops or not self.scope.runs_once:  # each time, the definition makes a closure with its own
            return self.op(ir.Move(value))
        self.function.has_cells = True
        slot = Variable(f"a default of {function.name}", is_global=True)
        self.move(slot, value)
        return slot
