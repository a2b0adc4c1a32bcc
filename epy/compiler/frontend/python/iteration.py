"""Loops. range, enumerate, zip, reversed and generators become plain jumps, with nothing on the heap."""

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from epy.compiler import ir
from epy.compiler.bindings import is_wide
from epy.compiler.frontend.python import closures, operators
from epy.compiler.frontend.python.builder import Builder, Evaluated, Item, LoopTargets
from epy.compiler.frontend.python.members import defines
from epy.compiler.frontend.python.reductions import reductions_in
from epy.compiler.frontend.python.refusals import unsupported
from epy.compiler.frontend.python.scopes import HostObject, stored_names
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.compiler.prange import prange
from epy.machine.faults import Fault
from epy.machine.values import RECORDS, SEQUENCES, Tag

# Fetches the next item, or goes to the label.
Advance = Callable[[BasicBlock], Item]
# Puts each item in the variable, if there is one, and runs the body for it.
Run = Callable[[Variable | None, BasicBlock], contextlib.AbstractContextManager[Item]]


def _called(builder: Builder, node: ast.expr) -> object:
    if not isinstance(node, ast.Call) or any(isinstance(argument, ast.Starred) for argument in node.args):
        return None
    meaning = builder.meaning(node.func)
    return meaning.value if isinstance(meaning, HostObject) else None


def is_lazy(builder: Builder, node: ast.expr) -> bool:
    """Whether the node can be looped over without an object."""
    called = _called(builder, node)
    return isinstance(node, ast.GeneratorExp) or any(called is lazy for lazy in (enumerate, zip, reversed))


def is_range(builder: Builder, node: ast.expr) -> bool:
    return any(_called(builder, node) is own for own in (range, prange))


def as_index(builder: Builder, operand: Operand) -> Operand:
    """An int that later assignments leave alone."""
    if operators.int_literal(operand) is not None:
        operand = builder.narrowed(operand)
        if not is_wide(operators.int_literal(operand)):
            return operand
    if isinstance(operand, Variable) and not operand.name:
        builder.do(ir.Convert("index", operand), operand)
        return operand
    return builder.op(ir.Convert("index", operand))


def range_bounds(builder: Builder, args: list[ast.expr]) -> list[Operand]:
    if not 1 <= len(args) <= 3:
        raise builder.error(f"range() takes 1 to 3 arguments, not {len(args)}")
    given = [as_index(builder, operand) for operand in builder.values(args)]
    return [Constant(0), *given, Constant(1)] if len(given) == 1 else [*given, Constant(1)][:3]


def _before(builder: Builder, index: Operand) -> Operand:
    if (literal := operators.int_literal(index)) is not None:
        return Constant(literal - 1)
    return builder.op(ir.BinaryOp("-", index, Constant(1), counts=True))


def _counted(builder: Builder, node: ast.expr) -> list[Operand] | None:
    """The start, stop and step of a range that needs no object."""
    if not isinstance(node, ast.Call) or node.keywords:
        return None
    if is_range(builder, node):
        return range_bounds(builder, node.args)
    match node.args:
        case [ast.Call(_, [_] | [_, _], []) as inner] if (
            _called(builder, node) is reversed and _called(builder, inner) is range
        ):
            start, stop, _ = range_bounds(builder, inner.args)
            return [*(_before(builder, end) for end in (stop, start)), Constant(-1)]
    return None


def _count(builder: Builder, bounds: list[Operand], reductions: dict[Variable, str] | None = None) -> Run:
    start, stop, step = bounds

    @contextlib.contextmanager
    def run(variable: Variable | None, again: BasicBlock) -> Iterator[Item]:
        counter, top, done, place = variable or Variable(), BasicBlock(), BasicBlock(), builder.place
        if known := operators.int_literal(step):
            builder.test(ir.Compare("<" if known > 0 else ">", start, stop), False, done)
        else:
            builder.test(ir.RangeIsEmpty(*bounds), True, done)
        builder.move(counter, start)
        builder.start(top)
        yield counter
        builder.place = place
        builder.start(again)
        builder.test(ir.NextInRange(counter, stop, step, reductions), True, top)
        builder.start(done)

    return run


