"""Expressions."""

import ast
import enum
import functools
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from epy.compiler import ir
from epy.compiler.bindings import is_table
from epy.compiler.bounded_text import interpolated
from epy.compiler.errors import CompileError
from epy.compiler.frontend.python import (
    arrays,
    builtins,
    channels,
    copies,
    displays,
    generators,
    iteration,
    messages,
    methods,
    numerics,
    objects,
    operators,
    table,
    text,
)
from epy.compiler.frontend.python.builder import BOUND, Builder, Evaluated, Item
from epy.compiler.frontend.python.dtypes import dtype_value
from epy.compiler.frontend.python.members import class_in
from epy.compiler.frontend.python.refusals import refusal, unsupported
from epy.compiler.frontend.python.scopes import Cell, HostObject, Meaning
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.compiler.layouts import is_record, is_record_class
from epy.compiler.numpy_rules.subscripts import Part
from epy.compiler.numpy_rules.ufuncs import COMPARISONS
from epy.compiler.stdlib import lists, scalars
from epy.compiler.stdlib.objects import protocols
from epy.compiler.stdlib.primitives import Primitive, refuse
from epy.compiler.types import UINT
from epy.machine.faults import Fault
from epy.machine.values import ARRAYS, MAX_DIMENSIONS, RECORDS, Tag

__all__ = [
    "Expressions",
    "arrays",
    "channels",
    "copies",
    "messages",
    "numerics",
]  # importing these fills in the table

_UNARY: dict[type[ast.unaryop], ir.UnarySymbol] = {ast.USub: "-", ast.UAdd: "+", ast.Invert: "~"}


def _part(node: ast.expr) -> Part:
    """Any slice is "stepped" here."""
    match node:
        case ast.Slice():
            return "stepped"
        case ast.Constant(None) | ast.Name("newaxis") | ast.Attribute(_, "newaxis"):
            return "new"
    return "..." if isinstance(node, ast.Constant) and node.value is Ellipsis else "index"


def _bounds_of(node: ast.Slice) -> list[ast.expr]:
    return [part or table.NONE for part in (node.lower, node.upper, node.step)]


@dataclass
class Indexing:
    """`a[i]`, `a[i, j]`, or if chained, `a[i][j]`."""

    container: ast.expr
    indexes: list[ast.expr]
    chained: bool


_FOLDED = {"math.gcd": scalars.common_divisor, "math.hypot": scalars.norm}
_OF_NUMBERS = ("complex", "divmod", "pow", "range", "round")  # which take starred arguments, as `math` does


