"""Records: instances, dicts, sets, closures and generators are all blocks of named fields.

A record's first item is the number of its layout, which says where each field lies and what class it has.
"""

from __future__ import annotations

import abc
import argparse
import enum
import functools
import itertools
import os
import sys
import threading
import types
import typing
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from epy.machine.values import FIRST_FUNCTION

C = TypeVar("C", bound=type)

# A class is called as a function is, so the two share these.
function_numbers = itertools.count(FIRST_FUNCTION)
NOT_IMPLEMENTED_BITS = next(function_numbers)

# The host's classes that one of the library's stands in for, and whose objects travel.
COLLECTIONS = frozenset([dict, set, frozenset, bytearray, deque, OrderedDict, defaultdict, Counter])
STAND_INS: dict[type, type] = {}  # importing the library fills this in
KERNEL_MODULE = "__main__"  # of the classes that kernels define
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_PLAIN_BASES = (object, abc.ABC, enum.Enum, typing.Generic, typing.Protocol, types.SimpleNamespace)
_METACLASSES = (type, abc.ABCMeta, enum.EnumMeta, type(typing.Protocol))

_lock = threading.RLock()
_layouts: dict[type, Layout] = {}
LAYOUTS_BY_NUMBER: dict[int, Layout] = {}


class Layout:
    """Fields are added as code and data turn out to have them, so an older record may be shorter than its layout."""

    def __init__(self, kind: type) -> None:
        self.kind = kind  # has its methods
        self.host: type = getattr(kind, "_stands_for", kind)  # what it is to `isinstance`, and on the host
        self.number = next(function_numbers)
        self.offsets: dict[str, int] = {}
        # Kernels assign these in the host's objects, so `config.size` is read from a copy of the whole object.
        self.assigned: set[str] = set()
        self.size = 1  # items, with the number
        self.members: dict[str, Any] | None = (
            None  # of a class that a kernel defines, in place of `vars(kind)`
        )
        self.is_library = kind.__module__.startswith("epy.compiler.")
        # The records that inference takes for one: all of the class, or those made at a place, or by a specialisation.
        self.told_apart: Literal["never", "by place", "by caller"] = "never"
        if self.is_library:
            self.told_apart = "by place" if self.host in COLLECTIONS else "by caller"
        LAYOUTS_BY_NUMBER[self.number] = self

    def __repr__(self) -> str:
        return self.host.__name__

    @property
    def outlasts_its_kernel(self) -> bool:
        """Whether any kernel can find its methods."""
        return self.members is None and (not self.is_library or self.host in COLLECTIONS)

    def offset_of(self, name: str) -> int:
        with _lock:
            if name not in self.offsets:
                self.offsets[name], self.size = self.size, self.size + 1
            return self.offsets[name]

    def share(self, name: str, storage: str) -> None:
        """Makes the name another for the field `storage`, with a type of its own."""
        self.offsets[name] = self.offset_of(storage)


def layout_of(kind: type) -> Layout:
    kind = STAND_INS.get(kind, kind)
    with _lock:
        if kind not in _layouts:
            _layouts[kind] = Layout(kind)
        return _layouts[kind]


def private_layout(name: str, members: dict[str, Any], base: type = object) -> Layout:
    """For what one function makes: its cells, its closures or its generators."""
    layout = Layout(type(name, (base,), {"__module__": __name__}))
    layout.members, layout.told_apart = members, "by caller"
    return layout


def stands_for(host: type) -> Callable[[C], C]:
    def register(kind: C) -> C:
        kind._stands_for = host  # type: ignore[attr-defined]
        STAND_INS.setdefault(host, kind)
        return kind

    return register


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


@functools.lru_cache(maxsize=1024)
def is_written_by_user(kind: type) -> bool:
    if not isinstance(kind.__module__, str):  # as for the type of Cython's functions
        return False
    package = kind.__module__.partition(".")[0]
    filename = getattr(sys.modules.get(kind.__module__), "__file__", None) or STANDARD_LIBRARY
    is_in_library = filename.startswith(STANDARD_LIBRARY) and "-packages" not in filename
    is_standard = package in sys.stdlib_module_names and is_in_library
    return "__module__" in vars(kind) and not is_standard and package not in ("numpy", "epy")


def is_plain_class(kind: object) -> bool:
    """Whether its instances are just their attributes, so that they can be records."""
    if not isinstance(kind, type) or type(kind) not in _METACLASSES or kind in (object, enum.Enum, abc.ABC):
        return False
    return all(
        is_written_by_user(base)
        or base in (*_PLAIN_BASES, *argparse.Namespace.__mro__)
        or issubclass(base, BaseException)
        or (base is tuple and is_named_tuple(kind))
        for base in kind.__mro__
    )


def is_record(value: object) -> bool:
    """Whether it goes to a core as one."""
    return type(value) in COLLECTIONS or (not isinstance(value, type) and is_plain_class(type(value)))


def is_record_class(kind: object) -> bool:
    """Whether calling it in a kernel makes a record."""
    is_library = isinstance(kind, type) and kind.__module__.startswith("epy.compiler.stdlib.objects")
    return is_library or is_plain_class(kind) or any(kind is own for own in (object, *COLLECTIONS))


def is_code(value: object) -> bool:
    """Whether a kernel that is given it is compiled with it."""
    return callable(value) and not is_record(value)