def _table(node: ast.expr) -> Any:
    """The value of an int literal that fits, or of a tuple of such values. Otherwise None."""
    match node:
        case ast.Constant(int(number)) if type(number) is int and not is_wide(number):
            return number
        case ast.UnaryOp(ast.USub(), ast.Constant() as positive) if (number := _table(positive)) is not None:
            return -number
        case ast.Tuple(parts) if None not in (items := tuple(map(_table, parts))):
            return items
    return None


def _sequence(builder: Builder, node: ast.expr, use: ir.Use = "iterator") -> Operand:
    # The host sends a table such as (-1, 0, 1) once, so that an outer loop need not build it in every iteration.
    if isinstance(node, ast.Tuple | ast.List) and (table := _table(ast.Tuple(node.elts))):
        return builder.surroundings.literal(table)
    sequence = builder.iterable(
        builder.held(builder.value(node)), use, is_spent=not isinstance(node, Evaluated)
    )
    tags = SEQUENCES | RECORDS if builder.function.meets_records else SEQUENCES
    builder.do(ir.RequireIterable(sequence, tags, Fault.NOT_A_SEQUENCE))
    return sequence


def _fetch(
    builder: Builder, sequence: Operand, position: Variable, item: Variable, target: BasicBlock
) -> None:
    builder.test(ir.NextItem(sequence, position), True, target, item)


def _walk(builder: Builder, sequence: Operand) -> Run:
    @contextlib.contextmanager
    def run(variable: Variable | None, again: BasicBlock) -> Iterator[Item]:
        item, top, place = variable or Variable(), BasicBlock(), builder.place
        position = builder.op(ir.Move(Constant(0)))
        builder.jump(again)
        builder.start(top)
        yield item
        builder.place = place
        builder.start(again)
        _fetch(builder, sequence, position, item, top)

    return run


def _advance(builder: Builder, node: ast.expr) -> Advance:
    called = _called(builder, node)
    if called is enumerate or called is zip or called is reversed:
        assert isinstance(node, ast.Call)
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        if called is enumerate and 1 <= len(node.args) <= 2 - len(keywords) and set(keywords) <= {"start"}:
            return _enumerate(builder, *node.args, *keywords.values())
        if called is zip and node.args and set(keywords) <= {"strict"}:
            return _zip(builder, node.args, keywords.get("strict"))
        if called is reversed and len(node.args) == 1 and not keywords:
            return _reversed(builder, _sequence(builder, node.args[0], "reversible"))
        raise builder.error(f"wrong arguments for {ast.unparse(node.func)}()", node)
    sequence, position = _sequence(builder, node), builder.op(ir.Move(Constant(0)))

    def advance(done: BasicBlock) -> Item:
        item, fetched = Variable(), BasicBlock()
        _fetch(builder, sequence, position, item, fetched)
        builder.jump(done)
        builder.start(fetched)
        return item

    return advance


def _enumerate(builder: Builder, node: ast.expr, start: ast.expr | None = None) -> Advance:
    inner, counter = _advance(builder, node), Variable()
    first = as_index(builder, builder.value(start)) if start else Constant(0)
    builder.move_last(counter, _before(builder, first))

    def advance(done: BasicBlock) -> Item:
        item = inner(done)
        builder.do(ir.BinaryOp("+", counter, Constant(1), counts=True), counter)
        return [counter, item]

    return advance


def _zip(builder: Builder, nodes: list[ast.expr], strict: ast.expr | None) -> Advance:
    inners = [_advance(builder, node) for node in nodes]
    is_strict = builder.held(builder.value(strict)) if strict else None

    def advance(done: BasicBlock) -> Item:
        if is_strict is None:
            return [inner(done) for inner in inners]
        first_ended, uneven, fetched = BasicBlock(), BasicBlock(), BasicBlock()
        items = [inners[0](first_ended), *(inner(uneven) for inner in inners[1:])]
        builder.jump(fetched)
        builder.start(first_ended)
        builder.test(ir.Truth(is_strict), False, done)
        for inner in inners[1:]:
            ended = BasicBlock()
            inner(ended)
            builder.jump(uneven)
            builder.start(ended)
        builder.jump(done)
        builder.start(uneven)
        builder.test(ir.Truth(is_strict), False, done)
        builder.fail(Fault.UNEVEN_ZIP)
        builder.start(fetched)
        return items

    return advance


