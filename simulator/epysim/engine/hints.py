"""Advice to the compiler."""

from typing import TypeVar

F = TypeVar("F")
INLINED: set[object] = set()
APART: set[object] = set()


def rarely(condition: bool) -> bool:
    """Marks a test as nearly always false, which keeps what it guards out of the interpreter's way."""
    return condition


def inlined(function: F) -> F:
    """Marks a function to be compiled into each of its callers."""
    INLINED.add(function)
    return function


def apart(function: F) -> F:
    """Marks a function never to be compiled into its callers, whose own code it would make slower."""
    APART.add(function)
    return function
