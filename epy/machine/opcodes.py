"""The one table of operations: the virtual machine's instructions, and what each of them does.

An instruction is a row of 16-bit fields, padded to whole double words: the address of its handler in the
firmware, then its operands. Every variable, temporary and constant has a slot at a fixed address, which
holds a tagged value, and operands are those addresses. Typed instructions trust the compiler and read no
tags; all of them write one.

A node of the IR has the effects of the most general instruction that it may become.
"""

from dataclasses import dataclass
from enum import Enum, Flag, auto

from epy.machine.values import Tag


class Role(Enum):
    OUT = "out"  # a slot that is written
    IN = "in"  # a slot that is read
    BOTH = "both"
    LABEL = "label"  # an instruction's address
    NUMBER = "number"  # the field itself
    ROUTINE = "routine"  # the address of a firmware function, or 0
    INS = "ins"  # a count, then that many slots to read
    OUTS = "outs"  # a count, then that many slots to write


READ_ROLES = (Role.IN, Role.INS, Role.BOTH)
WRITTEN_ROLES = (Role.OUT, Role.OUTS, Role.BOTH)


class Effect(Flag):
    """What an instruction may do, besides reading and writing its operands' slots."""

    PURE = 0
    READS = auto()  # the items of a sequence
    WRITES = auto()  # the items of a list or an array, or their number
    ALLOCATES = auto()  # more than a few bytes of heap
    REPLACES = auto()  # the old value of its result need not fit beside the new one
    VIEWS = auto()  # gives a view of an array
    FAULTS = auto()
    RANDOM = auto()  # moves the core's generator on
    CLOCK = auto()  # reads it, or waits for it
    HOST = auto()  # waits for the host
    COMMUNICATES = auto()  # with other cores
    WAITS = auto()  # for other cores, and so may be part of a deadlock


@dataclass(frozen=True, eq=False)
class Opcode:
    name: str
    roles: tuple[Role, ...]
    effects: Effect
    meaning: str  # the operands are A, B, C and so on
    gives: Tag | None  # the result's tag, if it is always the same
    continues: bool  # the next instruction may follow it
    shown_as: str  # what reports and profiles call a wait in it

    @property
    def handler(self) -> str:
        return f"op_{self.name}"


OPCODES: dict[str, Opcode] = {}


def _define(
    names: str,
    roles: str,
    effects: str,
    meaning: str,
    gives: Tag | None = None,
    continues: bool = True,
    shown_as: str = "",
) -> None:
    """`effects` are names of `Effect`, in lower case. An instruction that has none must say "pure"."""
    if not effects:
        raise ValueError(f"{names} declares no effects")
    declared = Effect(sum(Effect[word.upper()].value for word in effects.split()))
    for name in names.split():
        OPCODES[name] = Opcode(
            name, tuple(map(Role, roles.split())), declared, meaning, gives, continues, shown_as
        )


# fmt: off

# Slots and jumps
_define("move", "out in", "pure", "A = B")
_define("clear", "out number", "pure", "unbind B slots, from A on")
_define("check_tag", "in number number", "faults", "unless A's tag is in the set B, fault C")
_define("fail", "number", "faults", "fault A", continues=False)
_define("jump", "label", "pure", "go to A", continues=False)
_define("jump_lt_int jump_le_int jump_eq_int jump_ne_int", "label in in", "pure", "if B op C, go to A")
_define("jump_lt_float jump_le_float jump_eq_float", "label in in", "pure", "if B op C, go to A")
_define("jump_not_lt_float jump_not_le_float jump_not_eq_float", "label in in", "pure", "unless B op C, go to A")
_define("jump_order", "label in in number routine", "reads faults",
        "if the Order of B and C is in the set D, go to A; E compares sequences")
_define("jump_is jump_is_not", "label in in", "pure", "if B is (not) C, go to A")
_define("jump_tag", "label in number", "pure", "if B's tag is in the set C, go to A")
_define("jump_truth", "label in number", "faults", "if bool(B) == C, go to A")
_define("loop_up", "label both in", "pure", "if B + 1 < C, add 1 to B and go to A")
_define("loop_step", "label both in in", "pure", "if B + D is short of C, add D to B and go to A")
_define("jump_range_empty", "label in in in", "faults", "if range(B, C, D) is empty, go to A")
_define("next_word", "label out in both", "reads", "if D < len(C): B = C[D], add 1 to D and go to A")
_define("next_item", "label out in both", "reads faults", "likewise, for anything but a str or rows of an array")
_define("next_any", "label out in both", "reads views faults", "likewise, for anything")

