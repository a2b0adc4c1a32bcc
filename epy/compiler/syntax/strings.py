"""Joins adjacent string literals, and the pieces of f-strings, into one node."""

import ast
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from epy.compiler.syntax.places import Located, Refusal, Token, at

Piece = Token | ast.JoinedStr

_NO_CONVERSION = -1


def join_strings(pieces: Sequence[Piece]) -> ast.expr:
    first = pieces[0]
    for piece in pieces:
        if _is_bytes(piece) != _is_bytes(first):
            raise Refusal("bytes and strings cannot be joined", piece)
    if any(isinstance(piece, ast.JoinedStr) for piece in pieces):
        return joined_string(first, pieces)
    return _merge(list(_flatten(pieces)))


def joined_string(start: Located, pieces: Sequence[Piece]) -> ast.JoinedStr:
    """Fields, with each run of text between them as one constant."""
    values: list[ast.expr] = []
    for is_text, run in groupby(_flatten(pieces), lambda node: isinstance(node, ast.Constant)):
        if not is_text:
            values += run
        elif (text := _merge(list(run))).value:
            values.append(text)
    return at(start, ast.JoinedStr(values))


def replacement_field(
    brace: Token, value: ast.expr, echo: Token | None, conversion: Token | None, spec: ast.JoinedStr | None
) -> ast.JoinedStr:
    """`{value=!r:spec}`: the text that `=` shows, if any, and then the formatted value."""
    if conversion is not None:
        code = ord(conversion[1])
    else:
        code = ord("r") if echo is not None and spec is None else _NO_CONVERSION
    values: list[ast.expr] = [at(brace, ast.FormattedValue(value, code, spec))]
    if echo is not None:
        shown = at(brace, ast.Constant(echo.value))
        shown.col_offset += 1
        values.insert(0, shown)
    return at(brace, ast.JoinedStr(values))


def _is_bytes(piece: Piece) -> bool:
    return isinstance(piece, Token) and isinstance(piece.value, bytes)


def _flatten(pieces: Sequence[Piece]) -> Iterator[ast.expr]:
    for piece in pieces:
        if isinstance(piece, ast.JoinedStr):
            yield from piece.values
        else:
            kind = "u" if piece.type == "STRING" and piece.startswith("u") else None
            yield at(piece, ast.Constant(piece.value, kind))


def _merge(constants: list[Any]) -> ast.Constant:
    first = constants[0]
    empty = type(first.value)()
    return at(first, ast.Constant(empty.join(constant.value for constant in constants), first.kind))
