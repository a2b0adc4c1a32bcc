"""The @epy.jit decorator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, overload

from epy.compiler.options import Options, Overflow
from epy.device import Device, choose_device
from epy.kernel import Launchable, plain_function
from epy.runtime.explaining import call_plan, explanation
from epy.runtime.futures import WorkFuture
from epy.spec import KernelSpec, Target

P = ParamSpec("P")
R = TypeVar("R")


class JitFunction(Launchable[P, R]):
    """A function that runs on the whole chip, and is called as the plain one is."""

    __module__ = "epy"

    def submit(self, /, *args: P.args, **kwargs: P.kwargs) -> WorkFuture[R]:
        """Issues the call and returns at once, unless the device's queue is full."""
        return self._submit(args, kwargs)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self._call(args, kwargs)
        return result

    def explain(self, /, *args: P.args, **kwargs: P.kwargs) -> str:
        """Where each array of that call would live, and which cores would run each line. It runs nothing."""
        spec = self._spec
        arguments = spec.bind((*self._bound, *args), kwargs)
        prepared = choose_device(spec.device)._engine.prepare(spec.request(arguments))
        return explanation(call_plan(prepared, arguments, spec.placement.count))


@overload
def jit(
    function: Callable[P, R],
    /,
    *,
    target: Target = None,
    timeout: float | None = None,
    device: Device | str | None = None,
    overflow: Overflow = "raise",
    native: bool = True,
    fastmath: bool = False,
    bits: int = 32,
) -> JitFunction[P, R]: ...
@overload
def jit(
    *,
    target: Target = None,
    timeout: float | None = None,
    device: Device | str | None = None,
    overflow: Overflow = "raise",
    native: bool = True,
    fastmath: bool = False,
    bits: int = 32,
) -> Callable[[Callable[P, R]], JitFunction[P, R]]: ...
def jit(
    function: Any = None,
    /,
    *,
    target: Target = None,
    timeout: float | None = None,
    device: Device | str | None = None,
    overflow: Overflow = "raise",
    native: bool = True,
    fastmath: bool = False,
    bits: int = 32,
) -> Any:
    """Runs an ordinary function on the cores `target`, which share its array statements and `prange` loops.

    It gives one result, and changes its arguments in place. The options are those of `offload`.
    """

    def decorate(function: Callable[P, R]) -> JitFunction[P, R]:
        options = Options(
            overflow, native=native, fastmath=fastmath, keep_dtypes=True, bits=bits, spread=True
        )
        return JitFunction(KernelSpec.of(plain_function(function), options).on(target, None, timeout, device))

    return decorate if function is None else decorate(function)
