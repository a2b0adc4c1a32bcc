"""The single nodes of the IR that the library needs, and Python has no way to say."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from epy.compiler import ir


@dataclass(frozen=True)
class Primitive:
    """A call of it compiles to the node that `make` gives for the arguments."""

    make: Callable[..., ir.Operation]

    def __call__(self, *_: Any) -> Any:
        raise RuntimeError("this runs only on a core")


def instruction(opcode: str) -> Primitive:
    return Primitive(functools.partial(ir.intrinsic, opcode))


move_item = instruction("move_item")
truncate = instruction("truncate")
slice_range = instruction("slice_range")
assign_array = instruction("assign_array")
round_digits = instruction("round_digits")
random_bits = instruction("random_bits")
core_id = instruction("core_id")
core_count = instruction("core_count")
sync = instruction("sync")
to_index = Primitive(functools.partial(ir.Convert, "index"))
reserve = Primitive(ir.Reserve)
flatten = Primitive(ir.Flatten)
# The messages of a reduction carry other types than the user's own do.
send = Primitive(functools.partial(ir.Send, channel="reduce"))
receive = Primitive(functools.partial(ir.Receive, channel="reduce"))
broadcast = Primitive(functools.partial(ir.Broadcast, channel="reduce"))
