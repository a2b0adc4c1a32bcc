"""Which names belong to which function."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from epy.compiler.bindings import look_up_attribute
from epy.compiler.ir import Function, Operand, Parameter, Variable
from epy.compiler.layouts import Layout
from epy.compiler.namespaces import Namespace

_COMPREHENSIONS = (ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)


@dataclass(frozen=True)
class HostName:
    """A way to read something of the host's, now and before each later launch."""

    key: Hashable  # the same for every way to the same variable
    text: str
    read: Callable[[], Any]
    namespace: Namespace = ()

    def attribute(self, name: str) -> HostName:
        return HostName((self.key, name), f"{self.text}.{name}", lambda: look_up_attribute(self.read(), name))


@dataclass(frozen=True)
class HostObject:
    """Something of the host's that is no value on a core: a module, a built-in, a class."""

    value: Any
    name: HostName


@dataclass(frozen=True)
class Cell:
    """A variable that inner functions share, as a field of the record that each call of its function makes."""

    layout: Layout
    name: str


Meaning = Operand | HostObject | Cell


def parameters_of(function: ast.FunctionDef | ast.Lambda) -> list[ast.arg]:
    args = function.args
    return list(filter(None, [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]))


def defaults_of(function: ast.FunctionDef | ast.Lambda) -> list[ast.expr | None]:
    """In step with `parameters_of`."""
    args = function.args
    given = dict(zip(reversed([*args.posonlyargs, *args.args]), reversed(args.defaults), strict=False))
    by_name = dict(zip(args.kwonlyargs, args.kw_defaults, strict=True))
    return [given.get(parameter) or by_name.get(parameter) for parameter in parameters_of(function)]


def declare_parameters(
    function: Function, node: ast.FunctionDef | ast.Lambda, defaults: Iterable[Operand | None]
) -> None:
    args = node.args
    for parameter, default in zip(parameters_of(node), defaults, strict=True):
        by_position, by_name = (
            parameter in args.posonlyargs + args.args,
            parameter in args.args + args.kwonlyargs,
        )
        stars = {args.vararg: 1, args.kwarg: 2}.get(parameter, 0)
        function.parameters.append(Parameter(Variable(parameter.arg), default, by_position, by_name, stars))


def own_nodes(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Without those inside the functions and classes that it defines."""
    pending = list(body)
    for node in pending:  # grows meanwhile
        yield node
        if not isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            pending += ast.iter_child_nodes(node)


def mangle_private_names(function: ast.AST, qualified_name: str) -> None:
    """Inside a class, at any depth, Python reads `__name` as `_Class__name`."""
    for inner in reversed([node for node in ast.walk(function) if isinstance(node, ast.ClassDef)]):
        for statement in inner.body:
            mangle_private_names(statement, f"{inner.name}.")
    *_, owner = ["", *re.findall(r"(\w+)\.(?!<locals>)", qualified_name)]
    if not owner.strip("_"):
        return

    def mangled(name: str) -> str:
        is_private = name.startswith("__") and not name.endswith("__")
        return f"_{owner.lstrip('_')}{name}" if is_private else name

    for node in ast.walk(function):
        match node:
            case ast.Global() | ast.Nonlocal():
                node.names = list(map(mangled, node.names))
            case ast.Name() | ast.Attribute() | ast.arg() | ast.FunctionDef():
                field = next(field for field in ("id", "attr", "arg", "name") if hasattr(node, field))
                setattr(node, field, mangled(getattr(node, field)))


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _name_bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()):
            return name
        case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar() | ast.FunctionDef() | ast.ClassDef():
            return node.name
    return node.rest if isinstance(node, ast.MatchMapping) else None


def stored_names(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in nodes for part in ast.walk(node) if (name := _name_bound_by(part))}


class Names:
    """How one body uses names, apart from those of its comprehensions and of the functions inside it."""

    def __init__(self, body: Sequence[ast.AST], parameters: Iterable[str] = ()) -> None:
        self.bindings = Counter(parameters)
        # Those outside any block, which are sure to run.
        self.definitions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
        self.statements = list(body)
        self.has_assignment_expressions = False
        self.imports: list[ast.Import | ast.ImportFrom] = []
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.used: set[str] = set()
        self.used_inside: set[str] = set()  # by the functions inside it
        self.globals_inside: set[str] = set()
        pending: list[tuple[ast.AST, frozenset[str]]] = [(node, frozenset()) for node in body]
        while pending:
            node, hidden = pending.pop()
            if isinstance(node, _COMPREHENSIONS):
                pending.append((node.generators[0].iter, hidden))
                hidden |= stored_names(clause.target for clause in node.generators)
            pending += [(child, hidden) for child in self._note(node, hidden)]
        for name in self.globals | self.nonlocals:
            del self.bindings[name]

    @classmethod
    def of(cls, function: ast.FunctionDef | ast.Lambda) -> Names:
        body: list[ast.AST] = [function.body] if isinstance(function, ast.Lambda) else list(function.body)
        return cls(body, [parameter.arg for parameter in parameters_of(function)])

    @property
    def free(self) -> set[str]:
        return (self.used | self.used_inside) - set(self.bindings)

    def _note(self, node: ast.AST, hidden: frozenset[str]) -> Iterable[ast.AST]:
        """Returns the parts of the node that belong to this body."""
        if (bound := _name_bound_by(node)) and bound not in hidden:
            self.bindings[bound] += 1
        match node:
            case ast.Name(name) if name not in hidden:
                self.used.add(name)
            case ast.NamedExpr():
                self.has_assignment_expressions = True
            case ast.Global(names):
                self.globals.update(names)
            case ast.Nonlocal(names):
                self.nonlocals.update(names)
            case ast.Import() | ast.ImportFrom():
                self.imports.append(node)
            case ast.AnnAssign(target, _, value):
                return [target, value] if value else [target]
            case ast.FunctionDef() | ast.Lambda():
                inner = Names.of(node)
                self.used_inside |= inner.free
                self.globals_inside |= inner.globals | inner.globals_inside
                return [*filter(None, defaults_of(node)), *getattr(node, "decorator_list", ())]
            case ast.ClassDef():
                inner = Names(node.body)
                self.used |= inner.used
                self.used_inside |= inner.used_inside
                self.globals_inside |= inner.globals_inside
                return [*node.bases, *node.decorator_list]
        return ast.iter_child_nodes(node)


@dataclass
class Scope:
    function: Function
    parent: Scope | None
    host_name: Callable[[str], HostName]
    is_module: bool = False
    runs_once: bool = False  # so functions inside it can never outlive its variables
    meanings: dict[str, Meaning] = field(default_factory=dict)
    globals: set[str] = field(default_factory=set)
    used_inside: set[str] = field(default_factory=set)
    # The definitions of classes whose names can mean no other from there on.
    classes: set[ast.AST] = field(default_factory=set)

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def inner(self) -> Scope:
        """For a comprehension's variables."""
        return Scope(self.function, self, self.host_name, used_inside=self.used_inside)

    def holder(self, name: str) -> Scope | None:
        """The scope that `name` belongs to, or None if it is the host's."""
        scope: Scope | None = self
        only_module = False
        while scope:
            only_module |= name in scope.globals
            if name in scope.meanings and (scope.is_module or not only_module):
                return scope
            scope = scope.parent
        return None
