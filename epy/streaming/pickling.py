"""Kernels pickle as source, with everything that they name, so the other side needs none of the user's files."""

from __future__ import annotations

import builtins
import contextlib
import dataclasses
import functools
import importlib
import inspect
from collections.abc import Iterable, Sequence
from types import FunctionType, SimpleNamespace
from typing import Any

from epy.compiler.bindings import (
    DATA_TYPES,
    MISSING,
    ResidentName,
    cached_function,
    entries_of,
    is_table,
    look_up,
    managing_generator,
    table_like,
    unwrap,
)
from epy.compiler.frontend.python.table import known_name
from epy.compiler.frontend.python.unit import is_users
from epy.compiler.layouts import COLLECTIONS, is_record_class
from epy.compiler.namespaces import ORIGINAL_NAMESPACES, namespace_of
from epy.compiler.options import Options
from epy.compiler.source import Source, give_source
from epy.device import Device
from epy.runtime.nesting import snapshot
from epy.runtime.python_engine.capturing import following, is_library, source_of
from epy.runtime.python_engine.recompiling import Path, bare_definition, code_of, recompile_function
from epy.runtime.records import made_portable
from epy.spec import KernelSpec, SpecWrapper
from epy.streaming.values import is_taken_by_cores

FORMAT = 1

# A kind and its details. Functions are numbered, since they may refer to each other in circles.
Reference = Sequence[Any]


class _Packer:
    def __init__(self, kernel: SpecWrapper) -> None:
        self._numbers: dict[FunctionType, int] = {}
        self._found: list[tuple[FunctionType, Source]] = []
        self._data: list[list[Any]] = []
        self.root = self._refer(kernel)
        self.functions = [self._pack(*pair) for pair in self._found]  # which grows meanwhile
        # All at once, so that they still share what they did.
        plain = snapshot([value for _, value in self._data], made_portable)
        for reference, value in zip(self._data, plain, strict=True):
            reference[1] = value

    def _number(self, function: FunctionType, source: Source | None = None) -> int:
        if function not in self._numbers:
            self._numbers[function] = len(self._found)
            self._found.append((function, source or source_of(function)))
        return self._numbers[function]

    def _pack(self, function: FunctionType, source: Source) -> dict[str, Any]:
        recompiled = recompile_function(source, False)
        values = {name: look_up(function, name) for name in recompiled.outside}
        return {
            "source": (source.filename, source.text, source.first_line),
            "attributes": {
                name: getattr(function, name) for name in ("__name__", "__qualname__", "__module__")
            },
            "names": {
                name: self._refer(value, following(name, recompiled.paths))
                for name, value in values.items()
                if value is not getattr(builtins, name, MISSING)
            },
            "namespaces": {name: namespace_of(function, name) for name in values},
            "defaults": [self._refer(value) for value in function.__defaults__ or ()],
            "keyword_defaults": {
                name: self._refer(value) for name, value in (function.__kwdefaults__ or {}).items()
            },
        }

    def _refer(self, value: Any, paths: Iterable[Path] = ()) -> Reference:
        """`paths` are the attributes that follow it. Of an object or a module, only those travel."""
        if is_table(value):
            return "table", type(value), [(key, self._refer(item)) for key, item in entries_of(value)]
        if (isinstance(value, DATA_TYPES) or type(value) in COLLECTIONS) and is_taken_by_cores(value):
            self._data.append(["value", value])
            return self._data[-1]
        if isinstance(value, (*DATA_TYPES, ResidentName)):
            return "value", value
        if is_library(value):
            return "library", value.__name__, None
        if (known := known_name(value)) and not known.startswith("epy."):
            return "library", *known.split(".")
        paths = set(paths)
        kind = value if isinstance(value, type) else type(value)
        if is_record_class(kind) and any(
            path and inspect.isroutine(getattr(kind, path[0], None)) for path in paths
        ):
            return "value", value
        if paths and () not in paths:
            present = {path[0] for path in paths if hasattr(value, path[0])}
            return "object", {
                name: self._refer(getattr(value, name), following(name, paths)) for name in present
            }
        if (cached := cached_function(value)) and is_users(cached):
            return "cached", self._number(cached), value.cache_parameters()
        if generator := managing_generator(value):
            return "manager", self._refer(generator)
        inner = unwrap(value) if callable(value) and not known else None
        if isinstance(inner, SpecWrapper):
            spec = inner._spec
            where, device = spec.placement, spec.device
            on = {
                "target": where.cores,
                "auto": None if where.cores else where.count,
                "timeout": spec.timeout,
                "device": device.name if isinstance(device, Device) else device,
            }
            return (
                "kernel",
                self._number(spec.definition.function, spec.definition.source),
                dataclasses.asdict(spec.options),
                on,
                type(inner),
            )
        if isinstance(inner, FunctionType) and is_users(inner):
            return "function", self._number(inner)
        return "value", value


def reduce_kernel(kernel: SpecWrapper) -> tuple[Any, ...]:
    packer = _Packer(kernel)
    return load_kernel, (FORMAT, type(kernel), packer.root, packer.functions)


def _function(packed: dict[str, Any]) -> FunctionType:
    """Rebuilds a pickled function. Its globals are its own, and hold what were its closure's variables too."""
    source = Source(*packed["source"])
    statement, _ = bare_definition(source)
    own_globals = {
        "__builtins__": builtins,
        "__name__": packed["attributes"]["__module__"],
        ORIGINAL_NAMESPACES: packed.get("namespaces", {}),  # the first release stored none
    }
    function = FunctionType(code_of(statement, source), own_globals)
    for name, value in packed["attributes"].items():
        setattr(function, name, value)
    give_source(function, source)
    return function


def load_kernel(format_: int, *parts: Any) -> SpecWrapper:
    """Rebuilds a pickled kernel. Pickles name this function, so it must keep its name and its place."""
    if format_ != FORMAT:
        raise ValueError(f"this kernel was pickled in format {format_}, and this epy reads format {FORMAT}")
    kind, root, packed_functions = parts
    functions = [_function(packed) for packed in packed_functions]

    caches: dict[int, Any] = {}

    def resolve(reference: Reference) -> Any:
        match reference:
            case "library", module, name:
                return (
                    getattr(importlib.import_module(module), name)
                    if name
                    else importlib.import_module(module)
                )
            case "object", attributes:
                return SimpleNamespace(**{name: resolve(part) for name, part in attributes.items()})
            case "kernel", number, options, on, *own_kind:  # the first release stored only the root's
                stored = Options(
                    **options | {"overflow": options["overflow"] or "raise"}
                )  # None is the default
                return (*own_kind, kind)[0](KernelSpec.of(functions[number], stored).on(**on))
            case "function", number:
                return functions[number]
            case "manager", generator:
                return contextlib.contextmanager(resolve(generator))
            case "table", container, entries:
                return table_like(container, ((key, resolve(item)) for key, item in entries))
            case "cached", number, options:
                return caches.setdefault(number, functools.lru_cache(**options)(functions[number]))
        return reference[1]

    # Defaults first, since a spec notes its function's signature.
    for function, packed in zip(functions, packed_functions, strict=True):
        function.__defaults__ = tuple(map(resolve, packed["defaults"])) or None
        function.__kwdefaults__ = {
            name: resolve(part) for name, part in packed["keyword_defaults"].items()
        } or None
    for function, packed in zip(functions, packed_functions, strict=True):
        function.__globals__.update({name: resolve(part) for name, part in packed["names"].items()})
    kernel: SpecWrapper = resolve(root)
    return kernel