class Expressions(Builder):
    @abstractmethod
    def inner_function(self, node: ast.FunctionDef | ast.Lambda) -> Operand: ...

    def item(self, node: ast.expr) -> Item:
        lower = getattr(self, f"_{type(node).__name__.lower()}", None)
        if lower is None:
            raise self.error(refusal(node), node)
        outer, self.place = self.place, self.place_of(node)
        result: Item = lower(node)
        self.place = outer
        return result

    # Names

    def meaning(self, node: ast.expr) -> Meaning | None:
        attributes: list[str] = []
        base = node
        while isinstance(base, ast.Attribute):
            attributes.insert(0, base.attr)
            base = base.value
        if not isinstance(base, ast.Name):
            return None
        place, holder = self.place_of(node), self.scope.holder(base.id)
        name = None if holder else self.scope.host_name(base.id)
        meaning = holder.meanings[base.id] if holder else None
        if name:
            meaning = self.surroundings.host_meaning(name, self.function, place)
        is_member = False  # of an enum. One that is an int or a str too is no more than that on a core
        for attribute in attributes:
            is_enum = isinstance(meaning, HostObject) and isinstance(meaning.value, enum.EnumMeta)
            if isinstance(meaning, HostObject) and self.surroundings.is_read_on_host(meaning, attribute):
                name = meaning.name
            elif not name or not (
                (attribute == "py_func" and isinstance(meaning, Constant))
                or (is_member and attribute in ("name", "value"))
            ):
                return None
            is_member = is_enum
            name = name.attribute(attribute)
            meaning = self.surroundings.host_meaning(name, self.function, place)
        return meaning

    def check_bound(self, variable: Variable) -> None:
        self.require(
            variable,
            BOUND,
            Fault.UNBOUND_GLOBAL if variable.is_global else Fault.UNBOUND_LOCAL,
            variable.name,
        )

    def _evaluated(self, node: Evaluated) -> Item:
        return node.operand

    def _namedexpr(self, node: ast.NamedExpr) -> Item:
        value = self.op(ir.Move(self.value(node.value)))
        self.assign(node.target, self.op(ir.Move(value)))
        return value

    def _read(self, meaning: Meaning) -> Operand:
        if isinstance(meaning, Cell):
            value = self.op(ir.GetField(self.environments[meaning.layout], meaning.name))
            self.require(value, BOUND, Fault.UNBOUND_GLOBAL, meaning.name)
            return value
        if isinstance(meaning, HostObject) and is_table(meaning.value):
            return self.surroundings.table(self, meaning, self.function)
        if isinstance(meaning, Variable) and not meaning.is_fixed:
            self.check_bound(meaning)
        return self.surroundings.as_value(meaning, self.function.wraps, self.place)

    def _name(self, node: ast.Name) -> Item:
        meaning = self.meaning(node)
        assert meaning
        return self._read(meaning)

    def _attribute(self, node: ast.Attribute) -> Item:
        if meaning := self.meaning(node):
            return self._read(meaning)
        if parent := objects.super_of(self, node.value):
            return self.op(ir.GetAttribute(parent[0], node.attr, parent[1]))
        return self.attribute_of(self.value(node.value), node)

    def attribute_of(self, owner: Operand, node: ast.Attribute) -> Operand:
        name = node.attr

        def of_record() -> Operand:
            return self.op(ir.GetAttribute(owner, name))

        def of_array() -> Operand:
            self.require(owner, ARRAYS, Fault.NO_ATTRIBUTE, name)
            return self.op(methods.ARRAY_ATTRIBUTES[name](owner))

        if self._is_class(owner) or name not in (*ir.PARTS, *methods.ARRAY_ATTRIBUTES):
            return of_record()
        return self.by_kind(
            owner, of_record, lambda: self.op(ir.PartOf(owner, name)) if name in ir.PARTS else of_array()
        )

    @staticmethod
    def _is_class(operand: Operand) -> bool:
        return bool(class_in(operand)) or (isinstance(operand, Variable) and operand.name == "cls")

    def _known_callee(self, call: ast.Call) -> str | None:
        meaning = self.meaning(call.func)
        return table.known_name(meaning.value) if isinstance(meaning, HostObject) else None

    def has_effects(self, nodes: Iterable[ast.expr]) -> bool:
        for part in (part for node in nodes for part in ast.walk(node)):
            if isinstance(part, ast.NamedExpr | ast.Yield | ast.YieldFrom):
                return True
            if not isinstance(part, ast.Call):
                continue
            try:
                known = self._known_callee(part)
            except CompileError:
                return True  # a comprehension's variable, or an error that lowering it will report
            if not known or part.keywords or known.endswith("random.shuffle"):
                return True
        return False

    # Literals

    def _constant(self, node: ast.Constant) -> Item:
        if isinstance(node.value, str | bytes):
            return self.surroundings.literal(node.value)
        if isinstance(node.value, complex):
            return self.op(ir.MakeComplex(Constant(node.value.real), Constant(node.value.imag)))
        if node.value is Ellipsis:
            raise self.error(unsupported("ellipses (...) as values", "use None"))
        return Constant(node.value)

    def _joinedstr(self, node: ast.JoinedStr) -> Item:
        return text.f_string(self, node)

    def _list(self, node: ast.List) -> Item:
        if displays.has_star(node.elts):
            return displays.spread(self, node.elts)
        return self.op(ir.Build(Tag.LIST, self.values(node.elts)))

    def _tuple(self, node: ast.Tuple) -> Item:
        if displays.has_star(node.elts):
            return self.op(ir.Copy(displays.spread(self, node.elts), Tag.TUPLE))
        return list(self.values(node.elts))

    def _dict(self, node: ast.Dict) -> Item:
        return displays.dict_of(self, node)

    def _dictcomp(self, node: ast.DictComp) -> Item:
        iteration.dict_comprehension(self, node, result := displays.empty(self, dict))
        return result

    def _set(self, node: ast.Set | ast.SetComp) -> Item:
        return displays.set_of(self, node)

    _setcomp = _set

    def _generatorexp(self, node: ast.GeneratorExp) -> Item:
        """It goes to something that takes all its items at once. Any other has become a call."""
        return iteration.as_list(self, node)

    def _yield(self, node: ast.Yield) -> Item:
        return generators.yield_(self, self.value(node.value) if node.value else Constant(None))

    def _yieldfrom(self, node: ast.YieldFrom) -> Item:
        return generators.yield_from(self, node.value)

    def _listcomp(self, node: ast.ListComp) -> Item:
        result = self.op(ir.Build(Tag.LIST, []))
        iteration.comprehension(self, node, lambda item: self.do(ir.Append(result, item)))
        return result

    def _lambda(self, node: ast.Lambda) -> Item:
        return self.inner_function(node)

    # Operators

    def symbol(self, operator: ast.operator) -> str:
        if type(operator) not in operators.SYMBOLS:
            raise self.error(refusal(operator))
        return operators.SYMBOLS[type(operator)]

    def _binop(self, node: ast.BinOp) -> Item:
        symbol = self.symbol(node.op)
        match symbol, node.left, node.right:
            case "*", ast.List([only]), count if not isinstance(only, ast.Starred):
                return self.op(ir.Fill(*self.values([only, count])))
            case "*", count, ast.List([only]) if not isinstance(only, ast.Starred):
                return self.op(ir.Fill(*reversed(self.values([count, only]))))
            case "%", ast.Constant(str() | bytes() as template), _:
                result = text.TEXT if isinstance(template, str) else frozenset([Tag.BYTES])
                return text.on_host(self, interpolated, [node.left, node.right], result, "any")
        left, right = self.values([node.left, node.right])
        return operators.binary(self, symbol, left, right)

    def _unaryop(self, node: ast.UnaryOp) -> Item:
        if isinstance(node.op, ast.Not):
            return self._compare(node)
        operand = self.value(node.operand)
        if (
            isinstance(operand, Constant)
            and type(operand.value) in (int, float)
            and isinstance(node.op, ast.USub)
        ):
            return Constant(-operand.value)
        return self.op(ir.UnaryOp(_UNARY[type(node.op)], operand))

    def _compare(self, node: ast.expr) -> Item:
        is_plain = isinstance(node, ast.Compare) and not self._is_about_dtypes(node)
        if not (
            is_plain
            and isinstance(node, ast.Compare)
            and all(type(op) in operators.SYMBOLS for op in node.ops)
        ):
            return self.truth(lambda otherwise: self.branch(node, False, otherwise))
        result, end, left = Variable(), BasicBlock(), self.before(self.value(node.left), node.comparators)
        for position, (op, part) in enumerate(zip(node.ops, node.comparators, strict=True), 1):
            right = self.before(self.value(part), node.comparators[position:])
            if len(node.ops) == 1:
                self._compare_arrays(operators.SYMBOLS[type(op)], [left, right], result, end)
            self.truth(
                functools.partial(operators.compare, self, operators.SYMBOLS[type(op)], left, right, False),
                result,
            )
            if sources := [
                operand for operand in (left, right) if isinstance(operand, Variable) or operand.type == UINT
            ]:
                self.do(ir.NumpyScalar(result, sources), result)
            if position < len(node.ops):
                self.test(ir.Truth(result), False, end)
            left = right
        self.start(end)
        return result

    def _compare_arrays(
        self, symbol: str, operands: list[Operand], result: Variable, end: BasicBlock
    ) -> None:
        """Where one is an array or a record, makes the result and goes to `end`."""
        for operand in operands:
            if isinstance(operand, Variable):
                with self.if_tag(operand, *ARRAYS):
                    self.do(
                        ir.Elementwise(COMPARISONS[symbol], [*map(operators.as_element, operands)]), result
                    )
                    self.jump(end)
            if isinstance(operand, Variable) and not self.function.hidden:
                with self.if_tag(operand, *RECORDS):
                    self.do(ir.Compared(symbol, *operands), result)
                    self.jump(end)

    def _is_attribute(self, node: ast.expr, name: str) -> bool:
        """Of what should be an array on the core."""
        if not isinstance(node, ast.Attribute) or getattr(node.value, "id", None) == "self":
            return False
        return node.attr == name and not self.meaning(node)

    def _is_about_dtypes(self, node: ast.Compare) -> bool:
        is_equality = len(node.ops) == 1 and isinstance(node.ops[0], ast.Eq | ast.NotEq)
        return is_equality and any(
            self._is_attribute(side, "dtype") for side in (node.left, *node.comparators)
        )

    def _boolop(self, node: ast.BoolOp) -> Item:
        result, end = Variable(), BasicBlock()
        for part in node.values[:-1]:
            self.move_last(result, self.value(part))
            self.test(ir.Truth(result), isinstance(node.op, ast.Or), end)
        self.move_last(result, self.value(node.values[-1]))
        self.start(end)
        return result

    def _ifexp(self, node: ast.IfExp) -> Item:
        result, otherwise, end = Variable(), BasicBlock(), BasicBlock()
        self.branch(node.test, False, otherwise)
        self.move_last(result, self.value(node.body))
        self.jump(end)
        self.start(otherwise)
        self.move_last(result, self.value(node.orelse))
        self.start(end)
        return result

    # Conditions

    def branch(self, node: ast.expr, when: bool, target: BasicBlock) -> None:
        outer, self.place = self.place, self.place_of(node)
        skip = BasicBlock()
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                self.branch(operand, not when, target)
            case ast.BoolOp(operator, [*early, last]):
                settles = isinstance(operator, ast.Or)
                for part in early:
                    self.branch(part, settles, target if settles == when else skip)
                self.branch(last, when, target)
                self.start(skip)
            case ast.IfExp(test, body, orelse):
                otherwise = BasicBlock()
                self.branch(test, False, otherwise)
                self.branch(body, when, target)
                self.jump(skip)
                self.start(otherwise)
                self.branch(orelse, when, target)
                self.start(skip)
            case ast.Compare(
                ast.Attribute(array) as asked, [ast.Eq() | ast.NotEq() as op], [ast.Constant(int(count))]
            ) if 0 < count <= MAX_DIMENSIONS and self._is_attribute(asked, "ndim"):
                has_ndim = ir.HasForm(methods.owner(self, array, "ndim", *ARRAYS), count)
                self.test(has_ndim, when == isinstance(op, ast.Eq), target)
            case ast.Compare(first, [comparison], [second]) if self._is_about_dtypes(node):
                self._compare_dtypes(first, second, when == isinstance(comparison, ast.Eq), target)
            case ast.Compare(first, comparisons, others):
                left = self.before(self.value(first), others)
                for position, comparison in enumerate(comparisons[:-1]):
                    right = self.before(self._comparand(comparison, others[position]), others[position + 1 :])
                    self._link(comparison, left, right, False, skip if when else target)
                    left = right
                self._last_link(comparisons[-1], left, others[-1], when, target)
                if len(comparisons) > 1:
                    self.start(skip)
            case ast.Call(_, [value, classes], []) if self._known_callee(node) == "builtins.isinstance":
                builtins.branch_isinstance(self, self.value(value), classes, when, target)
            case ast.Call(ast.Name("hasattr"), [value, ast.Constant(str(name))]) if self.function.hidden:
                self.test(
                    objects.class_defines(self.value(value), name), when, target
                )  # which inference can decide
            case _:
                tested = self.value(node)
                if not isinstance(tested, Constant):
                    self.test(ir.Truth(tested), when, target)
                elif bool(tested.value) == when:
                    self.jump(target)
        self.place = outer

    def _compare_dtypes(
        self, first: ast.expr, second: ast.expr, when_equal: bool, target: BasicBlock
    ) -> None:
        is_named = isinstance(self.meaning(second), HostObject)
        if is_named and isinstance(first, ast.Attribute) and self._is_attribute(first, "dtype"):
            array, dtype = methods.owner(self, first.value, "dtype", *ARRAYS), dtype_value(self, second)
            assert isinstance(dtype, Constant)
            self.test(ir.HasForm(array, None, dtype.value), when_equal, target)
        else:
            self.test(
                ir.Compare("==", dtype_value(self, first), dtype_value(self, second)), when_equal, target
            )

    def _comparand(self, comparison: ast.cmpop, node: ast.expr) -> Operand:
        is_searched = isinstance(comparison, ast.In | ast.NotIn) and iteration.is_lazy(self, node)
        return iteration.as_list(self, node) if is_searched else self.value(node)

    def _last_link(
        self, comparison: ast.cmpop, left: Operand, node: ast.expr, when: bool, target: BasicBlock
    ) -> None:
        is_listed = isinstance(node, ast.Tuple | ast.List | ast.Set) and not displays.has_star(node.elts)
        if not (isinstance(comparison, ast.In | ast.NotIn) and (is_listed or iteration.is_lazy(self, node))):
            self._link(comparison, left, self._comparand(comparison, node), when, target)
            return
        jumps_if_found, skip = isinstance(comparison, ast.In) == when, BasicBlock()

        def consider(candidate: Operand) -> None:
            operators.compare(self, "==", candidate, left, True, target if jumps_if_found else skip)

        if isinstance(node, ast.Tuple | ast.List | ast.Set):
            for candidate in self.values(node.elts):
                consider(candidate)
        else:
            iteration.each(self, node, consider)
        if not jumps_if_found:
            self.jump(target)
        self.start(skip)

    def _link(
        self, comparison: ast.cmpop, left: Operand, right: Operand, when: bool, target: BasicBlock
    ) -> None:
        if isinstance(comparison, ast.IsNot | ast.NotIn):
            when = not when
        if isinstance(comparison, ast.In | ast.NotIn):
            is_found = self.by_kind(
                right,
                lambda: self.op(ir.LateCall(protocols.contains, [right, left])),
                lambda: self.call_library(lists.contains, right, left),
            )
            self.test(ir.Truth(is_found), when, target)
        elif not isinstance(comparison, ast.Is | ast.IsNot):
            operators.compare(self, operators.SYMBOLS[type(comparison)], left, right, when, target)
        elif isinstance(right, Constant) and right.value is None:
            self.test(ir.HasTag(left, frozenset([Tag.NONE])), when, target)
        else:
            self.test(ir.Is(left, right), when, target)

    # Subscripts

    def indexing(self, node: ast.Subscript, later: Sequence[ast.expr] = ()) -> Indexing:
        """Takes `a[i][j]` as one step where no one can tell, so that an array's row needs no view."""
        if (
            isinstance(node.slice, ast.Tuple)
            and len(node.slice.elts) > 1
            and not displays.has_star(node.slice.elts)
        ):
            return Indexing(node.value, node.slice.elts, False)
        container, indexes = node.value, [node.slice]
        while (
            isinstance(container, ast.Subscript)
            and not isinstance(container.slice, ast.Tuple)
            and _part(container.slice) == "index"
            and not self.has_effects([indexes[0], *later])
        ):
            indexes.insert(0, container.slice)
            container = container.value
        return Indexing(container, indexes, True)

    @staticmethod
    def slice_parts(node: ast.Subscript) -> list[ast.expr] | None:
        """The container, start, stop and step."""
        return [node.value, *_bounds_of(node.slice)] if isinstance(node.slice, ast.Slice) else None

    def array_subscript(self, node: ast.Subscript, later: Sequence[ast.expr] = ()) -> ir.Subscript | None:
        """For one that only an array takes, with its operands evaluated."""
        entries = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        parts = list(map(_part, entries))
        if isinstance(node.slice, ast.Slice) or all(part == "index" for part in parts):
            return None
        if parts.count("...") > 1:
            raise self.error("an index can only have a single ellipsis ('...')", node)
        nodes = [node.value]
        for part, entry in zip(parts, entries, strict=True):
            nodes += _bounds_of(entry) if isinstance(entry, ast.Slice) else [entry] * (part == "index")
        array, *bounds = [self.before(operand, later) for operand in self.values(nodes)]
        self.require(array, ARRAYS, Fault.NOT_AN_ARRAY)
        grouped = zip(parts, ir.bounds_by_part(parts, bounds), strict=True)
        return ir.Subscript(
            array, [ir.slice_part(*own) if part == "stepped" else part for part, own in grouped], bounds
        )

    def _dimension(self, owner: Operand, index: ast.expr) -> Operand:
        """`owner.shape[index]`"""

        def of_array() -> Operand:
            self.require(owner, ARRAYS, Fault.NO_ATTRIBUTE, "shape")
            return self.op(ir.intrinsic("dimension", owner, iteration.as_index(self, self.value(index))))

        return self.by_kind(
            owner,
            lambda: self.op(ir.GetItem(self.op(ir.GetAttribute(owner, "shape")), [self.value(index)])),
            of_array,
        )

    def _subscript(self, node: ast.Subscript) -> Item:
        if isinstance(meaning := self.meaning(node.value), HostObject) and meaning.value is np.mgrid:
            return arrays.grid(self, node)
        if parts := self.slice_parts(node):
            return self.op(ir.Slice(*self.values(parts)))
        if subscript := self.array_subscript(node):
            return self.op(subscript)
        if isinstance(node.value, ast.Attribute) and self._is_attribute(node.value, "shape"):
            return self._dimension(self.before(self.value(node.value.value), [node.slice]), node.slice)
        path = self.indexing(node)
        container, *indexes = self.values([path.container, *path.indexes])
        return self.op(ir.GetItem(container, indexes, path.chained))

    # Calls

    def _call(self, node: ast.Call) -> Item:
        meaning = self.meaning(node.func)
        if isinstance(meaning, HostObject) and not (
            is_record(meaning.value) or is_record_class(meaning.value)
        ):
            return self._call_known(meaning, node)
        if meaning is None and isinstance(node.func, ast.Attribute):
            return self._call_method(node.func, node)
        callee = self.before(
            self.value(node.func), [*node.args, *(keyword.value for keyword in node.keywords)]
        )
        return self.call(callee, *displays.arguments(self, node))

    def _call_method(self, method: ast.Attribute, node: ast.Call) -> Item:
        name, lowering = method.attr, table.METHODS.get(method.attr)
        if parent := objects.super_of(self, method.value):
            return self.op(ir.CallMethod(parent[0], name, *displays.arguments(self, node), parent[1]))
        if lowering and (isinstance(method.value, ast.Constant) or not self.function.meets_records):
            return table.apply(self, lowering, name, node, method.value)
        owner = self.before(
            self.value(method.value), [*node.args, *(keyword.value for keyword in node.keywords)]
        )
        problem = f"the method .{name}() is not supported in kernels; {table.suggest(name)}"
        problem = table.mismatch(lowering, name, node, method.value) if lowering else problem

        def of_record() -> Operand:
            return self.op(ir.CallMethod(owner, name, *displays.arguments(self, node), refusal=problem))

        if not lowering or problem or self._is_class(owner):
            return of_record()
        evaluated = Evaluated(owner, method.value)
        return self.by_kind(
            owner, of_record, lambda: self.built(table.apply(self, lowering, name, node, evaluated))
        )

    def _call_known(self, callee: HostObject, node: ast.Call) -> Item:
        if callee.value is refuse:
            return self.nothing_from(ir.Refuse(ast.literal_eval(node.args[0])))
        if isinstance(callee.value, Primitive):
            return self.primitive(callee.value.make(*self.values(node.args)))
        if callee.value is object.__setattr__:
            return table.apply(self, objects.set_directly, callee.name.text, node)
        if made := objects.call_with_names(self, callee.value, node):
            return made
        lowering: Any = table.FUNCTIONS.get(known := table.known_name(callee.value) or "")
        if lowering is None:
            raise self.error(table.explain_missing(callee))
        is_starred = displays.has_star(node.args) and not node.keywords
        if known in _FOLDED and not node.keywords and (is_starred or len(node.args) != 2):
            return self.call_library(_FOLDED[known], displays.spread(self, node.args))
        if is_starred and (known.startswith("math.") or known.removeprefix("builtins.") in _OF_NUMBERS):
            return displays.call_by_count(self, lowering, callee.name.text, node)
        return table.apply(self, lowering, callee.name.text, node)
