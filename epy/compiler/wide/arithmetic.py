"""Operators, conversions and comparisons on the words of wide numbers. Each operand is of one kind by now."""

import math

from epy.compiler import ir
from epy.compiler.inference.wide import SINGLES, float_for
from epy.compiler.types import DOUBLES, LONG, LONGS, NUMBERS, NUMPY_SCALARS, ULONG, WIDE, tags_of
from epy.compiler.wide.words import ZERO_WORD, Words, WordWriter, as_single, is_double, words_of_number
from epy.machine.faults import Fault
from epy.machine.values import INT_MAX, INT_MIN, Tag

# For doubles, ints, wrapping ints and uint64.
_ROUTINES = {
    "+": ("double_add", "checked_long_add", "long_add", "long_add"),
    "-": ("double_subtract", "checked_long_subtract", "long_subtract", "long_subtract"),
    "*": ("double_multiply", "checked_long_multiply", "long_multiply", "long_multiply"),
    "/": ("checked_double_divide", "", "", ""),
    "//": (
        "checked_double_floor_divide",
        "checked_long_floor_divide",
        "checked_long_floor_divide_wrapping",
        "checked_ulong_floor_divide",
    ),
    "%": ("checked_double_modulo", "checked_long_modulo", "checked_long_modulo", "checked_ulong_modulo"),
    "**": ("checked_double_power_operator", "checked_long_power", "long_power", "long_power"),
    "<<": ("", "checked_long_shift_left", "checked_long_shift_left_wrapping", "long_shift_left"),
    ">>": ("", "checked_long_shift_right", "checked_long_shift_right", "ulong_shift_right"),
}
_BY_A_LITERAL = {
    "checked_long_shift_left_wrapping": "long_shift_left",
    "checked_long_shift_right": "long_shift_right",
}
_POWERS = {2: "checked_double_square", 0.5: "checked_double_half_power"}
_NEVER_RAISING = "atan atan2 tanh asinh erf hypot copysign".split()
_NOUGHT = Words(ZERO_WORD, ZERO_WORD)
_REAL_TAGS = frozenset([Tag.BOOL, Tag.INT, Tag.UINT, Tag.FLOAT])


def _literal(operand: ir.Operand) -> float | None:
    if not isinstance(operand, ir.Constant) or not operand.type <= NUMBERS:
        return None
    return operand.value if isinstance(operand.value, float) else int(operand.value)


def _is_float(operand: ir.Operand) -> bool:
    return Tag.FLOAT in tags_of(operand.type)


def _is_power_of_two(number: float) -> bool:
    return 2.0**-1000 < number < 2.0**1000 and number == 2.0 ** round(math.log2(number))


def _for_doubles(routine: str) -> str:
    """From the name of the routine for float32."""
    return "double_" + routine.partition("_")[2]


