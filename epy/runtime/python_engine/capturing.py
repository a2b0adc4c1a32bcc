"""What a launch takes from the host when it is issued, and each core's own copy of that."""

import contextlib
import enum
import functools
import inspect
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from epy.compiler.bindings import (
    DATA_TYPES,
    MISSING,
    Compilable,
    Definition,
    HostView,
    SharedData,
    cached_function,
    entries_of,
    is_table,
    look_up,
    look_up_attribute,
    managing_generator,
    resident_name,
    table_like,
    unwrap,
)
from epy.compiler.frontend.python.table import known_name
from epy.compiler.frontend.python.unit import is_users
from epy.compiler.layouts import is_record
from epy.compiler.namespaces import Namespace, Residents, namespace_of
from epy.compiler.source import Source, function_source
from epy.compiler.width import bits
from epy.machine.faults import Fault
from epy.runtime.nesting import copied
from epy.runtime.python_engine.copying import on_a_core
from epy.runtime.python_engine.library import Library
from epy.runtime.python_engine.recompiling import Path, recompile_function, recompile_program
from epy.runtime.watching import CoreInputs
from epy.splitting import Split

# The file may be edited later, and the compiler still has the text that it first read.
_sources: weakref.WeakKeyDictionary[FunctionType, tuple[CodeType, Source]] = weakref.WeakKeyDictionary()


def source_of(function: FunctionType) -> Source:
    if function not in _sources or _sources[function][0] is not function.__code__:
        _sources[function] = function.__code__, function_source(function)
    return _sources[function][1]


def is_library(value: object) -> bool:
    return isinstance(value, ModuleType) and value.__name__ in ("math", "random", "numpy", "epy")


def _contents(cell: CellType, name: str) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        raise NameError(Fault.UNBOUND_GLOBAL.message.format(subject=name)) from None


class _Attributes:
    """Stands for a module or another object of the host's, with the attributes that a function reads."""

    def __init__(self, cells: dict[str, CellType]) -> None:
        self.__cells = cells

    def __getattr__(self, name: str) -> Any:
        if name not in self.__cells:
            raise AttributeError(name)
        return _contents(self.__cells[name], name)


@dataclass(eq=False)
class _CapturedFunction:
    original: FunctionType
    code: CodeType
    globals: dict[str, Any]  # only a debugger reads these
    # These say which of the launch's cells.
    closure: list[int] = field(default_factory=list)
    defaults: list[int] = field(default_factory=list)
    keyword_defaults: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class CoreEnvironment:
    """What one core's copy of a kernel runs with."""

    rank: int
    count: int
    library: Library
    variables: Mapping[str, CellType]
    hooks: Mapping[str, Any]  # the globals that recompiled code needs


