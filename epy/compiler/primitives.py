"""Single instructions that the prelude uses. Each `op_NAME` compiles to the IR operation NAME."""

from collections.abc import Callable
from typing import Any

from epy.compiler.bindings import intrinsic


def primitive(name: str) -> Callable[..., Any]:
    def stand_in(*_: Any) -> Any:
        raise RuntimeError(f"{name} runs only on a core")

    stand_in.__name__ = name
    return intrinsic(stand_in)


op_move_item = primitive("op_move_item")
op_truncate = primitive("op_truncate")
op_to_index = primitive("op_to_index")
op_slice_range = primitive("op_slice_range")
op_flatten = primitive("op_flatten")
op_assign_array = primitive("op_assign_array")
op_round_digits = primitive("op_round_digits")
op_random_bits = primitive("op_random_bits")
op_core_id = primitive("op_core_id")
op_core_count = primitive("op_core_count")
op_sync = primitive("op_sync")
op_send = primitive("op_send")
op_receive = primitive("op_receive")
op_broadcast = primitive("op_broadcast")
