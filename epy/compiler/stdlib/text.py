"""The methods of `str` that a core does by itself. Each gives None for what it leaves to the host.

That is text beyond ASCII where Unicode's tables matter, a wrong argument, and a result that is slow to build.
"""

from collections.abc import Callable
from typing import Any

LONGEST_BUILT = 64  # characters or parts, since each step copies all that came before

ON_CORE: dict[str, Callable[..., Any]] = {}


def _on_core(function: Callable[..., Any]) -> Callable[..., Any]:
    ON_CORE[function.__name__] = function
    return function


def _is_digit(code: Any) -> Any:
    return 48 <= code <= 57


def _is_letter(code: Any) -> Any:
    return 97 <= code | 32 <= 122


def _is_space(code: Any) -> Any:
    return 9 <= code <= 13 or 28 <= code <= 32


def _is_all(text: Any, test: Any) -> Any:
    for character in text:
        if not test(ord(character)):
            return False if ord(character) < 128 else None
    return len(text) > 0


@_on_core
def isdigit(text: Any) -> Any:
    return _is_all(text, _is_digit)


@_on_core
def isalpha(text: Any) -> Any:
    return _is_all(text, _is_letter)


@_on_core
def isalnum(text: Any) -> Any:
    return _is_all(text, lambda code: _is_digit(code) or _is_letter(code))


@_on_core
def isspace(text: Any) -> Any:
    return _is_all(text, _is_space)


def _has_case(text: Any, bit: Any) -> Any:
    has_letter = False
    for character in text:
        code = ord(character)
        if code >= 128:
            return None
        if _is_letter(code):
            if code & 32 != bit:
                return False
            has_letter = True
    return has_letter


@_on_core
def islower(text: Any) -> Any:
    return _has_case(text, 32)


@_on_core
def isupper(text: Any) -> Any:
    return _has_case(text, 0)


def _in_case(text: Any, bit: Any) -> Any:
    result = text[:0]
    for character in text:
        code = ord(character)
        if code >= 128 or len(text) > LONGEST_BUILT:
            return None
        result += chr(code & ~32 | bit) if _is_letter(code) else character
    return result


@_on_core
def lower(text: Any) -> Any:
    return _in_case(text, 32)


@_on_core
def upper(text: Any) -> Any:
    return _in_case(text, 0)


def _is_at(text: Any, part: Any, start: Any) -> Any:
    return all(ord(text[start + at]) == ord(part[at]) for at in range(len(part)))


@_on_core
def startswith(text: Any, part: Any) -> Any:
    return len(part) <= len(text) and _is_at(text, part, 0) if isinstance(part, str) else None


@_on_core
def endswith(text: Any, part: Any) -> Any:
    return (
        len(part) <= len(text) and _is_at(text, part, len(text) - len(part))
        if isinstance(part, str)
        else None
    )


@_on_core
def find(text: Any, part: Any) -> Any:
    if not isinstance(part, str):
        return None
    for start in range(len(text) - len(part) + 1):
        if _is_at(text, part, start):
            return start
    return -1


@_on_core
def strip(text: Any) -> Any:
    start, stop = 0, len(text)
    while start < stop and _is_space(ord(text[start])):
        start += 1
    while start < stop and _is_space(ord(text[stop - 1])):
        stop -= 1
    return text[start:stop] if start == stop or ord(text[start]) | ord(text[stop - 1]) < 128 else None


@_on_core
def split(text: Any) -> Any:
    words, start = [], 0
    for at in range(len(text) + 1):
        code = ord(text[at]) if at < len(text) else 32
        if code >= 128:
            return None
        if _is_space(code):
            if start < at:
                words.append(text[start:at])
            start = at + 1
    return words


@_on_core
def join(separator: Any, parts: Any) -> Any:
    if not isinstance(parts, list | tuple) or len(parts) > LONGEST_BUILT:
        return None
    result = separator[:0]
    for at in range(len(parts)):
        part = parts[at]
        if not isinstance(part, str):
            return None
        result = result + separator + part if at else part
    return result
