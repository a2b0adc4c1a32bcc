"""Checks the options of a map or a stream, and puts its parts together."""

import operator
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from epy.device import whole_number
from epy.errors import KernelWarning
from epy.spec import KernelSpec
from epy.streaming.launcher import Launcher
from epy.streaming.loading import Loader
from epy.streaming.pieces import Cutter, arity_of, is_one_record, records_of
from epy.streaming.pipeline import Pipeline
from epy.streaming.policy import OnError, Policy
from epy.streaming.progress import Bar
from epy.streaming.report import Meter
from epy.streaming.results import Results
from epy.streaming.reused_items import unchanging_items
from epy.streaming.sources import item_tasks
from epy.streaming.tasks import Task
from epy.streaming.values import USE_STREAM

DEFAULT_WORKERS = 4
_WORKERS_OF_AN_EXECUTOR = 32  # a guess, which only sets how far to read ahead


def _at_least(value: Any, least: int, name: str) -> int:
    if whole_number(value, name) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)


def refuse_shadowed(
    spec: KernelSpec, method: Callable[..., Any], filled: int, given: Mapping[str, Any]
) -> None:
    """A keyword that is one of `method`'s options cannot also reach a parameter of the kernel.

    The first `filled` parameters get their values by position.
    """
    options = method.__kwdefaults__ or {}
    for parameter in list(spec.signature.parameters.values())[filled:]:
        name = parameter.name
        if name in options and (parameter.default is parameter.empty or given[name] is not options[name]):
            by_position = ", or pass its value by position as well" if method.__name__ == "stream" else ""
            raise TypeError(
                f"{name}= is an option of {method.__name__}(), so it does not reach the parameter '{name}' of "
                f"{spec.name}(). Rename the parameter{by_position}."
            )


def policy_of(spec: KernelSpec, ordered: bool, prefetch: int | None, on_error: OnError) -> Policy:
    def warn(index: int, error: Exception) -> None:
        # warnings.warn would remember every message, and a map may be endless.
        code = spec.definition.function.__code__
        message = f"skipped after {type(error).__name__}: {error}"
        notes = getattr(error, "__notes__", [])
        warnings.warn_explicit(
            "\n".join([message, *notes]), KernelWarning, code.co_filename, code.co_firstlineno
        )

    if not callable(on_error) and on_error not in ("raise", "skip"):
        raise ValueError(
            f"on_error must be 'raise', 'skip' or a function of an index and an error, not {on_error!r}"
        )
    return Policy(
        ordered,
        None if prefetch is None else _at_least(prefetch, 1, "prefetch"),
        on_error if callable(on_error) else warn if on_error == "skip" else None,
        "item",
        USE_STREAM,
    )


def _loader(launcher: Launcher, load: Any, workers: int | None, executor: Executor | None) -> Loader | None:
    if load is None:
        if workers is not None or executor is not None:
            raise ValueError("workers= and executor= are for running load=, which is not given")
        return None
    if not callable(load):
        raise TypeError(f"load must be a function, not {type(load).__name__}")
    if executor is None:
        count = DEFAULT_WORKERS if workers is None else _at_least(workers, 1, "workers")
        return Loader(load, count, None, launcher.intake)
    if workers is not None:
        raise ValueError("give either workers or executor, not both")
    if not isinstance(executor, Executor):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}")
    return Loader(load, _WORKERS_OF_AN_EXECUTOR, executor, launcher.intake)


def _length(iterables: Sequence[Iterable[Any]]) -> int | None:
    try:
        return min(len(iterable) for iterable in iterables if isinstance(iterable, Sized))
    except (ValueError, TypeError, OverflowError):  # none has a length, or it is no use
        return None


def _start(
    launcher: Launcher, tasks: Iterator[Task], loader: Loader | None, policy: Policy, bar: Bar
) -> Results[Any]:
    meter = Meter(launcher.cores, launcher.spec.compilations)
    return Results(Pipeline(launcher, tasks, loader, policy, meter).results(bar), meter)


def start_map(
    spec: KernelSpec,
    iterables: Sequence[Iterable[Any]],
    kwargs: Mapping[str, Any],
    policy: Policy,
    load: Callable[..., Any] | None,
    workers: int | None,
    executor: Executor | None,
    progress: bool,
    team: int | None,
) -> Results[Any]:
    if team is not None and _at_least(team, 1, "team") > spec.placement.count:
        raise ValueError(f"team must be at most the kernel's {spec.placement.count} cores, not {team}")
    launcher = Launcher(spec, len(iterables), (), kwargs, team and operator.index(team))
    loader = _loader(launcher, load, workers, executor)
    iterators = [unchanging_items(iterable) if loader else iter(iterable) for iterable in iterables]
    tasks = item_tasks(iterators, bool(policy.on_error), None if loader else launcher.intake)
    total = _length(iterables)
    bar = Bar(launcher.name, "items", progress, lambda: total)
    return _start(launcher, tasks, loader, policy, bar)


def start_stream(
    spec: KernelSpec,
    data: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    policy: Policy,
    chunk: int | None,
    overlap: int,
    positions: bool,
    progress: bool,
) -> Results[Any]:
    overlap = _at_least(overlap, 0, "overlap")
    chunk = None if chunk is None else _at_least(chunk, 1, "chunk")
    if chunk is not None and chunk <= overlap:
        raise ValueError(f"chunk counts the overlap too, so it must be more than {overlap}, not {chunk}")
    launcher = Launcher(spec, arity_of(data), args, kwargs)
    has_total = is_one_record(data)
    cutter = Cutter(launcher, chunk, overlap, has_total)
    tasks = cutter.tasks(records_of(data), bool(policy.on_error))
    policy = replace(policy, noun="record", advice=cutter.advice, halves=cutter.halves, positions=positions)
    bar = Bar(launcher.name, "pieces", progress, lambda: cutter.expected if has_total else None)
    return _start(launcher, tasks, None, policy, bar)
