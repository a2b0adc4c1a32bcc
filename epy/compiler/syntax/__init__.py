"""Python source to a syntax tree of the standard library's `ast` nodes, by the grammar in python.lark.

Nodes have `lineno`, the line in the file, and `col_offset`, in characters. They have no end positions.
Rules that depend on scope, such as `break` needing a loop, are left to later passes.
"""

import ast
import functools
from pathlib import Path

import lark

from epy.compiler.errors import CompileError
from epy.compiler.source import Source
from epy.compiler.syntax.diagnosis import explain
from epy.compiler.syntax.limits import MAX_TREE_DEPTH
from epy.compiler.syntax.places import Refusal, at
from epy.compiler.syntax.statements import StatementBuilder, function_node
from epy.compiler.syntax.tables import load_parser
from epy.compiler.syntax.targets import Parenthesized
from epy.compiler.syntax.tokens import tokenize

__all__ = ["parse_function", "parse_module"]

_GRAMMAR = Path(__file__).with_name("python.lark")
_NOT_LEVELS = (ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop)


def parse_module(source: Source) -> ast.Module:
    return _parse(source, indented=False)


def parse_function(source: Source) -> ast.FunctionDef:
    """The one def in `source`, which may be indented. A lambda becomes a def named "<lambda>"."""
    body = _parse(source, indented=True).body
    message = "expected one def or lambda, and nothing else"
    if not body:
        raise CompileError(message, source.filename, source.first_line)
    match body:
        case [ast.FunctionDef() as function]:
            return function
        case [ast.Expr(ast.Lambda(parameters, result) as function)]:
            return function_node(function, "<lambda>", parameters, [at(result, ast.Return(result))])
    raise source.error(message, body[1] if isinstance(body[0], ast.FunctionDef) else body[0])


@functools.cache
def _parser() -> tuple[lark.Lark, dict[str, str]]:
    parser = load_parser(_GRAMMAR, StatementBuilder)
    return parser, {terminal.pattern.value: str(terminal.name) for terminal in parser.terminals}


def _parse(source: Source, indented: bool) -> ast.Module:
    try:
        module = _build(source, indented)
        _finish(module)
    except Refusal as refusal:
        lineno, column = refusal.place.lineno, refusal.place.col_offset
        raise CompileError(refusal.message, source.filename, lineno, column, source.line(lineno)) from None
    return module


def _build(source: Source, indented: bool) -> ast.Module:
    parser, terminals = _parser()
    tokens = tokenize(source, terminals, indented=indented)
    run = parser.parse_interactive("")
    for index, token in enumerate(tokens):
        try:
            module: ast.Module = run.feed_token(token)
        except lark.UnexpectedToken as error:
            raise explain(tokens, index, error.expected) from None
    return module


def _finish(module: ast.Module) -> None:
    """Drop the parentheses and check the depth, one level at a time."""
    level: list[ast.AST] = list(module.body)
    for _ in range(MAX_TREE_DEPTH):
        above, level = level, [child for node in level for child in _ungroup_children(node)]
        if not level:
            return
    raise Refusal(
        f"this code is nested more than {MAX_TREE_DEPTH} deep, counting each elif and each operator of a "
        "chain; split it into shorter statements",
        next(node for node in level + above if isinstance(node, ast.stmt | ast.expr)),
    )


def _ungroup_children(node: ast.AST) -> list[ast.AST]:
    children = []
    for name in node._fields:
        value = getattr(node, name)
        if isinstance(value, list):
            value[:] = [item.value if isinstance(item, Parenthesized) else item for item in value]
            children += value
        elif isinstance(value, Parenthesized):
            setattr(node, name, value.value)
            children.append(value.value)
        else:
            children.append(value)
    return [child for child in children if isinstance(child, ast.AST) and not isinstance(child, _NOT_LEVELS)]
