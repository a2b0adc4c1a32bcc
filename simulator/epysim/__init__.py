"""A cycle-level simulator of the 16-core Epiphany-III and the Parallella's shared DRAM."""

from epysim.chip import Chip
from epysim.console import Console
from epysim.errors import CoreFault, ElfError
from epysim.memory_map import DRAM_BASE, core_address
from epysim.timing import CLOCK_HZ

__all__ = ["CLOCK_HZ", "DRAM_BASE", "Chip", "Console", "CoreFault", "ElfError", "core_address"]
