"""Places in the source: tokens, the nodes that start at them, and refusals that point at them."""

import ast
from typing import Any, Protocol, TypeVar

import lark

Node = TypeVar("Node", bound=ast.AST)


class Located(Protocol):
    """A token or a node. `lineno` is the file's line; `col_offset` counts characters from 0."""

    @property
    def lineno(self) -> int: ...

    @property
    def col_offset(self) -> int: ...


class Token(lark.Token):
    """A string that is the text as written. `value` is what a name or a literal means."""

    __slots__ = ("col_offset", "lineno")
    lineno: int
    col_offset: int


class Refusal(Exception):
    """A fault in the source, on its way to where the file is known and it becomes a CompileError."""

    def __init__(self, message: str, place: Located) -> None:
        super().__init__(message)
        self.message = message
        self.place = place


def make_token(kind: str, text: str, lineno: int, col_offset: int) -> Token:
    token = Token(kind, text)
    token.lineno = lineno
    token.col_offset = col_offset
    return token


def at(place: Located, node: Node) -> Node:
    """`node`, starting where `place` does."""
    placed: Any = node
    placed.lineno = place.lineno
    placed.col_offset = place.col_offset
    return node
