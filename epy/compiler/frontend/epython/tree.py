"""ePython source to a tree of the standard library's `ast` nodes.

Operators keep their symbol in `OperatorNode`, a print is a call of the name "print", and names stay as written.
"""

import ast
import functools
import re
from pathlib import Path
from typing import Any

import lark

from epy.compiler.errors import CompileError
from epy.compiler.frontend.epython.tokens import tokenize
from epy.compiler.source import Source
from epy.compiler.syntax.places import Refusal, Token, at
from epy.compiler.syntax.tables import load_parser

_WORDS = {"true": True, "false": False, "none": None}
_LONE_WORDS: dict[str, type[ast.stmt]] = {"break": ast.Break, "continue": ast.Continue}
_PYTHON_ONLY = re.compile(r"^\s*(class|with|assert|raise|del|yield|try)\b(?!\s*=)|\b(lambda)\b[\w\s,]*:")
_UNEXPECTED = {
    "_NEWLINE": "end of line",
    "_INDENT": "indentation",
    "_DEDENT": "end of block",
    "$END": "end of file",
}


class OperatorNode(ast.expr):
    """With one operand or two. In parentheses, it has the symbol "()"."""

    _fields = ("symbol", "operands")
    __match_args__ = ("symbol", "operands")
    symbol: str
    operands: list[ast.expr]


def _operation(symbol: str, *operands: ast.expr) -> OperatorNode:
    node = OperatorNode()
    node.symbol, node.operands = symbol, list(operands)
    return node


def _number(text: str) -> int | float:
    if text.lower().startswith("0x"):
        return int(text.rstrip("uUlL"), 16)
    digits = text.rstrip("fFuUlL")
    return int(digits) if digits.isdigit() else float(digits)


