"""The parts of Python's own library that each core has for itself."""

import builtins
import functools
import random
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from epy.compiler.frontend.python.table import known_name
from epy.machine.faults import Fault
from epy.runtime.python_engine.elements import CoreArray, bare, from_numpy, without_elements
from epy.runtime.random_streams import CoreStream

_HOSTS_GENERATOR = random.seed.__self__  # type: ignore[attr-defined]


class _Generator(random.Random):
    rank = 0

    def seed(self, a: Any = None, version: int = 2) -> None:
        if not hasattr(a, "__float__"):
            raise TypeError(Fault.NOT_A_NUMBER.message.format(type_a=type(a).__name__))
        super().seed(f"{a} on rank {self.rank}")

    def start(self, state: bytes) -> None:
        super().seed(state)

    def save(self) -> Any:
        return self.getstate()

    def restore(self, saved: Any) -> None:
        self.setstate(saved)


def _giving_core_values(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return from_numpy(function(*map(without_elements, args), **kwargs))

    return call


@functools.cache
def _of_numpy(thing: Any) -> Any:
    return CoreArray.dot if thing is np.dot else _giving_core_values(thing)


class _Numpy(ModuleType):
    def __getattr__(self, name: str) -> Any:
        thing = getattr(np, name)
        return _of_numpy(thing) if _is_numpys_function(thing) else thing


def _is_numpys_function(thing: Any) -> bool:
    return not isinstance(thing, type) and (known_name(thing) or "").startswith("numpy.")


def _isinstance(value: Any, kinds: Any) -> bool:
    return isinstance(bare(value), kinds)


class Library:
    """Outlives each launch, as a core's random numbers do."""

    def __init__(self, start: bytes) -> None:
        self.generator = _Generator(0)
        self.stream: CoreStream[Any] = CoreStream(self.generator, start)
        self._random = ModuleType("random")
        for name in random.__all__:
            if hasattr(self.generator, name):
                setattr(self._random, name, getattr(self.generator, name))
        self.builtins = vars(builtins) | {
            "__import__": lambda *request: self.own(builtins.__import__(*request)),
            "isinstance": _isinstance,
            "print": functools.partial(print, flush=True),
        }

    def own(self, thing: Any) -> Any:
        """What a module or a function of the host's library is on this core."""
        if thing is np:
            return _Numpy("numpy")
        if _is_numpys_function(thing):
            return _of_numpy(thing)
        if thing is random:
            return self._random
        if getattr(thing, "__self__", None) is _HOSTS_GENERATOR:
            return getattr(self._random, thing.__name__)
        return self.builtins[thing.__name__] if thing is print or thing is isinstance else thing
