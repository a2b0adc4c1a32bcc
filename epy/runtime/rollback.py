"""Undoes the part of an `extend` that was done when a core ran out of memory."""

import struct
from collections.abc import Iterator, Sequence

from epy.compiler.bytecode.program import Instruction, Slot
from epy.firmware.linker import Linked
from epy.machine.values import BLOCK
from epy.runtime.snapshot import Snapshot


def _open_extensions(steps: Sequence[Instruction], current: Instruction) -> Iterator[tuple[Slot, Slot]]:
    """The list and its former length, for each loop around the instruction that appends an iterable's items."""
    position = steps.index(current)
    begun: set[Slot] = set()  # further on
    for step in steps[position + 1 :]:
        if step.frame is not current.frame:
            return
        fields = [field for field in step.fields if isinstance(field, Slot)]
        if step.opcode.name == "length":
            begun.add(fields[0])
        elif step.opcode.name == "extended" and fields[1] not in begun:
            yield fields[0], fields[1]


def rollbacks(
    snapshot: Snapshot, linked: Linked, stack: Sequence[Instruction]
) -> Iterator[tuple[int, bytes]]:
    """What to write where in the core. The outer calls of a recursive function have lost their slots."""
    innermost = {step.frame: step for step in stack}
    for step in reversed(innermost.values()):
        for items, length in _open_extensions(linked.program.instructions, step):
            block, before = (snapshot.slot(linked.address_of(slot))[0] for slot in (items, length))
            yield (
                block + BLOCK.offsets["length"],
                struct.pack("<I", min(before, snapshot.heap.at(block).shape[0])),
            )
