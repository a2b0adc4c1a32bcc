"""Kernels given as text, for places where Python keeps no source."""

import ast
from collections.abc import Callable
from typing import Any

from epy import parallel
from epy.compiler.errors import CompileError
from epy.compiler.source import text_source


class _Globals(dict[str, Any]):
    """The text's own names, then those of the module that gave it, then epy's."""

    def __init__(self, outer: dict[str, Any]) -> None:
        super().__init__(__name__=outer.get("__name__", "__main__"))
        self._outer = outer

    def __missing__(self, name: str) -> Any:
        if name in self._outer or name not in parallel.__all__:
            return self._outer[name]
        return getattr(parallel, name)


def function_from_text(text: str, outer: dict[str, Any]) -> Callable[..., Any]:
    """Runs the text, which may have imports, constants and helpers too, and returns its last function."""
    from epy.compiler.syntax import parse_module  # so that importing epy does not load the parser

    source = text_source(text)
    names = [node.name for node in parse_module(source).body if isinstance(node, ast.FunctionDef)]
    if not names:
        raise CompileError("the text has no def", source.filename, 1, 0, source.line(1))
    try:
        code = compile(source.text, source.filename, "exec", dont_inherit=True)
    except SyntaxError as error:
        lineno = error.lineno or 1
        raise CompileError(
            error.msg, source.filename, lineno, (error.offset or 1) - 1, source.line(lineno)
        ) from None
    namespace = _Globals(outer)
    exec(code, namespace)
    function: Callable[..., Any] = namespace[names[-1]]
    return function
