"""Kernels given as text, for places where Python keeps no source."""

from collections.abc import Callable
from types import CodeType
from typing import Any

from epy import parallel
from epy.compiler.errors import CompileError
from epy.compiler.source import Source, text_source, top_level_defs


class _Globals(dict[str, Any]):
    """The text's own names, then those of the module that gave it, then epy's."""

    def __init__(self, outer: dict[str, Any]) -> None:
        super().__init__(__name__=outer.get("__name__", "__main__"))
        self._outer = outer

    def __missing__(self, name: str) -> Any:
        if name in self._outer or name not in parallel.__all__:
            return self._outer[name]
        return getattr(parallel, name)


def _refuse_if_faulty(source: Source) -> None:
    """Raises our parser's error, which explains more than CPython's. A sound text is spared this second parse."""
    from epy.compiler.syntax import parse_module  # so that importing epy does not load the parser

    parse_module(source)


def _compiled(source: Source) -> CodeType:
    from epy.compiler.syntax.limits import MAX_CHARACTERS, MAX_STATEMENTS

    if len(source.text) > MAX_CHARACTERS or sum(map(source.text.count, "\n;")) > MAX_STATEMENTS:
        _refuse_if_faulty(source)
    try:
        return compile(source.text, source.filename, "exec", dont_inherit=True)
    except SyntaxError as error:
        message, lineno, column = error.msg, error.lineno or 1, (error.offset or 1) - 1
    except (ValueError, MemoryError, RecursionError):
        message, lineno, column = "Python cannot compile this text; split it into shorter statements", 1, 0
    _refuse_if_faulty(source)
    raise CompileError(message, source.filename, lineno, column, source.line(lineno))


def function_from_text(text: str, outer: dict[str, Any]) -> Callable[..., Any]:
    """Runs the text, which may have imports, constants and helpers too, and returns its last function."""
    source = text_source(text)
    code, names = _compiled(source), top_level_defs(source)
    if not names:
        _refuse_if_faulty(source)
        raise CompileError("the text has no def", source.filename, 1, 0, source.line(1))
    namespace = _Globals(outer)
    exec(code, namespace)
    function: Callable[..., Any] = namespace[names[-1]]
    return function
