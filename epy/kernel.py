"""The @offload decorator."""

from __future__ import annotations

import copy
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, overload

from epy.compiler.bindings import unwrap, unwrap_note
from epy.compiler.options import Options, Overflow
from epy.device import Device, choose_device
from epy.errors import KernelWarning
from epy.runtime.futures import WorkFuture, stopped_by_ctrl_c
from epy.runtime.text_kernels import function_from_text
from epy.runtime.work import issuing
from epy.spec import KernelSpec, LatestSpec, SpecWrapper, Target
from epy.streaming.policy import OnError
from epy.streaming.progress import watch_launch
from epy.streaming.results import Results

P = ParamSpec("P")
R = TypeVar("R")
L = TypeVar("L", bound="Launchable[..., Any]")


def plain_function(function: Callable[..., Any]) -> FunctionType:
    """The function to compile, without the wrappers that cannot run on a core."""
    if isinstance(function, SpecWrapper):
        return function._definition.function
    inner = unwrap(function)
    if not isinstance(inner, FunctionType):
        raise TypeError(
            f"@offload takes a function written in Python, or its source, not {type(inner).__name__}"
        )
    for note in unwrap_note(function, inner):
        warnings.warn_explicit(note, KernelWarning, inner.__code__.co_filename, inner.__code__.co_firstlineno)
    return inner


