"""The values of numbers and strings. Each function raises ValueError with a message for the user."""

import re
import sys
import unicodedata

from epy.compiler.syntax.limits import MAX_NUMBER_LENGTH

_SIMPLE_ESCAPES = dict(zip("abfnrtv\\'\"", "\a\b\f\n\r\t\v\\'\"", strict=True)) | {"\n": ""}
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}
_BYTES_ESCAPE = r"(?s)\\([0-7]{1,3}|x[0-9a-fA-F]{2}|.)"
_TEXT_ESCAPE = r"(?s)\\([0-7]{1,3}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[^{}]*\}|.)"


def number_value(text: str) -> int | float | complex:
    if len(text) > MAX_NUMBER_LENGTH:
        raise ValueError(f"this number has {len(text):,} characters; the limit is {MAX_NUMBER_LENGTH}")
    text = text.lower()
    if text.endswith("j"):
        return complex(0, float(text[:-1]))
    if not text.startswith("0x") and ("." in text or "e" in text):
        return float(text)
    return int(text, 0)


def string_value(prefix: str, body: str) -> str | bytes:
    """`prefix` is in lower case, and `body` is what stands between the quotes."""
    if "b" not in prefix:
        return body if "r" in prefix or "\\" not in body else re.sub(_TEXT_ESCAPE, _unescape_text, body)
    if not body.isascii():
        raise ValueError("bytes can hold only ASCII characters; write the others as \\x escapes")
    return (body if "r" in prefix else re.sub(_BYTES_ESCAPE, _unescape_byte, body)).encode("latin-1")


def _unescape_byte(match: re.Match[str]) -> str:
    if match[1] in "uUN":
        return match[0]
    return chr(int(match[1], 8) & 0xFF) if match[1][0] in "01234567" else _unescape_text(match)


def _unescape_text(match: re.Match[str]) -> str:
    letter, rest = match[1][0], match[1][1:]
    if letter in "01234567":
        return chr(int(match[1], 8))
    if letter in _HEX_DIGITS:
        if not rest:
            raise ValueError(f"the escape \\{letter} needs {_HEX_DIGITS[letter]} hexadecimal digits")
        if int(rest, 16) > sys.maxunicode:
            raise ValueError(f"the escape {match[0]} is beyond the last Unicode character")
        return chr(int(rest, 16))
    if letter == "N":
        return _named_character(rest[1:-1])
    return _SIMPLE_ESCAPES.get(letter, match[0])


def _named_character(name: str) -> str:
    try:
        character = unicodedata.lookup(name)
    except KeyError:
        character = ""
    if len(character) != 1:
        raise ValueError("the escape \\N needs the name of a Unicode character, in braces")
    return character
