"""The mark of a loop whose iterations are independent. The library has such loops too."""

from epy.compiler.bindings import intrinsic


@intrinsic
def prange(*bounds: int) -> range:
    """`range`, for a loop whose iterations may run in any order. Under `@epy.jit` they are spread over the cores."""
    return range(*bounds)


prange.__module__ = "epy"
