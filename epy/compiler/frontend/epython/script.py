"""A program with its imports pasted in and its functions hoisted, and what each function does with names."""

import ast
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from epy.compiler.frontend.epython.modules import MODULES
from epy.compiler.frontend.epython.tree import parse
from epy.compiler.source import Source, file_source

# Gives the source of a user's module, or None if there is none.
Finder = Callable[[str], Source | None]


def module_on_disk(name: str, last_folder: str | None = None) -> Source | None:
    """Copies of ePython's own modules are passed over, since they are made of native calls."""
    folders = [".", "modules", *filter(None, os.environ.get("EPYTHONPATH", "").split(os.pathsep))]
    for folder in [*folders, *filter(None, [last_folder])]:
        path = os.path.normpath(os.path.join(folder, f"{name}.py"))
        if os.path.isfile(path):
            source = file_source(path)
            is_epythons = name in MODULES and any(sign in source.text for sign in _SIGNS_OF_EPYTHON)
            return None if is_epythons else source
    return None


_SIGNS_OF_EPYTHON = ("native rtl_", "def oddSort(x, length=none)", "_remoteFunctionCallState")


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (part for node in nodes for part in ast.walk(node))


def assigned_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {n.id.lower() for n in walk(nodes) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def is_on_one_line(node: ast.stmt) -> bool:
    """Such a statement opens no block, so the names that it assigns outlast it."""
    inner = [*getattr(node, "body", []), *getattr(node, "orelse", [])]
    return all(part.lineno == node.lineno for part in inner)


def function_name(call: ast.Call) -> str:
    """Any prefix is dropped."""
    assert isinstance(call.func, ast.Name)
    return call.func.id.rpartition(".")[2]


@dataclass(eq=False)
class ScriptFunction:
    node: ast.FunctionDef
    source: Source
    visible: frozenset[str]  # the globals that were first assigned above it, outside any block
    changes: set[str] = field(default_factory=set)  # the names that it assigns, itself or by passing them on

    @functools.cached_property
    def parameters(self) -> list[str]:
        return [parameter.arg for parameter in self.node.args.kwonlyargs]

    @functools.cached_property
    def own(self) -> set[str]:
        """Its parameters and locals."""
        declared = {name for n in walk(self.node.body) if isinstance(n, ast.Global) for name in n.names}
        return set(self.parameters) | (assigned_in(self.node.body) - self.visible - declared)

    @functools.cached_property
    def others(self) -> set[str]:
        return {
            n.id.lower().partition(".")[0] for n in ast.walk(self.node) if isinstance(n, ast.Name)
        } - self.own


class Script:
    def __init__(self, sources: Sequence[Source], find: Finder, residents: Iterable[str] = ()) -> None:
        self.statements: list[tuple[Source, ast.stmt]] = []
        self.functions: dict[str, ScriptFunction | str] = {}  # a str names one of `modules`
        self.modules: dict[str, Source | None] = {}
        self._find = find
        self._visible = set(residents)
        for source in sources:
            self._paste(source)
        self.definitions = [found for found in self.functions.values() if isinstance(found, ScriptFunction)]
        everything = [*(statement for _, statement in self.statements), *(d.node for d in self.definitions)]
        called = {id(n.func) for n in walk(everything) if isinstance(n, ast.Call)}
        read = {n.id for n in walk(everything) if isinstance(n, ast.Name) and id(n) not in called}
        self.as_values = sorted(read & self.functions.keys())  # and so possibly called through a variable
        self._find_changes()
        self.used_by_functions = set().union(*(definition.others for definition in self.definitions))
        self.changed_by_functions = set().union(*(d.changes - d.own for d in self.definitions))
        self.globals = assigned_in(s for _, s in self.statements) | self.changed_by_functions | set(residents)

    def _paste(self, source: Source) -> None:
        for statement in parse(source):
            for node in ast.walk(statement):
                if isinstance(node, ast.FunctionDef) and node is not statement:
                    raise source.error("in ePython a def must be at the top level of its file", node)
                for alias in node.names if isinstance(node, ast.Import) else []:
                    self._import(alias.name, source, node)
            if isinstance(statement, ast.FunctionDef):
                self.functions[statement.name] = ScriptFunction(statement, source, frozenset(self._visible))
            if isinstance(statement, ast.FunctionDef | ast.Import):
                continue
            self.statements.append((source, statement))
            if is_on_one_line(statement) and not isinstance(statement, ast.For):
                self._visible |= assigned_in([statement])

    def _import(self, name: str, source: Source, node: ast.AST) -> None:
        if name in self.modules:
            return
        found = self.modules[name] = self._find(name)
        if found:
            self._paste(found)
        elif name in MODULES:
            for imported in MODULES[name].imports:
                self._import(imported, source, node)
            self.functions |= {function: function for function in MODULES[name].functions}
        else:
            raise source.error(f"there is no {name}.py in this folder, in ./modules or on EPYTHONPATH", node)

    def _find_changes(self) -> None:
        for definition in self.definitions:
            definition.changes = assigned_in(definition.node.body)
        passed = [
            (definition, argument.id.lower(), callee, parameter)
            for definition in self.definitions
            for call in walk(definition.node.body)
            if isinstance(call, ast.Call)
            for callee in self._may_be(function_name(call))
            for parameter, argument in [
                *zip(callee.parameters, call.args, strict=False),
                *((k.arg, k.value) for k in call.keywords),
            ]
            if isinstance(argument, ast.Name)
        ]
        while fresh := [
            (d, name) for d, name, callee, p in passed if p in callee.changes and name not in d.changes
        ]:
            for definition, name in fresh:
                definition.changes.add(name)

    def _may_be(self, name: str) -> list[ScriptFunction]:
        found = [self.functions[each] for each in ([name] if name in self.functions else self.as_values)]
        return [function for function in found if isinstance(function, ScriptFunction)]
