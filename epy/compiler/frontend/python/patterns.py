"""The patterns of match statements."""

import ast
import collections

from epy.compiler import ir
from epy.compiler.frontend.python import builtins, operators
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.frontend.python.classes import static_class
from epy.compiler.ir import BasicBlock, Constant, Operand
from epy.compiler.place import Place
from epy.compiler.stdlib.objects import protocols

Captures = list[tuple[str, Operand]]
_MATCH_THEMSELVES = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)


class _Matcher:
    """Goes on if the subject matches, and else to `failed`. Names are bound only once the whole pattern has."""

    def __init__(self, builder: Builder, failed: BasicBlock) -> None:
        self._builder, self._failed = builder, failed
        self.captures: Captures = []

    def match(self, pattern: ast.pattern, subject: Operand) -> None:
        builder = self._builder
        match pattern:
            case ast.MatchValue(value):
                operators.compare(builder, "==", subject, builder.value(value), False, self._failed)
            case ast.MatchSingleton(None):
                builtins.branch_on_class(builder, subject, [type(None)], False, self._failed)
            case ast.MatchSingleton(value):
                builder.test(ir.Is(subject, Constant(value)), False, self._failed)
            case ast.MatchAs(inner, name):
                if inner:
                    self.match(inner, subject)
                self.captures += [(name, subject)] if name else []
            case ast.MatchOr(alternatives):
                self._any_of(alternatives, subject)
            case ast.MatchSequence(parts):
                self._sequence(parts, subject)
            case ast.MatchMapping():
                self._mapping(pattern, subject)
            case ast.MatchClass():
                self._instance(pattern, subject)

    def _any_of(self, alternatives: list[ast.pattern], subject: Operand) -> None:
        builder, matched, results = self._builder, BasicBlock(), dict[str, ir.Variable]()
        for alternative in alternatives:
            (own := _Matcher(builder, other := BasicBlock())).match(alternative, subject)
            if alternative is not alternatives[0] and results.keys() != dict(own.captures).keys():
                raise builder.error("alternative patterns bind different names", alternative)
            for name, value in own.captures:
                builder.move(results.setdefault(name, ir.Variable()), value)
            builder.jump(matched)
            builder.start(other)
        builder.jump(self._failed)
        builder.start(matched)
        self.captures += results.items()

    def _sequence(self, parts: list[ast.pattern], subject: Operand) -> None:
        builder = self._builder
        builtins.branch_on_class(
            builder, subject, [list, tuple, range, collections.deque], False, self._failed
        )
        items, stars = builder.iterable(subject, "items"), [isinstance(part, ast.MatchStar) for part in parts]
        length = builder.op(ir.intrinsic("length", items))
        builder.test(
            ir.Compare(">=" if any(stars) else "==", length, Constant(stars.count(False))),
            False,
            self._failed,
        )
        for position, part in enumerate(parts):
            if not isinstance(part, ast.MatchStar):
                index = position - len(parts) * any(stars[:position])
                self.match(part, builder.op(ir.GetItem(items, [Constant(index)])))
            elif part.name:
                around = Constant(position), Constant(len(parts) - 1 - position)
                self.captures.append(
                    (part.name, builder.call_library(protocols.starred_part, items, *around))
                )

    def _mapping(self, pattern: ast.MatchMapping, subject: Operand) -> None:
        builder = self._builder
        builtins.branch_on_class(builder, subject, [dict], False, self._failed)
        keys = builder.values(pattern.keys)
        for key, part in zip(keys, pattern.patterns, strict=True):
            builder.test(ir.Truth(builder.call_method(subject, "__contains__", key)), False, self._failed)
            self.match(part, builder.op(ir.GetItem(subject, [key])))
        if pattern.rest:
            self.captures.append(
                (pattern.rest, builder.call_library(protocols.without_keys, subject, builder.built([*keys])))
            )

    def _instance(self, pattern: ast.MatchClass, subject: Operand) -> None:
        builder, kind = self._builder, static_class(self._builder, pattern.cls)
        if not kind:
            raise builder.error("in a kernel, a class pattern takes the name of a class", pattern)
        builtins.branch_isinstance(builder, subject, pattern.cls, False, self._failed)
        if kind in _MATCH_THEMSELVES and len(pattern.patterns) == 1 and not pattern.kwd_attrs:
            return self.match(pattern.patterns[0], subject)
        names = getattr(kind, "__match_args__", ())[: len(pattern.patterns)]
        if len(names) < len(pattern.patterns):
            raise builder.error(f"{kind.__name__}() accepts {len(names)} positional sub-patterns", pattern)
        for name, part in zip(
            [*names, *pattern.kwd_attrs], pattern.patterns + pattern.kwd_patterns, strict=True
        ):
            builder.test(ir.Truth(builder.op(ir.HasAttribute(subject, name))), False, self._failed)
            self.match(part, builder.op(ir.GetAttribute(subject, name)))


def match_case(builder: Builder, case: ast.match_case, subject: Operand, failed: BasicBlock) -> None:
    builder.place = Place(builder.place.source, case.pattern.lineno, case.pattern.col_offset)
    matcher = _Matcher(builder, failed)
    matcher.match(case.pattern, subject)
    for name, value in matcher.captures:
        builder.assign(ast.copy_location(ast.Name(name), case.pattern), builder.op(ir.Move(value)))
    if case.guard:
        builder.branch(case.guard, False, failed)
