"""Builds the nodes of match statements: one method for each rule of the grammar."""

import ast
from typing import Any

from lark import v_args

from epy.compiler.syntax.expressions import ExpressionBuilder
from epy.compiler.syntax.places import Located, Refusal, Token, at


def _captured(name: str) -> str | None:
    return None if name == "_" else name


def _sequence(place: Located, parts: list[ast.pattern]) -> ast.pattern:
    for extra in [part for part in parts if isinstance(part, ast.MatchStar)][1:]:
        raise Refusal("multiple starred names in sequence pattern", extra)
    return at(place, ast.MatchSequence(parts))


@v_args(inline=True)
class PatternBuilder(ExpressionBuilder):
    def match_statement(self, keyword: Token, subject: ast.expr, *cases: ast.match_case) -> ast.stmt:
        return at(keyword, ast.Match(subject, list(cases)))

    def case(self, pattern: ast.pattern, guard: ast.expr | None, body: list[ast.stmt]) -> ast.match_case:
        return ast.match_case(pattern, guard, body)

    def value_pattern(self, value: ast.expr) -> ast.pattern:
        match value:
            case ast.Name(name):
                return at(value, ast.MatchAs(None, _captured(name)))
            case ast.Constant(None | bool() as singleton):
                return at(value, ast.MatchSingleton(singleton))
        return at(value, ast.MatchValue(value))

    def as_pattern(self, pattern: ast.pattern, name: Token) -> ast.pattern:
        return at(pattern, ast.MatchAs(pattern, name.value))

    def or_pattern(self, *patterns: ast.pattern) -> ast.pattern:
        return at(patterns[0], ast.MatchOr(list(patterns)))

    def star_pattern(self, star: Token, name: Token) -> ast.pattern:
        return at(star, ast.MatchStar(_captured(name.value)))

    def group_pattern(self, _open: Token, pattern: ast.pattern, _close: Token) -> ast.pattern:
        return pattern

    def bare_sequence_pattern(self, *parts: ast.pattern) -> ast.pattern:
        return _sequence(parts[0], list(parts))

    def sequence_pattern(self, bracket: Token, parts: list[ast.pattern] | None, _close: Token) -> ast.pattern:
        return _sequence(bracket, parts or [])

    def mapping_pattern(self, brace: Token, entries: list[Any] | None, _close: Token) -> ast.pattern:
        entries = entries or []
        rest = entries.pop()[0].value if entries and len(entries[-1]) == 1 else None
        for key, *pattern in entries:
            if not pattern or isinstance(key, ast.Name):
                raise Refusal("a mapping pattern has literals or dotted names as keys, and then **rest", key)
        return at(brace, ast.MatchMapping([key for key, _ in entries], [own for _, own in entries], rest))

    def class_pattern(
        self, kind: ast.expr, _open: Token, parts: list[Any] | None, _close: Token
    ) -> ast.pattern:
        node = at(kind, ast.MatchClass(kind, [], [], []))
        for part in parts or []:
            if isinstance(part, list):
                node.kwd_attrs.append(part[0].value)
                node.kwd_patterns.append(part[1])
            elif node.kwd_attrs:
                raise Refusal("positional patterns follow keyword patterns", part)
            else:
                node.patterns.append(part)
        return node
