"""Pairs of neighbouring instructions that have one handler between them, which saves a dispatch.

Only the first instruction's handler field changes. The second stays as it is, for whatever jumps to it.
"""

from typing import NamedTuple

from epy.machine.opcodes import OPCODES, Opcode


class Pair(NamedTuple):
    first: str
    second: str
    passed: str  # which of the second's operands a, b and c is the first's result, or "none"

    @property
    def handler(self) -> str:
        return f"pair_{self.first}_{self.second}_{self.passed}"

    @property
    def opcodes(self) -> tuple[Opcode, Opcode]:
        return OPCODES[self.first], OPCODES[self.second]


PAIRS: list[Pair] = []


def _define(firsts: str, seconds: str, passed: str) -> None:
    PAIRS.extend(Pair(a, b, c) for a in firsts.split() for b in seconds.split() for c in passed.split())


_INTS = "add_int sub_int"
_FLOATS = "add_float sub_float mul_float"

# Indexes
_define(_INTS, "get_word set_word get_2d", "c")
_define(_INTS, "get_2d", "none")
_define("mul_int", "get_word", "c")
# Items
_define("get_word set_word", "get_word set_word", "none")
_define("get_2d", "get_2d", "none")
_define("get_word get_2d", _FLOATS, "b c")
_define("get_word mul_int", "add_int", "b c")
_define(f"{_INTS} {_FLOATS} get_word", "set_word", "a")
_define(_FLOATS, "set_2d", "a")
# Formulas
_define(_FLOATS, _FLOATS, "b c")
_define("mul_float", "mul_float", "none")
# Conditions, and the ends of loops
_define(f"{_INTS} get_word", "jump_lt_int jump_le_int", "b c")
_define("and_bits get_word get_byte", "jump_eq_int jump_ne_int", "b c")
_define("add_float get_word", "jump_lt_float jump_not_lt_float", "b c")
_define("add_int add_float set_word set_2d move", "loop_up", "none")
# Calls
_define("move", "move call", "none")
_define(f"{_INTS} {_FLOATS}", "return", "a")
