"""Python's objects in the kernel language: its protocols, its collections, its iterators and the modules about them.

Besides Python's special methods, a class here may have `__items__`, which gives its items as a sequence, and
`__step__`, which gives an iterator's next item or `core.nothing()`. In a condition, `hasattr` asks only the class.
"""

from epy.compiler.stdlib.objects import (
    bytearrays,
    combinatorics,
    deques,
    dicts,
    functions,
    heaps,
    iterators,
    sets,
)

__all__ = [
    "bytearrays",
    "combinatorics",
    "deques",
    "dicts",
    "functions",
    "heaps",
    "iterators",
    "sets",
]  # importing registers them
