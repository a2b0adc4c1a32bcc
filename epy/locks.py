"""`epy.lock` and the atomics. The compiler knows these by name; their bodies serve the python device."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from epy.compiler.bindings import intrinsic
from epy.compiler.stdlib import atomics
from epy.copies import is_shared
from epy.machine.faults import Fault
from epy.parallel import running_core


@intrinsic
def lock(number: int) -> AbstractContextManager[None]:
    """For a with statement, which only one core of the chip is in at a time. Shared arrays are coherent inside."""
    return running_core("lock").lock(number)


def _shared(name: str, array: Any) -> Any:
    """Cores take turns, and no turn ends outside the kernel's own code. So the atomics need no lock."""
    running_core(name)
    if not isinstance(array, np.ndarray) or not is_shared(array):
        raise TypeError(Fault.NOT_SHARED.message)
    return array


@intrinsic
def atomic_add(array: Any, index: Any, value: Any) -> Any:
    """Adds to an element of a shared array, with no other atomic in between. Returns what the element was."""
    return atomics.add(_shared("atomic_add", array), index, value)


@intrinsic
def atomic_min(array: Any, index: Any, value: Any) -> Any:
    """Likewise, and leaves the smaller of the element and the value."""
    return atomics.minimum(_shared("atomic_min", array), index, value)


@intrinsic
def atomic_max(array: Any, index: Any, value: Any) -> Any:
    """Likewise, and leaves the larger."""
    return atomics.maximum(_shared("atomic_max", array), index, value)


@intrinsic
def atomic_cas(array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Likewise, and stores the value if the element equals `expected`."""
    return atomics.compare_and_swap(_shared("atomic_cas", array), index, expected, value)
