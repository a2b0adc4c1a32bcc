"""Chooses the seed of a device that was given none."""

import collections
import contextlib
import os
import secrets
import sys
import threading

from epy.runtime.random_streams import derive

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")

_lock = threading.Lock()
_devices: collections.Counter[int] = collections.Counter()  # opened so far, for each value of EPY_SEED
_forks = [0]  # how many children each ancestor had forked, and then how many this process has


def _count_fork() -> None:
    _forks[-1] += 1


def _begin_child() -> None:
    global _lock
    _lock = threading.Lock()  # another thread may have held it
    _forks.append(0)


os.register_at_fork(before=_count_fork, after_in_child=_begin_child)


def _dask_worker() -> object:
    """The name of the worker whose task this is, or None."""
    if distributed := sys.modules.get("distributed"):
        with contextlib.suppress(ValueError):
            return distributed.get_worker().name
    return None


def _place_in_the_run(worker: object) -> tuple[object, ...]:
    """What tells this process from the others that inherit EPY_SEED, and is the same in the next run."""
    rank = next((os.environ[name] for name in _RANK_VARIABLES if name in os.environ), "0")
    multiprocessing = sys.modules.get("multiprocessing")
    child = multiprocessing.current_process()._identity if multiprocessing else ()
    worker = _dask_worker() if worker is None else worker
    return rank != "0" and rank, child, _forks[:-1], worker is not None and repr(worker)


def next_seed(worker: object = None) -> int:
    """From the OS, or else from EPY_SEED: itself for a run's first device, and another for each of the rest.

    `worker` is the name of the Dask worker that the device is for.
    """
    text = os.environ.get("EPY_SEED")
    if not text:
        return secrets.randbits(64)
    try:
        seed = int(text)
    except ValueError:
        raise ValueError(f"EPY_SEED must be a whole number, not {text!r}") from None
    with _lock:
        place = *_place_in_the_run(worker), _devices[seed]
        _devices[seed] += 1
    return int.from_bytes(derive(seed, *place)[:8], "little") if any(place) else seed


def begin_run() -> None:
    """Makes the next device the first again."""
    _devices.clear()
