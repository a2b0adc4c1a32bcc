"""ePython's tokens: keywords ignore case, a tab is four spaces, and comments may also be /* like this */."""

import re
from collections.abc import Iterator, Mapping

from epy.compiler.source import Source
from epy.compiler.syntax.limits import MAX_BLOCK_DEPTH, MAX_BRACKET_DEPTH, MAX_CHARACTERS, MAX_NUMBER_LENGTH
from epy.compiler.syntax.places import Refusal, Token, make_token

_TAB = "    "
_END_OF_STATEMENT = r"[ \t]*(?:$|[#;]|/\*)"
_TOKEN = re.compile(
    rf"""
    (?P<space>[ \t\f]+|\\\n|\#.*|/\*(?s:.*?)\*/)
    | (?P<_NEWLINE>\n)
    | (?P<IMPORT>(?:from[ \t]+[\w.]+[ \t]+import\b|import[ \t]+(?=\w))(?:[^\n#;(/]|\([^)]*\))*)
    | (?P<decorator>@.*)
    | (?P<NUMBER>0x[0-9a-f]+[ul]*|(?:\d+\.\d*|\.\d+|\d+)(?:e[-+]?\d+)?[ful]*)
    | (?P<STRING>\"\"\"(?s:.*?)\"\"\"|'''(?s:.*?)'''|"[^"\n]*"|'[^'\n]*')
    | (?P<symbol>is[ \t]+not\b|not[ \t]+in\b|(?:break|continue)(?={_END_OF_STATEMENT})|global(?=[ \t]+[^\W\d])
        |\*\*=?|//=?|<>|<<|>>|[-+*%<>=!]=?|/(?!\*)=?|[()\[\],:;^&|~])
    | (?P<NAME>[^\W\d][\w.]*)
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_SPELLINGS = {"<>": "!=", "^": "**", "!": "not"}
_NAMES_IN_EPYTHON = ("break", "continue", "global")  # keywords only where the pattern above finds them
_PYTHON_STATEMENTS = re.compile(r"(class|with|lambda|assert|raise|del|yield)[ \t]+[\w(]|(try|finally)[ \t]*:")
_REFUSED_NAMES = {
    "native": "native calls are not supported; call the function of ePython's module that wraps this one",
}


def _raw(source: Source, terminals: Mapping[str, str]) -> Iterator[Token]:
    text, position, lineno, line_start = source.text + "\n", 0, source.first_line, 0
    while position < len(text):
        match = _TOKEN.match(text, position)
        kind, written = (str(match.lastgroup), match[0]) if match else ("", text[position])
        token = make_token(kind, written, lineno, position - line_start)
        word = " ".join(written.lower().split())
        if not match:
            opened = {'"': "this string", "'": "this string", "/": "this comment"}.get(written)
            raise Refusal(f"{opened} never ends" if opened else f"unexpected character {written!r}", token)
        if kind == "NAME" and (python := _PYTHON_STATEMENTS.match(text, position)) and word not in terminals:
            raise Refusal(
                f"ePython has no '{python[1] or python[2]}'; epy's own kernels take more of Python", token
            )
        if kind == "NAME" and word in _REFUSED_NAMES:
            raise Refusal(_REFUSED_NAMES[word], token)
        if kind == "NUMBER" and len(written) > MAX_NUMBER_LENGTH:
            raise Refusal(f"a number can have at most {MAX_NUMBER_LENGTH} characters", token)
        if kind == "symbol" or (kind == "NAME" and word in terminals and word not in _NAMES_IN_EPYTHON):
            token.value = _SPELLINGS.get(word, word)
            token.type = terminals[token.value]
        if kind not in ("space", "decorator"):
            yield token
        if "\n" in written:
            lineno, line_start = lineno + written.count("\n"), position + written.rindex("\n") + 1
        position += len(written)


def tokenize(source: Source, terminals: Mapping[str, str]) -> Iterator[Token]:
    """`terminals` has the grammar's name for each keyword and operator. The first line sets the margin."""
    token = make_token("", "", source.first_line, 0)
    if len(source.text) > MAX_CHARACTERS:
        raise Refusal(f"a source can have at most {MAX_CHARACTERS:,} characters", token)
    margins: list[int] = []
    brackets, at_line_start = 0, True
    for token in _raw(source, terminals):
        if token.type == "_NEWLINE":
            if not brackets and not at_line_start:
                at_line_start = True
                yield token
            continue
        if at_line_start:
            at_line_start = False
            line = source.line(token.lineno)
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
    if margin != margins[-1]:
        raise Refusal(
            "this line's indentation matches no block around it; a tab counts as four spaces", token
        )
