"""How wide Python's own numbers are in the kernel that is being compiled.

The width reaches every literal, type rule and dtype, the library's included. So it is set once, around a compilation.
"""

import contextlib
import contextvars
from collections.abc import Iterator

_bits = contextvars.ContextVar("epy bits", default=32)


def bits() -> int:
    return _bits.get()


def is_64_bit() -> bool:
    return _bits.get() == 64


@contextlib.contextmanager
def at_width(count: int) -> Iterator[None]:
    token = _bits.set(count)
    try:
        yield
    finally:
        _bits.reset(token)
