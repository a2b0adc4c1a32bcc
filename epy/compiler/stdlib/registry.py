"""Which of the host's functions the library stands in for."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# A parameter that changes the result's type. A call writes True or False, and the function gets True or None.
Flag = bool | None

IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {}  # by the host's name for it, such as "math.gcd"
ARRAY_METHODS: dict[str, Callable[..., Any]] = {}
REPLACEMENTS: dict[
    int, Any
] = {}  # by the id of the host's function or class, which means this one throughout
SCALAR_METHODS = ("astype", "clip", "item", "round")  # those of them that an element has too


def implements(name: str, method: bool = False) -> Callable[[F], F]:
    """With `method`, it is also the method of arrays that has that name."""

    def register(function: F) -> F:
        IMPLEMENTATIONS[name] = function
        if method:
            ARRAY_METHODS[name.rpartition(".")[2]] = function
        return function

    return register


def method_of_arrays(function: F) -> F:
    ARRAY_METHODS[function.__name__] = function
    return function


def replaces(*originals: object) -> Callable[[F], F]:
    """Unlike `implements`, it may be a class, or take starred arguments, and is a value like a user's function."""

    def register(function: F) -> F:
        REPLACEMENTS.update(dict.fromkeys(map(id, originals), function))
        return function

    return register


AT_64_BITS: dict[Callable[..., Any], Callable[..., Any]] = {}


def at_64_bits(original: Callable[..., Any]) -> Callable[[F], F]:
    """It takes the place of that function in a kernel with `bits=64`."""

    def register(function: F) -> F:
        AT_64_BITS[original] = function
        return function

    return register
