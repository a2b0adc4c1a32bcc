"""Variables that stay on the cores between launches."""

import functools
import keyword
import sys
import unicodedata
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, Generic, Literal, ParamSpec, TypeVar

from epy.compiler.namespaces import module_namespace, namespaces_hidden_from
from epy.compiler.options import checked_bits
from epy.device import Device, choose_device, placement
from epy.errors import DeviceError
from epy.runtime.residents import VariableHandle, foreign_handle

P = ParamSpec("P")
R = TypeVar("R")


class DeviceVariable(VariableHandle):
    """Stands for one resident variable on one device: in a kernel, as a kernel's argument, and in copies.

    Pickles name this class, so it must keep its name and its place.
    """

    _device: "weakref.ref[Device] | None" = None

    def __repr__(self) -> str:
        return f"<epy device variable {self.name!r}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self.name}  # the variable stays behind, and the other side has its own

    def __copy__(self) -> "DeviceVariable":
        return self

    def __deepcopy__(self, memo: object) -> "DeviceVariable":
        return self


def _resolve(variable: DeviceVariable | str, device: Device | str | None) -> tuple[DeviceVariable, Device]:
    """A handle and its device. A bare name is on the device asked for, or else on the current one."""
    handle = variable if isinstance(variable, DeviceVariable) else DeviceVariable(_checked_name(variable))
    if handle._device is None:
        return handle, choose_device(device)
    own = handle._device()
    if device is not None and device is not own and not (own and device == own.name):
        raise foreign_handle(handle)
    if own is None:
        raise DeviceError(f"the device of this handle of '{handle.name}' is closed")
    return handle, own


def _checked_name(variable: str) -> str:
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
    bits: int = 32,
) -> Any:
    """Gives every core its own global variable, and returns a handle to it.

    Defining the name again frees the old value, and the old handle stops working unless it is passed as `name`.
    With `memory="shared"`, the lists and arrays of numbers that the host gives it lie in DRAM.
    With `bits=64`, the numbers that the host gives it keep their width, for kernels that have that option.
    """
    if memory not in ("core", "shared"):
        raise ValueError(f"memory must be 'core' or 'shared', not {memory!r}")
    checked_bits(bits)
    handle, chosen = _resolve(name, device)
    if handle._device is None:
        handle = DeviceVariable(handle.name)
        handle._device, handle._device_identity = weakref.ref(chosen), chosen._identity
        caller = sys._getframe(1)
        handle._token, handle._module = object(), module_namespace(caller.f_globals)
        handle._hides = namespaces_hidden_from(caller, handle.name)
    chosen._engine.define(handle, value, memory == "shared", bits)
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
    handle, chosen = _resolve(variable, device)
    return chosen._engine.store(handle, value, placement(target)).keeping(chosen).future


@_Copy
def copy_from_device(
    variable: DeviceVariable | str,
    target: int | Iterable[int] | None = None,
    *,
    device: Device | str | None = None,
) -> Future[list[Any]]:
    """A resident variable's value on each of the target cores, in the order of the cores."""
    handle, chosen = _resolve(variable, device)
    return chosen._engine.fetch(handle, placement(target)).keeping(chosen).future


def free_on_device(variable: DeviceVariable | str, *, device: Device | str | None = None) -> None:
    """Removes a resident variable from every core."""
    handle, chosen = _resolve(variable, device)
    chosen._engine.free(handle)