# Calls, and the launch
_define("call", "label out out", "pure", "note the return address in B and go to A; the result goes to C")
_define("return", "in in", "pure", "give A to the call that noted its address in B", continues=False)
_define("turn_page", "label number", "pure", "bring in the page B of the bytecode, and go to A", continues=False)
_define("call_paged", "label out out", "pure", "as call, noting the page too")
_define("return_paged", "in in", "pure", "as return, bringing that page back", continues=False)
_define("push", "ins", "faults", "save the slots across a recursive call")
_define("pop", "outs", "pure", "restore them")
_define("take_inputs", "outs", "pure", "the slots = the values that the host sent with the launch")
_define("bind_variable", "both", "faults", "until the launch ends, A is the resident variable whose id it holds")
_define("ask_host", "out ins", "host reads allocates faults", "A = the host's answer to the values",
        shown_as="host request")
_define("catch", "out in routine", "pure", "begin a handler; the host has set A, and C has ended what was under way")
_define("finish", "ins", "reads faults", "end the launch; the first value is its result", continues=False)

# Numbers
_define("add_int sub_int mul_int", "out in in", "faults", "A = B op C, which must fit")
_define("floordiv_int mod_int pow_int lshift_int rshift_int", "out in in", "faults", "A = B op C, which must fit")
_define("add_wrap sub_wrap mul_wrap pow_wrap", "out in in", "pure",
        "A = the low 32 bits of B op C, as a uint32 if either is one")
_define("floordiv_wrap lshift_wrap", "out in in", "faults", "likewise")
_define("add_wrap_int sub_wrap_int mul_wrap_int", "out in in", "pure", "likewise for ints")
_define("and_bits or_bits xor_bits", "out in in", "pure", "A = B op C, with the wider tag of the two")
_define("floordiv_uint mod_uint", "out in in", "faults", "A = B op C")
_define("rshift_uint", "out in in", "pure", "A = B >> C")
_define("add_float sub_float mul_float", "out in in", "pure", "A = B op C")
_define("multiply_add", "out in in in", "pure", "A = B + C * D, rounded once", Tag.FLOAT)
_define("div_float floordiv_float mod_float pow_float", "out in in", "faults", "A = B op C")
_define("square_float", "out in", "faults", "A = B ** 2")
_define("pow_signed", "out in in", "faults", "A = B ** C for ints, where a negative C gives a float")
_define("pow_signed_wrap", "out in in", "faults", "likewise, wrapping")
_define("arithmetic", "out in in routine routine routine routine", "faults",
        "promote B and C, and hand over to D for ints, E for uint32, F for floats or G for the rest")
_define("arithmetic_or_sequences", "out in in routine routine routine routine",
        "reads writes allocates replaces faults", "likewise, where G is one of the instructions on sequences")
_define("negate absolute", "out in number", "faults", "A = op B, wrapping if C")
_define("positive invert", "out in", "faults", "A = op B")
_define("int_to_float", "out in", "pure", "A = float(B)", Tag.FLOAT)
_define("to_float", "out in", "faults", "A = float(B)", Tag.FLOAT)
_define("to_int", "out in number", "faults", "A = int(B), wrapping if C", Tag.INT)
_define("to_uint", "out in number", "faults", "A = uint32(B), wrapping if C", Tag.UINT)
_define("to_index", "out in", "faults", "A = B as an int, which it must be in all but its tag", Tag.INT)
_define("to_whole", "out in routine", "faults", "A = int(C(B)), where C rounds floats", Tag.INT)
_define("math1", "out in routine number", "faults", "A = C(B); fault D if that alone is infinite", Tag.FLOAT)
_define("math2", "out in in routine", "faults", "A = D(B, C)", Tag.FLOAT)
_define("round_digits", "out in in", "faults", "A = round(B, C) for a float", Tag.FLOAT)
_define("random_bits", "out", "random", "A = 32 random bits", Tag.UINT)
_define("random_float", "out", "random", "A = a random float, at least 0 and below 1", Tag.FLOAT)
_define("random_seed", "in", "random faults", "restart this core's random numbers from A")

