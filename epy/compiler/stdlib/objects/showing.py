"""The host shows values, but it lacks the methods of a class that a kernel defines.

So the core calls those first, and leaves each text in a field of its object.
"""

from typing import Any

from epy.compiler.stdlib.primitives import Record


def for_repr(value: Any) -> None:
    if hasattr(value, "__repr__own__"):
        object.__setattr__(value, "__repr__text__", value.__repr__own__())
    elif hasattr(value, "__fields__"):
        for_repr(value.__fields__())
    elif isinstance(value, BaseException):
        for item in value.args:
            for_any(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            for_repr(key)
            for_repr(item)
    elif hasattr(value, "__is_collection__") or (
        isinstance(value, list | tuple) and not isinstance(value, Record)
    ):
        for item in value:
            for_repr(item)


def for_str(value: Any) -> None:
    if hasattr(value, "__str__own__"):
        object.__setattr__(value, "__str__text__", value.__str__own__())
    elif isinstance(value, BaseException):
        for item in value.args:
            for_any(item)
    else:
        for_repr(value)


def for_items(values: Any) -> None:
    if isinstance(values, list):
        for value in values:
            for_str(value)


def for_any(value: Any) -> None:
    if hasattr(value, "__str__own__"):
        for_str(value)
    if isinstance(value, list | tuple) and not isinstance(value, Record):
        for item in value:
            for_any(item)
    else:
        for_repr(value)
