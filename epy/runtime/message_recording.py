"""Tells the simulator how to read epy's messages, and turns what it finds into a profile's terms.

This follows `mesh.c`, `pieces.c` and `post.c` in `device_runtime/library/`. A core sends by writing a value to a peer.
It receives in the call in which it writes back: an answer, a note that the value is taken, or its part of a collective.
"""

from collections.abc import Sequence

from epy.backends.simulated import FieldRole, Span
from epy.compiler.bitsets import members
from epy.firmware import Firmware
from epy.machine.protocol import DELIVERY_BYTES_SHIFT, MESH, POST, Delivery
from epy.machine.values import BLOCK, Tag
from epy.profiling.timeline import Cause, Exchange, Receipt
from epy.runtime.blocks import Blocks

# By tag. The items of a list or an array follow as a parcel.
VALUE_SIZES = tuple(4 if Tag.NONE < tag < Tag.OBJECT else 0 for tag in Tag)

_OFFERS, _ROUNDS, _POST = 1, 2, 3
_ROLES = {
    ("mesh", "offers"): FieldRole(sends=_OFFERS),
    ("mesh", "answer"): FieldRole(receives=_OFFERS),
    ("mesh", "delivered"): FieldRole(),
    ("mesh", "rounds"): FieldRole(sends=_ROUNDS, receives=_ROUNDS),
    ("post", "values"): FieldRole(sends=_POST, is_by_rank=False),
    ("post", "untaken"): FieldRole(receives=_POST, is_by_rank=False),
}


def signal_roles(firmware: Firmware) -> dict[int, FieldRole]:
    """By address."""
    # A long print takes a turn at the link, and what ends that is no part of the next message.
    turns = firmware.addresses["turns"]
    roles = dict.fromkeys(range(turns, turns + firmware.sizes["turns"]), FieldRole())
    for symbol, record in (("mesh", MESH), ("post", POST)):
        base, starts = firmware.addresses[symbol], record.offsets
        for (name, start), end in zip(starts.items(), [*list(starts.values())[1:], record.size], strict=True):
            roles |= dict.fromkeys(range(base + start, base + end), _ROLES[symbol, name])
    return roles


def parcel_size(is_value: bool, signal: int, parcel: bytes) -> int:
    """The bytes of the items that a core wrote before a signal, which is a value or else a `Delivery`."""
    if is_value:
        return signal & 0xFFFF if signal >> 32 & 0xFF == Tag.INTERNAL else 0
    word = signal & 0xFFFFFFFF
    return _items_size(parcel) if word == Delivery.IMAGE else word >> DELIVERY_BYTES_SHIFT


def _items_size(image: bytes) -> int:
    """The bytes of the items in a value's image, whose first block only holds the value."""
    blocks, total = Blocks(image + bytes(BLOCK.size)), 0  # the end of a header is never written
    address = BLOCK.unpack_from(image)[0]
    while address < len(image):
        block = blocks.at(address)
        total += block.items_size
        address += block.size
    return total


def cause(core: int, site: int, places: Sequence[str]) -> Cause | None:
    return Cause(core, places[site]) if site else None


def exchange(span: Span, name: str, places: Sequence[str], offset: int) -> Exchange:
    """`places` are by site, and `offset` turns the chip's time into the profile's."""
    return Exchange(
        span.start + offset,
        span.end + offset,
        name,
        places[span.site],
        span.written,
        span.waiting,
        span.peers,
        span.number,
        {core: span.sent[core] for core in members(span.targets)},
        {core: Receipt(span.received[core], span.sent_at[core] + offset) for core in members(span.sources)},
        cause(span.cause_core, span.cause_site, places),
    )
