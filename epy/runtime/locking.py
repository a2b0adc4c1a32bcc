"""Locks that Ctrl-C cannot leave locked, which would stop every other thread that needs them."""

import threading
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class SafeCondition(threading.Condition):
    """`threading.Condition` enters and leaves in Python code, where a signal can come between lock and block.

    Here `with` gets the lock's own methods.
    """

    __enter__ = property(lambda self: self._lock.__enter__)
    __exit__ = property(lambda self: self._lock.__exit__)


class SafeFuture(Future[T]):
    def __init__(self) -> None:
        super().__init__()
        self._condition = SafeCondition()
