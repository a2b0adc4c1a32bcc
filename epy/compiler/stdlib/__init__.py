"""The parts of the kernel language that are written in it.

Each function is specialised, for the types at hand, into the kernels that use it. Branches that those types rule
out cost nothing.
"""

from epy.compiler.stdlib import cmath, collectives, lists, numpy, objects, sampling, scalars, sums, wide

__all__ = [
    "cmath",
    "collectives",
    "lists",
    "numpy",
    "objects",
    "sampling",
    "scalars",
    "sums",
    "wide",
]  # importing them fills in the registry