# Complex numbers. A part is 0 for the real one and 1 for the imaginary. A marker stands for one that has no object.
_define("make_complex", "out in in in", "allocates faults", "A = complex(C, D) if B is a marker, and else B")
_define("mark_complex", "out in", "pure", "A = a marker if B is complex, and else B")
_define("part", "out in number", "pure", "A = the part C of B if that is complex, and else 0.0", Tag.FLOAT)
_define("get_part", "out in number routine ins", "reads faults",
        "A = the part C of B[i, j, ...], which D finds in any array", Tag.FLOAT)
_define("set_part", "in in number routine ins", "writes faults", "that part = the float A")
_define("view_parts", "out in number", "views faults", "A = a view of the part C of every element of any array B")

# Records. A field is named by its distance from the block, in bytes.
_define("new_record", "out number in", "allocates faults", "A = a record of B items, with the layout C")
_define("get_field", "out in number", "reads", "A = the field C of B")
_define("set_field", "in in number", "writes", "the field C of B = A")
_define("layout_of", "out in", "pure", "A = the layout of B, or 0 if it is no record", Tag.INT)

# Wide numbers. B:C is one whose lower and upper words those slots hold. A mark stands for one, by its tag.
_define("wide", "out out in in in in routine", "pure", "A:B = G(C:D, E:F)", Tag.INT)
_define("wide_checked", "out out in in in in routine", "faults", "likewise, where G may fail", Tag.INT)
_define("modular_power", "out out ins", "pure", "A:B = pow() of three without signs, by their words", Tag.INT)
_define("retag", "out in number", "pure", "A = the bits of B, with the tag C")
_define("narrow", "out in in number number", "faults", "A = B:C as an int or a uint32, by the tag D; or else fault E")
_define("box", "out in in in number", "allocates faults", "A = C:D if B is a mark with a tag in the set E, and else B")
_define("unbox", "out out out in", "pure", "A = D or its mark, and B:C = its words")
_define("get_wide", "out out in routine number ins", "reads faults",
        "A:B = C[i, j, ...], which D finds in any array, or that element's part E", Tag.INT)
_define("set_wide", "in in in routine number ins", "writes faults", "that element or part = A:B")
_define("box_complex", "out ins", "allocates faults", "A = the complex number that has those four words")
_define("view_wide_parts", "out in number", "views faults", "as view_parts, for parts that are doubles")

# Sequences
_define("length", "out in", "faults", "A = len(B)", Tag.INT)
_define("check_length", "in number", "faults", "A must be a sequence of B items")
_define("get_word get_byte", "out in in", "reads faults", "A = B[C], for items of that width in core memory")
_define("get_item", "out in in", "reads faults", "A = B[C], for anything but a str or rows of an array")
_define("get_any", "out in in", "reads views faults", "A = B[C]")
_define("set_word", "in in in", "writes faults", "B[C] = A, for items with A's tag in core memory")
_define("set_any", "in in in routine routine", "reads writes faults", "B[C] = A, by D for a list and E for an array")
_define("get_2d", "out in in in", "reads faults", "A = B[C, D], for an array of words in core memory")
_define("set_2d", "in in in in", "writes faults", "B[C, D] = A, likewise")
_define("get_at", "out in number ins", "reads views faults", "A = B[i, j, ...], or if C, B[i][j]...")
_define("set_at", "in in number routine routine ins", "reads writes faults",
        "B[i, j, ...] = A, or if C, B[i][j]... = A; D and E as above")
_define("build", "out number ins", "allocates faults", "A = a list or tuple, by the tag B, of the values")
_define("fill", "out in in", "allocates replaces faults", "A = [B] * C")
_define("concatenate", "out in in", "reads allocates faults", "A = B + C")
_define("repeat", "out in in", "reads allocates replaces faults", "A = B * C")
_define("extend_in_place repeat_in_place", "out in in", "reads writes allocates faults",
        "A = B + C, or B * C, changing B if it is a list")
