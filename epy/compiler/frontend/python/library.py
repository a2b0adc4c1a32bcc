"""The library's functions as untyped IR, for the expansions to call."""

import functools
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any

from epy.compiler import ir
from epy.compiler.bindings import Definition
from epy.compiler.frontend.python.unit import UnitBuilder
from epy.compiler.place import Place
from epy.compiler.source import Source
from epy.compiler.stdlib.numpy import elements

# The library reads nothing of the user's, and untyped IR is never changed, so one copy serves every kernel.
_builder = UnitBuilder({}, Place(Source("<library>", ""), 1))
_lock = threading.Lock()


def library_function(function: Callable[..., Any], wraps: bool) -> ir.Function:
    with _lock:
        lowered = _builder.library(function, wraps)
        _builder.lower_pending()
    assert not _builder.unit.captures, "the inputs of a launch are settled before the expansions run"
    return lowered


@functools.lru_cache(maxsize=512)
def generated_function(text: str, wraps: bool) -> ir.Function:
    """The function that the text defines, over the names in `elements`."""
    source = Source("<library>", text)
    name = text.removeprefix("def ").partition("(")[0]
    stand_in = FunctionType((lambda: None).__code__, vars(elements), name)  # only its globals are used
    with _lock:
        return _builder.unlisted(Definition(stand_in, source), wraps)
