"""Python's ways to make text, as the host does them for a core. Each refuses a huge result before it makes it."""

import contextlib
import re
import string
from collections.abc import Iterable, Sequence
from typing import Any

MOST_CHARACTERS = 1_000_000
_WIDENING = ("ljust", "rjust", "center", "zfill")
_CONVERSION = re.compile(r"%[-#0 +]*(\*|\d*)(?:\.(\*|\d*))?[hlL]?(.)", re.DOTALL)


def _check(length: object) -> None:
    if isinstance(length, int) and abs(length) > MOST_CHARACTERS:
        raise MemoryError(
            f"this text would have more than the {MOST_CHARACTERS:,} characters that a kernel may make"
        )


def check_values(values: Iterable[Any]) -> None:
    """Lists that hold one part many times over are small on a core, and may be endless as text."""
    length, pending = 0, [(value, frozenset[int]()) for value in values]
    while pending:
        value, inside = pending.pop()
        if isinstance(value, list | tuple) and id(value) not in inside:
            inside |= {id(value)}
            pending += [(item, inside) for item in value if isinstance(item, list | tuple | str | bytes)]
        # Weighted so that the walk itself ends soon. Nothing without repeated parts comes near the limit.
        length += 8 + len(value) if isinstance(value, list | tuple | str | bytes) else 0
        _check(length)


def formatted(value: Any, spec: Any = "") -> str:
    for digits in re.findall(r"\d+", spec) if isinstance(spec, str) else []:
        _check(int(digits[:20]))
    return format(value, spec)


def as_bytes(source: Any, *encoding: Any) -> bytes:
    _check(source)
    if getattr(source, "itemsize", 1) > 1:
        raise TypeError(
            "in a kernel, bytes() takes an array only of 8-bit elements, since others may be narrowed"
        )
    return bytes(source, *encoding)


class _BoundedFormatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return formatted(value, format_spec)


def interpolated(template: str | bytes, values: Any) -> Any:
    """`template % values`"""
    each = iter(values if isinstance(values, tuple) else [values])
    for width, precision, kind in _CONVERSION.findall(
        template if isinstance(template, str) else template.decode("latin-1")
    ):
        for size in filter(None, (width, precision)):
            _check(next(each, None) if size == "*" else int(size[:20]))
        if kind != "%":
            next(each, None)
    return template % values


def method_result(receiver: Any, name: str, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    if name in _WIDENING and args and isinstance(args[0], int):
        _check(max(args[0], 0))
    elif name == "expandtabs" and args:
        _check(args[0] * len(receiver) if isinstance(args[0], int) else 0)
    elif name == "join" and args and isinstance(args[0], list | tuple | str):
        _check(len(receiver) * len(args[0]))
    elif name == "replace" and len(args) == 2 and all(isinstance(arg, type(receiver)) for arg in args):
        _check(receiver.count(args[0]) * len(args[1]))
    elif name == "format":
        with contextlib.suppress(LookupError):  # it lacks some of the method's ways to name a field
            _BoundedFormatter().vformat(receiver, args, keywords)
    return getattr(receiver, name)(*args, **keywords)
