"""A kernel's source, compiled again by CPython with the same file and lines, and with two changes.

Every name from outside a function becomes a closure variable, `global` ones too. So a core can give each its own
meaning, all the names of one resident variable can share one cell, and the host's globals are never touched.
And every loop and function counts its passes, which is where a core can be stopped or made to take turns.
"""

import __future__

import ast
import functools
from dataclasses import dataclass
from types import CodeType

from epy.compiler.frontend.python.scopes import Names
from epy.compiler.source import Source
from epy.runtime.python_engine.wrapping import HOOKS, Wrapping

TICK = "__epy_tick__"  # now and then gives 0
CHECK_IN = "__epy_check_in__"  # is called then, and gives True
STOPPED = "__epy_stopped__"  # the exception that ends a core, which no handler may take

Path = tuple[str, ...]


class _Checkpoints(ast.NodeTransformer):
    def _checkpoint(self, place: ast.AST) -> ast.expr:
        check = ast.parse(f"{TICK}() or {CHECK_IN}()", mode="eval").body
        for node in ast.walk(check):
            ast.copy_location(node, place)
        return check

    def _block(self, node: ast.For | ast.While | ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, ast.copy_location(ast.Expr(self._checkpoint(node.body[0])), node.body[0]))
        return node

    visit_For = visit_While = visit_FunctionDef = _block

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        passing = ast.ExceptHandler(ast.Name(STOPPED, ast.Load()), None, [ast.Raise()])
        node.handlers.insert(0, ast.fix_missing_locations(ast.copy_location(passing, node)))
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        self.generic_visit(node)
        node.body = ast.copy_location(ast.BoolOp(ast.And(), [self._checkpoint(node), node.body]), node.body)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.ifs.insert(0, self._checkpoint(node.iter))
        return node


class _GlobalsToCells(ast.NodeTransformer):
    """A global that an enclosing function's local would hide gets a name that no local can have."""

    def __init__(self) -> None:
        self.originals: dict[str, str] = {}
        self._enclosing: set[str] = set()
        self._hidden: set[str] = set()

    def _cell_name(self, name: str) -> str:
        cell_name = f"global {name}" if name in self._hidden else name
        self.originals[cell_name] = name
        return cell_name

    def _function(self, node: ast.FunctionDef | ast.Lambda) -> ast.AST:
        names, enclosing, hidden = Names.of(node), self._enclosing, self._hidden
        self._hidden = hidden - set(names.bindings) | names.globals & enclosing
        self._enclosing = enclosing | set(names.bindings)
        self.generic_visit(node)
        self._enclosing, self._hidden = enclosing, hidden
        return node

    visit_FunctionDef = visit_Lambda = _function

    def visit_Name(self, node: ast.Name) -> ast.AST:
        node.id = self._cell_name(node.id)
        return node

    def visit_Global(self, node: ast.Global) -> ast.AST:
        return ast.copy_location(ast.Nonlocal([self._cell_name(name) for name in node.names]), node)


def _paths(node: ast.AST) -> frozenset[Path]:
    """Each name, with all the attributes that follow it."""
    found, pending = set(), [node]
    while pending:
        node, path = pending.pop(), []
        while isinstance(node, ast.Attribute):
            path.append(node.attr)
            node = node.value
        if isinstance(node, ast.Name):
            found.add((node.id, *reversed(path)))
        pending += ast.iter_child_nodes(node)
    return frozenset(found)


def _compile(body: list[ast.stmt], source: Source) -> CodeType:
    flags = __future__.annotations.compiler_flag  # a core evaluates no annotation
    code: CodeType = compile(ast.Module(body, []), source.filename, "exec", flags, dont_inherit=True)
    return code


def _only_code_in(code: CodeType) -> CodeType:
    (inner,) = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return inner


@dataclass(frozen=True)
class Recompiled:
    code: CodeType
    outside: list[str]  # the name that each cell of its closure stands for
    paths: frozenset[Path]


def bare_definition(source: Source) -> tuple[ast.stmt, ast.FunctionDef | ast.Lambda]:
    """A function's statement, and the function in it, without its defaults."""
    is_indented = source.text[0].isspace()
    tree = ast.parse("if True:\n" * is_indented + source.text)
    ast.increment_lineno(tree, source.first_line - 1 - is_indented)
    statement = tree.body[0].body[0] if isinstance(tree.body[0], ast.If) else tree.body[0]
    function = statement.value if isinstance(statement, ast.Expr) else statement
    assert isinstance(function, ast.FunctionDef | ast.Lambda)
    # The defaults have their values already.
    function.args.defaults, function.args.kw_defaults = [], [None] * len(function.args.kwonlyargs)
    return statement, function


def code_of(statement: ast.stmt, source: Source) -> CodeType:
    return _only_code_in(_compile([statement], source))


@functools.lru_cache(maxsize=512)
def recompile_function(source: Source, wraps: bool) -> Recompiled:
    statement, function = bare_definition(source)
    paths, renaming = _paths(function), _GlobalsToCells()
    for change in (renaming, *[Wrapping()] * wraps, _Checkpoints()):
        change.visit(function)
    outer = ast.parse("def outer(): pass").body[0]
    assert isinstance(outer, ast.FunctionDef)
    if "super" in renaming.originals:
        renaming.originals["__class__"] = "__class__"
    names = renaming.originals.keys() - {"__debug__", TICK, CHECK_IN, *HOOKS}
    outer.args.args, outer.body = [ast.copy_location(ast.arg(name), outer) for name in names], [statement]
    code = _only_code_in(code_of(outer, source))
    return Recompiled(code, [renaming.originals[name] for name in code.co_freevars], paths)


def recompile_program(source: Source) -> CodeType:
    return _compile(_Checkpoints().visit(ast.parse(source.text)).body, source)
