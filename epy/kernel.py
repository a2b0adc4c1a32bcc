"""The @offload decorator."""

from __future__ import annotations

import copy
import functools
import inspect
import numbers
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future
from types import FunctionType
from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec, TypeVar, overload

from epy.compiler.bindings import Compilable, Definition, unwrap, unwrap_note
from epy.compiler.errors import CompileError
from epy.compiler.source import function_source
from epy.device import Device, choose_device, placement
from epy.errors import KernelWarning
from epy.runtime.preparation import Code
from epy.runtime.text_kernels import function_from_text
from epy.runtime.work import Work, issuing
from epy.streaming.progress import watch_launch

if TYPE_CHECKING:
    from epy.streaming.batches import BatchCode
    from epy.streaming.results import Results

P = ParamSpec("P")
R = TypeVar("R")
Target = int | Iterable[int] | None
OnError = Literal["raise", "skip"] | Callable[[int, Exception], object]
_LAUNCH_OPTIONS = ("target", "auto", "timeout", "device")


def checked_timeout(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, numbers.Real) and timeout > 0):
        raise ValueError(f"timeout must be more than 0 seconds, not {timeout!r}")
    return timeout


class Kernel(Compilable, Generic[P, R]):
    """A function that runs on the cores. Calling it gives a list of their results, in the order of the cores."""

    __module__ = "epy"

    def __init__(
        self, function: Callable[P, R], overflow: str | None, spill: bool, native: bool, fastmath: bool
    ) -> None:
        if overflow not in (None, "raise", "wrap"):
            raise ValueError(f"overflow must be 'raise' or 'wrap', not {overflow!r}")
        for option, value in {"spill": spill, "native": native, "fastmath": fastmath}.items():
            if value not in (True, False):
                raise ValueError(f"{option} must be True or False, not {value!r}")
        inner = unwrap(function.py_func if isinstance(function, Kernel) else function)
        if not isinstance(inner, FunctionType):
            raise TypeError(
                f"@offload takes a function written in Python, or its source, not {type(inner).__name__}"
            )
        for note in [] if isinstance(function, Kernel) else unwrap_note(function, inner):
            warnings.warn_explicit(
                note, KernelWarning, inner.__code__.co_filename, inner.__code__.co_firstlineno
            )
        functools.update_wrapper(self, inner, updated=())
        self.py_func: Callable[P, R] = inner
        # Every keyword of this constructor, for pickles and for the loop that runs a batch of calls.
        self._options: dict[str, Any] = {
            "overflow": overflow,
            "spill": spill,
            "native": native,
            "fastmath": fastmath,
        }
        self._batch_codes: dict[int, BatchCode] = {}
        self._definition = Definition(inner, function_source(inner), overflow == "wrap")
        self._code = Code(self._definition, spill, native, fastmath)
        self._signature = inspect.signature(inner, follow_wrapped=False)
        self._placement = placement(None)
        self._timeout: float | None = None
        self._device: Device | str | None = None

    def __repr__(self) -> str:
        return f"<epy kernel {self._definition.function.__qualname__}>"

    def __copy__(self) -> Kernel[P, R]:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: object) -> Kernel[P, R]:
        return self  # as a function does

    def __reduce__(self) -> tuple[Any, ...]:
        from epy.streaming.pickling import reduce_kernel

        return reduce_kernel(self)

    def on(
        self,
        target: Target = None,
        *,
        auto: int | None = None,
        timeout: float | None = None,
        device: Device | str | None = None,
    ) -> Kernel[P, R]:
        """The same kernel on the cores `target`, or on `auto` idle ones. What is not given stays as it was."""
        changed = copy.copy(self)
        if target is not None or auto is not None:
            changed._placement = placement(target, auto)
        if timeout is not None:
            changed._timeout = checked_timeout(timeout)
        if device is not None:
            changed._device = device
        return changed

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as mismatch:
            name = self._definition.function.__name__
            options = [
                key for key in kwargs if key in _LAUNCH_OPTIONS and key not in self._signature.parameters
            ]
            hint = f"; write {name}.on({options[0]}=...)(...)" if options else ""
            raise TypeError(f"{name}(): {mismatch}{hint}") from None
        bound.apply_defaults()
        return bound.arguments

    def _launch(self, arguments: Mapping[str, Any], device: Device) -> Work[list[R]]:
        try:
            work = device._engine.launch(self._code, arguments, self._placement, self._timeout)
        except CompileError as error:
            raise error.with_traceback(None) from None  # the compiler's own frames would bury the message
        return work.keeping(device)

    def submit(self, /, *args: P.args, **kwargs: P.kwargs) -> Future[list[R]]:
        """Issues a launch and returns at once, unless the device's queue is full."""
        with issuing():
            return self._launch(self._bind(args, kwargs), choose_device(self._device))

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> list[R]:
        arguments, device = self._bind(args, kwargs), choose_device(self._device)
        with issuing():
            work = self._launch(arguments, device)
            with work.stopped_by_ctrl_c():
                if device.name != "python":  # where the terminal may be a debugger's
                    watch_launch(self._code.name, work)
                return work.result()

    def map(
        self,
        items: Iterable[Any],
        /,
        *more: Iterable[Any],
        ordered: bool = True,
        prefetch: int | None = None,
        load: Callable[..., Any] | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        on_error: OnError = "raise",
        progress: bool = True,
        **kwargs: Any,
    ) -> Results[R]:
        """Calls the kernel once for each item, on whichever core is free, and yields the results.

        Several iterables give several arguments, and `kwargs` go to every call. At most `prefetch` items are read
        ahead. `load` prepares each item first, on `workers` threads or on `executor`. `on_error` may be "skip", or
        a function of an item's index and its error.
        """
        from epy.streaming.starting import policy_of, refuse_shadowed, start_map

        refuse_shadowed(self, Kernel.map, 1 + len(more), locals())
        policy = policy_of(self, ordered, prefetch, on_error)
        return start_map(self, (items, *more), kwargs, policy, load, workers, executor, progress)

    def stream(
        self,
        data: Any,
        /,
        *args: Any,
        chunk: int | None = None,
        overlap: int = 0,
        positions: bool = False,
        ordered: bool = True,
        prefetch: int | None = None,
        on_error: OnError = "raise",
        progress: bool = True,
        **kwargs: Any,
    ) -> Results[Any]:
        """Cuts `data`, or each of its records, into pieces that fit a core, and yields each piece's result.

        A piece has `chunk` elements at most, and starts with the last `overlap` of the one before. With `positions`,
        each result comes as (record, offset, result). `args` and `kwargs` go to every call. The rest is as for `map`.
        """
        from epy.streaming.starting import policy_of, refuse_shadowed, start_stream

        refuse_shadowed(self, Kernel.stream, 1 + len(args), locals())
        policy = policy_of(self, ordered, prefetch, on_error)
        return start_stream(self, data, args, kwargs, policy, chunk, overlap, positions, progress)


