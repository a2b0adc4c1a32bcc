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
_TAKING_STARS: set[Lowering] = set()
_INSTEAD = {
    **dict.fromkeys(
        ["eval", "exec", "compile"], "a kernel is compiled before it runs, so do this on the host"
    ),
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
    # A bound method is a new object each time, whose id another could get.
    names = (
        name for name in FUNCTIONS if not name.endswith((".outer", ".from_bytes")) or name == "numpy.outer"
    )
    parts = (name.split(".", 1) for name in names)
    return {
        id(operator.attrgetter(name)(_MODULES[home])): f"{home}.{name}"
        for home, name in parts
        if home in _MODULES
    }


def known_name(value: object) -> str | None:
    if isinstance(ufunc := getattr(value, "__self__", None), np.ufunc):
        method_name = f"{known_name(ufunc)}.{getattr(value, '__name__', '')}"
        return method_name if method_name in FUNCTIONS else None
    if ufunc is int and getattr(value, "__name__", "") == "from_bytes":
        return "builtins.int.from_bytes"
    name = intrinsic_name(value)
    return f"epy.{name}" if name else _names_by_id().get(id(value))


signature_of = functools.cache(inspect.signature)


def taking_stars(lowering: L) -> L:
    """It gets starred arguments as they are."""
    _TAKING_STARS.add(lowering)
    return lowering


def mismatch(lowering: Lowering, shown: str, call: ast.Call, *leading: object) -> str:
    """Why the call does not suit it, if so."""
    takes_stars = getattr(lowering, "func", lowering) in _TAKING_STARS
    has_stars = any(isinstance(argument, ast.Starred) for argument in call.args)
    if (has_stars and not takes_stars) or not all(keyword.arg for keyword in call.keywords):
        return f"in a kernel, {shown}() takes no starred arguments; write each one out"
    try:
        signature_of(lowering).bind(
            None, *leading, *call.args, **{str(k.arg): k.value for k in call.keywords}
        )
    except TypeError as problem:
        return f"wrong arguments for {shown}() in a kernel: {problem}"
    return ""


def apply(builder: Builder, lowering: Lowering, shown: str, call: ast.Call, *leading: object) -> Item:
    if problem := mismatch(lowering, shown, call, *leading):
        raise builder.error(problem, call)
    return lowering(
        builder, *leading, *call.args, **{str(keyword.arg): keyword.value for keyword in call.keywords}
    )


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
        return (
            f"the class {name} is not supported in kernels, which take those that are written in plain Python"
        )
    if isinstance(thing.value, functools.partial) or (
        inspect.ismethod(thing.value) and thing.value.__module__ not in _MODULES
    ):
        return f"{name} is a {type(thing.value).__name__} object, which cannot go to a core; use a plain function"
    if callable(thing.value):
        return f"{name}() is not supported in kernels; {suggest(name.rpartition('.')[2])}"
    return (
        f"{name} is a {type(thing.value).__name__}, which cannot go to a core; "
        "kernels take numbers, strings, lists, tuples, dicts, sets, NumPy arrays and plain objects"
    )
