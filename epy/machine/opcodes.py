"""The virtual machine's instructions.

An instruction is a row of 16-bit fields, padded to whole double words: the address of its handler in the
firmware, then its operands. Every variable, temporary and constant has a slot at a fixed address, which
holds a tagged value, and operands are those addresses. Typed instructions trust the compiler and read no
tags; all of them write one.
"""

from dataclasses import dataclass
from enum import Enum


class Role(Enum):
    OUT = "out"  # a slot that is written
    IN = "in"  # a slot that is read
    BOTH = "both"
    LABEL = "label"  # an instruction's address
    NUMBER = "number"  # the field itself
    ROUTINE = "routine"  # the address of a firmware function, or 0
    INS = "ins"  # a count, then that many slots to read
    OUTS = "outs"  # a count, then that many slots to write


@dataclass(frozen=True)
class Opcode:
    name: str
    roles: tuple[Role, ...]
    effect: str
    allocates: bool  # may need more than a few bytes of heap
    continues: bool  # the next instruction may follow it

    @property
    def handler(self) -> str:
        return f"op_{self.name}"


OPCODES: dict[str, Opcode] = {}


def _define(names: str, roles: str, effect: str, allocates: bool = False, continues: bool = True) -> None:
    for name in names.split():
        OPCODES[name] = Opcode(name, tuple(map(Role, roles.split())), effect, allocates, continues)


# In the effects, the operands are A, B, C and so on.

_define("move", "out in", "A = B")
_define("clear", "out number", "unbind B slots, from A on")
_define("check_tag", "in number number", "unless A's tag is in the set B, fault C")
_define("fail", "number", "fault A", continues=False)

_define("jump", "label", "go to A", continues=False)
_define("jump_lt_int jump_le_int jump_eq_int jump_ne_int", "label in in", "if B op C, go to A")
_define("jump_lt_float jump_le_float jump_eq_float", "label in in", "if B op C, go to A")
_define("jump_not_lt_float jump_not_le_float jump_not_eq_float", "label in in", "unless B op C, go to A")
_define(
    "jump_order",
    "label in in number routine",
    "if the Order of B and C is in the set D, go to A; E compares sequences",
)
_define("jump_is jump_is_not", "label in in", "if B is (not) C, go to A")
_define("jump_tag", "label in number", "if B's tag is in the set C, go to A")
_define("jump_truth", "label in number", "if bool(B) == C, go to A")
_define("loop_up", "label both in", "if B + 1 < C, add 1 to B and go to A")
_define("loop_step", "label both in in", "if B + D is short of C, add D to B and go to A")
_define("jump_range_empty", "label in in in", "if range(B, C, D) is empty, go to A")
_define(
    "next_word next_item next_any", "label out in both", "if D < len(C): B = C[D], add 1 to D and go to A"
)

_define("call", "label out out", "note the return address in B and go to A; the result goes to C")
_define("return", "in in", "give A to the call that noted its address in B", continues=False)
_define("turn_page", "label number", "bring in the page B of the bytecode, and go to A", continues=False)
_define("call_paged", "label out out", "as call, noting the page too")
_define("return_paged", "in in", "as return, bringing that page back", continues=False)
_define("push", "ins", "save the slots across a recursive call")
_define("pop", "outs", "restore them")

_define("take_inputs", "outs", "the slots = the values that the host sent with the launch")
_define("bind_variable", "both", "until the launch ends, A is the resident variable whose id it holds")
_define("ask_host", "out ins", "A = the host's answer to the values", allocates=True)
_define("finish", "in", "end the launch with the result A", continues=False)

_define("add_int sub_int mul_int", "out in in", "A = B op C, which must fit")
_define("floordiv_int mod_int pow_int lshift_int rshift_int", "out in in", "A = B op C, which must fit")
_define(
    "add_wrap sub_wrap mul_wrap floordiv_wrap pow_wrap lshift_wrap",
    "out in in",
    "A = the low 32 bits of B op C, as a uint32 if either is one",
)
_define("add_wrap_int sub_wrap_int mul_wrap_int", "out in in", "likewise for ints")
_define("and_bits or_bits xor_bits", "out in in", "A = B op C, with the wider tag of the two")
_define("floordiv_uint mod_uint rshift_uint", "out in in", "A = B op C")
_define("add_float sub_float mul_float div_float", "out in in", "A = B op C")
_define("floordiv_float mod_float pow_float", "out in in", "A = B op C")
_define("square_float", "out in", "A = B ** 2")
_define("pow_signed", "out in in", "A = B ** C for ints, where a negative C gives a float")
_define("pow_signed_wrap", "out in in", "likewise, wrapping")
_define(
    "arithmetic",
    "out in in routine routine routine routine",
    "promote B and C, and hand over to D for ints, E for uint32, F for floats or G for the rest",
)
_define("arithmetic_or_sequences", "out in in routine routine routine routine", "likewise", allocates=True)
_define("negate absolute", "out in number", "A = op B, wrapping if C")
_define("positive invert", "out in", "A = op B")
_define("int_to_float", "out in", "A = float(B)")
_define("to_float", "out in", "A = float(B)")
_define("to_int to_uint", "out in number", "A = the number B, converted; an integer wraps if C")
_define("to_index", "out in", "A = B as an int, which it must be in all but its tag")
_define("to_whole", "out in routine", "A = int(C(B)), where C rounds floats")
_define("math1", "out in routine number", "A = C(B); fault D if that alone is infinite")
_define("math2", "out in in routine", "A = D(B, C)")
_define("round_digits", "out in in", "A = round(B, C) for a float")
_define("random_bits", "out", "A = 32 random bits, as a uint32")
_define("random_float", "out", "A = a random float, at least 0 and below 1")
_define("random_seed", "in", "restart this core's random numbers from A")

