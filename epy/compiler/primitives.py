"""Single instructions that the prelude uses. Each `op_NAME` compiles to the IR operation NAME."""

from collections.abc import Callable
from typing import Any

from epy.compiler.bindings import intrinsic


def _primitive(name: str) -> Callable[..., Any]:
    def stand_in(*_: Any) -> Any:
        raise RuntimeError(f"{name} runs only on a core")

    stand_in.__name__ = name
    return intrinsic(stand_in)


op_move_item = _primitive("op_move_item")
op_truncate = _primitive("op_truncate")
op_to_index = _primitive("op_to_index")
op_slice_range = _primitive("op_slice_range")
op_flatten = _primitive("op_flatten")
op_assign_array = _primitive("op_assign_array")
op_round_digits = _primitive("op_round_digits")
op_random_bits = _primitive("op_random_bits")
op_core_id = _primitive("op_core_id")
op_core_count = _primitive("op_core_count")
op_sync = _primitive("op_sync")
op_send = _primitive("op_send")
op_receive = _primitive("op_receive")
op_broadcast = _primitive("op_broadcast")
