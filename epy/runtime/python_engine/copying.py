"""Values as they cross to or from a core, but with their full width."""

from typing import Any

import numpy as np

from epy.compiler.bindings import ChannelData
from epy.compiler.width import bits
from epy.errors import CHANNEL_STAYS, FUNCTION_STAYS
from epy.machine.dtypes import device_dtype
from epy.runtime.nesting import copied, stays_on_core
from epy.runtime.python_engine.elements import CoreArray, bare, element_class


def on_a_core(part: Any, keep_dtypes: bool = False) -> Any:
    """A copy of what is no list or tuple. A core has its own dtypes, and no subclasses of numbers."""
    if isinstance(part, CoreArray):
        return part.copy()
    if isinstance(part, np.ndarray) and part.ndim:
        dtype = device_dtype(part.dtype, keep_dtypes, bits()).name if part.itemsize <= 4 else part.dtype
        array = np.array(part, dtype, order="C").view(CoreArray)
        array.element = element_class(part.dtype, keep_dtypes)
        return array
    if isinstance(part, np.generic | np.ndarray):
        return element_class(part.dtype, keep_dtypes)(part.item())
    if bare(part) is not part or isinstance(part, bool):
        return part
    return int(part) if isinstance(part, int) else float(part) if isinstance(part, float) else part


def on_the_host(part: Any) -> Any:
    if isinstance(part, np.ndarray):
        return np.array(part)
    return (
        part.item()
        if isinstance(part, np.generic) and not isinstance(part, np.uint32 | np.uint64)
        else bare(part)
    )


def for_a_core(value: Any) -> Any:
    return copied(value, on_a_core)


def for_the_host(value: Any) -> Any:
    def checked(part: Any) -> Any:
        if stays_on_core(part):
            raise TypeError(FUNCTION_STAYS)
        if isinstance(part, ChannelData):
            raise TypeError(CHANNEL_STAYS)
        return on_the_host(part)

    return copied(value, checked)