_define("slice", "out in in in in", "reads allocates views faults", "A = B[C:D:E]")
_define("slice_range", "out in in in in", "faults", "A = the range of indexes in B[C:D:E]", Tag.RANGE)
_define("convert", "out in number", "reads allocates faults", "A = a copy of B with the tag C, or its own if 0")
_define("make_range", "out in in in", "faults", "A = range(B, C, D)", Tag.RANGE)
_define("extend", "in in", "reads writes allocates faults", "A.extend(B)")
_define("reserve", "in in in", "reads writes allocates faults", "make room in A for C items, like its own or B's")
_define("extended", "in in", "pure", "nothing; if memory ran out since B = len(A), the host cuts A back to that")
_define("append", "in in", "writes allocates faults", "A.append(B)")
_define("move_item", "in in in", "writes faults", "A.insert(C, A.pop(B))")
_define("truncate", "in in", "writes", "del A[B:]")
_define("ordinal", "out in", "reads faults", "A = ord(B)", Tag.INT)
_define("character", "out in", "faults", "A = chr(B)", Tag.STR)

# Arrays
_define("new_array", "out in in ins", "reads allocates replaces faults",
        "A = an array full of C, with the kind of item B or that of the array B")
_define("new_unfilled", "out in ins", "allocates faults", "A = an array with the item B, and those lengths")
_define("shape", "out in", "faults", "A = B.shape")
_define("dimension", "out in in", "faults", "A = B.shape[C]", Tag.INT)
_define("array_size array_ndim", "out in", "pure", "A = B.size, or B.ndim", Tag.INT)
_define("flatten", "out in", "views faults", "A = B.ravel()")
_define("slice_vector", "out in in in", "views faults", "A = B[C:D], for one dimension, and ints")
_define("assign_array", "in in", "reads writes faults", "A[...] = B")

# Strided views. Where B may be "any array", it may be a view too.
_define("subscript", "out in number ins", "views faults",
        "A = a view of any array B. Each part is an index or None, or a slice's three bounds if its bit of C is set")
_define("get_far", "out in ins", "reads faults", "A = B[i, j, ...] for ints, in an array of words that may lie in DRAM")
_define("set_far", "in in ins", "reads writes faults", "likewise B[i, j, ...] = A, which has the elements' tag")
_define("get_strided", "out in ins", "reads faults", "A = the element B[i, j, ...]")
_define("set_strided", "in in ins", "reads writes faults", "B[i, j, ...] = the number A")
_define("next_strided", "label out in both", "reads views faults", "as next_any, for a view too")
_define("strided_dimension", "out in in", "faults", "A = B.shape[C]", Tag.INT)
_define("jump_form", "label in number", "pure", "go to A if B is (not) an array with the item and ndim in C")
_define("move_axis", "out in in in", "views faults", "A = np.moveaxis(B, C, D), for any array")
_define("transpose", "out in in", "reads views faults", "A = np.transpose(B, C), for any array")
_define("reshape", "out in ins", "reads views faults", "A = any array B with that shape, or None if that takes a copy")
_define("is_contiguous", "out in", "pure", "A = whether the elements of any array B lie end to end", Tag.BOOL)
_define("stretch", "out in in", "reads views faults", "A = any array B, broadcast to the shape of C")
_define("stretch_vector", "out in in", "reads allocates faults", "likewise for a vector, which stays contiguous")
_define("new_broadcast", "out in number ins", "allocates faults",
        "A = an array with the item B, and the C dimensions that the arrays broadcast to")
_define("common_shape", "out number ins", "views faults", "A = a view with only that shape, of B dimensions")
_define("unshared", "out in ins", "allocates faults", "A = any array B, or a buffer if it overlaps one of the views")
_define("copy_back", "in in", "reads writes faults", "A[...] = the buffer B, unless that is A")
_define("multiply_matrices", "out in in in", "reads writes",
        "A = whether it could make the array B = C @ D, of floats in core memory and at least 4 by 4", Tag.BOOL)
_define("convolve", "out in in in in", "reads writes",
        "A = whether it could store np.convolve(D, E, 'valid') from B[C] on; likewise, and 8 or more", Tag.BOOL)
