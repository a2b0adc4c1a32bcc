"""Cuts Python source into tokens. Indentation and f-strings nest, so regular expressions alone cannot."""

import keyword
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Mapping

from epy.compiler.source import Source
from epy.compiler.syntax import literals
from epy.compiler.syntax.limits import MAX_BLOCK_DEPTH, MAX_BRACKET_DEPTH, MAX_CHARACTERS, MAX_STATEMENTS
from epy.compiler.syntax.places import Refusal, Token, make_token

NEWLINE, INDENT, DEDENT, END = "_NEWLINE", "_INDENT", "_DEDENT", "$END"
_UNUSED = "UNUSED"  # A keyword or an operator that no rule of the grammar takes.

_DIGITS = r"[0-9](?:_?[0-9])*"
_EXPONENT = rf"[eE][-+]?{_DIGITS}"
_NUMBER = "|".join(
    [
        r"0[xX](?:_?[0-9a-fA-F])+|0[oO](?:_?[0-7])+|0[bB](?:_?[01])+",
        rf"(?:{_DIGITS}\.(?:{_DIGITS})?|\.{_DIGITS})(?:{_EXPONENT})?[jJ]?",
        rf"{_DIGITS}(?:{_EXPONENT})?[jJ]?",
    ]
)
_NAME_CHARACTER = r"[^\x00-/:-@\[-^`{-\x7f]"  # Letters, digits, _ and all beyond ASCII.
_TOKEN = re.compile(
    rf"""[ \t\f]*(?:
        (?P<string>(?i:r[bf]?|[bf]r?|u)?(?P<quote>'''|\"\"\"|'|\"))
      | (?P<number>{_NUMBER})
      | (?P<name>{_NAME_CHARACTER}+)
      | (?P<opening>[(\[{{])
      | (?P<closing>[)\]}}])
      | (?P<operator>->|\.\.\.|(?:\*\*|//|<<|>>|[-+*/%@&|^<>=!:])=?|[~.,;])
      | (?P<newline>\n)
      | (?P<comment>\#.*)
      | (?P<continuation>\\\n)
      | (?P<invalid>.)
    )""",
    re.VERBOSE,
)
# Python lets only these keywords touch the end of a number, as in `1if x else 2`.
_NUMBER_TAIL = re.compile(rf"(?!and|else|for|i[fns]|not|or){_NAME_CHARACTER}")
_MARGIN = re.compile(r"(?:[ \t\f]|\\\n)*")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MAX_SPEC_DEPTH = 2  # Python's own limit on fields within format specs.


def tokenize(source: Source, terminals: Mapping[str, str], *, indented: bool) -> list[Token]:
    """All the tokens of `source`. `terminals` gives the grammar's name for each keyword and operator.

    If `indented`, the first statement sets the left margin.
    """
    return _Scanner(source, terminals, indented).scan()


