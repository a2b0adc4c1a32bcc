"""Says in the user's words why the grammar could not take a token."""

from collections.abc import Collection, Sequence

from epy.compiler.syntax.places import Refusal, Token
from epy.compiler.syntax.tokens import DEDENT, END, INDENT, NEWLINE

_UNSUPPORTED = {
    "except": "except* clauses are not supported in kernels; use a plain except",
    "async": "async statements are not supported in kernels; write a plain def, "
    "and start it with .submit() to run it in the background",
    "type": "type statements are not supported in kernels; define the alias outside the kernel",
}
_TYPE_PARAMETERS = "type parameters are not supported in kernels; remove them, as types come from the call"
_LONGEST_QUOTE = 30


def explain(tokens: Sequence[Token], index: int, expected: Collection[str]) -> Refusal:
    """Why `tokens[index]` cannot stand where it does. `expected` holds the kinds of token that could."""
    return _unsupported(tokens, index) or Refusal(_mistake(tokens, index, expected), tokens[index])


def _unsupported(tokens: Sequence[Token], index: int) -> Refusal | None:
    token = tokens[index]
    if token.type in (INDENT, DEDENT, END):
        return None
    start = index
    while start and tokens[start - 1].type not in (NEWLINE, INDENT, DEDENT):
        start -= 1
    first, previous = tokens[start], tokens[index - 1]

    if first == "async" or (first == "except" and index == start + 1 and token == "*"):
        return Refusal(_UNSUPPORTED[first], first)
    if previous == "type" and token.type == "NAME" and tokens[index + 1] in ("=", "["):
        return Refusal(_UNSUPPORTED[previous], previous)
    if first in ("def", "class") and index == start + 2 and token == "[":
        return Refusal(_TYPE_PARAMETERS, token)
    return None


def _mistake(tokens: Sequence[Token], index: int, expected: Collection[str]) -> str:
    token = tokens[index]
    if INDENT in expected:
        return "expected an indented block"
    if token.type == INDENT:
        return "unexpected indent"
    if "FINALLY" in expected:
        return "expected 'except' or 'finally' block"
    if token.type in (DEDENT, END):
        return "expected a def after the decorator"
    if token.type == NEWLINE:
        return "expected ':'" if "COLON" in expected else "invalid syntax: the line ends too soon"
    if index and tokens[index - 1] == "print" and token.type in ("NAME", "NUMBER", "STRING", "FSTRING_START"):
        return "print is a function; write print(...)"
    shown = "string" if token.type in ("STRING", "FSTRING_START") else f"'{token[:_LONGEST_QUOTE]}'"
    return f"invalid syntax: unexpected {shown}"
