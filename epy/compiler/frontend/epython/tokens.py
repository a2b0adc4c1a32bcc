"""ePython's tokens: keywords ignore case, a tab is four spaces, and comments may also be /* like this */."""

import re
from collections.abc import Iterator, Mapping

from epy.compiler.source import Source
from epy.compiler.syntax.limits import MAX_BLOCK_DEPTH, MAX_BRACKET_DEPTH, MAX_CHARACTERS, MAX_NUMBER_LENGTH
from epy.compiler.syntax.places import Refusal, Token, make_token

_TAB = "    "
_TOKEN = re.compile(
    r"""
    (?P<space>[ \t\f]+|\\\n|\#.*|/\*(?s:.*?)\*/)
    | (?P<_NEWLINE>\n)
    | (?P<IMPORT>(?:from[ \t]+[\w.]+[ \t]+import\b|import[ \t]+(?=\w))(?:[^\n#;(/]|\([^)]*\))*)
    | (?P<decorator>@.*)
    | (?P<NUMBER>0x[0-9a-f]+[ul]*|(?:\d+\.\d*|\.\d+|\d+)(?:e[-+]?\d+)?[ful]*)
    | (?P<STRING>\"\"\"(?s:.*?)\"\"\"|'''(?s:.*?)'''|"[^"\n]*"|'[^'\n]*')
    | (?P<symbol>is[ \t]+not\b|not[ \t]+in\b|\*\*=?|//=?|<>|<<|>>|[-+*%<>=!]=?|/(?!\*)=?|[()\[\],:;^&|~])
    | (?P<NAME>[^\W\d][\w.]*)
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_SPELLINGS = {"<>": "!=", "^": "**", "!": "not"}
# These are ordinary names in ePython, so they are keywords only as the whole or the start of a statement.
_NAMES_IN_EPYTHON = ("break", "continue", "global")
_AS_KEYWORD = re.compile(
    r"(break|continue)[ \t]*($|[#;]|/\*)|global[ \t]+[^\W\d]", re.IGNORECASE | re.MULTILINE
)
_BEFORE_A_STATEMENT = ("\n", ":", ";")


def _raw(source: Source, terminals: Mapping[str, str]) -> Iterator[Token]:
    text, position, lineno, line_start = source.text + "\n", 0, source.first_line, 0
    previous = "\n"
    while position < len(text):
        match = _TOKEN.match(text, position)
        kind, written = (str(match.lastgroup), match[0]) if match else ("", text[position])
        token = make_token(kind, written, lineno, position - line_start)
        word = " ".join(written.lower().split())
        if not match:
            opened = {'"': "this string", "'": "this string", "/": "this comment"}.get(written)
            raise Refusal(f"{opened} never ends" if opened else f"unexpected character {written!r}", token)
        if word == "native":
            raise Refusal(
                "native calls are not supported; call the module's function that wraps this one", token
            )
        if kind == "NUMBER" and len(written) > MAX_NUMBER_LENGTH:
            raise Refusal(f"a number can have at most {MAX_NUMBER_LENGTH} characters", token)
        is_keyword = kind == "NAME" and word in terminals
        if word in _NAMES_IN_EPYTHON:
            is_keyword = previous in _BEFORE_A_STATEMENT and bool(_AS_KEYWORD.match(text, position))
        if kind == "symbol" or is_keyword:
            token.value = _SPELLINGS.get(word, word)
            token.type = terminals[token.value]
        if kind not in ("space", "decorator"):
            previous = written
            yield token
        if "\n" in written:
            lineno, line_start = lineno + written.count("\n"), position + written.rindex("\n") + 1
        position += len(written)


def tokenize(source: Source, terminals: Mapping[str, str]) -> Iterator[Token]:
    """`terminals` has the grammar's name for each keyword and operator."""
    token = make_token("", "", source.first_line, 0)
    if len(source.text) > MAX_CHARACTERS:
        raise Refusal(f"a source can have at most {MAX_CHARACTERS:,} characters", token)
    margins: list[int] = []
    brackets, at_line_start = 0, True
    first_lineno = source.first_line  # of this line, which may open with a comment of several
    for token in _raw(source, terminals):
        if token.type == "_NEWLINE":
            first_lineno = token.lineno + 1
            if not brackets and not at_line_start:
                at_line_start = True
                yield token
            continue
        if at_line_start:
            at_line_start = False
            line = source.line(first_lineno)
            margin = len(line[: len(line) - len(line.lstrip(" \t"))].replace("\t", _TAB))
            yield from _change_margin(margins, margin, token)
        if token.type != "STRING":
            brackets = max(brackets + (token in ("(", "[")) - (token in (")", "]")), 0)
        if brackets > MAX_BRACKET_DEPTH:
            raise Refusal(f"brackets can be nested at most {MAX_BRACKET_DEPTH} deep", token)
        yield token
    if brackets:
        raise Refusal("a bracket is never closed", token)
    for kind in ["_DEDENT"] * (len(margins) - 1) + ["$END"]:
        yield make_token(kind, "", token.lineno, token.col_offset)


def _change_margin(margins: list[int], margin: int, token: Token) -> Iterator[Token]:
    if not margins or margin > margins[-1]:
        margins.append(margin)
        if len(margins) > MAX_BLOCK_DEPTH:
            raise Refusal(f"blocks can be nested at most {MAX_BLOCK_DEPTH} deep", token)
        if len(margins) > 1:
            yield make_token("_INDENT", "", token.lineno, token.col_offset)
    while margin < margins[-1] and len(margins) > 1:
        margins.pop()
        yield make_token("_DEDENT", "", token.lineno, token.col_offset)
    margins[0] = min(margins[0], margin)  # the first line may be indented for no reason
    if margin != margins[-1]:
        raise Refusal(
            "this line's indentation matches no block around it; a tab counts as four spaces", token
        )
