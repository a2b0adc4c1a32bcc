"""Which of the host's functions the library stands in for."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# A parameter that changes the result's type. A call writes True or False, and the function gets True or None.
Flag = bool | None

IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {}  # by the host's name for it, such as "math.gcd"
ARRAY_METHODS: dict[str, Callable[..., Any]] = {}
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