class Captured:
    """Gives each name the meaning that the compiler gave it. A core has a cell for each meaning."""

    def __init__(
        self,
        origin: Definition | Source,
        arguments: Mapping[str, Any],
        residents: Residents,
        view: Callable[[SharedData], Any],
        host: HostView,
        inputs: Sequence[CoreInputs],
        keep_dtypes: bool,
    ) -> None:
        """`view` gives the array that all the cores share for a handle."""
        self._resident_names = residents
        self.bits = bits()
        self._cell_count = 0
        self._sent = set(map(id, inputs[0].values))
        self._host = host
        self._data: dict[int, Any] = {}
        self._library: dict[int, Any] = {}
        self._residents: dict[int, str] = {}
        self._tables: dict[int, tuple[type, dict[Any, int]]] = {}
        self._managers: dict[int, int] = {}
        self._objects: dict[int, dict[str, int]] = {}
        self._functions: dict[int, _CapturedFunction] = {}
        self._caches: dict[int, tuple[int, dict[str, Any]]] = {}  # a function's cell, and its cache's options
        self._function_cells: dict[tuple[FunctionType, bool], int] = {}
        self._unresolved: list[Callable[[], None]] = []
        self._program = recompile_program(origin) if isinstance(origin, Source) else None
        if isinstance(origin, Definition):
            self._kernel = self._function(origin, False)
            self._arguments = {
                name: self._meaning(value, bool(origin.wraps)) for name, value in arguments.items()
            }
        for resolve in self._unresolved:  # grows meanwhile
            resolve()
        self.inputs = inputs
        self.copies: list[Any] = []  # by rank: those of the inputs that are watched
        self._own_data: list[list[Any]] = []
        sent = [name for name, value in arguments.items() if self._is_data(value)]
        for own in inputs:
            pieces = {id(arguments[name]): value for name, value in zip(sent, own.values, strict=False)}
            values = [pieces.get(id(value), host.contents(value)) for value in self._data.values()]
            data, copies = copied(
                (values, [watched.sent for watched in own.watched]),
                lambda part: view(part) if isinstance(part, SharedData) else on_a_core(part, keep_dtypes),
                own.overlaps,
            )
            self._own_data.append(data)
            self.copies.append(copies)
        self._data = dict.fromkeys(self._data)  # so that no shared array is kept

    def _is_data(self, value: Any) -> bool:
        """Of some objects, the compiler has taken only attributes."""
        is_whole = is_record(value) and id(self._host.contents(value)) in self._sent
        return (is_whole or isinstance(value, (*DATA_TYPES, Split))) and not is_table(value)

    def _cell(self, kind: dict[int, Any], contents: Any) -> int:
        kind[self._cell_count] = contents
        self._cell_count += 1
        return self._cell_count - 1

    def _meaning(
        self, value: Any, wraps: bool, name: str = "", paths: Iterable[Path] = (), namespace: Namespace = ()
    ) -> int:
        """`paths` are the attributes that follow the name wherever it is used."""
        if resident := resident_name(name, namespace, value, self._resident_names):
            return self._cell(self._residents, resident)
        if is_table(value):
            return self._cell(
                self._tables,
                (type(value), {key: self._meaning(item, wraps) for key, item in entries_of(value)}),
            )
        paths = set(paths)
        if isinstance(value, enum.Enum) and not is_record(value) and paths & {("name",), ("value",)}:
            return self._cell(self._library, value)
        if self._is_data(value):
            return self._cell(self._data, value)
        if paths and () not in paths and not is_library(value):
            attributes = {
                first: self._meaning(look_up_attribute(value, first), wraps, "", following(first, paths))
                for first in {path[0] for path in paths}
            }
            return self._cell(self._objects, attributes)
        if (cached := cached_function(value)) and is_users(cached):
            at = self._function(Definition(cached), wraps)
            if (value, wraps) not in self._function_cells:
                self._function_cells[value, wraps] = self._cell(self._caches, (at, value.cache_parameters()))
            return self._function_cells[value, wraps]
        if generator := managing_generator(value):
            return self._cell(self._managers, self._meaning(generator, wraps))
        inner = unwrap(value) if callable(value) and not known_name(value) else None
        if isinstance(inner, Compilable):
            return self._function(inner._definition, wraps)
        if isinstance(inner, FunctionType) and is_users(inner):
            return self._function(Definition(inner), wraps)
        return self._cell({} if value is MISSING else self._library, value)

    def _function(self, definition: Definition, callers_rule: bool) -> int:
        original = definition.function
        wraps = callers_rule if definition.wraps is None else definition.wraps
        if (original, wraps) in self._function_cells:
            return self._function_cells[original, wraps]
        recompiled = recompile_function(definition.source or source_of(original), wraps)
        function = _CapturedFunction(original, recompiled.code, original.__globals__.copy())

        def resolve() -> None:
            for name in recompiled.outside:
                paths = following(name, recompiled.paths)
                value, namespace = look_up(original, name), namespace_of(original, name)
                function.closure.append(self._meaning(value, wraps, name, paths, namespace))
            function.defaults = [self._meaning(value, wraps) for value in original.__defaults__ or ()]
            for name, value in (original.__kwdefaults__ or {}).items():
                function.keyword_defaults[name] = self._meaning(value, wraps)

        self._unresolved.append(resolve)
        return self._function_cells.setdefault((original, wraps), self._cell(self._functions, function))

    def for_core(self, core: CoreEnvironment) -> tuple[Callable[[], Any], list[FunctionType]]:
        """What the core is to run, and its copy of each function."""
        own_globals = {**core.hooks, "__builtins__": core.library.builtins}
        if program := self._program:
            return lambda: exec(program, own_globals | {"__name__": "__main__"}), []
        cells = [CellType() for _ in range(self._cell_count)]
        for index, name in self._residents.items():
            cells[index] = core.variables.get(name, cells[index])
        for index, value in zip(self._data, self._own_data[core.rank], strict=True):
            cells[index].cell_contents = value
        for index, thing in self._library.items():
            cells[index].cell_contents = core.library.own(thing)
        for index, attributes in self._objects.items():
            cells[index].cell_contents = _Attributes({name: cells[at] for name, at in attributes.items()})
        for index, function in self._functions.items():
            closure = tuple(cells[at] for at in function.closure)
            cells[index].cell_contents = FunctionType(
                function.code, function.globals | own_globals, closure=closure
            )
        for index, (at, options) in self._caches.items():
            cells[index].cell_contents = functools.lru_cache(**options)(cells[at].cell_contents)
        for index, at in self._managers.items():
            cells[index].cell_contents = contextlib.contextmanager(cells[at].cell_contents)

        def values(indexes: Mapping[str, int]) -> dict[str, Any]:
            return {name: _contents(cells[at], self._residents.get(at, name)) for name, at in indexes.items()}

        def run() -> Any:
            for index, (kind, items) in self._tables.items():
                cells[index].cell_contents = table_like(kind, values(items).items())
            for index, function in self._functions.items():
                own = cells[index].cell_contents
                own.__qualname__ = function.original.__qualname__
                own.__defaults__ = tuple(
                    _contents(cells[at], self._residents.get(at, "")) for at in function.defaults
                )
                own.__kwdefaults__ = values(function.keyword_defaults)
            kernel, given = cells[self._kernel].cell_contents, values(self._arguments)
            flags, count = kernel.__code__.co_flags, kernel.__code__.co_argcount
            by_position = [given.pop(name) for name in list(given)[:count]]
            by_position += given.pop(next(iter(given))) if flags & inspect.CO_VARARGS else ()
            given |= given.popitem()[1] if flags & inspect.CO_VARKEYWORDS else {}
            return kernel(*by_position, **given)

        return run, [cells[index].cell_contents for index in self._functions]


def following(name: str, paths: Iterable[Path]) -> list[Path]:
    return [path[1:] for path in paths if path[0] == name]