class Arithmetic:
    def __init__(self, out: WordWriter, wraps: bool) -> None:
        self._out = out
        self._wraps = wraps

    # Operands, converted

    def _double(self, operand: ir.Operand) -> Words:
        out = self._out
        if (literal := _literal(operand)) is not None:
            return words_of_number(float(literal))
        if is_double(operand):
            return out.words(operand)
        if _is_float(operand):
            return out.call("double_from_float", Words(operand, ZERO_WORD))
        return out.call(
            "double_from_ulong" if ULONG in operand.type else "double_from_long", out.words(operand)
        )

    def _single(self, operand: ir.Operand) -> ir.Operand:
        if not operand.type & WIDE:
            return operand
        if (literal := _literal(operand)) is not None:
            return as_single(float(literal))
        return self._out.value(
            ir.Retag(self._out.call("double_to_float", self._double(operand)).low, Tag.FLOAT)
        )

    def _long(self, operand: ir.Operand) -> Words:
        if _is_float(operand):
            return self._out.call("checked_double_to_long" + "_wrapping" * self._wraps, self._double(operand))
        words = self._out.words(operand)
        return (
            self._out.call("checked_ulong_to_long", words)
            if ULONG in operand.type and not self._wraps
            else words
        )

    def _ulong(self, operand: ir.Operand) -> Words:
        """As in NumPy, only its own integers may lose their sign."""
        if _is_float(operand):
            routine = "checked_double_to_long_wrapping" if self._wraps else "checked_double_to_ulong"
            return self._out.call(routine, self._double(operand))
        words, literal = self._out.words(operand), _literal(operand)
        is_safe = self._wraps or operand.type <= NUMPY_SCALARS or (literal is not None and literal >= 0)
        return words if is_safe else self._out.call("checked_long_to_ulong", words)

    def _word(self, words: Words, tag: Tag, wraps: bool, fault: Fault) -> ir.Operation:
        return ir.Retag(words.low, tag) if wraps else ir.Narrow(*words, tag, fault)

    def _beside_a_word(self, operand: ir.Operand, tag: Tag) -> ir.Operand:
        """Python's int takes the dtype of NumPy's, and must fit it."""
        if not operand.type & WIDE:
            return operand
        return self._out.value(ir.Narrow(*self._out.words(operand), tag, Fault.WEAK_LONG))

    # Results

    def _give(self, dest: ir.Variable, words: Words) -> None:
        if dest.type & WIDE:
            return self._out.give_words(dest, words, max(tags_of(dest.type & WIDE)))
        self._out.give(dest, ir.Move(words.low))

    def _give_call(self, dest: ir.Variable, routine: str, *arguments: Words) -> None:
        self._give(dest, self._out.call(routine, *arguments, into=self._out.split_of(dest)))

    def _bitwise(self, symbol: str, a: Words, b: Words) -> Words:
        return Words(*(self._out.bitwise(symbol, *pair) for pair in zip(a, b, strict=True)))

    # Nodes

    def _of_doubles(self, dest: ir.Variable, symbol: str, left: ir.Operand, right: ir.Operand) -> None:
        literal = _literal(right)
        both = left.type | right.type
        if symbol == "/" and LONG in both and not both & (DOUBLES | NUMPY_SCALARS):
            return self._give_call(dest, "checked_long_divide", self._long(left), self._long(right))
        a = self._double(left)
        if symbol == "/" and literal and _is_power_of_two(literal):
            return self._give_call(dest, "double_multiply", a, words_of_number(1 / literal))
        if symbol == "**" and literal and literal in _POWERS:
            return self._give_call(dest, _POWERS[literal], a)
        self._give_call(dest, _ROUTINES[symbol][0], a, self._double(right))

    def _of_integers(self, dest: ir.Variable, symbol: str, left: ir.Operand, right: ir.Operand) -> None:
        is_unsigned, literal = ULONG in dest.type, _literal(right)
        a, b = map(self._ulong if is_unsigned else self._long, (left, right))
        if symbol in ("//", "%") and literal and _is_power_of_two(literal):
            places = int(literal).bit_length() - 1
            symbol, literal = (">>", places) if symbol == "//" else ("&", int(literal) - 1)
            b = words_of_number(literal)
        elif symbol == "**" and literal == 2:
            symbol, b = "*", a
        if symbol in "&|^":
            return self._give(dest, self._bitwise(symbol, a, b))
        routine = _ROUTINES[symbol][3 if is_unsigned else 2 if self._wraps else 1]
        if not (left.type | right.type) & WIDE and symbol in "+-*" and Tag.UINT not in left.type | right.type:
            routine = _ROUTINES[symbol][2]  # it cannot overflow
        if literal is not None and literal >= 0:
            routine = _BY_A_LITERAL.get(routine, routine)
        self._give_call(dest, routine, a, b)

    def _binary(self, node: ir.BinaryOp, dest: ir.Variable) -> None:
        out, both = self._out, node.left.type | node.right.type
        if node.symbol == "*" and not both <= NUMBERS:
            return out.give(dest, node.with_operands(lambda operand: out.as_count(operand, Fault.LONG_COUNT)))
        if not both <= NUMBERS or not dest.type:  # a format, or an error that names the types
            return out.give(dest, node.with_operands(out.boxed if Tag.STR in node.left.type else out.main))
        if dest.type & DOUBLES:
            return self._of_doubles(dest, node.symbol, node.left, node.right)
        if dest.type & SINGLES:
            return out.give(dest, node.with_operands(self._single))
        if dest.type & WIDE or not both & NUMPY_SCALARS:
            return self._of_integers(dest, node.symbol, node.left, node.right)
        tag = Tag.UINT if Tag.UINT in both else Tag.INT
        out.give(dest, node.with_operands(lambda operand: self._beside_a_word(operand, tag)))

    def _unary(self, symbol: str, value: ir.Operand, dest: ir.Variable) -> None:
        out, words = self._out, self._out.words(value)
        wraps = self._wraps or ULONG in value.type
        if symbol == "+" or (symbol == "abs" and ULONG in value.type):
            self._give(dest, words)
        elif is_double(value):
            operator, mask = ("^", INT_MIN) if symbol == "-" else ("&", INT_MAX)
            self._give(dest, Words(words.low, out.bitwise(operator, words.high, ir.Constant(mask))))
        elif symbol == "~":
            self._give(dest, self._bitwise("^", words, words_of_number(-1)))
        elif symbol == "abs":
            self._give_call(dest, "long_absolute" if wraps else "checked_long_absolute", words)
        else:
            self._give_call(dest, "long_subtract" if wraps else "checked_long_subtract", _NOUGHT, words)

    def _convert(self, to: ir.Conversion, value: ir.Operand, dest: ir.Variable) -> None:
        out = self._out
        if dest.type & WIDE:
            convert = {"float": self._double, "uint64": self._ulong}.get(to, self._long)
            self._give(dest, convert(value))
        elif to == "float32":
            out.give(dest, ir.Move(self._single(value)))
        elif to == "index":
            out.give(dest, ir.Convert(to, out.as_count(value, Fault.LONG_COUNT)))
        elif to == "uint":
            is_numpys = value.type <= NUMPY_SCALARS and not is_double(value)
            words = out.words(value) if is_numpys else self._long(value)
            out.give(dest, self._word(words, Tag.UINT, self._wraps or is_numpys, Fault.ITEM_RANGE))
        else:
            out.give(dest, self._word(self._long(value), Tag.INT, self._wraps, Fault.ITEM_RANGE))

    def _round(self, routine: str, value: ir.Operand, dest: ir.Variable) -> None:
        if not _is_float(value):
            return self._give(dest, self._long(value))
        self._give_call(
            dest, "checked_double_to_long", self._out.call(_for_doubles(routine), self._double(value))
        )

    def _math(self, node: ir.MathCall, dest: ir.Variable) -> None:
        if not dest.type & WIDE:
            return self._out.give(dest, node.with_operands(self._single))
        routine = _for_doubles(node.routine)
        may_raise = node.checked and routine.removeprefix("double_") not in _NEVER_RAISING
        self._give_call(dest, "checked_" * may_raise + routine, *map(self._double, node.arguments))

    def operation(self, node: ir.Operation) -> bool:
        """Whether it is one that computes."""
        dest = node.dest or ir.Variable()
        match node:
            case ir.BinaryOp():
                self._binary(node, dest)
            case ir.Convert(_, value) | ir.Round(_, value) if not value.type <= NUMBERS:
                fault = Fault.NOT_AN_INT if getattr(node, "to", "") == "index" else Fault.NOT_A_NUMBER
                self._out.do(ir.Require(value, _REAL_TAGS, fault))
            case ir.UnaryOp(symbol, value) if dest.type:
                self._unary(symbol, value, dest)
            case ir.UnaryOp():
                self._out.do(node.with_operands(self._out.main), dest)
            case ir.Convert(to, value):
                self._convert(to, value, dest)
            case ir.Round(routine, value):
                self._round(routine, value, dest)
            case ir.MathCall():
                self._math(node, dest)
            case ir.ModularPower():
                self._give_call(dest, "ulong_modular_power", *map(self._out.words, node.operands))
            case _:
                return False
        return True

    # Tests

    def _holds(self, routine: str, a: Words, b: Words, when: bool = True) -> ir.Branch:
        return ir.Compare("!=" if when else "==", self._out.call(routine, a, b).low, ZERO_WORD)

    def _order_doubles(self, symbol: str, a: Words, b: Words) -> ir.Branch:
        if symbol in ("==", "!="):
            return self._holds("double_equal", a, b, symbol == "==")
        return self._holds(
            "double_less_equal" if "=" in symbol else "double_less", *((b, a) if ">" in symbol else (a, b))
        )

    def _order_integers(self, symbol: str, a: Words, b: Words, less: str = "long_less") -> ir.Branch:
        if symbol in ("==", "!="):
            return self._holds("long_equal", a, b, symbol == "==")
        return self._holds(less, *((a, b) if symbol in ("<", ">=") else (b, a)), "=" not in symbol)

    def compare(self, symbol: str, left: ir.Operand, right: ir.Operand) -> ir.Branch:
        out, both = self._out, left.type | right.type
        if not both <= NUMBERS:
            return ir.Compare(symbol, out.main(left), out.main(right))
        if not right.type & (DOUBLES | SINGLES | {ULONG}) and left.type & (DOUBLES | SINGLES | {ULONG}):
            left, right, symbol = right, left, symbol.translate(str.maketrans("<>", "><"))
        if not (_is_float(left) or _is_float(right)):
            a, b = out.words(left), out.words(right)
            if ULONG in right.type and ULONG not in left.type:
                return self._order_integers(symbol, out.call("long_minus_ulong", a, b), _NOUGHT)
            return self._order_integers(symbol, a, b, "ulong_less" if ULONG in both else "long_less")
        if float_for(both) in SINGLES:
            return ir.Compare(symbol, self._single(left), self._single(right))
        if left.type & LONGS and not both & NUMPY_SCALARS:  # which Python compares exactly
            difference = out.call("long_minus_double", out.words(left), self._double(right))
            return self._order_doubles(symbol, difference, _NOUGHT)
        return self._order_doubles(symbol, self._double(left), self._double(right))

    def truth(self, value: ir.Operand) -> ir.Branch:
        out, (low, high) = self._out, self._out.words(value)
        if is_double(value):
            high = out.bitwise("&", high, ir.Constant(INT_MAX))
        return ir.Compare("!=", out.bitwise("|", low, high), ZERO_WORD)
