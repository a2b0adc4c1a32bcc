"""Places in the source, for errors, tracebacks and profiles."""

from dataclasses import dataclass

from epy.compiler.errors import CompileError
from epy.compiler.source import Source


@dataclass(frozen=True)
class Place:
    source: Source
    lineno: int
    column: int = 0

    @property
    def text(self) -> str:
        return self.source.line(self.lineno)

    def error(self, message: str) -> CompileError:
        return CompileError(message, self.source.filename, self.lineno, self.column, self.text)
