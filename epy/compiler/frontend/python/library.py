"""The library's functions as untyped IR, for the expansions to call."""

import threading
from collections.abc import Callable
from typing import Any

from epy.compiler import ir
from epy.compiler.frontend.python.unit import UnitBuilder
from epy.compiler.place import Place
from epy.compiler.source import Source

# The library reads nothing of the user's, and untyped IR is never changed, so one copy serves every kernel.
_builder = UnitBuilder({}, Place(Source("<library>", ""), 1))
_lock = threading.Lock()


def library_function(function: Callable[..., Any], wraps: bool) -> ir.Function:
    with _lock:
        lowered = _builder.library(function, wraps)
        _builder.lower_pending()
    assert not _builder.unit.captures, "the inputs of a launch are settled before the expansions run"
    return lowered