@lark.v_args(inline=True)
class DialectTreeBuilder(lark.Transformer[Token, Any]):
    def listed(self, *items: Any) -> list[Any]:
        return list(items)

    def start(self, statements: list[ast.stmt] | None = None) -> list[ast.stmt]:
        return statements or []

    def statements(self, *parts: ast.stmt | list[ast.stmt]) -> list[ast.stmt]:
        return [statement for part in parts for statement in (part if isinstance(part, list) else [part])]

    line = listed

    def branch(self, word: Token, test: ast.expr, _: Token, body: list[ast.stmt]) -> ast.If:
        return at(word, ast.If(test, body, []))

    def if_statement(self, *parts: Any) -> ast.If:
        *branches, rest = parts
        for branch in reversed(branches):
            branch.orelse, rest = rest or [], [branch]
        first: ast.If = branches[0]
        return first

    def while_statement(self, word: Token, test: ast.expr, _: Token, body: list[ast.stmt]) -> ast.While:
        return at(word, ast.While(test, body, []))

    def for_statement(
        self, word: Token, name: Token, _: Token, items: ast.expr, __: Token, body: list[ast.stmt]
    ) -> ast.For:
        return at(word, ast.For(self._target(self.place(name)), items, body, []))

    def parameter(self, name: Token, default: ast.expr | None) -> ast.keyword:
        return at(name, ast.keyword(name.lower(), default))  # type: ignore[arg-type]

    def function(self, word: Token, name: Token, *parts: Any) -> ast.FunctionDef:
        parameters: list[ast.keyword] = parts[1] or []
        names = [at(parameter, ast.arg(str(parameter.arg))) for parameter in parameters]
        if len({parameter.arg for parameter in names}) < len(names):
            raise Refusal("two parameters have the same name, apart from its case", name)
        defaults: list[ast.expr | None] = [parameter.value for parameter in parameters]
        node = ast.FunctionDef.__new__(ast.FunctionDef)
        node.name, node.body, node.args = (
            str(name),
            parts[-1],
            ast.arguments([], [], None, names, defaults, None, []),
        )
        return at(word, node)

    @staticmethod
    def _target(node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name):
            node.ctx = ast.Store()
        return node

    def assignment(self, target: ast.expr, _: Token, value: ast.expr) -> ast.stmt:
        return at(target, ast.Assign([self._target(target)], value, lineno=0))

    def augmented_assignment(self, target: ast.expr, symbol: Token, value: ast.expr) -> ast.stmt:
        old = at(target, ast.Name(target.id, ast.Load())) if isinstance(target, ast.Name) else target
        return self.assignment(target, symbol, at(target, _operation(symbol.value[:-1], old, value)))

    def call_statement(self, call: ast.Call) -> ast.stmt:
        return at(call, ast.Expr(call))

    def print_statement(self, word: Token, values: list[ast.expr] | None) -> ast.stmt:
        match values:
            case [ast.Tuple(several)]:
                values = several
        return self.call_statement(
            at(word, ast.Call(at(word, ast.Name("print", ast.Load())), values or [], []))
        )

    def return_statement(self, word: Token, value: ast.expr | None) -> ast.stmt:
        return at(word, ast.Return(value))

    def lone_word(self, word: Token) -> ast.stmt:
        return at(word, _LONE_WORDS.get(word.value, ast.Pass)())

    def global_statement(self, word: Token, names: list[Token]) -> ast.stmt:
        return at(word, ast.Global([name.lower() for name in names]))

    def import_statement(self, text: Token) -> ast.stmt:
        word, rest = text.split(None, 1)
        parts = [rest] if word.lower() == "from" else rest.split(",")
        if not all(re.match(r"\s*\w", part) for part in parts):
            raise Refusal("expected the name of a module", text)
        return at(text, ast.Import([ast.alias(part.split()[0]) for part in parts]))

    def conditional(self, body: ast.expr, test: ast.expr, otherwise: ast.expr) -> ast.expr:
        return at(body, ast.IfExp(test, body, otherwise))

    def binary(self, left: ast.expr, symbol: Token, right: ast.expr) -> ast.expr:
        match left, symbol.value:
            case OperatorNode("-", [base]), "**":  # only a literal takes its sign along into a power
                return at(left, _operation("-", self.binary(base, symbol, right)))
        return at(left, _operation(symbol.value, left, right))

    logical = comparison = binary

    def unary(self, symbol: Token, operand: ast.expr) -> ast.expr:
        match symbol.value, operand:
            case "-", ast.Constant(int() | float() as number) if not isinstance(number, bool):
                return at(symbol, ast.Constant(-number))
        return at(symbol, _operation(symbol.value, operand))

    def literal(self, token: Token) -> ast.expr:
        if token.type == "STRING":
            quotes = 3 if token.startswith(('"""', "'''")) and len(token) >= 6 else 1
            return at(token, ast.Constant(token[quotes:-quotes]))
        return at(token, ast.Constant(_number(token) if token.type == "NUMBER" else _WORDS[token.value]))

    def group(self, opening: Token, inside: list[ast.expr] | None, _: Token) -> ast.expr:
        match inside:
            case [ast.Name() | ast.Subscript() as place]:  # it is still bare
                return place
            case [only]:
                return at(opening, _operation("()", only))
        return at(opening, ast.Tuple(inside or [], ast.Load()))

    def items(self, opening: Token, items: Any, _: Token) -> ast.expr:
        match items:
            case [*others, ast.Constant(float())]:  # the last item gives its type to the zeros
                for item in others:
                    if isinstance(item, ast.Constant) and repr(item.value) == "0":
                        item.value = 0.0
        return at(opening, ast.List(items or [], ast.Load()))

    def place(self, name: Token, *indexes: ast.expr) -> ast.expr:
        variable = at(name, ast.Name(str(name), ast.Load()))
        return (
            at(name, ast.Subscript(variable, ast.Tuple([*indexes], ast.Load()), ast.Load()))
            if indexes
            else variable
        )

    def keyword(self, name: Token, value: ast.expr) -> ast.keyword:
        return self.parameter(name, value)

    def call(self, name: Token, arguments: Any) -> ast.Call:
        keywords = [argument for argument in arguments or [] if isinstance(argument, ast.keyword)]
        positional = [argument for argument in arguments or [] if argument not in keywords]
        return at(name, ast.Call(self.place(name), positional, keywords))


@functools.cache
def _parser() -> tuple[lark.Lark, dict[str, str]]:
    parser = load_parser(Path(__file__).with_name("epython.lark"), DialectTreeBuilder)
    return parser, {terminal.pattern.value: str(terminal.name) for terminal in parser.terminals}


def _syntax_error(token: Token, line: str) -> str:
    if python := _PYTHON_ONLY.search(line):
        return f"ePython has no '{python[1] or python[2]}'; epy's own kernels take more of Python"
    return f"syntax error: unexpected {_UNEXPECTED.get(token.type, repr(str(token)))}"


@functools.lru_cache(maxsize=256)
def parse(source: Source) -> list[ast.stmt]:
    parser, terminals = _parser()
    run = parser.parse_interactive("")
    try:
        for token in tokenize(source, terminals):
            try:
                statements: list[ast.stmt] = run.feed_token(token)
            except lark.UnexpectedToken:
                raise Refusal(_syntax_error(token, source.line(token.lineno)), token) from None
    except Refusal as refusal:
        lineno, column = refusal.place.lineno, refusal.place.col_offset
        raise CompileError(refusal.message, source.filename, lineno, column, source.line(lineno)) from None
    return statements
