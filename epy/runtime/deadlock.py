"""Finds cores that wait for what can never come, and says where the cores of a stopped launch were."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from epy.errors import DeadlockError
from epy.runtime.futures import StopRequest

# What the cores of a collective must agree on.
_COLLECTIVES = {
    "sync": "how often to call it",
    "bcast": "the source",
    "reduce": "the operator, or on whether the data is a number, a list, a tuple or an array",
    "allgather": "whether the data is an array",
}


@dataclass(frozen=True)
class CoreWait:
    peers: frozenset[int]  # any of these cores could end it
    count: int = 0  # tells it from the core's other waits


@dataclass(frozen=True)
class Position:
    """A line of the user's code."""

    filename: str
    lineno: int
    function: str
    text: str

    def __str__(self) -> str:
        return f'File "{self.filename}", line {self.lineno}, in {self.function}\n    {self.text.strip()}'


@dataclass(frozen=True)
class Whereabouts:
    """Where a core was when it was stopped."""

    position: Position | None  # None if it had not reached the user's code
    call: str | None = None  # the function of `epy.parallel` that it was in


def stuck(
    before: Mapping[int, CoreWait], now: Mapping[int, CoreWait], returned: Collection[int]
) -> dict[int, CoreWait]:
    """The cores that can never go on, given two looks far enough apart for any write to have landed."""
    waits = {core: wait for core, wait in now.items() if before.get(core) == wait}
    while True:
        hopeless = {*waits, *returned}
        remaining = {core: wait for core, wait in waits.items() if wait.peers <= hopeless}
        if remaining == waits:
            return waits
        waits = remaining


def core_list(cores: Collection[int]) -> str:
    """'core 3', or 'cores 0-2, 5'."""
    runs: list[list[int]] = []
    for core in sorted(cores):
        if runs and runs[-1][-1] == core - 1:
            runs[-1].append(core)
        else:
            runs.append([core])
    listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return f"core{'s' * (len(cores) > 1)} {listed}"


def _grouped(heading: str, stopped: Mapping[int, Whereabouts], doings: Mapping[int, str]) -> str:
    """Cores that do the same at the same line share an entry."""
    entries: dict[str, list[int]] = {}
    for core, where in sorted(stopped.items()):
        entries.setdefault(f"{doings.get(core, '')}: {where.position or 'not yet started'}", []).append(core)
    return "\n".join([heading, *(f"  {core_list(cores)}{entry}" for entry, cores in entries.items())])


def stop_error(request: StopRequest, stopped: Mapping[int, Whereabouts]) -> BaseException:
    return request.exception(_grouped(request.reason, stopped, {}))


def _have_returned(cores: Collection[int]) -> str:
    return "has returned" if len(cores) == 1 else "have returned"


def deadlock_error(
    cores: Collection[int], stopped: Mapping[int, Whereabouts], waits: Mapping[int, CoreWait]
) -> DeadlockError:
    """`waits` are those that can never end. The launch's other `cores` than the `stopped` have returned."""

    def doing(core: int) -> str:
        call = stopped[core].call
        if call in _COLLECTIVES:
            # The partner that it happens to be waiting for would mean nothing to the user.
            peers = {other for other in cores if other not in stopped or stopped[other].call != call}
            if not peers:
                return f", waiting in {call}(), but the cores disagree on {_COLLECTIVES[call]}"
        elif core in waits:
            peers = set(waits[core].peers)
        else:
            return ", still running"
        gone = "" if peers & stopped.keys() else f", which {_have_returned(peers)}"
        return f", waiting in {call}() for {core_list(peers)}{gone}"

    doings = {core: doing(core) for core in stopped}
    message = _grouped("cores wait for what can never come", stopped, doings)
    if (returned := set(cores) - stopped.keys()) and not any("returned" in said for said in doings.values()):
        message += f"\n  {core_list(returned)} {_have_returned(returned)}"
    error = DeadlockError(message)
    error.core = min(core for core in stopped if core in waits or stopped[core].call in _COLLECTIVES)
    if position := stopped[error.core].position:
        error.filename, error.lineno = position.filename, position.lineno
    return error