class _Scanner:
    def __init__(self, source: Source, terminals: Mapping[str, str], indented: bool) -> None:
        self.size = len(source.text)
        self.text = source.text[: MAX_CHARACTERS + 1].removesuffix("\n") + "\n"
        self.first_line = source.first_line
        self.line_starts = [0, *(match.end() for match in re.finditer("\n", self.text))]
        self.terminals = terminals
        self.position = self.statements = 0
        self.tokens: list[Token] = []
        self.brackets: list[Token] = []
        self.matches: list[int] = []  # the depth of each open match statement
        # Each open block's indentation, with tab stops 8 apart and 1 apart. The two must tell one story.
        self.indents: list[tuple[int, int]] = [] if indented else [(0, 0)]

    def scan(self) -> list[Token]:
        if self.size > MAX_CHARACTERS:
            raise self.refusal(
                f"this source has {self.size:,} characters; the limit is {MAX_CHARACTERS:,}. "
                "Pass large tables as arguments",
                0,
            )
        self.check_characters()
        while self.position < len(self.text):
            self.logical_line()
        for _ in self.indents[1:]:
            self.emit(DEDENT, "", len(self.text) - 1)
        self.emit(END, "", len(self.text) - 1)
        return self.tokens

    def token(self, kind: str, text: str, start: int) -> Token:
        index = bisect_right(self.line_starts, start) - 1
        return make_token(kind, text, self.first_line + index, start - self.line_starts[index])

    def emit(self, kind: str, text: str, start: int) -> Token:
        token = self.token(kind, text, start)
        self.tokens.append(token)
        return token

    def emit_fixed(self, text: str, start: int) -> Token:
        return self.emit(self.terminals.get(text, _UNUSED), text, start)

    def refusal(self, message: str, start: int) -> Refusal:
        return Refusal(message, self.token(_UNUSED, "", start))

    def invalid_character(self, start: int) -> Refusal:
        character = self.text[start]
        if character == "\\":
            return self.refusal("a backslash must be the last character of its line", start)
        shown = f"'{character}' " if character.isprintable() else ""
        return self.refusal(f"invalid character {shown}(U+{ord(character):04X})", start)

    def check_characters(self) -> None:
        """Refuse what not even a string or a comment may hold: NUL, and halves of surrogate pairs."""
        try:
            self.text.encode()
            bad = self.text.find("\0")
        except UnicodeEncodeError as error:
            bad = error.start
        if bad >= 0:
            raise self.invalid_character(bad)

    # Lines

    def logical_line(self) -> None:
        margin = _matched(_MARGIN, self.text, self.position)
        self.position = margin.end()
        self.check_not_ended()
        if self.text[self.position] in "#\n":
            self.position = self.text.index("\n", self.position) + 1
            return
        self.indent(_measure(margin[0]))
        first = len(self.tokens)
        self.count_statement()
        while True:
            match = self.next_match()
            if match.lastgroup == "newline" and not self.brackets:
                self.emit(NEWLINE, "", match.start("newline"))
                return self.mark_soft_keyword(self.tokens[first:])
            if match["operator"] == ";":
                self.count_statement()
            self.take(match)

    def count_statement(self) -> None:
        self.statements += 1
        if self.statements > MAX_STATEMENTS:
            raise self.refusal(
                f"this source has more than {MAX_STATEMENTS:,} statements, and is far too long for a core's 32 KB; "
                "split it into kernels",
                self.position,
            )

    def mark_soft_keyword(self, line: list[Token]) -> None:
        """`match` and `case` are names, except where they begin the lines of a match statement."""
        depth = len(self.indents)
        self.matches = [outer for outer in self.matches if outer < depth]
        if line[0] == "case" and depth - 1 in self.matches:
            line[0].type = "_CASE"
        elif line[0] == "match" and len(line) > 3 and line[-2] == ":":
            line[0].type = "MATCH"
            self.matches.append(depth)

    def indent(self, indentation: tuple[int, int]) -> None:
        indents = self.indents
        if not indents:
            indents.append(indentation)
        if indentation[0] > indents[-1][0]:
            consistent = indentation[1] > indents[-1][1]
            if len(indents) > MAX_BLOCK_DEPTH:
                raise self.refusal(f"blocks are nested more than {MAX_BLOCK_DEPTH} deep", self.position)
            indents.append(indentation)
            self.emit(INDENT, "", self.position)
        else:
            while len(indents) > 1 and indentation[0] < indents[-1][0]:
                indents.pop()
                self.emit(DEDENT, "", self.position)
            if indentation[0] != indents[-1][0]:
                raise self.refusal("this indentation does not match any enclosing block", self.position)
            consistent = indentation[1] == indents[-1][1]
        if not consistent:
            raise self.refusal("this indentation mixes tabs and spaces inconsistently", self.position)

    def check_not_ended(self) -> None:
        if self.position < len(self.text):
            return
        if self.brackets:
            raise Refusal(f"'{self.brackets[-1]}' was never closed", self.brackets[-1])
        raise self.refusal("the source ends after a backslash", len(self.text) - 2)

    # Tokens

    def next_match(self) -> re.Match[str]:
        self.check_not_ended()
        match = _matched(_TOKEN, self.text, self.position)
        self.position = match.end()
        return match

    def take(self, match: re.Match[str]) -> None:
        kind = match.lastgroup or "invalid"
        text, start = match[kind], match.start(kind)
        try:
            if kind == "name":
                self.name(text, start)
            elif kind == "operator":
                self.emit_fixed(text, start)
            elif kind == "opening":
                self.open_bracket(text, start)
            elif kind == "closing":
                self.close_bracket(text, start)
            elif kind == "number":
                self.number(text, start)
            elif kind == "string":
                self.string(text.rstrip("'\"").lower(), match["quote"], start)
            elif kind == "invalid":
                raise self.invalid_character(start)
        except ValueError as error:  # From a literal.
            raise self.refusal(str(error), start) from None

    def name(self, text: str, start: int) -> None:
        if keyword.iskeyword(text):
            self.emit_fixed(text, start)
        elif text.isascii():
            self.emit("NAME", text, start)
        else:
            self.emit("NAME", text, start).value = self.normal_name(text, start)

    def normal_name(self, text: str, start: int) -> str:
        for index, character in enumerate(text):
            if not ("_" + character if index else character).isidentifier():
                raise self.invalid_character(start + index)
        name = unicodedata.normalize("NFKC", text)
        if name in ("None", "True", "False"):
            raise self.refusal(f"a name cannot be another spelling of {name}", start)
        return name

    def number(self, text: str, start: int) -> None:
        if _NUMBER_TAIL.match(self.text, self.position) or self.text.startswith("0or", start):
            raise self.refusal("invalid number", start)
        if text[0] == "0" and text.replace("_", "").lstrip("0").isdigit():
            raise self.refusal("an integer cannot start with 0; write 0o for octal", start)
        self.emit("NUMBER", text, start).value = literals.number_value(text)

    def open_bracket(self, text: str, start: int) -> None:
        if len(self.brackets) == MAX_BRACKET_DEPTH:
            raise self.refusal(f"brackets are nested more than {MAX_BRACKET_DEPTH} deep", start)
        self.brackets.append(self.emit_fixed(text, start))

    def close_bracket(self, text: str, start: int) -> None:
        if not self.brackets:
            raise self.refusal(f"'{text}' closes nothing", start)
        opening = self.brackets.pop()
        if _CLOSERS[opening] != text:
            raise self.refusal(f"'{text}' does not match the '{opening}' on line {opening.lineno}", start)
        self.emit_fixed(text, start)

    # Strings

    def string(self, prefix: str, quote: str, start: int) -> None:
        if "f" in prefix:
            self.emit("FSTRING_START", self.text[start : self.position], start)
            self.fstring_parts(prefix, quote, spec_depth=0)
            self.emit("_FSTRING_END", quote, self.position)
            self.close_quote(quote, start)
        else:
            body = self.string_body(quote)
            self.close_quote(quote, start)
            token = self.emit("STRING", self.text[start : self.position], start)
            token.value = literals.string_value(prefix, quote, body)

    def string_body(self, quote: str, escapes: str = r"\\.", stops: str = "") -> str:
        """Read up to the closing quote, one of `stops`, or a line end that the string cannot hold."""
        if len(quote) == 1:
            pattern = rf"(?s)(?:[^\\{quote}{stops}\n]+|{escapes})*"
        else:
            pattern = rf"(?s)(?:[^\\{quote[0]}{stops}]+|{escapes}|(?!{quote}){quote[0]})*"
        body = _matched(re.compile(pattern), self.text, self.position)
        self.position = body.end()
        return body[0]

    def has_closing_quote(self, quote: str) -> bool:
        start = self.position
        self.string_body(quote)
        end, self.position = self.position, start
        return self.text.startswith(quote, end)

    def close_quote(self, quote: str, start: int) -> None:
        if not self.text.startswith(quote, self.position):
            raise self.refusal("this string is never closed", start)
        self.position += len(quote)

    def fstring_parts(self, prefix: str, quote: str, spec_depth: int) -> None:
        """Read text and fields, up to the end of an f-string or of a format spec within it."""
        escapes = r"\\[^{}]|\\" if "r" in prefix else r"\\N\{[^{}\n'\"]*\}|\\[^{}]|\\"
        while True:
            start = self.position
            body = self.string_body(quote, escapes, stops="{}")
            ahead = self.text[self.position : self.position + 2]
            doubled = ahead in ("{{", "}}") and not spec_depth
            if doubled:
                body += ahead[0]
                self.position += 2
            if body:
                self.emit("FSTRING_TEXT", body, start).value = literals.string_value(prefix, quote, body)
            if doubled:
                continue
            if ahead.startswith("}") and not spec_depth:
                raise self.refusal("a single '}' is not allowed in an f-string; write '}}'", self.position)
            if not ahead.startswith("{"):
                return
            self.field(prefix, quote, spec_depth)

    def field(self, prefix: str, quote: str, spec_depth: int) -> None:
        """Read `{expression=!r:spec}`."""
        start = self.position
        if spec_depth > _MAX_SPEC_DEPTH:
            raise self.refusal("format specs are nested too deeply", start)
        self.open_bracket("{", start)
        self.position += 1
        depth = len(self.brackets)
        written = ""  # The field so far without its comments, which is what `=` shows.
        echo = None
        while len(self.brackets) >= depth:
            match = self.next_match()
            kind = match.lastgroup or "invalid"
            text, here = match[kind], match.start(kind)
            outermost = len(self.brackets) == depth
            written += self.text[match.start() : here]
            if echo is not None and kind not in ("newline", "comment", "continuation"):
                echo.value, echo = written, None
            if outermost and text == "=":
                echo = self.emit("FIELD_ECHO", text, here)
            elif outermost and text == "!":
                self.conversion(here)
            elif outermost and text in (":", ":="):
                self.position = here + 1
                self.emit("FIELD_COLON", ":", here)
                self.fstring_parts(prefix, quote, spec_depth + 1)
                if not self.text.startswith("}", self.position):
                    raise self.refusal("'{' was never closed", start)
            elif match["quote"] == quote and not self.has_closing_quote(quote):
                raise self.refusal("'{' was never closed", start)
            else:
                self.take(match)
            if kind != "comment":
                written += self.text[here : self.position]

    def conversion(self, start: int) -> None:
        match = self.next_match()
        if match[0] not in ("r", "s", "a"):
            raise self.refusal("'!' in an f-string must be followed by r, s or a", start)
        self.emit("FIELD_CONVERSION", "!" + match[0], start)


def _matched(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str]:
    match = pattern.match(text, position)
    assert match, "these patterns match anything"
    return match


def _measure(margin: str) -> tuple[int, int]:
    """The width of a line's leading space, with tab stops 8 apart and 1 apart."""
    *continued, last = (part.rpartition("\f")[2] for part in margin.split("\\\n"))
    for part in continued:
        if part:  # Space before a backslash settles the indentation.
            return len(part.expandtabs(8)), len(part.expandtabs(8))
    return len(last.expandtabs(8)), len(last)