class Launchable(SpecWrapper, Generic[P, R]):
    """What the functions of `@offload` and of `@epy.jit` have in common."""

    _bound: tuple[object, ...] = ()  # the instance, for a method

    def __init__(self, spec: KernelSpec) -> None:
        super().__init__(spec)
        self._latest = LatestSpec(spec)
        _register_with_autoreload()

    @property
    def _spec(self) -> KernelSpec:
        latest, own = self._latest.get(), self._last_spec
        if latest.code is not own.code:
            self._use(replace(latest, placement=own.placement, timeout=own.timeout, device=own.device))
        return self._last_spec

    @property
    def py_func(self) -> Callable[P, R]:
        return self._definition.function

    def __repr__(self) -> str:
        return f"<epy kernel {self._last_spec.definition.function.__qualname__}>"

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """As a method, it gives the cores the instance too."""
        if instance is None or list(self._spec.signature.parameters)[:1] != ["self"]:
            return self
        bound = copy.copy(self)
        bound._bound = (instance,)
        return bound

    def __copy__(self: L) -> L:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self: L, memo: object) -> L:
        return self  # as a function does

    def __reduce__(self) -> tuple[Any, ...]:
        from epy.streaming.pickling import reduce_kernel

        return reduce_kernel(self)

    def on(
        self: L,
        target: Target = None,
        *,
        auto: int | None = None,
        timeout: float | None = None,
        device: Device | str | None = None,
    ) -> L:
        """The same kernel on the cores `target`, or on `auto` idle ones. What is not given stays as it was."""
        changed = copy.copy(self)
        changed._last_spec = self._spec.on(target, auto, timeout, device)
        return changed

    def _submit(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> WorkFuture[Any]:
        spec = self._spec
        with issuing():
            return spec.launch(spec.bind((*self._bound, *args), kwargs), choose_device(spec.device)).future

    def _call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        spec = self._spec
        arguments, device = spec.bind((*self._bound, *args), kwargs), choose_device(spec.device)
        with issuing():
            work = spec.launch(arguments, device)
            with stopped_by_ctrl_c(work.future):
                if device.name != "python":  # where the terminal may be a debugger's
                    watch_launch(spec.name, work, device._opened.queue)
                return work.future.result()


class Kernel(Launchable[P, R]):
    """A function that runs on the cores. Calling it gives a list of their results, in the order of the cores."""

    __module__ = "epy"

    def submit(self, /, *args: P.args, **kwargs: P.kwargs) -> WorkFuture[list[R]]:
        """Issues a launch and returns at once, unless the device's queue is full."""
        return self._submit(args, kwargs)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> list[R]:
        results: list[R] = self._call(args, kwargs)
        return results

    def _refuse_method(self) -> None:
        if self._bound:
            raise TypeError("a method cannot be mapped; map a function, and pass the instance by keyword")

    @overload
    def map(
        self,
        items: Iterable[Any],
        /,
        *more: Iterable[Any],
        team: int,
        ordered: bool = True,
        prefetch: int | None = None,
        load: Callable[..., Any] | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        on_error: OnError = "raise",
        progress: bool = True,
        **kwargs: Any,
    ) -> Results[list[R]]: ...
    @overload
    def map(
        self,
        items: Iterable[Any],
        /,
        *more: Iterable[Any],
        team: None = None,
        ordered: bool = True,
        prefetch: int | None = None,
        load: Callable[..., Any] | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        on_error: OnError = "raise",
        progress: bool = True,
        **kwargs: Any,
    ) -> Results[R]: ...
    def map(
        self,
        items: Iterable[Any],
        /,
        *more: Iterable[Any],
        team: int | None = None,
        ordered: bool = True,
        prefetch: int | None = None,
        load: Callable[..., Any] | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        on_error: OnError = "raise",
        progress: bool = True,
        **kwargs: Any,
    ) -> Results[Any]:
        """Calls the kernel once for each item, on whichever core is free, and yields the results.

        Several iterables give several arguments, and `kwargs` go to every call. At most `prefetch` items are read
        ahead. `load` prepares each item first, on `workers` threads or on `executor`. `on_error` may be "skip", or
        a function of an item's index and its error. With `team`, each call is a launch on that many cores, and gives
        a list of their results.
        """
        from epy.streaming.starting import policy_of, refuse_shadowed, start_map

        refuse_shadowed(self._spec, Kernel.map, 1 + len(more), locals())
        policy = policy_of(self._spec, ordered, prefetch, on_error)
        self._refuse_method()
        return start_map(self._spec, (items, *more), kwargs, policy, load, workers, executor, progress, team)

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
        `epy.zipped(x, y)` as the data gives each call a piece of both.
        """
        from epy.streaming.pieces import arity_of
        from epy.streaming.starting import policy_of, refuse_shadowed, start_stream

        refuse_shadowed(self._spec, Kernel.stream, arity_of(data) + len(args), locals())
        policy = policy_of(self._spec, ordered, prefetch, on_error)
        self._refuse_method()
        return start_stream(self._spec, data, args, kwargs, policy, chunk, overlap, positions, progress)


def _are_kernels(old: object, new: object) -> bool:
    return isinstance(old, Launchable) and type(new) is type(old)


def _reload(old: Launchable[..., Any], new: Launchable[..., Any]) -> None:
    """Makes a kernel that was imported before its module was reloaded act as the new one of its name."""
    if old._last_spec.name == new._spec.name:
        old._latest.set(new._spec)  # for the kernels that `on` derived from it too
    else:
        old._latest = new._latest
    old._use(new._spec)


def _register_with_autoreload() -> None:
    """IPython's %autoreload updates old objects only of the types that it has a rule for."""
    rules = getattr(sys.modules.get("IPython.extensions.autoreload"), "UPDATE_RULES", None)
    if rules is not None and (_are_kernels, _reload) not in rules:
        rules.append((_are_kernels, _reload))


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
    keep_dtypes: bool = False,
    bits: int = 32,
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
    keep_dtypes: bool = False,
    bits: int = 32,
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
    keep_dtypes: bool = False,
    bits: int = 32,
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
    keep_dtypes: bool = False,
    bits: int = 32,
) -> Any:
    """Makes a function, or the text of one, into a kernel. It is compiled when it is first called.

    `target`, `auto`, `timeout` and `device` are as for `Kernel.on`. With `overflow="wrap"` ints keep their low
    32 bits where they would raise OverflowError. With `spill=True` data that does not fit a core goes to DRAM.
    `native=False` keeps loops in bytecode. `fastmath=True` lets machine code fuse multiply-adds and reorder sums.
    With `keep_dtypes=True` arrays of int8, int16 and uint16 reach the cores as they are, and not widened to 32 bits.
    With `bits=64` a float is a double and an int has 64 bits, in software, and every array keeps its dtype.
    """

    def decorate(function: Callable[P, R]) -> Kernel[P, R]:
        spec = KernelSpec.of(
            plain_function(function), Options(overflow, spill, native, fastmath, keep_dtypes, bits)
        )
        return Kernel(spec.on(target, auto, timeout, device))

    if isinstance(function, str):
        return decorate(function_from_text(function, sys._getframe(1).f_globals))
    return decorate if function is None else decorate(function)
