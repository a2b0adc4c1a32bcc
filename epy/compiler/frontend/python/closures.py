"""Closures, and generator expressions that are values.

A function's inner functions share its variables through globals, which is free, unless a call of it may have to share
them with another that is still in use.
"""

import ast
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from epy.compiler import ir
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.frontend.python.members import ClassMember
from epy.compiler.frontend.python.scopes import Cell, Names, defaults_of, own_nodes, stored_names
from epy.compiler.ir import Constant, Operand, Variable
from epy.compiler.layouts import Layout, private_layout
from epy.compiler.stdlib.primitives import ABSENT

_CONSUMERS = frozenset("sum min max any all list tuple sorted set frozenset dict prod extend join".split())
# The first statements of the functions whose closures inference has found to be kept after all.
KEPT = weakref.WeakSet[ast.AST]()
SOURCE = ".0"  # the parameter of a generator expression


def is_generator(body: Sequence[ast.AST]) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(body))


def _consumed_in(node: ast.AST) -> Iterator[ast.AST]:
    """The parts that the front end loops over at once."""
    match node:
        case ast.For(_, source) | ast.comprehension(_, source) | ast.YieldFrom(source) | ast.Starred(source):
            yield source
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), [source, *rest]) if name in _CONSUMERS:
            if not (rest and name in ("min", "max")):
                yield source
        case ast.Compare(_, [*_, ast.In() | ast.NotIn()], [*_, source]):
            yield source
        case ast.AugAssign(_, ast.Add(), source):
            yield source
        case ast.Assign([ast.Tuple() | ast.List() | ast.Subscript(_, ast.Slice())], source):
            yield source


def _as_function(node: ast.GeneratorExp) -> ast.expr:
    first, *rest = node.generators
    own = ast.comprehension(first.target, ast.Name(SOURCE, ast.Load()), first.ifs, first.is_async)
    parameters = ast.arguments([], [ast.arg(SOURCE)], None, [], [], None, [])
    function = ast.Lambda(parameters, ast.YieldFrom(ast.GeneratorExp(node.elt, [own, *rest])))
    return ast.fix_missing_locations(ast.copy_location(ast.Call(function, [first.iter], []), node))


def _may_stop(node: ast.GeneratorExp, parent: ast.AST) -> bool:
    """Whether it has a `next` without a default, whose StopIteration only a real generator keeps inside."""
    calls = (part for part in ast.walk(node.elt) if isinstance(part, ast.Call) and len(part.args) == 1)
    return not isinstance(parent, ast.YieldFrom) and any(
        getattr(call.func, "id", "") == "next" for call in calls
    )


def store_generator_expressions(tree: ast.AST) -> None:
    """Turns each that is not consumed where it stands into a call of a generator function."""
    pending = [tree]
    for node in pending:  # grows meanwhile
        consumed = list(_consumed_in(node))

        def stored(part: object) -> object:
            if isinstance(part, ast.GeneratorExp) and (part not in consumed or _may_stop(part, node)):  # noqa: B023
                return _as_function(part)
            return part

        for name, value in ast.iter_fields(node):
            setattr(node, name, list(map(stored, value)) if isinstance(value, list) else stored(value))
        pending += ast.iter_child_nodes(node)


def _used_at_once(call: ast.Call) -> list[ast.AST]:
    """For the arguments it is a guess, which inference checks."""
    return [call.func, *call.args, *(keyword.value for keyword in call.keywords)]


def _may_outlive(everything: list[ast.AST]) -> bool:
    """Whether one of the functions among the nodes may."""
    inner = [node for node in everything if isinstance(node, ast.FunctionDef | ast.Lambda)]
    defined = {node.name for node in inner if isinstance(node, ast.FunctionDef)}
    at_once = {part for node in everything if isinstance(node, ast.Call) for part in _used_at_once(node)}
    return bool(inner) and (
        any(isinstance(node, ast.Yield | ast.YieldFrom) for node in everything)
        or not all(
            isinstance(default, ast.Constant | None) for node in inner for default in defaults_of(node)
        )
        or any(
            node.decorator_list if isinstance(node, ast.FunctionDef) else node not in at_once
            for node in inner
        )
        or any(
            isinstance(node, ast.Name) and node.id in defined and node not in at_once for node in everything
        )
    )


def needs_heap_cells(builder: Builder, body: Sequence[ast.AST], names: Names) -> bool:
    """Whether an inner function may outlive a call, or a call may begin while another is under way."""
    if not names.used_inside or builder.scope.is_module:
        return False
    name, everything = builder.function.name, [part for statement in body for part in ast.walk(statement)]
    if any(isinstance(node, ast.ClassDef) for node in everything):
        return False
    if builder.keeps_cells:
        return True
    is_recursive = name in names.free or any(getattr(node, "attr", None) == name for node in everything)
    return (
        is_recursive
        or bool(builder.environments)
        or (not builder.scope.runs_once and _may_outlive(everything))
    )


def open_cells(builder: Builder, names: Iterable[str], values: Mapping[str, Operand]) -> None:
    """Makes the record that has those variables of the scope in hand."""
    layout = private_layout("cells", {})
    builder.environments[layout] = builder.op(ir.NewRecord(layout, [], frozenset(values)))
    for name in names:
        builder.scope.meanings[name] = cell = Cell(layout, name)
        layout.offset_of(name)
        if name in values:
            builder.store_cell(cell, values[name])


def open_comprehension(
    builder: Builder, node: ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp
) -> None:
    own = stored_names(clause.target for clause in node.generators)
    if not own & builder.scope.used_inside:
        return
    shared = own & Names([node]).used_inside
    if shared and (builder.environments or builder.keeps_cells or _may_outlive(list(ast.walk(node)))):
        open_cells(builder, sorted(shared), {})


def close_over(
    builder: Builder, function: ir.Function, layouts: Sequence[Layout], defaults: Mapping[int, Operand]
) -> tuple[Operand, Callable[[Builder], None]]:
    """A record that calls the function with those records of cells, and with those defaults by position.

    Also what the function must begin with.
    """
    layout = private_layout("function", {"__call__": ClassMember("method", Constant(function))})
    closure, own = builder.op(ir.NewRecord(layout, [])), Variable("<closure>")
    for position, cells in enumerate(layouts):
        builder.do(ir.SetField(builder.environments[cells], closure, f"cells {position}"))
    optional = [function.parameters[position] for position in defaults]
    for parameter, value in zip(optional, defaults.values(), strict=True):
        parameter.default = ABSENT
        builder.do(ir.SetField(value, closure, parameter.variable.name))
    function.parameters.insert(0, ir.Parameter(own, by_name=False))

    def begin(inner: Builder) -> None:
        for position, cells in enumerate(layouts):
            inner.environments[cells] = inner.op(ir.GetField(own, f"cells {position}"))
        for variable in (parameter.variable for parameter in optional):
            inner.test(ir.Is(variable, ABSENT), False, given := ir.BasicBlock())
            inner.do(ir.GetField(own, variable.name), variable)
            inner.start(given)

    return closure, begin
