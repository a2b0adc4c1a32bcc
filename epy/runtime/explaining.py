"""The plan of a call under `@epy.jit`, in words."""

import itertools
from collections.abc import Mapping
from typing import Any

from epy.compiler.bindings import SharedData
from epy.compiler.summary import CallPlan
from epy.firmware import shipped
from epy.firmware.linker import Linked
from epy.machine.dtypes import device_dtype
from epy.machine.protocol import CORE_BYTES
from epy.machine.values import LARGEST_LOCAL_ARRAY, LEFT_FOR_HEAP
from epy.runtime.nesting import is_array, parts_of, path_text
from epy.runtime.preparation import Prepared


def _rooms_to_hold(linked: Linked, cores: int) -> list[int]:
    if not linked.leaders_code or cores == 1:
        return [0]
    ceiling = min(linked.limits[0], linked.machine_code_span[0] or CORE_BYTES)
    return [CORE_BYTES - linked.leaders_code, ceiling - shipped().addresses["heap_start"] - LEFT_FOR_HEAP]


def _homes(prepared: Prepared, arguments: Mapping[str, Any], cores: int, bits: int) -> list[str]:
    """It follows `hold` in device_runtime/library/holding.c, which takes the arrays as they come."""
    lines, rooms = [], _rooms_to_hold(prepared.linked, cores)
    for name, value in arguments.items():
        for array, path in parts_of(value):
            if not (is_array(array) or isinstance(array, SharedData)):
                continue
            dtype = array._dtype if isinstance(array, SharedData) else device_dtype(array.dtype, True, bits)
            size = dtype.width * array.size
            if size <= LARGEST_LOCAL_ARRAY and not isinstance(array, SharedData):
                home = "in the first core, and copied to those that need it"
            elif (part := -(-size // max(cores - 1, 1))) <= max(rooms):
                home = f"in DRAM, and on the chip while a loop uses it, about {part:,} bytes in each core"
                rooms[next(n for n, room in enumerate(rooms) if part <= room)] -= part
            else:
                home = "in DRAM"
            lines.append(
                f"{name}{path_text(path)}: {'x'.join(map(str, array.shape))} {dtype.name}, {size:,} bytes, {home}"
            )
    return lines


def call_plan(prepared: Prepared, arguments: Mapping[str, Any], cores: int) -> CallPlan:
    summary = prepared.linked.program.summary
    homes = _homes(prepared, arguments, cores, summary.bits)
    return CallPlan(prepared.name, cores, homes, summary.plan or (), summary.narrowings)


def explanation(plan: CallPlan) -> str:
    lines = [f"{plan.name}() on {plan.cores} core{'s' * (plan.cores > 1)}", "Arrays:"]
    lines += (f"  {home}" for home in plan.arrays or ["none is an argument"])
    lines.append("Lines:")
    for (_, lineno, text), own in itertools.groupby(plan.lines, lambda line: line[:3]):
        lines += [f"  {lineno}: {text}", *(f"    {line.in_words}" for line in own)]
    lines.append(f"The first core runs the rest, and any statement of up to {LARGEST_LOCAL_ARRAY:,} bytes.")
    return "\n".join([*lines, *(f"Note, {note}." for note in plan.narrowings)])
