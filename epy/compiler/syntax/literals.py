"""The values of numbers and strings, as CPython reads them. Each function raises ValueError for a bad one."""

import ast

from epy.compiler.source import without_warnings
from epy.compiler.syntax.limits import MAX_NUMBER_LENGTH


def number_value(text: str) -> int | float | complex:
    if len(text) > MAX_NUMBER_LENGTH:
        raise ValueError(f"this number has {len(text):,} characters; the limit is {MAX_NUMBER_LENGTH}")
    with without_warnings():  # for its lock: CPython 3.11 cannot build two syntax trees at once
        value: int | float | complex = ast.literal_eval(text)
    return value


def string_value(prefix: str, quote: str, body: str) -> str | bytes:
    """`prefix` is in lower case. `body` is all that stands between the quotes, or one run of an f-string's text."""
    # Such a run may end in a quote or a backslash, so a space keeps it from the closing quote.
    literal = f"{prefix.replace('f', '')}{quote}{body} {quote}"
    try:
        with without_warnings():  # such as for "\d", which keeps its backslash
            value: str | bytes = ast.literal_eval(literal)
    except SyntaxError as error:
        raise ValueError(error.msg) from None
    return value[:-1]
