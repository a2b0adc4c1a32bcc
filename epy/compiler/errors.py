"""The one error that the compiler raises."""

_MOST_SHOWN = 200  # characters of the line


class CompileError(Exception):
    """Source that epy cannot compile. Shows the file, the line and a caret under the cause."""

    __module__ = "epy"

    def __init__(self, message: str, filename: str, lineno: int, column: int = 0, text: str = "") -> None:
        """`column` counts characters from 0 in `text`, the whole source line."""
        super().__init__(message, filename, lineno, column, text)
        self.message = message
        self.filename = filename
        self.lineno = lineno
        self.column = column
        self.text = text

    def __str__(self) -> str:
        lines = [self.message, f'  File "{self.filename}", line {self.lineno}']
        if shown := self.text.strip():
            caret = self.column - (len(self.text) - len(self.text.lstrip()))
            if len(shown) > _MOST_SHOWN:
                start = max(min(caret - _MOST_SHOWN // 2, len(shown) - _MOST_SHOWN), 0)
                before, after = "..." * (start > 0), "..." * (start + _MOST_SHOWN < len(shown))
                shown, caret = (
                    before + shown[start : start + _MOST_SHOWN] + after,
                    caret - start + len(before),
                )
            lines += [f"    {shown.expandtabs(1)}", "    " + " " * caret + "^"]
        return "\n".join(lines)


class InputsOutdated(CompileError):
    """Compiling has found that the kernel needs more of the host, so its inputs must be gathered again."""


MOST_ATTEMPTS = 30  # to gather them