def _reversed(builder: Builder, sequence: Operand) -> Advance:
    position = builder.op(ir.intrinsic("length", sequence))

    def advance(done: BasicBlock) -> Item:
        builder.test(ir.Compare("<", Constant(0), position), False, done)
        builder.test(ir.Compare("<=", position, builder.op(ir.intrinsic("length", sequence))), False, done)
        builder.do(ir.BinaryOp("-", position, Constant(1), counts=True), position)
        return builder.op(ir.GetItem(sequence, [position]))

    return advance


def _generate(builder: Builder, node: ast.GeneratorExp) -> Run:
    """The loop's body goes inside the generator's own loops."""
    home = builder.scope

    @contextlib.contextmanager
    def run(_: Variable | None, again: BasicBlock) -> Iterator[Item]:
        user, builder.scope = builder.scope, home
        with _produced(builder, node) as item:
            builder.scope = user
            yield item
            builder.start(again)
        builder.scope = user

    return run


def _open(builder: Builder, node: ast.expr) -> Run:
    """Evaluates what is to be looped over."""
    if isinstance(node, ast.GeneratorExp):
        return _generate(builder, node)
    if bounds := _counted(builder, node):
        return _count(builder, bounds)
    if not is_lazy(builder, node):
        return _walk(builder, _sequence(builder, node))
    advance = _advance(builder, node)

    @contextlib.contextmanager
    def run(_: Variable | None, again: BasicBlock) -> Iterator[Item]:
        done, place = BasicBlock(), builder.place
        builder.start(again)
        yield advance(done)
        builder.place = place
        builder.jump(again)
        builder.start(done)

    return run


@contextlib.contextmanager
def _bound(
    builder: Builder, run: Run, target: ast.expr, again: BasicBlock, reassigned: set[str]
) -> Iterator[None]:
    # A plain local can be the loop's own counter, which saves a move in every iteration.
    own = builder.meaning(target) if isinstance(target, ast.Name) and target.id not in reassigned else None
    variable = own if isinstance(own, Variable) and not own.is_global else None
    with run(variable, again) as item:
        if item is not variable:
            builder.assign(target, item)
        yield


def _pairs(builder: Builder, node: ast.expr) -> Run:
    """For what may be a dict's items, whose keys and values then need no tuple."""
    source, position = _sequence(builder, node), builder.op(ir.Move(Constant(0)))

    @contextlib.contextmanager
    def run(_: Variable | None, again: BasicBlock) -> Iterator[Item]:
        done, other, fetched, top = (BasicBlock() for _ in range(4))
        place, item, pair = builder.place, Variable(), [Variable(), Variable()]
        builder.start(again)
        builder.test(ir.HasLayout(source, functools.partial(defines, "__has_pairs__")), False, other)
        at, table = builder.call_method(source, "__place__"), builder.op(ir.GetField(source, "_table"))
        builder.test(ir.Compare("<", at, Constant(0)), True, done)
        for part, field in zip(pair, ("_keys", "_values"), strict=True):
            builder.do(ir.GetItem(builder.op(ir.GetField(table, field)), [at]), part)
        builder.jump(top)
        builder.start(other)
        _fetch(builder, source, position, item, fetched)
        builder.jump(done)
        builder.start(fetched)
        builder.do(ir.CheckLength(items := builder.iterable(item, "items"), 2))
        for index, part in enumerate(pair):
            builder.do(ir.GetItem(items, [Constant(index)]), part)
        builder.start(top)
        yield [*pair]
        builder.place = place
        builder.jump(again)
        builder.start(done)

    return run


def _open_for(builder: Builder, node: ast.expr, target: ast.expr) -> Run:
    match node, target:
        case ast.Call(ast.Attribute(_, "items"), [], []), ast.Tuple([_, _] as parts):
            if not any(isinstance(part, ast.Starred) for part in parts):
                return _pairs(builder, node)
    return _open(builder, node)


