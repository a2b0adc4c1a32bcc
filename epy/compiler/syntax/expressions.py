"""Builds expression nodes: one method for each rule of the grammar."""

import ast
from typing import Any, NamedTuple

from lark import Transformer, v_args

from epy.compiler.syntax.parameters import ParsedParameter, arrange_parameters
from epy.compiler.syntax.places import Refusal, Token, at
from epy.compiler.syntax.strings import Piece, join_strings, joined_string, replacement_field
from epy.compiler.syntax.targets import Parenthesized, as_target

BINARY_OPERATORS: dict[str, ast.operator] = {
    "+": ast.Add(),
    "-": ast.Sub(),
    "*": ast.Mult(),
    "/": ast.Div(),
    "//": ast.FloorDiv(),
    "%": ast.Mod(),
    "**": ast.Pow(),
    "@": ast.MatMult(),
    "&": ast.BitAnd(),
    "|": ast.BitOr(),
    "^": ast.BitXor(),
    "<<": ast.LShift(),
    ">>": ast.RShift(),
}
_UNARY_OPERATORS = {"+": ast.UAdd(), "-": ast.USub(), "~": ast.Invert(), "not": ast.Not()}
_COMPARATORS = {
    "<": ast.Lt(),
    ">": ast.Gt(),
    "<=": ast.LtE(),
    ">=": ast.GtE(),
    "==": ast.Eq(),
    "!=": ast.NotEq(),
    "in": ast.In(),
    "not in": ast.NotIn(),
    "is": ast.Is(),
    "is not": ast.IsNot(),
}
_SINGLETONS: dict[str, Any] = {"None": None, "True": True, "False": False, "...": ...}
_COMPREHENSIONS: dict[str, type[ast.GeneratorExp | ast.ListComp | ast.SetComp]] = {
    "(": ast.GeneratorExp,
    "[": ast.ListComp,
    "{": ast.SetComp,
}
_LOAD = ast.Load()


class _DisplayEntry(NamedTuple):
    key: ast.expr | None  # None for **mapping.
    value: ast.expr