_define("fourier", "out in in in in", "reads writes allocates faults",
        "A = whether it could make B the Fourier transform of C times E, in the direction D", Tag.BOOL)

# Copies by DMA
_define("start_copy", "out in in", "reads writes faults", "A = the number of a copy from any array C to B", Tag.INT)
_define("await_copy", "in", "reads", "wait until the copy with the number A has ended")

# Other cores
_MESSAGE = "communicates waits faults"
_define("core_id core_count physical_core_id", "out", "pure", "A = that number", Tag.INT)
_define("send send_scalar", "in in", f"{_MESSAGE} reads", "send A to the rank B", shown_as="send")
# An out is None, or an array that takes the result's items. In a collective, a routine that checks it follows.
_RECEIVING = f"{_MESSAGE} reads writes allocates"
_define("receive", "out in in routine number", _RECEIVING,
        "A = the next value from the rank B, taken in by D with the out C; if E, the old A need not fit beside it",
        shown_as="recv")
_define("receive_scalar", "out in", _MESSAGE, "likewise, where only scalars are ever sent", shown_as="recv")
_define("exchange", "out in in in in routine", _RECEIVING,
        "send B to C while A is received from D, and taken in by F with the out E", shown_as="sendrecv")
_define("exchange_scalars", "out in in in", _MESSAGE, "likewise, where only scalars are ever sent", shown_as="sendrecv")
_define("probe", "out in", "communicates faults", "A = whether the rank B is waiting to send here", Tag.BOOL)
_define("await_any", "out", _MESSAGE, "A = a rank that is waiting to send here", Tag.INT, shown_as="recv_any")
_define("broadcast", "out in in in routine routine", _RECEIVING,
        "A = the B of the rank C, with the out D, E; F takes it in", shown_as="bcast")
_define("broadcast_array", "out in in in routine", _RECEIVING, "likewise, where only arrays and scalars are ever sent",
        shown_as="bcast")
_define("broadcast_scalar", "out in in", _MESSAGE, "likewise, where only scalars are ever sent", shown_as="bcast")
_define("sync", "in", _MESSAGE, "wait until every core has come to the Collective A", shown_as="sync")
_define("reduction_code", "out in", "reads", "A = the Collective that B names, or 0", Tag.INT)
_define("reduce", "out in in routine routine number", _MESSAGE,
        "A = every core's B, combined for the Collective C + F: by E for min and max, and else by D", shown_as="reduce")
_COMBINERS = "number routine routine routine routine"  # what is added to the Collective, then a routine for each
_define("reduce_array", f"out in in in routine {_COMBINERS}", _RECEIVING,
        "A = every core's B, combined for the Collective C, with the out D, E", shown_as="reduce")
_define("reduce_list", f"out in in {_COMBINERS}", f"{_MESSAGE} reads allocates",
        "A = every core's B, combined for the Collective C", shown_as="reduce")
_define("match_length", "in", _MESSAGE, "every core must have the same A, the length of a tuple", shown_as="reduce")
_define("gather_arrays", "out in in routine", _RECEIVING, "A = every core's B, joined, with the out C, D",
        shown_as="allgather")
_define("gather_scalars", "out in", f"{_MESSAGE} allocates", "A = a list of every core's scalar B, or else None",
        shown_as="allgather")
_define("lock", "in", _MESSAGE, "take the lock A", shown_as="lock")
_define("lock_atomics", "in", _MESSAGE, "take the lock of the atomics, for the shared array A", shown_as="lock")
_define("unlock", "in", "communicates", "give up the lock A")

# Channels, which are the host's. The first of the values is one
_ON_CHANNEL = "host communicates reads allocates faults"
_define("channel_get", "out ins", _ON_CHANNEL, "A = its next value, or unbound if it has no more", shown_as="get")
_define("channel_put", "out ins", _ON_CHANNEL, "give it the last of the values", Tag.NONE, shown_as="put")

# Time since the launch began
_define("cycles", "out", "clock", "A = its cycles, modulo 2**32", Tag.UINT)
_define("seconds", "out", "clock", "A = its seconds", Tag.FLOAT)
_define("sleep", "in", "clock faults", "let A seconds pass")

