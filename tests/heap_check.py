"""Checks a simulated core's heap from outside."""

from epy.machine.protocol import FAR_HEAP_BYTES, FAR_HEAPS, HEAP_END
from epy.machine.record import round_up
from epy.machine.values import BLOCK, Tag, shape_bytes
from epy.runtime.snapshot import Snapshot


def check_heap(device, core):
    """After a collection, the blocks are exactly those that the variables reach, end to end and well formed."""
    report = device.memory(core)
    snapshot = Snapshot(device._engine.thread.mailbox, core)
    variables = snapshot.variables()
    assert len(variables) == len(report.variables)
    reached = snapshot.reached((block.address, Tag.INTERNAL) for block, _ in variables.values())
    blocks = {block.address: block for block in sorted(reached, key=lambda block: block.address)}
    end, far_end = snapshot.start, FAR_HEAPS + core * FAR_HEAP_BYTES
    for block in blocks.values():
        assert block.address == end, "a gap, an overlap or garbage"
        end += block.size
        assert block.size % 8 == 0
        assert snapshot.heap.read(block.address + BLOCK.offsets["link"], 2) == b"\0\0"
        owner = blocks[block.owner]
        assert owner.owner == owner.address and owner.far == block.far
        if block.far and owner is block:
            assert block.data == far_end
            far_end += round_up(block.items_size)
        start = owner.data if block.far else owner.address + BLOCK.size + shape_bytes(len(owner.shape) - 1)
        limit = owner.data + round_up(owner.items_size) if block.far else owner.address + owner.size
        assert start <= block.data <= block.data + block.items_size <= limit
        for bits, tag in snapshot.heap.values(block) if block.holds_values else []:
            assert tag < Tag.OBJECT or blocks[bits].tag == tag
    assert end == snapshot.top <= HEAP_END and far_end == snapshot.far_top
    assert report.used == end - snapshot.start
