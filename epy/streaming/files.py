"""A file as a stream's record."""

import os
from typing import Any


def is_file(value: Any) -> bool:
    """Whether it is a path or a binary file. A str is data, and a text file is an iterable of lines."""
    if isinstance(value, os.PathLike):
        return True
    return hasattr(value, "read") and not hasattr(value, "__len__") and isinstance(value.read(0), bytes)


class FileRecord:
    """The bytes from a file's position to its end. It is read once and forwards, so a pipe will do.

    A read that fails ends the record, and leaves its exception in `error`.
    """

    def __init__(self, file: Any) -> None:
        self._is_own = isinstance(file, os.PathLike)
        self._file = open(file, "rb") if self._is_own else file  # noqa: SIM115
        self.size = (
            os.fstat(self._file.fileno()).st_size or None if self._is_own else None
        )  # for a progress bar
        self.error: Exception | None = None
        self._start = 0  # of what is held
        self._held = bytearray()
        self._has_ended = False

    def reach(self, end: int) -> int:
        """Reads up to the offset `end`, and returns it, or the record's length if that is less."""
        while not self._has_ended and (missing := end - self._start - len(self._held)) > 0:
            try:
                data = self._file.read(missing)
                if data is None:
                    raise BlockingIOError("stream() needs a file whose reads wait for data")
            except Exception as error:
                self.error, data = error, b""
            self._held += data
            self._has_ended = not data
        return min(self._start + len(self._held), end)

    def __getitem__(self, piece: slice) -> bytes:
        """Forgets all that comes before the piece."""
        end = self.reach(piece.stop)
        del self._held[: piece.start - self._start]
        self._start = piece.start
        return bytes(self._held[: end - piece.start])

    def close(self) -> None:
        """A file that the caller opened stays open."""
        if self._is_own:
            self._file.close()
