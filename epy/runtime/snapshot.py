"""The memory of a core that is holding still, as the host reads it for reports."""

import functools
from collections.abc import Iterable

from epy.machine.protocol import HEAP
from epy.machine.values import VALUE, Tag
from epy.runtime.blocks import Block, Blocks
from epy.runtime.mailbox import Mailbox

Value = tuple[int, int]


class Snapshot:
    def __init__(self, mailbox: Mailbox, core: int) -> None:
        self._mailbox = mailbox
        self.core = core
        self.start = mailbox.firmware.addresses["heap_start"]
        self.top, self.stack, self.roots_end, self.far_top, *_ = HEAP.unpack_from(
            mailbox.read_symbol(core, "heap", HEAP.size)
        )

    @functools.cached_property
    def heap(self) -> Blocks:
        return Blocks(self._mailbox.read_core(self.core, self.start, self.top - self.start), self.start)

    @functools.cached_property
    def _roots(self) -> Blocks:
        return Blocks(self._mailbox.read_core(self.core, self.stack, self.roots_end - self.stack), self.stack)

    def slot(self, address: int) -> Value:
        """A slot, or a value on the stack below the slots."""
        bits, tag = VALUE.unpack_from(self._roots.read(address, VALUE.size))
        return bits, tag

    def variables(self) -> dict[int, tuple[Block, Value]]:
        """Each resident variable's own block and its value, by id."""
        found = {}
        address, tag = VALUE.unpack_from(self._mailbox.read_symbol(self.core, "heap_roots", VALUE.size))
        while tag >= Tag.RANGE:
            block = self.heap.at(address)
            own, (address, tag) = self.heap.values(block)
            is_in_a_slot = own[1] == Tag.UNBOUND and own[0]
            found[block.variable] = block, self.slot(own[0]) if is_in_a_slot else own
        return found

    def reached(self, values: Iterable[Value]) -> list[Block]:
        pending = [bits for bits, tag in values if tag >= Tag.RANGE]
        found: dict[int, Block] = {}
        while pending:
            address = pending.pop()
            if address not in found:
                block = found[address] = self.heap.at(address)
                pending.append(block.owner)
                if block.holds_values:
                    pending += [bits for bits, tag in self.heap.values(block) if tag >= Tag.RANGE]
        return list(found.values())

    def size_of(self, value: Value) -> int:
        return sum(block.size for block in self.reached([value]))

    def variable_sizes(self, names: dict[int, str]) -> dict[str, int]:
        variables = sorted(self.variables().items())
        return {
            names[id_]: block.size + self.size_of(value) for id_, (block, value) in variables if id_ in names
        }
