"""Serves the TRAP conventions of the vendor's C library: standard input and output, and exit."""

import io
import struct
from enum import IntEnum
from typing import BinaryIO

from epysim.chip import Chip
from epysim.errors import CoreFault
from epysim.memory_map import GENERAL_REGISTERS, NODE_SIZE, SpecialRegister, core_address, special_address


class SystemCall(IntEnum):
    """The system call numbers that `trap 7` takes in r3."""

    EXIT = 1
    OPEN = 2
    CLOSE = 3
    READ = 4
    WRITE = 5
    LSEEK = 6
    FSTAT = 10


class Errno(IntEnum):
    """As newlib numbers them, which is not always as the host does."""

    EBADF = 9
    ESPIPE = 29
    ENOSYS = 88


PASS, FAIL, SYSTEM_CALL = 4, 5, 7
_TRAP_CALLS = {
    0: SystemCall.WRITE,
    1: SystemCall.READ,
    2: SystemCall.OPEN,
    3: SystemCall.EXIT,
    6: SystemCall.CLOSE,
}
_CHARACTER_DEVICE = 0o020666
_MODE_OFFSET = 4  # Within newlib's struct stat.


class Console:
    """An `on_trap` handler. `statuses` gains each core's exit status. Programs cannot open files."""

    def __init__(self, stdin: BinaryIO, stdout: BinaryIO, stderr: BinaryIO) -> None:
        self._streams = (stdin, stdout, stderr)
        self.statuses: dict[int, int] = {}

    def __call__(self, chip: Chip, core: int, trap: int) -> None:
        r0, r1, r2, r3 = struct.unpack("<4I", chip.read(core_address(core, GENERAL_REGISTERS), 16))
        call = r3 if trap == SYSTEM_CALL else _TRAP_CALLS.get(trap)
        if trap in (PASS, FAIL) or call == SystemCall.EXIT:
            self.statuses[core] = {PASS: 0, FAIL: 1}.get(trap, r0)
        elif call is not None:
            address = core_address(core, r1) if r1 < NODE_SIZE else r1
            try:
                result = self._serve(chip, call, r0, address, r2)
            except ValueError as error:
                pc = chip.registers(core)["pc"] - 2
                raise CoreFault(f"core {core} at {pc:#x}: in a system call, {error}", core, pc, r1) from None
            outcome = (-1, r1, r2, result) if isinstance(result, Errno) else (result, r1, r2, 0)
            chip.write(core_address(core, GENERAL_REGISTERS), struct.pack("<i3I", *outcome))
            chip.write(core_address(core, special_address(SpecialRegister.DEBUGCMD)), bytes(4))

    def _serve(self, chip: Chip, call: int, descriptor: int, address: int, size: int) -> int:
        if call not in (
            SystemCall.CLOSE,
            SystemCall.READ,
            SystemCall.WRITE,
            SystemCall.LSEEK,
            SystemCall.FSTAT,
        ):
            return Errno.ENOSYS
        is_backwards = call == (SystemCall.WRITE if descriptor == 0 else SystemCall.READ)
        if descriptor >= len(self._streams) or is_backwards:
            return Errno.EBADF
        stream = self._streams[descriptor]
        if call == SystemCall.WRITE:
            stream.write(chip.read(address, size))
            stream.flush()
            return size
        if call == SystemCall.READ:
            data = stream.readline(min(size, io.DEFAULT_BUFFER_SIZE))
            chip.write(address, data)
            return len(data)
        if call == SystemCall.FSTAT:
            chip.write(address + _MODE_OFFSET, struct.pack("<I", _CHARACTER_DEVICE))
        return Errno.ESPIPE if call == SystemCall.LSEEK else 0
