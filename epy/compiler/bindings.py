"""What the host's objects mean to a kernel that names them."""

import builtins
import contextlib
import contextvars
import functools
import inspect
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np

from epy.compiler.layouts import is_code
from epy.compiler.namespaces import Namespace, Residents
from epy.compiler.source import Source
from epy.compiler.width import is_64_bit
from epy.machine.dtypes import DType
from epy.machine.values import INT_MAX, INT_MIN, LONG_RANGE

F = TypeVar("F", bound=Callable[..., Any])
MISSING = object()
_MANAGING = contextlib.contextmanager(lambda: iter(())).__code__
_CACHING = type(functools.cache(len))
_INTRINSIC = "__epy_intrinsic__"


class SharedData:
    """An array in the shared DRAM, which kernels take by reference."""

    shape: tuple[int, ...]
    _dtype: DType
    _is_narrowed: bool = False  # the host's array had a dtype that only `bits=64` keeps
    _address: int
    _allocation: Any


class ChannelData:
    """A channel, which a core knows by its bits."""

    _bits: int
    _queue: Any
    _is_declared: bool

    def _examples(self) -> list[Any]:
        """Of what it carries."""
        raise NotImplementedError


DATA_TYPES = (
    type(None),
    int,
    float,
    complex,
    str,
    bytes,
    range,
    list,
    tuple,
    np.generic,
    np.ndarray,
    SharedData,
    ChannelData,
)


class ResidentName:
    """Stands for a variable that lives on the cores."""

    name: str


def entries_of(table: Any) -> Iterable[tuple[Any, Any]]:
    return table.items() if isinstance(table, dict) else enumerate(table)


def is_table(value: Any) -> bool:
    """A list, a tuple or a dict of nothing but functions and resident variables. A kernel is compiled with it."""
    if type(value) not in (list, tuple, dict) or not value:
        return False
    return all(
        (isinstance(item, ResidentName) or is_code(item)) and type(key) in (int, str)
        for key, item in entries_of(value)
    )


def table_like(kind: type, entries: Iterable[tuple[Any, Any]]) -> Any:
    return kind(entries if kind is dict else (item for _, item in entries))


@dataclass(eq=False)
class Definition:
    """A function to compile. Without a source or a rule for overflow, they are found when it is compiled."""

    function: FunctionType
    source: Source | None = None
    wraps: bool | None = None
    bits: int = 32  # that it asks for


class Compilable:
    """A kernel, which other kernels may call."""

    @property
    def _definition(self) -> Definition:
        """Another object once its function has been changed."""
        raise NotImplementedError


def intrinsic(function: F) -> F:
    """Marks a function that the compiler knows by its name, and whose body it does not read."""
    setattr(function, _INTRINSIC, function.__name__)
    return function


def intrinsic_name(value: object) -> str | None:
    return vars(value).get(_INTRINSIC) if isinstance(value, FunctionType) else None


def unwrap(function: Any) -> Any:
    """Looks through the wrappers that cannot run on a core: those that take any arguments at all."""
    takes_anything = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS

    def can_run(wrapper: Any) -> bool:
        if isinstance(wrapper, FunctionType):
            return not wrapper.__code__.co_flags & takes_anything
        return isinstance(wrapper, Compilable)

    return inspect.unwrap(function, stop=can_run)


def cached_function(value: Any) -> FunctionType | None:
    """The one that `functools.cache` or `lru_cache` has wrapped, if a core can keep its results."""
    inner = getattr(value, "__wrapped__", None) if isinstance(value, _CACHING) else None
    is_plain = isinstance(inner, FunctionType) and unwrap(inner) is inner
    return inner if inner and is_plain and not inner.__code__.co_flags & inspect.CO_VARKEYWORDS else None


def managing_generator(value: Any) -> FunctionType | None:
    """The one that `contextlib.contextmanager` has wrapped."""
    is_wrapper = isinstance(value, FunctionType) and value.__code__ is _MANAGING
    return value.__wrapped__ if is_wrapper and isinstance(value.__wrapped__, FunctionType) else None


