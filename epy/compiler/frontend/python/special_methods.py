"""Python's operators in the kernel language, for operands that may be records with special methods."""

import functools
from types import FunctionType

from epy.compiler.frontend.python.synthesis import function_from

_BINARY = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow", "@": "matmul",
    "<<": "lshift", ">>": "rshift", "&": "and", "|": "or", "^": "xor",
}  # fmt: skip
# The method, and how the operator is written.
_UNARY = {
    "-": ("neg", "-a"), "+": ("pos", "+a"), "~": ("invert", "~a"), "abs": ("abs", "abs(a)"),
    "int": ("int", "int(a)"), "float": ("float", "float(a)"), "index": ("index", "core.to_index(a)"),
}  # fmt: skip
_CHECKS = {
    "int": "core.to_index",
    "index": "core.to_index",
    "float": "core.to_float",
}  # of what the method gives
# The method, and that of the other operand.
_COMPARISONS = {"<": "lt gt", "<=": "le ge", ">": "gt lt", ">=": "ge le", "==": "eq eq", "!=": "ne ne"}
_TYPES = "'{type(a).__name__}' and '{type(b).__name__}'"


def _attempt(owner: str, name: str, other: str, result: str = "result", unless: str = "") -> str:
    return (
        f"    if hasattr({owner}, '__{name}__'){unless}:\n"
        f"        result = {owner}.__{name}__({other})\n"
        "        if result is not NotImplemented:\n"
        f"            return {result}\n"
    )


@functools.cache
def binary_operator(symbol: str, in_place: bool) -> FunctionType:
    name, written = _BINARY[symbol], symbol + "=" * in_place
    extends = (
        "    if isinstance(a, list):\n        a.extend(b)\n        return a\n" if written == "+=" else ""
    )
    formats = "    if isinstance(a, str):\n        return a % b\n" if symbol == "%" else ""
    return function_from(
        f"def {name}_(a, b):\n"
        + _attempt("a", f"i{name}", "b") * in_place
        + _attempt("a", name, "b")
        + formats
        + extends
        + _attempt("b", f"r{name}", "a")
        + "    if isinstance(a, Record) or isinstance(b, Record):\n"
        f'        raise TypeError(f"unsupported operand type(s) for {written}: {_TYPES}")\n'
        f"    {f'a {written} b' if in_place else f'a = a {symbol} b'}\n"
        "    return a\n"
    )


@functools.cache
def unary_operator(symbol: str) -> FunctionType:
    name, written = _UNARY[symbol]
    shown = f"{name}()" if symbol.isalpha() else f"unary {symbol}"
    return function_from(
        f"def {name}_(a):\n"
        f"    if hasattr(a, '__{name}__'):\n"
        f"        return {_CHECKS.get(name, '')}(a.__{name}__())\n"
        "    if isinstance(a, Record):\n"
        f"        raise TypeError(f\"bad operand type for {shown}: '{{type(a).__name__}}'\")\n"
        f"    return {written}\n"
    )


@functools.cache
def comparison(symbol: str) -> FunctionType:
    name, reflected = _COMPARISONS[symbol].split()
    is_equality = symbol in ("==", "!=")
    attempts = ""
    for owner, method, other in (("a", name, "b"), ("b", reflected, "a")):
        attempts += _attempt(owner, method, other)
        if symbol == "!=":
            attempts += _attempt(owner, "eq", other, "not result", f" and not hasattr({owner}, '__ne__')")
    refusal = f"raise TypeError(f\"'{symbol}' not supported between instances of {_TYPES}\")"
    unlike = f"return a is{' not' * (symbol == '!=')} b" if is_equality else refusal
    return function_from(
        f"def {name}_(a, b):\n"
        f"{attempts}"
        "    if isinstance(a, Record) or isinstance(b, Record):\n"
        f"        {unlike}\n"
        "    if not isinstance(a, list | tuple) or not isinstance(b, list | tuple):\n"
        "        if isinstance(a, list | tuple) or isinstance(b, list | tuple):\n"
        f"            {unlike}\n"
        f"        return a {symbol} b\n"
        "    if isinstance(a, list) != isinstance(b, list):\n"
        f"        {unlike}\n"
        + (f"    if len(a) != len(b):\n        return {symbol == '!='}\n" if is_equality else "")
        + "    for x, y in zip(a, b):\n"
        "        if x is not y and not x == y:\n"
        f"            return {symbol == '!=' if is_equality else f'x {symbol} y'}\n"
        f"    return len(a) {symbol} len(b)\n"
    )
