"""The one error that the compiler raises."""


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
            indent = len(self.text) - len(self.text.lstrip())
            lines += [f"    {shown.expandtabs(1)}", "    " + " " * (self.column - indent) + "^"]
        return "\n".join(lines)