def for_loop(builder: Builder, node: ast.For, loop: LoopTargets) -> contextlib.AbstractContextManager[None]:
    if _called(builder, node.iter) is prange and (bounds := _counted(builder, node.iter)):
        run = _count(builder, bounds, reductions_in(builder, node.body))
    else:
        run = _open_for(builder, node.iter, node.target)
    return _bound(builder, run, node.target, loop.next, stored_names(node.body))


def each(
    builder: Builder,
    node: ast.expr,
    consume: Callable[[Operand], None],
    stop: BasicBlock | None = None,
    prepare: Callable[[], None] = lambda: None,
) -> None:
    """Emits `consume` for every item of an iterable or of a generator expression. It may jump to `stop`.

    `prepare` comes between the iterable and its first item, which is when Python evaluates later arguments.
    """
    if isinstance(node, ast.GeneratorExp):
        with _produced(builder, node, stop, prepare) as produced:
            consume(produced)
        return
    run = _open(builder, node)
    prepare()
    with run(None, BasicBlock()) as item:
        consume(builder.built(item))
    if stop:
        builder.start(stop)


def comprehension(
    builder: Builder, node: ast.ListComp | ast.SetComp, consume: Callable[[Operand], None]
) -> None:
    with _produced(builder, node) as item:
        consume(item)


def dict_comprehension(builder: Builder, node: ast.DictComp, result: Operand) -> None:
    with _clauses(builder, node):
        key, value = builder.values([node.key, node.value])
        builder.do(ir.SetItem(value, result, [key]))


@contextlib.contextmanager
def _produced(
    builder: Builder,
    node: ast.GeneratorExp | ast.ListComp | ast.SetComp,
    stop: BasicBlock | None = None,
    prepare: Callable[[], None] = lambda: None,
) -> Iterator[Operand]:
    with _clauses(builder, node, stop, prepare):
        yield builder.value(node.elt)


@contextlib.contextmanager
def _clauses(
    builder: Builder,
    node: ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp,
    stop: BasicBlock | None = None,
    prepare: Callable[[], None] = lambda: None,
) -> Iterator[None]:
    outer = builder.scope
    with contextlib.ExitStack() as loops:
        for clause in node.generators:
            if clause.is_async:
                raise builder.error(unsupported("async comprehensions", "use a plain one"), node)
            run, again = _open_for(builder, clause.iter, clause.target), BasicBlock()
            if builder.scope is outer:
                prepare()
                builder.scope = outer.inner()
                closures.open_comprehension(builder, node)
            names = stored_names([clause.target])
            reused = names & stored_names(other.target for other in node.generators if other is not clause)
            for name in names - set(builder.scope.meanings):
                builder.scope.meanings[name] = Variable(name, is_global=name in outer.used_inside)
                builder.function.has_cells |= name in outer.used_inside
            loops.enter_context(_bound(builder, run, clause.target, again, reused))
            for condition in clause.ifs:
                builder.branch(condition, False, again)
        inner = builder.scope
        yield
    if stop:
        builder.start(stop)
    for variable in inner.meanings.values():
        if isinstance(variable, Variable) and not variable.is_global:
            builder.do(ir.Release(variable))
    builder.scope = outer


def _append_each(builder: Builder, items: Operand, node: ast.expr) -> None:
    each(builder, node, lambda item: builder.do(ir.Append(items, item)))


def extend(builder: Builder, items: Operand, node: ast.expr) -> None:
    """One at a time, since a generator may be looking at the list. If memory runs out, it keeps none of them."""
    items = builder.held(items)
    length = builder.op(ir.intrinsic("length", items))
    _append_each(builder, items, node)
    builder.do(ir.intrinsic("extended", items, length))


def as_list(builder: Builder, node: ast.expr) -> Variable:
    """A new list of the node's items."""
    result = builder.op(ir.Build(Tag.LIST, []))
    _append_each(builder, result, node)
    return result


def as_sequence(builder: Builder, node: ast.expr) -> Operand:
    """The node's value, or a list of its items if it is no sequence."""
    return (
        as_list(builder, node)
        if is_lazy(builder, node)
        else builder.iterable(builder.value(node), "items", True)
    )
