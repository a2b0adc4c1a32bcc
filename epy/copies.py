"""`epy.copy_async`. The compiler knows it by name; its body serves the python device, where a copy is made at once."""

from typing import Any

import numpy as np

from epy.compiler.bindings import intrinsic
from epy.compiler.width import bits
from epy.machine.dtypes import device_dtype
from epy.machine.faults import Fault
from epy.parallel import current_core


class SharedMemory(np.ndarray[Any, Any]):
    """The python device's DRAM, of which its shared arrays are views."""


class PendingCopy:
    def wait(self) -> None:
        """Returns once the copy has ended."""


def is_shared(array: Any) -> bool:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return isinstance(array, SharedMemory)


def _refusal(fault: Fault, **words: str) -> Exception:
    return fault.exception(fault.message.format(**words))


@intrinsic
def copy_async(destination: Any, source: Any) -> PendingCopy:
    """Starts to copy by DMA between a shared array and an array of the core's own, which have one shape and dtype."""
    if current_core.get(None) is None:
        raise RuntimeError("copy_async() works only in a running kernel")
    for array in (destination, source):
        if not isinstance(array, np.ndarray):
            raise _refusal(Fault.NOT_COPYABLE, type_a=type(array).__name__)
    if is_shared(destination) == is_shared(source):
        raise _refusal(Fault.COPY_SIDES)
    given, wanted = (device_dtype(array.dtype, True, bits()).name for array in (source, destination))
    if given != wanted:
        raise _refusal(Fault.COPY_DTYPE, dtype_a=given, dtype_b=wanted)
    if source.shape != destination.shape:
        given, wanted = (str(array.shape).replace(" ", "") for array in (source, destination))
        raise _refusal(Fault.COPY_SHAPE, shape_a=given, shape_b=wanted)
    np.copyto(np.asarray(destination), np.asarray(source), casting="unsafe")
    return PendingCopy()
