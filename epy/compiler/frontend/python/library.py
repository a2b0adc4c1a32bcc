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
from epy.compiler.width import bits

# The library reads nothing of the user's, and untyped IR is never changed, so one copy serves every kernel of a width.
_builders = {width: UnitBuilder({}, Place(Source("<library>", ""), 1)) for width in (32, 64)}
_lock = threading.Lock()


def library_function(function: Callable[..., Any], wraps: bool) -> ir.Function:
    builder = _builders[bits()]
    with _lock:
        lowered = builder.library(function, wraps)
        builder.lower_pending()
    assert not builder.unit.captures, "the inputs of a launch are settled before the expansions run"
    return lowered


@functools.lru_cache(maxsize=512)
def generated_function(text: str, wraps: bool, width: int) -> ir.Function:
    """The function that the text defines, over the names in `elements`."""
    source = Source("<library>", text)
    name = text.removeprefix("def ").partition("(")[0]
    stand_in = FunctionType((lambda: None).__code__, vars(elements), name)  # only its globals are used
    with _lock:
        return _builders[width].unlisted(Definition(stand_in, source), wraps)
