"""What a device can do, whether it is a chip or CPython."""

from collections.abc import Mapping
from typing import Any, Protocol

from epy.memory import Memory
from epy.runtime.preparation import Code
from epy.runtime.work import Placement, Work


class Engine(Protocol):
    """Any thread may call these. Each copies its values, and refuses bad ones, before it returns."""

    def launch(
        self, code: Code, arguments: Mapping[str, Any], placement: Placement, timeout: float | None
    ) -> Work[list[Any]]: ...

    def define(self, name: str, value: Any, shared: bool) -> None: ...

    def store(self, name: str, value: Any, placement: Placement) -> Work[None]: ...

    def fetch(self, name: str, placement: Placement) -> Work[list[Any]]: ...

    def free(self, name: str) -> None: ...

    def memory(self, core: int) -> Memory: ...

    def close(self, patient: bool) -> None: ...


def not_resident(name: str) -> NameError:
    return NameError(f"'{name}' is not defined on this device; call define_on_device({name!r}, ...) first")
