"""The ways in which a kernel names a dtype."""

import ast

import numpy as np

from epy.compiler.frontend.python.builder import Builder
from epy.compiler.frontend.python.scopes import HostObject
from epy.compiler.ir import Constant, Operand
from epy.compiler.width import bits, is_64_bit
from epy.machine.dtypes import DType, device_dtype

SUPPORTED = (
    "dtype must be np.float32, np.complex64, an integer type of 8, 16 or 32 bits, bool or an array's .dtype; "
    "bits=64 adds np.float64, np.complex128, np.int64 and np.uint64"
)


def dtype_named(named: object) -> DType | None:
    try:
        asked = np.dtype(named)  # type: ignore[call-overload]
    except TypeError:
        return None
    # A type that rounds or wraps at another width than ours would give other answers.
    if asked.kind not in "biufc" or asked.name == "float16" or (asked.name == "uint64" and not is_64_bit()):
        return None
    return device_dtype(asked, True, bits())


def dtype_value(builder: Builder, node: ast.expr) -> Operand:
    """Where a dtype is wanted, `float` and `"float32"` are one too."""
    meaning = builder.meaning(node)
    if isinstance(meaning, HostObject):
        dtype = dtype_named(meaning.value)
    elif isinstance(node, ast.Constant) and node.value is not None:
        dtype = dtype_named(node.value) if isinstance(node.value, str) else None
        if dtype:
            builder.surroundings.note_dtype(node.value, builder.place)
    else:
        return builder.value(node)
    if dtype is None:
        raise builder.error(SUPPORTED, node)
    return Constant(dtype)
