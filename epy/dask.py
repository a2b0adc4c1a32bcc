"""Many boards through Dask: each worker has a device, and a kernel maps over a collection."""

from __future__ import annotations

import contextlib
import functools
import pickle
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from epy.device import Device
from epy.errors import DeviceError, add_to_message
from epy.kernel import Kernel
from epy.seeds import next_seed

try:
    import dask.array
    import dask.bag
    from distributed import Worker, WorkerPlugin, get_worker
except ImportError as missing:
    raise ImportError(
        f"epy.dask needs Dask ({missing}); install it with: pip install 'epy[dask]'"
    ) from missing

__all__ = ["DevicePlugin", "map"]


class DevicePlugin(WorkerPlugin):
    """Opens a device on each worker, also on one that joins or restarts later, and makes it the current one.

    `devices` is a device's name, or a mapping from each worker's name to one. Without it, each worker's
    EPY_DEVICE chooses. `prepare` is called once the device is open, for example to define resident variables.
    """

    name = "epy-device"

    def __init__(
        self, devices: str | Mapping[Any, str] | None = None, prepare: Callable[[], object] | None = None
    ) -> None:
        if not isinstance(devices, str | Mapping | None):
            raise TypeError(
                f"devices must be a device's name, or a mapping from workers to those, not {type(devices).__name__}"
            )
        self._devices = devices
        self._prepare = prepare
        self._device: Device | None = None
        self._failure: Exception | None = None

    def _name_for(self, worker: Worker) -> str | None:
        if not isinstance(self._devices, Mapping):
            return self._devices
        if worker.name not in self._devices:
            raise DeviceError(
                f"no device is given for the worker {worker.name!r}, only for {list(self._devices)}"
            )
        return self._devices[worker.name]

    def setup(self, worker: Worker) -> None:
        try:
            with contextlib.ExitStack() as stack:
                device = stack.enter_context(Device(self._name_for(worker), seed=next_seed(worker.name)))
                if self._prepare:
                    self._prepare()
                self._device, self._stack = device, stack.pop_all()
        except Exception as error:
            self._failure = error
            raise

    def teardown(self, worker: Worker) -> None:
        if self._device:
            self._device._stop()  # Dask runs the partitions that were in progress again
            self._stack.close()


@functools.lru_cache(maxsize=16)
def _unpickled(pickled: bytes) -> Kernel[..., Any]:
    """The kernel in a pickle. It is cached, so that a worker compiles it once and not for each partition."""
    kernel: Kernel[..., Any] = pickle.loads(pickled)
    return kernel


def _on_this_worker(pickled: bytes) -> Kernel[..., Any]:
    try:
        plugin = get_worker().plugins.get(DevicePlugin.name)
    except ValueError:  # one of Dask's local schedulers
        plugin = None
    if not isinstance(plugin, DevicePlugin):
        return _unpickled(pickled)
    if not plugin._device:
        raise DeviceError(f"this worker's device could not be set up: {plugin._failure}")
    return _unpickled(pickled).on(device=plugin._device)


def _map_partition(items: Iterable[Any], pickled: bytes, kwargs: dict[str, Any]) -> list[Any]:
    return list(_on_this_worker(pickled).map(items, **{"progress": False, **kwargs}))


def _is_kept(result: Any, stored: Any) -> bool:
    """Whether a result survived conversion to the array's dtype. Floats may be rounded, but not to infinity."""
    if stored.dtype.kind in "fc":
        return np.array_equal(np.isinf(stored), np.isinf(result))
    return np.array_equal(stored, result)


class _MapBlock:
    """Maps a kernel over a block's rows. It is an object, since Dask looks inside arguments for its own tasks."""

    def __init__(
        self, pickled: bytes, kwargs: dict[str, Any], dtype: np.dtype[Any], shape: tuple[int, ...]
    ) -> None:
        self._pickled, self._kwargs, self._dtype, self._shape = pickled, kwargs, dtype, shape

    def __call__(self, block: Any, block_info: Any = None) -> Any:
        first = block_info[0]["array-location"][0][0]
        try:
            results = _map_partition(block, self._pickled, self._kwargs)
        except Exception as error:
            if hasattr(error, "index"):
                add_to_message(error, f"That is item {first + error.index} of the whole array.")
                error.index += first
            raise
        mapped = np.empty((len(block), *self._shape), self._dtype)
        for row, result in enumerate(np.asarray(result) for result in results):
            if result.shape != self._shape:
                raise ValueError(
                    f"item {first + row} gave the shape {result.shape}, but shape= is {self._shape}"
                )
            if result.dtype.kind not in "biufc":
                raise TypeError(f"item {first + row} gave {results[row]!r}, which is not made of numbers")
            with np.errstate(over="ignore", invalid="ignore"):
                mapped[row] = result.astype(self._dtype)
            if not _is_kept(result, mapped[row]):
                raise ValueError(
                    f"item {first + row} gave {results[row]!r}, which does not fit {self._dtype}"
                )
        return mapped


def map(
    kernel: Kernel[..., Any],
    collection: Any,
    /,
    *,
    dtype: Any = None,
    shape: int | tuple[int, ...] = (),
    **kwargs: Any,
) -> Any:
    """One call for each element of a bag, or for each row of an array. Gives a lazy collection of the same kind.

    For an array, `dtype` and `shape` are those of one result. Other keywords go to `kernel.map`.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a kernel made by @offload, not {type(kernel).__name__}")
    pickled = pickle.dumps(kernel)
    is_bag, is_array = isinstance(collection, dask.bag.Bag), isinstance(collection, dask.array.Array)
    if is_bag:
        if dtype is not None or shape:
            raise ValueError("dtype and shape are for arrays, not for bags")
        return collection.map_partitions(functools.partial(_map_partition, pickled=pickled, kwargs=kwargs))
    if not is_array or not collection.ndim:
        raise TypeError(f"expected a Dask bag, or a Dask array with rows, not {type(collection).__name__}")
    if kwargs.get("on_error", "raise") != "raise" or not kwargs.get("ordered", True):
        raise ValueError(
            "an array needs every result in its place, so use a bag with on_error= or ordered=False"
        )
    # float64 holds every number that a core has.
    dtype = np.dtype(np.float64 if dtype is None else dtype)
    shape = tuple(shape) if isinstance(shape, Iterable) else (shape,)
    rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return rows.map_blocks(
        _MapBlock(pickled, kwargs, dtype, shape),
        chunks=(rows.chunks[0], *((size,) for size in shape)),
        drop_axis=list(range(1, rows.ndim)),
        new_axis=list(range(1, 1 + len(shape))),
        meta=np.empty((0,) * (1 + len(shape)), dtype),
    )
