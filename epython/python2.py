"""Runs a Python 2 host script, translated in memory with every line where it was."""

import ast
import builtins
import decimal
import functools
import logging
import math
import operator
import os
import re
import sys
import time
import traceback
import types
from collections.abc import Callable, Sequence
from typing import Any

from fissix.pgen2.parse import ParseError
from fissix.pgen2.tokenize import TokenError
from fissix.refactor import RefactoringTool

from epy.compiler.errors import CompileError
from epy.compiler.source import Source
from epy.device import note_script_failure
from epython.kernels import KERNEL_TEXTS
from epython.session import finish

_FIXERS = [
    f"fissix.fixes.fix_{name}" for name in "print except raise exec ne repr numliterals has_key dict".split()
]
_KERNEL_START = re.compile(
    r"^(?P<margin>[ \t]*)@(?:epython\.)?offload(?:_single|_multiple)?\b(?s:.*?)^(?P=margin)def[ \t]+(?P<name>\w+)",
    re.MULTILINE,
)


_COMMENT_OR_STRING = re.compile(
    r"""(?P<comment>#.*|/\*(?s:.*?)\*/)|(?P<quote>\"{3}|'{3})(?s:.*?)(?P=quote)|"(?:\\.|[^"\n])*"|'(?:\\.|[^'\n])*'"""
)


def _only_code(text: str) -> str:
    """The text line for line, with nothing left of a comment and only the opening quote of a string."""

    def blank(match: re.Match[str]) -> str:
        spaces = re.sub(".", " ", match[0])
        return spaces if match["comment"] else '"' + spaces[1:]

    return _COMMENT_OR_STRING.sub(blank, text)


def _take_out_kernels(source: Source) -> tuple[str, dict[tuple[str, int], Source]]:
    """The script with empty functions for its kernels, and their own texts by name and first decorator's line."""
    lines, code, kernels = source.text.split("\n"), _only_code(source.text), {}
    margins = [
        len(line) - len(line.lstrip()) if line.strip() else math.inf for line in code.expandtabs().split("\n")
    ]
    for match in _KERNEL_START.finditer(code):
        first, start = code.count("\n", 0, match.start()), code.count("\n", 0, match.end())
        end = next((n for n in range(start + 1, len(lines)) if margins[n] <= margins[start]), len(lines))
        while first and lines[first - 1].lstrip().startswith("@"):
            first -= 1
        kernels[match["name"], first + 1] = Source(source.filename, "\n".join(lines[start:end]), start + 1)
        lines[start:end] = [f"{match['margin']}def {match['name']}(*args): pass", *[""] * (end - start - 1)]
    return "\n".join(lines) + "\n", kernels


def _divide(a: Any, b: Any, in_place: bool = False) -> Any:
    are_ints = all(
        isinstance(x, int) or getattr(getattr(x, "dtype", None), "kind", "f") in "iu" for x in (a, b)
    )
    return getattr(operator, "i" * in_place + ("floordiv" if are_ints else "truediv"))(a, b)


class _Divisor:
    """Makes `x /= y` divide as in Python 2, with `x` evaluated once."""

    __array_ufunc__ = None

    def __init__(self, divisor: Any) -> None:
        self._divisor = divisor

    def __rlshift__(self, dividend: Any) -> Any:
        return _divide(dividend, self._divisor, in_place=True)


def _text(value: Any = "", *more: Any) -> str:
    """Python 2 shows twelve digits of a float."""
    if not isinstance(value, float) or more:
        return str(value, *more)
    digits = f"{value:.12g}"
    return digits + ".0" if digits.lstrip("-").isdigit() else digits


class _Semantics(ast.NodeTransformer):
    def __init__(self, divides_ints: bool) -> None:
        self._divides_ints = divides_ints

    @staticmethod
    def _call(name: str, *args: ast.expr) -> ast.expr:
        return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), list(args), []), args[0])

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        is_division = self._divides_ints and isinstance(node.op, ast.Div)
        return self._call("__divide__", node.left, node.right) if is_division else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if self._divides_ints and isinstance(node.op, ast.Div):
            node.op, node.value = ast.LShift(), self._call("__divisor__", node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id == "str":
            node.func.id = "__text__"
        return node


def _as_list(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    return lambda *args: list(function(*args))


def _round(number: float, ndigits: int = 0) -> float:
    """Python 2 gives a float, and takes a half away from zero."""
    exact, wide = decimal.Decimal(float(number)), decimal.Context(1000, decimal.ROUND_HALF_UP)
    return float(wide.quantize(exact, decimal.Decimal(1).scaleb(-ndigits)) if exact.is_finite() else exact)


def _builtins() -> dict[str, Any]:
    return vars(builtins) | {
        **{function.__name__: _as_list(function) for function in (range, zip, map, filter)},
        "print": lambda *values, **options: print(*map(_text, values), **options),
        "xrange": range,
        "raw_input": input,
        "input": lambda prompt="": ast.literal_eval(input(prompt).strip()),
        "round": _round,
        "reduce": functools.reduce,
        "long": int,
        "unicode": str,
        "basestring": str,
        "__divide__": _divide,
        "__divisor__": _Divisor,
        "__text__": _text,
    }


def _syntax_error(source: Source, message: str, lineno: int, column: int) -> CompileError:
    return CompileError(message, source.filename, lineno, column, source.line(lineno))


def _translate(source: Source, text: str) -> types.CodeType:
    logging.getLogger("RefactoringTool").disabled = True  # it would log each error that is raised below
    try:
        tree = RefactoringTool(_FIXERS).refactor_string(text, source.filename)
    except (ParseError, TokenError, IndentationError) as error:
        if not isinstance(error, ParseError):
            raise _syntax_error(
                source, "a bracket, a string or an indentation is wrong here", *_place(error)
            ) from None
        raise _syntax_error(source, "invalid syntax", *error.context[1]) from None
    for leaf in tree.leaves():
        if leaf.value == "async" and getattr(leaf.next_sibling, "value", None) not in ("def", "for", "with"):
            leaf.value = "async_"
    try:
        module = ast.parse(str(tree), source.filename)
        module = _Semantics("division" not in tree.future_features).visit(module)
        return compile(ast.fix_missing_locations(module), source.filename, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise _syntax_error(source, error.msg, error.lineno or 1, (error.offset or 1) - 1) from None


def _place(error: Exception) -> tuple[int, int]:
    return (error.lineno or 1, 0) if isinstance(error, SyntaxError) else error.args[1]


def _with_tabs_expanded(text: str) -> str:
    """Python 2 lets tabs and spaces mix, a tab reaching the next eighth column."""
    return re.sub(r"(?m)^[ \t]+", lambda margin: margin[0].expandtabs(), text)


def run_host_script(source: Source, arguments: Sequence[str]) -> int:
    text, kernels = _take_out_kernels(source)
    code = _translate(source, _with_tabs_expanded(text))
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(script).update({"__file__": source.filename, "__builtins__": _builtins(), KERNEL_TEXTS: kernels})
    sys.argv = [source.filename, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.abspath(source.filename)))
    vars(sys)["maxint"], vars(time)["clock"] = sys.maxsize, time.process_time
    try:
        exec(code, vars(script))
        return 0 if finish() else 1
    except Exception as error:
        assert error.__traceback__
        traceback.print_exception(type(error), error, error.__traceback__.tb_next)
        note_script_failure(error)
        return 1
