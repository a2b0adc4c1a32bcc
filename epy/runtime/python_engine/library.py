"""The parts of Python's own library that each core has for itself."""

import builtins
import functools
import io
import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from epy.compiler.frontend.python.table import known_name
from epy.compiler.stdlib.numpy import random as numpy_random
from epy.machine.faults import Fault
from epy.parallel import running_core
from epy.runtime import printing
from epy.runtime.python_engine.elements import ElementInt, bare, dot, from_numpy, without_elements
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


class _NumpyFunction:
    """One of NumPy's, which takes and gives arrays and elements as a core has them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self._function, np.ufunc) or self._function in (np.where, np.clip):
            # As Python's int, a signed element would take the dtype of an unsigned array.
            args = tuple(np.int64(arg) if isinstance(arg, ElementInt) else arg for arg in args)
        named = {name: without_elements(value) for name, value in kwargs.items()}
        return from_numpy(self._function(*without_elements(args), **named))

    def __getattr__(self, name: str) -> Any:
        return _of_numpy(getattr(self._function, name))


@dataclass(frozen=True)
class _NarrowType:
    """`np.int8` or one of its kin. NumPy takes it as a dtype, and a call keeps the low bits."""

    dtype: "np.dtype[Any]"

    def __call__(self, value: Any) -> Any:
        if type(value) is int:  # it may be a literal, which must fit
            return from_numpy(self.dtype.type(value))
        return from_numpy(np.asarray(without_elements(value)).astype(self.dtype))


class _Module(ModuleType):
    def __init__(self, name: str, own: Callable[[Any], Any]) -> None:
        super().__init__(name)
        self.__own = own

    def __getattr__(self, name: str) -> Any:
        return self.__own(getattr(sys.modules[self.__name__], name))


class _Grid:
    def __getitem__(self, slices: Any) -> Any:
        return from_numpy(np.mgrid[slices])


def _of_numpy(thing: Any) -> Any:
    """Anything that is not NumPy's stays as it is."""
    if thing is np.mgrid:
        return _Grid()
    if any(thing is kind for kind in (np.int8, np.uint8, np.int16, np.uint16)):
        return _NarrowType(np.dtype(thing))
    if isinstance(thing, type) or not (known_name(thing) or "").startswith("numpy."):
        return thing
    return dot if thing is np.dot else _NumpyFunction(thing)


class _NumpyGenerator:
    """A `Generator`, whose methods are the library's."""

    def __init__(self, source: random.Random) -> None:
        self._functions = _numpy_random(source)

    def __getattr__(self, name: str) -> Any:
        if name not in numpy_random.OF_GENERATORS:
            raise AttributeError(name)
        drawn = numpy_random.OF_GENERATORS[name]
        return next(self._functions[own] for own, other in numpy_random.OF_MODULE.items() if other is drawn)


def _numpy_random(source: random.Random) -> dict[str, Callable[..., Any]]:
    """The library's functions by NumPy's names for them, drawing from `source`."""
    names: dict[str, Any] = vars(numpy_random) | {
        "random": source,
        "fraction": lambda _: source.random(),
        "gaussian": lambda _: source.gauss(0.0, 1.0),
        "between": lambda _, low, high: source.randrange(low, high),
    }
    for name, thing in names.items():
        if isinstance(thing, FunctionType) and thing.__module__ == numpy_random.__name__:
            names[name] = FunctionType(thing.__code__, names, name, thing.__defaults__)

    def by_lengths(draw: Callable[..., Any], *lengths: Any) -> Any:
        return draw(None, lengths or None)

    def default_rng(seed: Any = None) -> _NumpyGenerator:
        if seed is not None:
            np.random.SeedSequence(without_elements(seed))  # for its refusals
        return _NumpyGenerator(random.Random(source.random() if seed is None else str(np.ravel(seed))))

    found: dict[str, Callable[..., Any]] = {
        name: _NumpyFunction(functools.partial(names[function.__name__], None))
        for name, function in numpy_random.OF_MODULE.items()
    }
    for name, function in numpy_random.BY_LENGTHS.items():
        found[name] = _NumpyFunction(functools.partial(by_lengths, names[function.__name__]))
    return found | {
        "numpy.random.shuffle": functools.partial(
            names["shuffle"], None
        ),  # it must get the list, and no copy
        "numpy.random.seed": names["seed"],
        "numpy.random.default_rng": default_rng,
    }


def _isinstance(value: Any, kinds: Any) -> bool:
    return isinstance(bare(value), kinds)


def _print(*values: Any, sep: Any = None, end: Any = None, flush: Any = None) -> None:
    print(*values, sep=sep, end=end, file=(text := io.StringIO()))
    printing.show(running_core("print").physical, text.getvalue())


class Library:
    """Outlives each launch, as a core's random numbers do."""

    def __init__(self, start: bytes) -> None:
        self.generator = _Generator(0)
        self.stream: CoreStream[Any] = CoreStream(self.generator, start)
        self._random = ModuleType("random")
        for name in random.__all__:
            if hasattr(self.generator, name):
                setattr(self._random, name, getattr(self.generator, name))
        self._numpy_random = _numpy_random(self.generator)
        self.builtins = vars(builtins) | {
            "__import__": lambda *request: self.own(builtins.__import__(*request)),
            "isinstance": _isinstance,
            "print": _print,
        }

    def own(self, thing: Any) -> Any:
        """What a module or a function of the host's library is on this core."""
        if thing is time:
            return _Module("time", self.own)
        if thing is time.sleep:
            return lambda seconds: running_core("sleep").sleep(seconds)
        if thing is random:
            return self._random
        if thing is np or thing is np.linalg or thing is np.random or thing is np.fft:
            return _Module(thing.__name__, self.own)
        if (name := known_name(thing)) in self._numpy_random:
            return self._numpy_random[name]
        if getattr(thing, "__self__", None) is _HOSTS_GENERATOR:
            return getattr(self._random, thing.__name__)
        return self.builtins[thing.__name__] if thing is print or thing is isinstance else _of_numpy(thing)
