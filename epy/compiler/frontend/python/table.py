"""The table of functions that the compiler knows, which `builtins`, `numerics` and `messages` fill in."""

import ast
import builtins
import cmath
import functools
import inspect
import math
import operator
import random
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from epy.compiler.bindings import intrinsic_name
from epy.compiler.frontend.python.builder import Builder, Item
from epy.compiler.frontend.python.scopes import HostObject

# Takes the builder, then the call's arguments as syntax.
Lowering = Callable[..., Item]
L = TypeVar("L", bound=Lowering)

FUNCTIONS: dict[str, Lowering] = {}
METHODS: dict[str, Lowering] = {}
NONE = ast.Constant(None, lineno=0, col_offset=0)
_MODULES = {"builtins": builtins, "math": math, "cmath": cmath, "random": random, "time": time, "numpy": np}
_INSTEAD = {
    "map": "use a list comprehension",
    "filter": "use a list comprehension",
    "type": "use isinstance()",
}


def function(*names: str) -> Callable[[L], L]:
    def register(lowering: L) -> L:
        FUNCTIONS.update(dict.fromkeys(names, lowering))
        return lowering

    return register


def method(name: str) -> Callable[[L], L]:
    def register(lowering: L) -> L:
        METHODS[name] = lowering
        return lowering

    return register


@functools.cache
def _names_by_id() -> dict[int, str]:
    parts = (name.split(".", 1) for name in FUNCTIONS if not name.endswith(".outer") or name == "numpy.outer")
    return {
        id(operator.attrgetter(name)(_MODULES[home])): f"{home}.{name}"
        for home, name in parts
        if home in _MODULES
    }


def known_name(value: object) -> str | None:
    if isinstance(ufunc := getattr(value, "__self__", None), np.ufunc):
        method_name = f"{known_name(ufunc)}.{getattr(value, '__name__', '')}"
        return method_name if method_name in FUNCTIONS else None
    name = intrinsic_name(value)
    return f"epy.{name}" if name else _names_by_id().get(id(value))


signature_of = functools.cache(inspect.signature)


def apply(builder: Builder, lowering: Lowering, shown: str, call: ast.Call, *leading: object) -> Item:
    keywords = {str(keyword.arg): keyword.value for keyword in call.keywords}
    try:
        signature_of(lowering).bind(builder, *leading, *call.args, **keywords)
    except TypeError as mismatch:
        raise builder.error(f"wrong arguments for {shown}() in a kernel: {mismatch}", call) from None
    return lowering(builder, *leading, *call.args, **keywords)


def suggest(name: str) -> str:
    """A way forward for a function or method that kernels lack."""
    if f"math.{name}" in FUNCTIONS:
        return f"use math.{name} on each number"
    if f"builtins.{name}" in FUNCTIONS:
        return f"use the built-in {name}()"
    return _INSTEAD.get(name, "write it as a loop or a helper function, or do it on the host")


def explain_missing(thing: HostObject) -> str:
    name = thing.name.text
    if isinstance(getattr(thing.value, "__self__", thing.value), np.random.Generator):
        return f"{name} draws on the host; pass a seed, and call np.random.default_rng(seed) in the kernel"
    if ".random." in name:
        return f"{name}() is not supported in kernels; use np.random.random, normal, randint or the random module"
    if isinstance(thing.value, type) and thing.value.__module__ not in _MODULES:
        return f"{name} is a class, and classes are not supported in kernels; use a tuple or a list"
    if isinstance(thing.value, functools.partial) or (
        inspect.ismethod(thing.value) and thing.value.__module__ not in _MODULES
    ):
        return f"{name} is a {type(thing.value).__name__} object, which cannot go to a core; use a plain function"
    if callable(thing.value):
        return f"{name}() is not supported in kernels; {suggest(name.rpartition('.')[2])}"
    return (
        f"{name} is a {type(thing.value).__name__}, which cannot go to a core; "
        "kernels take numbers, strings, lists, tuples and NumPy arrays"
    )
