"""Advice to the compiler."""

from typing import TypeVar

F = TypeVar("F")
INLINED: set[object] = set()


def rarely(condition: bool) -> bool:
    """Marks a test as nearly always false, which keeps what it guards out of the interpreter's way."""
    return condition


def inlined(function: F) -> F:
    """Marks a function to be compiled into each of its callers."""
    INLINED.add(function)
    return function
