"""The errors that epysim raises."""


class ElfError(ValueError):
    """A file is not a program that this chip can load."""


class CoreFault(Exception):
    """A core did something that has no defined result, and has been halted."""

    def __init__(self, message: str, core: int, pc: int, address: int) -> None:
        super().__init__(message, core, pc, address)
        self.core = core
        self.pc = pc
        self.address = address

    def __str__(self) -> str:
        return str(self.args[0])
