"""The built firmware, and what the host needs to know of it."""

import bisect
import functools
import io
import struct
from dataclasses import dataclass, field
from pathlib import Path

from elftools.elf.elffile import ELFFile

PATH = Path(__file__).with_name("firmware.elf")


@dataclass(eq=False)
class Routine:
    """A function or a table that goes into a core only with the kernels that need it."""

    name: str
    data: bytes
    references: list["Reference"] = field(default_factory=list)


@dataclass(frozen=True)
class Reference:
    kind: int  # the ELF relocation type
    offset: int
    target: Routine | None  # or else something resident
    addend: int


class Firmware:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.image = path.read_bytes()  # kept, as an upgrade may replace the file under a running program
        with io.BytesIO(self.image) as file:
            elf = ELFFile(file)  # type: ignore[no-untyped-call, unused-ignore]
            sections = {section.name: section for section in elf.iter_sections()}
            tables = {name: section.data() for name, section in sections.items()}
            library_index, base = list(sections).index(".library"), sections[".library"]["sh_addr"]
        self.source_digest = tables[".source_digest"].decode().strip()
        # Unpacked in bulk: pyelftools takes a tenth of a second over these two tables.
        symbols = list(struct.iter_unpack("<IIIBBH", tables[".symtab"]))
        self.addresses: dict[str, int] = {}
        self.sizes: dict[str, int] = {}
        self.routines: dict[str, Routine] = {}
        by_start: dict[int, Routine] = {}
        for name_offset, address, size, _, _, section in symbols:
            name = (
                tables[".strtab"][name_offset : tables[".strtab"].index(0, name_offset)]
                .decode()
                .removeprefix("_")
            )
            if section != library_index:
                self.addresses[name], self.sizes[name] = address, size
            elif size:
                if namesake := self.routines.get(name):  # a static of another file
                    namesake.name = f"{name}.{len(self.routines)}"
                    self.routines[namesake.name] = namesake
                data = tables[".library"][address - base : address - base + size]
                self.routines[name] = by_start.setdefault(address, Routine(name, data))
        starts = sorted(by_start)

        def start_of(address: int) -> int:
            return starts[bisect.bisect_right(starts, address) - 1]

        for place, info, addend in struct.iter_unpack("<IIi", tables[".rela.library"]):
            _, address, size, _, _, section = symbols[info >> 8]
            start = start_of(address if size else address + addend) if section == library_index else 0
            reference = Reference(
                info & 0xFF, place - start_of(place), by_start.get(start), address + addend - start
            )
            by_start[start_of(place)].references.append(reference)


@functools.cache
def shipped() -> Firmware:
    return Firmware(PATH)
