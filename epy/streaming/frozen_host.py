"""The host's variables as they were when a map began, which is how all its calls see them."""

import contextlib
from collections.abc import Callable, Hashable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from epy.compiler.bindings import HostView
from epy.compiler.errors import CompileError
from epy.compiler.layouts import is_record
from epy.compiler.namespaces import Residents
from epy.runtime.narrowing import check_narrowing, large_numbers
from epy.runtime.nesting import snapshot
from epy.runtime.preparation import Code
from epy.splitting import Split
from epy.streaming.values import is_taken_by_cores


class FrozenHost(HostView):
    """What the kernel itself does not read is not frozen, such as the variables of a function that is an item."""

    def __init__(self, code: Code, arguments: Mapping[str, Any], residents: Residents) -> None:
        # Each entry also keeps alive the object whose id is in its key.
        self._bindings: dict[Hashable, tuple[object, Any]] = {}
        self._is_recording = True
        captured, labels = [], []
        with self.in_use(), contextlib.suppress(CompileError):  # for the first launch to report
            captures = code.lowered(arguments, residents).unit.captures
            captured, labels = [read() for read in captures.values()], [f"'{v.name}'" for v in captures]
        self._is_recording = False
        values = [*captured, *arguments.values()]
        labels += (f"argument '{name}'" for name in arguments)
        if code.options.bits == 32:
            check_narrowing(values, labels)
        self.large_numbers = large_numbers(values, labels)
        mutable = [
            value
            for value in values
            if (isinstance(value, list | tuple | np.ndarray | Split) or is_record(value))
            and is_taken_by_cores(value)
        ]
        # All at once, so that they still have in common the parts that they had.
        self._copies = {
            id(value): (value, copy) for value, copy in zip(mutable, snapshot(mutable), strict=True)
        }

    def variable(self, function: FunctionType, name: str) -> Any:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        return self._bound(
            cells.get(name, function.__globals__), name, lambda: HostView.variable(self, function, name)
        )

    def attribute(self, owner: object, name: str) -> Any:
        return self._bound(owner, name, lambda: HostView.attribute(self, owner, name))

    def _bound(self, home: object, name: str, read: Callable[[], Any]) -> Any:
        if entry := self._bindings.get((id(home), name)):
            return entry[1]
        value = read()
        if self._is_recording:
            self._bindings[id(home), name] = home, value
        return value

    def contents(self, value: Any) -> Any:
        return self._copies[id(value)][1] if id(value) in self._copies else value