_define("length", "out in", "A = len(B)")
_define("check_length", "in number", "A must be a sequence of B items")
_define("get_word get_byte", "out in in", "A = B[C], for items of that width in core memory")
_define("get_item", "out in in", "A = B[C], for anything but a str or rows of an array")
_define("get_any", "out in in", "A = B[C]")
_define("set_word", "in in in", "B[C] = A, for items with A's tag in core memory")
_define("set_any", "in in in routine routine", "B[C] = A, by D for a list and E for an array")
_define("get_2d", "out in in in", "A = B[C, D], for an array of words in core memory")
_define("set_2d", "in in in in", "B[C, D] = A, likewise")
_define("get_at", "out in number ins", "A = B[i, j, ...], or if C, B[i][j]...")
_define(
    "set_at",
    "in in number routine routine ins",
    "B[i, j, ...] = A, or if C, B[i][j]... = A; D and E as above",
)
_define("build", "out number ins", "A = a list or tuple, by the tag B, of the values", allocates=True)
_define("fill", "out in in", "A = [B] * C; the old A need not fit beside it", allocates=True)
_define("concatenate repeat", "out in in", "A = B + C, or B * C", allocates=True)
_define("extend_in_place repeat_in_place", "out in in", "likewise, changing B if a list", allocates=True)
_define("slice", "out in in in in", "A = B[C:D:E]", allocates=True)
_define("slice_range", "out in in in in", "A = the range of indexes in B[C:D:E]")
_define("convert", "out in number", "A = a copy of B with the tag C, or its own if 0", allocates=True)
_define("make_range", "out in in in", "A = range(B, C, D)")
_define("append", "in in", "A.append(B)", allocates=True)
_define("move_item", "in in in", "A.insert(C, A.pop(B))")
_define("truncate", "in in", "del A[B:]")
_define("ordinal character", "out in", "A = ord(B), or chr(B)")

_define(
    "new_array",
    "out in in ins",
    "A = an array full of C, with the item kind B or that of the array B; the old A need not fit beside it",
    allocates=True,
)
_define("shape", "out in", "A = B.shape")
_define("dimension", "out in in", "A = B.shape[C]")
_define("array_size array_ndim", "out in", "A = B.size, or B.ndim")
_define("flatten", "out in", "A = B.ravel()")
_define("assign_array", "in in", "A[...] = B")

_define("core_id core_count physical_core_id", "out", "A = that number")
_define("send", "in in routine", "send A to the rank B; C writes lists and arrays")
_define(
    "receive",
    "out in number",
    "A = the next value from the rank B; if C, the old A need not fit beside it",
    allocates=True,
)
_define("exchange", "out in in in routine", "send B to C while A is received from D", allocates=True)
_define("probe", "out in", "A = whether the rank B is waiting to send here")
_define("broadcast", "out in in routine", "A = the B of the rank C", allocates=True)
_define("sync", "in", "wait until every core has come to the Collective A")
_define("reduce", "out in in routine number", "A = every core's B, combined by D for the Collective C + E")

# ePython's own ways.
_define("c_divide c_remainder", "out in in", "A = B op C for ints, as in C")
_define("apply1", "out in routine", "A = C(B), which may be infinite or NaN")
_define("apply2", "out in in routine", "A = D(B, C), likewise")
_define("set_cell", "in in in", "B[C] = A, in a list that grows to take it", allocates=True)
_define("fix_length", "in", "the list A may not grow")
_define("cell_offset", "out in ins", "A = where [i][j]... lies in an array of the shape B")
_define("post", "in in", "leave A for the core B, once it has taken the last")
_define("take_post", "out in", "A = what the core B leaves here")
_define("has_post is_taken", "out in", "A = whether the core B has left something, or taken what it was left")
_define("await_taken", "in", "wait until the core A has taken what it was left")
_define(
    "post_reduce", "out in in in", "A = B, combined for the Collective C with that of each core in the set D"
)