@v_args(inline=True)
class ExpressionBuilder(Transformer[Token, Any]):
    def listed(self, *items: Any) -> list[Any]:
        return list(items)

    # Operators

    def bare_tuple(self, *items: ast.expr) -> ast.expr:
        return at(items[0], ast.Tuple(list(items), _LOAD))

    def starred(self, star: Token, value: ast.expr) -> ast.expr:
        return at(star, ast.Starred(value, _LOAD))

    def yield_expression(self, keyword: Token, value: ast.expr | None) -> ast.expr:
        return at(keyword, ast.Yield(value))

    def yield_from(self, keyword: Token, _from: Token, value: ast.expr) -> ast.expr:
        return at(keyword, ast.YieldFrom(value))

    def walrus(self, name: Token, value: ast.expr) -> ast.expr:
        return at(name, ast.NamedExpr(at(name, ast.Name(name.value, ast.Store())), value))

    def conditional(self, body: ast.expr, test: ast.expr, orelse: ast.expr) -> ast.expr:
        return at(body, ast.IfExp(test, body, orelse))

    def disjunction(self, *values: ast.expr) -> ast.expr:
        return at(values[0], ast.BoolOp(ast.Or(), list(values)))

    def conjunction(self, *values: ast.expr) -> ast.expr:
        return at(values[0], ast.BoolOp(ast.And(), list(values)))

    def comparison(self, left: ast.expr, *rest: Any) -> ast.expr:
        return at(left, ast.Compare(left, list(rest[::2]), list(rest[1::2])))

    def comparator(self, *words: Token) -> ast.cmpop:
        return _COMPARATORS[" ".join(words)]

    def binary(self, left: ast.expr, operator: Token, right: ast.expr) -> ast.expr:
        return at(left, ast.BinOp(left, BINARY_OPERATORS[operator.value], right))

    def unary(self, operator: Token, operand: ast.expr) -> ast.expr:
        return at(operator, ast.UnaryOp(_UNARY_OPERATORS[operator.value], operand))

    def awaited(self, keyword: Token, value: ast.expr) -> ast.expr:
        return at(keyword, ast.Await(value))

    # Lambdas, and the parameters that they share with def

    def lambda_expression(
        self, keyword: Token, parameters: ast.arguments | None, _colon: Token, body: ast.expr
    ) -> ast.expr:
        return at(keyword, ast.Lambda(parameters or arrange_parameters(()), body))

    def parameters(self, *parameters: ParsedParameter) -> ast.arguments:
        return arrange_parameters(parameters)

    def plain_parameter(self, name: ast.arg, default: ast.expr | None) -> ParsedParameter:
        return ParsedParameter(name, "", name, default)

    def marked_parameter(self, mark: Token, name: ast.arg | None = None) -> ParsedParameter:
        return ParsedParameter(mark, mark.value, name, None)

    def parameter_name(self, name: Token, annotation: ast.expr | None = None) -> ast.arg:
        return at(name, ast.arg(name.value, annotation))

    # Names and literals

    def name(self, name: Token) -> ast.expr:
        return at(name, ast.Name(name.value, _LOAD))

    def number(self, number: Token) -> ast.expr:
        return at(number, ast.Constant(number.value))

    def singleton(self, word: Token) -> ast.expr:
        return at(word, ast.Constant(_SINGLETONS[word.value]))

    def strings(self, *strings: Token | ast.JoinedStr) -> ast.expr:
        return join_strings(strings)

    def fstring(self, start: Token, *pieces: Piece) -> ast.JoinedStr:
        return joined_string(start, pieces)

    def format_spec(self, colon: Token, *pieces: Piece) -> ast.JoinedStr:
        return joined_string(colon, pieces)

    def field(
        self,
        brace: Token,
        value: ast.expr,
        echo: Token | None,
        conversion: Token | None,
        spec: ast.JoinedStr | None,
        _close: Token,
    ) -> ast.JoinedStr:
        return replacement_field(brace, value, echo, conversion, spec)

    # Attributes, subscripts and calls

    def attribute(self, value: ast.expr, name: Token) -> ast.expr:
        return at(value, ast.Attribute(value, name.value, _LOAD))

    def subscript(self, value: ast.expr, index: ast.expr) -> ast.expr:
        return at(value, ast.Subscript(value, index, _LOAD))

    def slice_index(
        self, lower: ast.expr | None, colon: Token, upper: ast.expr | None, step: ast.expr | None
    ) -> ast.expr:
        return at(lower or colon, ast.Slice(lower, upper, step))

    def call(self, function: ast.expr, *arguments: ast.expr | ast.keyword) -> ast.expr:
        call = at(function, ast.Call(function, [], []))
        named: set[str | None] = set()  # None stands for **mapping.
        for argument in arguments:
            if isinstance(argument, ast.keyword):
                if argument.arg and argument.arg in named:
                    raise Refusal(f"the keyword argument '{argument.arg}' is repeated", argument)
                named.add(argument.arg)
                call.keywords.append(argument)
            elif None in named or (named and not isinstance(argument, ast.Starred)):
                raise Refusal("a positional argument cannot follow keyword arguments", argument)
            else:
                call.args.append(argument)
        return call

    def keyword_argument(self, name: Token, _equals: Token, value: ast.expr) -> ast.keyword:
        return at(name, ast.keyword(name.value, value))

    def unpacked_keywords(self, stars: Token, value: ast.expr) -> ast.keyword:
        return at(stars, ast.keyword(None, value))

    # Brackets

    def group(self, bracket: Token, value: ast.expr, _close: Token) -> ast.expr:
        return at(bracket, Parenthesized(value))

    def tuple_display(self, bracket: Token, items: list[ast.expr] | None, _close: Token) -> ast.expr:
        return at(bracket, ast.Tuple(items or [], _LOAD))

    def list_display(self, bracket: Token, items: list[ast.expr] | None, _close: Token) -> ast.expr:
        return at(bracket, ast.List(items or [], _LOAD))

    def set_display(self, bracket: Token, items: list[ast.expr], _close: Token) -> ast.expr:
        return at(bracket, ast.Set(items))

    def dict_display(self, bracket: Token, entries: list[_DisplayEntry] | None, _close: Token) -> ast.expr:
        entries = entries or []
        return at(bracket, ast.Dict([entry.key for entry in entries], [entry.value for entry in entries]))

    def pair(self, key: ast.expr, value: ast.expr) -> _DisplayEntry:
        return _DisplayEntry(key, value)

    def unpacked_entry(self, mapping: ast.expr) -> _DisplayEntry:
        return _DisplayEntry(None, mapping)

    def comprehension(
        self, bracket: Token, element: ast.expr, clauses: list[ast.comprehension], _close: Token
    ) -> ast.expr:
        return at(bracket, _COMPREHENSIONS[bracket.value](element, clauses))

    def dict_comprehension(
        self, bracket: Token, pair: tuple[ast.expr, ast.expr], clauses: list[ast.comprehension], _close: Token
    ) -> ast.expr:
        return at(bracket, ast.DictComp(*pair, clauses))

    def clause(
        self,
        asynchronous: Token | None,
        _for: Token,
        target: ast.expr,
        _in: Token,
        iterable: ast.expr,
        *conditions: ast.expr,
    ) -> ast.comprehension:
        return ast.comprehension(as_target(target), iterable, list(conditions), int(asynchronous is not None))
