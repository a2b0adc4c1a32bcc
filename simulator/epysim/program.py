"""Reads an Epiphany executable."""

import bisect
import functools
import io
import os
import struct
from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from epysim.errors import ElfError
from epysim.memory_map import (
    COLUMNS,
    DRAM_BASE,
    DRAM_NODE,
    DRAM_SIZE,
    NODE_SIZE,
    NOWHERE,
    SRAM_SIZE,
    core_id,
    node_of,
)

LARGEST_FILE = 256 << 20
_MACHINES = (0x1223, "EM_ADAPTEVA_EPIPHANY")
_ALLOCATED = 2  # SHF_ALLOC


class Segment(NamedTuple):
    address: int
    data: bytes


class Executable:
    """The segments to load, the sections that the loader fills in, and the symbols."""

    def __init__(self, name: str, image: bytes) -> None:
        self.name, self._image = name, image
        if not self._image.startswith(b"\x7fELF"):
            raise ElfError(f"{self.name} is not an ELF file")
        if len(self._image) > LARGEST_FILE:
            raise ElfError(f"{self.name} is larger than {LARGEST_FILE >> 20} MB")
        try:
            self._elf: Any = ELFFile(io.BytesIO(self._image))
            self._check_header()
            headers = [segment.header for segment in self._elf.iter_segments()]
            self.segments = [self._segment(header) for header in headers if header.p_memsz or header.p_filesz]
            self._sections = {section.name: section.header for section in self._elf.iter_sections()}
        except ElfError:
            raise
        except Exception:  # pyelftools raises errors of many kinds on a damaged file.
            raise ElfError(f"{self.name} is truncated or damaged") from None
        if not self.segments:
            raise ElfError(f"{self.name} has nothing to load")

    def _check_header(self) -> None:
        header = self._elf.header
        if header.e_machine not in _MACHINES or self._elf.elfclass != 32 or not self._elf.little_endian:
            raise ElfError(f"{self.name} is built for {header.e_machine}, not for the Epiphany")
        if header.e_type != "ET_EXEC":
            raise ElfError(f"{self.name} is not a linked executable")

    def _segment(self, header: Any) -> Segment:
        data = self._image[header.p_offset : header.p_offset + header.p_filesz]
        if len(data) < header.p_filesz:
            raise ElfError(f"{self.name} is truncated or damaged")
        self._check_fits("a segment", header.p_vaddr, max(header.p_memsz, header.p_filesz))
        return Segment(header.p_vaddr, data)

    def _check_fits(self, what: str, address: int, size: int) -> None:
        where = f"{self.name} has {what} at {address:#x}-{address + size:#x}"
        if node_of(address) == DRAM_NODE:
            if address + size > DRAM_BASE + DRAM_SIZE:
                raise ElfError(f"{where}, past the end of the shared DRAM")
        elif address >= NODE_SIZE and node_of(address) == NOWHERE:
            raise ElfError(f"{where}, where the chip has no memory")
        elif address % NODE_SIZE + size > SRAM_SIZE:
            raise ElfError(f"{where}, past the end of a core's {SRAM_SIZE // 1024} KB")

    def config_blocks(self, core: int, group: list[int], zeroed: bool) -> list[Segment]:
        """What e-hal's loader tells `core` about its group: the smallest rectangle around `group`."""
        rows, columns = [member // COLUMNS for member in group], [member % COLUMNS for member in group]
        top, left = min(rows), min(columns)
        group_id = core_id(top * COLUMNS + left)
        shape = (max(rows) - top + 1, max(columns) - left + 1)
        place = (core // COLUMNS - top, core % COLUMNS - left)
        blocks = {
            "workgroup_cfg": (3, 0, group_id, group_id // 64, group_id % 64, *shape, *place, 0xDEADBEEF),
            "ext_mem_cfg": (5, DRAM_BASE),
            "loader_cfg": (int(zeroed), 0, 0, 0),
        }
        segments = []
        for name, words in blocks.items():
            if name in self._sections:
                self._check_fits(name, self._sections[name].sh_addr, 4 * len(words))
                segments.append(Segment(self._sections[name].sh_addr, struct.pack(f"<{len(words)}I", *words)))
        return segments

    @functools.cached_property
    def _symbols(self) -> list[tuple[int, str]]:
        try:
            loaded = {
                n for n, section in enumerate(self._elf.iter_sections()) if section["sh_flags"] & _ALLOCATED
            }
            symbols = [
                symbol for table in self._elf.iter_sections("SHT_SYMTAB") for symbol in table.iter_symbols()
            ]
        except Exception:  # A program with damaged symbols can still run.
            return []
        return sorted((s["st_value"], s.name) for s in symbols if s.name and s["st_shndx"] in loaded)

    @functools.cached_property
    def symbols(self) -> dict[str, int]:
        return {name: address for address, name in self._symbols}

    def describe(self, address: int) -> str:
        """The nearest symbol at or before an address, as "name+0x10"; empty if there is none."""
        index = bisect.bisect_right(self._symbols, address, key=lambda symbol: symbol[0])
        if index == 0:
            return ""
        start, name = self._symbols[index - 1]
        if address - start >= NODE_SIZE or start < SRAM_SIZE <= address:
            return ""
        return name if address == start else f"{name}+{address - start:#x}"


# Parsing takes far longer than making a chip, and test suites load the same file again and again.
_parse = functools.lru_cache(maxsize=4)(Executable)


def read_program(source: str | os.PathLike[str] | bytes) -> Executable:
    if isinstance(source, bytes | bytearray | memoryview):
        return _parse("the program", bytes(source))
    with Path(source).open("rb") as file:
        return _parse(os.fspath(source), file.read(LARGEST_FILE + 1))