# A call under @epy.jit. device_runtime/library/team.h says how these go together.
_define("begin_team", "out number", _MESSAGE, "A = whether this core leads; only if B may it hold arrays", Tag.BOOL,
        shown_as="start")
_define("begin_alone", "number", "reads", "start a call that has no tasks")
_define("fork", "number number ins", f"{_MESSAGE} reads allocates",
        "begin the task A, on all the cores if its first operand is a large array or true; B is a set of Fork",
        shown_as="fork")
_define("join", "number", _MESSAGE, "end the task in hand, once all its cores have", shown_as="join")
_define("join_later", "number", "reads", "likewise, but the leader goes on until the next fork or `catch_up`")
_define("catch_up", "number", _MESSAGE, "wait for any task that has not been joined", shown_as="join")
_define("await_task", "out", f"{_MESSAGE} allocates", "A = the next task, whose operands are then the inputs, or 0",
        Tag.INT, shown_as="idle")
_define("task_operand", "out number", "pure", "A = that task's operand B")
_define("dismiss", "number", f"{_MESSAGE} allocates", "give the other cores the task 0", shown_as="fork")
_define("team_rank team_size", "out", "reads", "A = that number, in the task in hand", Tag.INT)
_define("block_edge", "out in in in in in in", "reads",
        "A = edge B of this core's blocks of range(C, D, E): each has two, and the rest are D. There are many if F is "
        "None; if it is a held array, the one block is that whose iterations, plus G, are this core's rows", Tag.INT)
_define("band_limit", "out ins", "reads allocates", "A = how many iterations' bands fit, or 0", Tag.INT)
_define("expect_bands", "number ins", "reads allocates", "see to it that the next fork leaves those room")
_define("band_of", "out in in in", "allocates faults", "A = a band of the array B, for C iterations and D more rows")
_define("band_end", "out in in in", "pure", "A = the end of up to D iterations from B towards C", Tag.INT)
_define("place_band fetch_band store_band", "in in in in in in", "reads writes",
        "let the band A stand for the rows of B from C + E up to D + F; and copy those in, or out")
_define("note_change", "in", "reads", "the array A is about to be written through a band")
_define("release", "in", "reads", "send the array A back to DRAM if it is held; for anything else, all of them")
_define("move_to_dram", "in", "reads allocates faults", "put A's items where all the cores can write them")
_define("overlap", "out in in", "pure", "A = whether B and C are arrays that may share items", Tag.BOOL)
_define("chunk_of", "out in", "allocates faults", "A = a vector to stand for the chunks of any array B")
_define("start_chunks", "in number ins", "reads writes faults",
        "go through this core's share of A's shape, in pairs of an array and its vector; if B, store the first")
_define("next_chunk", "out", "reads", "A = whether the vectors could be moved on", Tag.BOOL)
_define("copy_chunk", "in in", "reads writes", "A[:] = B, for two such vectors of one dtype")
_define("tiled_product", "in in in", f"{_MESSAGE} reads writes", "A[...] = B @ C, by the team", shown_as="@")

# ePython's own ways
_define("c_divide c_remainder", "out in in", "faults", "A = B op C for ints, as in C", Tag.INT)
_define("apply1", "out in routine", "pure", "A = C(B), which may be infinite or NaN", Tag.FLOAT)
_define("apply2", "out in in routine", "pure", "A = D(B, C), likewise", Tag.FLOAT)
_define("set_cell", "in in in", "writes allocates faults", "B[C] = A, in a list that grows to take it")
_define("fix_length", "in", "writes", "the list A may not grow")
_define("cell_offset", "out in ins", "reads faults", "A = where [i][j]... lies in an array of the shape B", Tag.INT)
_define("post", "in in", _MESSAGE, "leave A for the core B, once it has taken the last", shown_as="send")
_define("take_post", "out in", _MESSAGE, "A = what the core B leaves here", shown_as="recv")
_define("has_post is_taken", "out in", "communicates",
        "A = whether the core B has left something, or taken what it was left", Tag.BOOL)
_define("await_taken", "in", _MESSAGE, "wait until the core A has taken what it was left", shown_as="send")
_define("post_reduce", "out in in in", _MESSAGE,
        "A = B, combined for the Collective C with that of each core in the set D", shown_as="reduce")

# fmt: on
