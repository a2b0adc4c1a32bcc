"""Variables that stay on the cores between launches."""

import functools
import keyword
import unicodedata
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, Generic, Literal, ParamSpec, TypeVar

from epy.compiler.bindings import ResidentName
from epy.device import Device, choose_device, placement

P = ParamSpec("P")
R = TypeVar("R")


class DeviceVariable(ResidentName):
    """Stands for a resident variable: in a kernel, as a kernel's argument, and in copies."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"<epy device variable {self.name!r}>"


def _name_of(variable: DeviceVariable | str) -> str:
    if isinstance(variable, DeviceVariable):
        return variable.name
    if not isinstance(variable, str):
        raise TypeError(
            f"expected a variable's name, or what define_on_device returned, not {type(variable).__name__}"
        )
    if not variable.isidentifier() or keyword.iskeyword(variable):
        raise ValueError(f"{variable!r} cannot be the name of a variable")
    return unicodedata.normalize("NFKC", variable)  # as Python does with the names in a kernel


class _Copy(Generic[P, R]):
    """A copy of a variable as a function: a call waits, and `.submit` with the same arguments gives a Future."""

    def __init__(self, submit: Callable[P, Future[R]]) -> None:
        functools.update_wrapper(self, submit)
        self.submit = submit

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.submit(*args, **kwargs).result()


def define_on_device(
    name: DeviceVariable | str,
    value: Any = None,
    *,
    memory: Literal["core", "shared"] = "core",
    device: Device | str | None = None,
) -> Any:
    """Gives every core its own global variable, and returns a handle to it. Defining it again frees the old value.

    With `memory="shared"`, the lists and arrays of numbers that the host gives it lie in DRAM.
    """
    if memory not in ("core", "shared"):
        raise ValueError(f"memory must be 'core' or 'shared', not {memory!r}")
    handle = DeviceVariable(_name_of(name))
    choose_device(device)._engine.define(handle.name, value, memory == "shared")
    return handle


@_Copy
def copy_to_device(
    variable: DeviceVariable | str,
    value: Any,
    target: int | Iterable[int] | None = None,
    *,
    device: Device | str | None = None,
) -> Future[None]:
    """Gives a resident variable a new value, of any type and size: on all of the target cores, or on none."""
    chosen = choose_device(device)
    return chosen._engine.store(_name_of(variable), value, placement(target)).keeping(chosen).future


@_Copy
def copy_from_device(
    variable: DeviceVariable | str,
    target: int | Iterable[int] | None = None,
    *,
    device: Device | str | None = None,
) -> Future[list[Any]]:
    """A resident variable's value on each of the target cores, in the order of the cores."""
    chosen = choose_device(device)
    return chosen._engine.fetch(_name_of(variable), placement(target)).keeping(chosen).future


def free_on_device(variable: DeviceVariable | str, *, device: Device | str | None = None) -> None:
    """Removes a resident variable from every core."""
    choose_device(device)._engine.free(_name_of(variable))
