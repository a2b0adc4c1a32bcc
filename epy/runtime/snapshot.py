"""The memory of a core that is holding still, as the host reads it for reports."""

import functools
import struct
from collections.abc import Iterable

from epy.machine.protocol import CORE_BYTES, HEAP
from epy.machine.values import ARRAYS, VALUE, Tag
from epy.runtime.blocks import Blocks, HeapBlock
from epy.runtime.mailbox import Mailbox

Value = tuple[int, int]


class Snapshot:
    def __init__(self, mailbox: Mailbox, core: int, copy: bytes | None = None) -> None:
        """With a `copy` of the core's memory, the core itself is not read."""
        self._mailbox = mailbox
        self._copy = copy
        self.core = core
        self.addresses = mailbox.firmware.addresses
        self.start = self.addresses["heap_start"]
        self.top, self.stack, self.roots_end, self.far_top, *_ = HEAP.unpack_from(
            self._read(self.addresses["heap"], HEAP.size)
        )

    def _read(self, address: int, size: int) -> bytes:
        if self._copy is None:
            return self._mailbox.read_core(self.core, address, size)
        return self._copy[address : address + size]

    @property
    def data_and_garbage(self) -> int:
        """No less than what the program's data takes."""
        return int(self.top - self.start + self.roots_end - self.stack)

    @functools.cached_property
    def heap(self) -> Blocks:
        return Blocks(self._read(self.start, self.top - self.start), self.start)

    def block_at(self, address: int) -> HeapBlock:
        """In the heap, or a header among the variables of the program's routines."""
        return Blocks(self._read(0, CORE_BYTES)).at(address)

    @functools.cached_property
    def _roots(self) -> Blocks:
        return Blocks(self._read(self.stack, self.roots_end - self.stack), self.stack)

    def slot(self, address: int) -> Value:
        """A slot, or a value on the stack below the slots."""
        bits, tag = VALUE.unpack_from(self._roots.read(address, VALUE.size))
        return bits, tag

    def references(self) -> dict[int, Value]:
        """The slots, and the values on the stack, that refer to blocks; by address."""
        values = struct.iter_unpack("<II", self._roots.read(self.stack, self.roots_end - self.stack))
        first = int(Tag.OBJECT)
        return {self.stack + VALUE.size * n: value for n, value in enumerate(values) if value[1] >= first}

    def variables(self) -> dict[int, tuple[HeapBlock, Value]]:
        """Each resident variable's own block and its value, by id."""
        found = {}
        address, tag = VALUE.unpack_from(self._read(self.addresses["heap_roots"], VALUE.size))
        while tag >= Tag.OBJECT:
            block = self.heap.at(address)
            own, (address, tag) = self.heap.values(block)
            is_in_a_slot = own[1] == Tag.UNBOUND and own[0]
            found[block.variable] = block, self.slot(own[0]) if is_in_a_slot else own
        return found

    def reached(self, values: Iterable[Value], seen: set[int] | None = None) -> list[HeapBlock]:
        """Leaves out the blocks whose addresses are in `seen`, and adds the others' to it."""
        seen = set() if seen is None else seen
        pending = [bits for bits, tag in values if tag >= Tag.OBJECT]
        found = []
        while pending:
            address = pending.pop()
            if address not in seen:
                seen.add(address)
                found.append(block := self.heap.at(address))
                pending.append(block.owner)
                if block.holds_values:
                    pending += [bits for bits, tag in self.heap.values(block) if tag >= Tag.OBJECT]
        return found

    def shares_its_array(self, variable: int) -> bool:
        """Whether that resident variable is an array whose items another can reach."""
        values = {id_: value for id_, (_, value) in self.variables().items()}
        address, tag = values.pop(variable)
        return tag in ARRAYS and self.heap.at(address).owner in {
            b.address for b in self.reached(values.values())
        }

    def size_of(self, value: Value) -> int:
        return sum(block.size for block in self.reached([value]))

    def variable_sizes(self, names: dict[int, str]) -> dict[str, int]:
        variables = sorted(self.variables().items())
        return {
            names[id_]: block.size + self.size_of(value) for id_, (block, value) in variables if id_ in names
        }

    def sizes_in_dram(self, names: dict[int, str]) -> dict[str, int]:
        """Each variable's bytes in DRAM. What two share counts towards the first, and a view towards its owner."""
        seen: set[int] = set()
        return {
            names[id_]: sum(
                b.items_size for b in self.reached([value], seen) if b.far and b.owner == b.address
            )
            for id_, (_, value) in sorted(self.variables().items())
            if id_ in names
        }
