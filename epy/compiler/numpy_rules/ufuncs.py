"""The one table of what is computed element by element.

Each has an expression in the kernel language for every kind of dtype, over the names in `stdlib/numpy/elements.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from epy.compiler.numpy_rules.forms import Form, default_float, promoted
from epy.machine.dtypes import BOOL_, FLOAT32, FLOAT64, INT8, INT16, INT32, PART_DTYPES, DType

REFUSED = "refused"


@dataclass(frozen=True)
class Ufunc:
    """Operands of a kind that has no expression are promoted to the next."""

    bools: str = ""
    ints: str = ""
    floats: str = ""
    # "promoted" operands all get one dtype. "own" ones are compared as they are, and "truth" makes bools of them.
    takes: Literal["promoted", "own", "truth", "truth first"] = "promoted"
    gives_bool: bool = False
    shorts: str = ""  # for int8 and int16, where `ints` could overflow before the result is cut to size
    complexes: str = REFUSED
    gives_real: bool = False

    @property
    def arity(self) -> int:
        return max(n for n in (1, 2, 3) if f"{{{n - 1}}}" in self.bools + self.ints + self.floats)


def _numbers(text: str, bools: str = "") -> Ufunc:
    return Ufunc(bools, text, text)


def _bits(text: str, bools: str = "") -> Ufunc:
    return Ufunc(bools, text, REFUSED)


def _comparison(symbol: str) -> Ufunc:
    text = f"{{0}} {symbol} {{1}}"
    return Ufunc(text, text, text, "own", gives_bool=True)


COMPARISONS = {
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
    "==": "equal",
    "!=": "not_equal",
}
BINARY = {
    "+": "add", "-": "subtract", "*": "multiply", "/": "divide", "//": "floor_divide", "%": "remainder", "**": "power",
    "&": "bitwise_and", "|": "bitwise_or", "^": "bitwise_xor", "<<": "left_shift", ">>": "right_shift",
}  # fmt: skip
UNARY = {"-": "negative", "+": "positive", "~": "invert", "abs": "absolute"}
_CHOICE = "{1} if {0} else {2}"
_OF_ONE_FLOAT = """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh
    arccosh arctanh rint deg2rad rad2deg""".split()

UFUNCS: dict[str, Ufunc] = {
    "add": _numbers("{0} + {1}", "{0} | {1}"),
    "subtract": _numbers("{0} - {1}", REFUSED),
    "multiply": _numbers("{0} * {1}", "{0} & {1}"),
    "divide": Ufunc(floats="divide({0}, {1})"),
    "floor_divide": Ufunc(ints="floor_divide({0}, {1})", floats="floor_divide({0}, {1})"),
    "remainder": Ufunc(ints="remainder({0}, {1})", floats="remainder({0}, {1})"),
    "power": Ufunc(ints="whole_power({0}, {1})", floats="power({0}, {1})", shorts="short_power({0}, {1})"),
    "square": _numbers("square({0})"),
    "negative": _numbers("-{0}", REFUSED),
    "positive": _numbers("{0}", "{0}"),
    "absolute": _numbers("abs({0})", "{0}"),
    "fabs": Ufunc(floats="abs({0})"),
    "sign": _numbers("sign({0})", REFUSED),
    "minimum": Ufunc("{0} & {1}", "min({0}, {1})", "minimum({0}, {1})"),
    "maximum": Ufunc("{0} | {1}", "max({0}, {1})", "maximum({0}, {1})"),
    "bitwise_and": _bits("{0} & {1}", "{0} & {1}"),
    "bitwise_or": _bits("{0} | {1}", "{0} | {1}"),
    "bitwise_xor": _bits("{0} ^ {1}", "{0} ^ {1}"),
    "invert": _bits("~{0}", "{0} ^ True"),
    "left_shift": Ufunc("", "{0} << {1}", REFUSED, shorts="{0} << short_count({1})"),
    "right_shift": Ufunc("", "{0} >> {1}", REFUSED, shorts="{0} >> short_count({1})"),
    **{name: _comparison(symbol) for symbol, name in COMPARISONS.items()},
    "logical_and": Ufunc("{0} & {1}", takes="truth"),
    "logical_or": Ufunc("{0} | {1}", takes="truth"),
    "logical_xor": Ufunc("{0} ^ {1}", takes="truth"),
    "logical_not": Ufunc("{0} ^ True", takes="truth"),
    **{name: Ufunc("{0}", "{0}", f"{name}({{0}})") for name in ("floor", "ceil", "trunc")},
    **{name: Ufunc(floats=f"{name}({{0}})") for name in _OF_ONE_FLOAT},
    **{name: Ufunc(floats=f"{name}({{0}}, {{1}})") for name in ("arctan2", "hypot", "copysign")},
    **{name: Ufunc(floats=f"math.{name}({{0}})", gives_bool=True) for name in ("isnan", "isinf", "isfinite")},
    "where": Ufunc(_CHOICE, _CHOICE, _CHOICE, "truth first"),
}

_AS_FOR_FLOATS = "add subtract multiply square negative positive equal not_equal where".split()
_OF_ONE_COMPLEX = """sqrt exp log log2 log10 sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh
    rint isnan isinf isfinite""".split()
_OF_COMPLEXES = {
    **{name: UFUNCS[name].floats for name in _AS_FOR_FLOATS},
    **{name: f"complexes.{name}({{0}})" for name in _OF_ONE_COMPLEX},
    **{name: f"complexes.{name}({{0}}, {{1}})" for name in ("divide", "power")},
}
UFUNCS |= {name: replace(UFUNCS[name], complexes=text) for name, text in _OF_COMPLEXES.items()}
UFUNCS["absolute"] = replace(UFUNCS["absolute"], complexes="abs({0})", gives_real=True)
UFUNCS["conjugate"] = Ufunc("", "{0}", "{0}", complexes="complexes.conjugate({0})")
# Attributes to NumPy, which the loops of an expression take as ufuncs, so that they need no view.
PART_UFUNCS = {part: Ufunc(complexes=f"{{0}}.{part}", gives_real=True) for part in ("real", "imag")}
UFUNCS |= {"radians": UFUNCS["deg2rad"], "degrees": UFUNCS["rad2deg"]}


class UfuncLoop(NamedTuple):
    """NumPy's word for a ufunc's way with certain dtypes."""

    expression: str
    operands: tuple[DType | None, ...]  # what each is converted to, if anything
    result: DType


def loop_for(name: str, forms: Sequence[Form]) -> UfuncLoop | str:
    """Or else why there is none."""
    ufunc = UFUNCS.get(name) or PART_UFUNCS[name]
    conditions = {"truth": len(forms), "truth first": 1}.get(ufunc.takes, 0)
    dtype = given = promoted(forms[conditions:])
    if dtype is BOOL_ and not ufunc.bools:
        dtype = INT32
    if dtype not in (BOOL_, FLOAT32, FLOAT64, *PART_DTYPES) and not ufunc.ints:
        dtype = default_float() if name == "divide" or (given is not BOOL_ and given.width >= 4) else FLOAT32
    by_kind = {BOOL_: ufunc.bools, FLOAT32: ufunc.floats, FLOAT64: ufunc.floats}
    expression = ufunc.complexes if dtype.is_complex else by_kind.get(dtype, ufunc.ints)
    if dtype in (INT8, INT16):
        expression = ufunc.shorts or expression
    if expression == REFUSED:
        return f"ufunc '{name}' is not supported for {given.name}"
    operands = [BOOL_] * conditions + [None if ufunc.takes == "own" else dtype] * (len(forms) - conditions)
    result = BOOL_ if ufunc.gives_bool else PART_DTYPES.get(dtype, dtype) if ufunc.gives_real else dtype
    return UfuncLoop(expression, tuple(operands), result)
