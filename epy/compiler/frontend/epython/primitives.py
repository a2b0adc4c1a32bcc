"""What ePython's library needs beyond the kernel language."""

from collections.abc import Callable
from typing import Any

from epy.compiler import ir
from epy.compiler.bindings import intrinsic
from epy.compiler.stdlib.primitives import Primitive, instruction


def _lowered_by_the_unit(name: str) -> Callable[..., Any]:
    """For those that depend on the program or on its cores."""

    def stand_in(*_: Any) -> Any:
        raise RuntimeError(f"{name} runs only on a core")

    stand_in.__name__ = f"epython_{name}"
    return intrinsic(stand_in)


say, call, exp, relay, take_post, post_reduce = map(
    _lowered_by_the_unit, ["say", "call", "exp", "relay", "take_post", "post_reduce"]
)
physical_core = instruction("physical_core_id")
has_post = instruction("has_post")
is_taken = instruction("is_taken")
await_taken = instruction("await_taken")
set_cell = Primitive(ir.SetCell)
post = Primitive(ir.Post)