Overflow = Literal["raise", "wrap"]


@overload
def offload(
    function: Callable[P, R],
    /,
    *,
    target: Target = None,
    auto: int | None = None,
    timeout: float | None = None,
    device: Device | str | None = None,
    overflow: Overflow = "raise",
    spill: bool = False,
    native: bool = True,
    fastmath: bool = False,
) -> Kernel[P, R]: ...
@overload
def offload(
    function: str,
    /,
    *,
    target: Target = None,
    auto: int | None = None,
    timeout: float | None = None,
    device: Device | str | None = None,
    overflow: Overflow = "raise",
    spill: bool = False,
    native: bool = True,
    fastmath: bool = False,
) -> Kernel[..., Any]: ...
@overload
def offload(
    *,
    target: Target = None,
    auto: int | None = None,
    timeout: float | None = None,
    device: Device | str | None = None,
    overflow: Overflow = "raise",
    spill: bool = False,
    native: bool = True,
    fastmath: bool = False,
) -> Callable[[Callable[P, R]], Kernel[P, R]]: ...
def offload(
    function: Any = None,
    /,
    *,
    target: Target = None,
    auto: int | None = None,
    timeout: float | None = None,
    device: Device | str | None = None,
    overflow: Overflow = "raise",
    spill: bool = False,
    native: bool = True,
    fastmath: bool = False,
) -> Any:
    """Makes a function, or the text of one, into a kernel. It is compiled when it is first called.

    `target`, `auto`, `timeout` and `device` are as for `Kernel.on`. With `overflow="wrap"` ints keep their low
    32 bits where they would raise OverflowError. With `spill=True` data that does not fit a core goes to DRAM.
    `native=False` keeps loops in bytecode. `fastmath=True` lets machine code fuse multiply-adds and reorder sums.
    """

    def decorate(function: Callable[P, R]) -> Kernel[P, R]:
        return Kernel(function, overflow, spill, native, fastmath).on(
            target, auto=auto, timeout=timeout, device=device
        )

    if isinstance(function, str):
        return decorate(function_from_text(function, sys._getframe(1).f_globals))
    return decorate if function is None else decorate(function)
