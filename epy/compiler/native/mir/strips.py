"""The state of a loop that is strip-mined, so that it reaches items in DRAM with plain loads and stores."""

from dataclasses import dataclass, field
from typing import NamedTuple

from epy.compiler.native.mir.ssa import Linear, MachineBlock, Value


class Stream(NamedTuple):
    """The items of one access, over a strip."""

    first: Linear  # the address in the strip's first iteration
    stride: Linear
    packed_width: int = 0  # unless 0, their copies lie end to end, however the items do


@dataclass(eq=False)
class Strip:
    header: MachineBlock  # runs before each strip, and moves its streams on
    record: Value  # its address in the firmware; those of the streams follow it
    first: Linear  # the number of the strip's first iteration
    # What the firmware gives for each stream. A load and a store may share that.
    places: dict[Stream, Value] = field(default_factory=dict)
    numbers: dict[tuple[Stream, object], int] = field(
        default_factory=dict
    )  # by stream, and the step that stores
    stores: dict[object, Stream | None] = field(default_factory=dict)  # what each step's store went through
    iteration: Linear | None = None  # the number of the one in hand, if the counter steps by 1 or -1