def unwrap_note(wrapper: Any, inner: Any) -> list[str]:
    if wrapper is inner:
        return []
    return [f"{inner.__name__}() runs on the cores without the wrapper that its decorator put around it"]


def is_wide(value: object) -> bool:
    return isinstance(value, int) and not INT_MIN <= value <= INT_MAX


def is_too_wide(value: object) -> bool:
    """For an int of the kernel that is being compiled."""
    return is_wide(value) and not (is_64_bit() and value in LONG_RANGE)


class HostView:
    """How kernels see the host's variables. This one shows them as they are now."""

    def variable(self, function: FunctionType, name: str) -> Any:
        free = function.__code__.co_freevars
        try:
            if name in free and function.__closure__:
                return function.__closure__[free.index(name)].cell_contents
            return function.__globals__[name]
        except ValueError:
            return MISSING
        except KeyError:
            return getattr(builtins, name, MISSING)

    def attribute(self, owner: object, name: str) -> Any:
        return getattr(owner, name, MISSING)

    def contents(self, value: Any) -> Any:
        """The data to send for a value that was read."""
        return value

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """In the block, `look_up` and `look_up_attribute` go through this view."""
        token = _view.set(self)
        try:
            yield
        finally:
            _view.reset(token)


LIVE_HOST = HostView()
_view = contextvars.ContextVar("epy host view", default=LIVE_HOST)


def look_up(function: FunctionType, name: str) -> Any:
    """The value that `name` has for the function, or MISSING."""
    return _view.get().variable(function, name)


def look_up_attribute(owner: object, name: str) -> Any:
    return _view.get().attribute(owner, name)


def resident_name(name: str, namespace: Namespace, value: object, residents: Residents) -> str | None:
    """The resident variable that a name means, if any. `value` is what the host has for it, in `namespace`."""
    if isinstance(value, ResidentName):
        return value.name
    if name not in residents or isinstance(value, ModuleType | Compilable | FunctionType):
        return None
    return name if value is MISSING or namespace in residents[name] else None


def replaceable_parts(value: Any) -> list[object]:
    """What can be replaced in a function or a kernel, as a reloader does, and would change what a core runs."""
    if is_table(value):
        return [part for _, item in entries_of(value) for part in (item, *replaceable_parts(item))]
    inner = unwrap(value) if callable(value) else None
    if isinstance(inner, Compilable):
        return [inner._definition]
    if not isinstance(inner, FunctionType):
        return []
    return [inner.__code__, inner.__defaults__, *itertools.chain(*(inner.__kwdefaults__ or {}).items())]


def signature(value: Any) -> Hashable:
    """Equal for two values of a name only if the same compiled code serves both."""
    if is_wide(value):
        return int(value)
    if is_table(value):
        return type(value), *((key, signature(item)) for key, item in entries_of(value))
    if isinstance(value, DATA_TYPES):
        return "data"
    if isinstance(value, ResidentName):
        return "resident", value.name
    owner = getattr(value, "__self__", None)
    if isinstance(owner, np.ufunc) or owner is int:  # each `np.add.outer` is a new object
        return id(owner), value.__name__
    if callable(value) or value is MISSING or isinstance(value, ModuleType | np.dtype):
        return id(value), *map(id, replaceable_parts(value))
    return "object"  # only its attributes can be used, and each has its own guard


class Guard:
    """Notices when a name that a kernel was compiled with has come to mean something else."""

    def __init__(
        self, read: Callable[[], Any], name: str, namespace: Namespace, residents: Residents
    ) -> None:
        self.read = read
        self.name = name
        self.namespace = namespace
        value = read()
        self._expected = self._meaning(value, residents)
        # Whatever a signature holds the id of stays alive, so that no other object can get that id.
        # Data does not, or a shared array would outlive its handle.
        self._kept = [] if self._expected[1] in ("data", "object") else [value, *replaceable_parts(value)]

    def _meaning(self, value: Any, residents: Residents) -> tuple[str | None, Hashable]:
        return resident_name(self.name, self.namespace, value, residents), signature(value)

    def holds(self, residents: Residents) -> bool:
        return self._meaning(self.read(), residents) == self._expected
