"""The table of machine operations. A stage asks an operation for its properties, and keeps no set of its own.

In the comments, a to d are a value's arguments, and `?` is the Condition in its `detail`.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

WORD = 0xFFFFFFFF
IMMEDIATES = range(-1024, 1024)


# Not an Enum, whose members are slow to look up and to hash.
@dataclass(frozen=True, eq=False, slots=True)
class MachineOp:
    name: str  # for the chip's own arithmetic, the mnemonic
    has_result: bool = True
    has_effect: bool = False  # it stays even if nothing uses its result
    is_guard: bool = False  # it may take its value's side exit
    accesses_memory: bool = False  # its detail is an Access
    compares: bool = False  # it starts with a ? b
    is_logic: bool = False  # it sets the flags as a signed comparison of its result with 0 would
    is_speculable: bool = False  # it is harmless, and cheap enough to run where its result may not be needed
    accumulates: bool = False  # it adds a float to a
    fold: Callable[[int, int], int] | None = None  # its result for constants
    zero_is_identity: bool = False  # if b is 0, it gives a
    immediates: range = range(0)  # the constants that b can be without a register
    tied: tuple[int, ...] = ()  # the arguments whose register spares a move, if the result has it too
    on_fpu: bool = False
    fpu_mode: Literal["float", "integer"] | None = None  # that it needs
    cycles: int = 1  # until its unit can issue the next
    latency: int = 1  # until its result can be used


_SUM = MachineOp("", is_speculable=True, immediates=IMMEDIATES)
ADD = replace(_SUM, name="add")
SUB = replace(_SUM, name="sub")
MUL = MachineOp("imul", fold=operator.mul, on_fpu=True, fpu_mode="integer", latency=5)

_LOGIC = MachineOp("", is_logic=True, is_speculable=True)
AND = replace(_LOGIC, name="and", fold=operator.and_)
ORR = replace(_LOGIC, name="orr", fold=operator.or_, zero_is_identity=True)
EOR = replace(_LOGIC, name="eor", fold=operator.xor, zero_is_identity=True)

_SHIFT = replace(_LOGIC, zero_is_identity=True, immediates=range(32))
LSL = replace(_SHIFT, name="lsl", fold=operator.lshift)
LSR = replace(_SHIFT, name="lsr", fold=lambda word, count: (word & WORD) >> count)
ASR = replace(_SHIFT, name="asr", fold=operator.rshift)

_FLOAT = MachineOp("", on_fpu=True, fpu_mode="float", latency=5)
FADD = replace(_FLOAT, name="fadd", accumulates=True)
FSUB = replace(_FLOAT, name="fsub", accumulates=True)
FMUL = replace(_FLOAT, name="fmul")
FMADD = replace(_FLOAT, name="fmadd", accumulates=True, tied=(0,))  # a + b * c
FMSUB = replace(_FLOAT, name="fmsub", accumulates=True, tied=(0,))  # a - b * c
FLOAT = replace(_FLOAT, name="float")
FIX = replace(_FLOAT, name="fix")

CONSTANT = MachineOp("constant")  # the number `detail`
PHI = MachineOp("phi")
CALL = MachineOp("call", fpu_mode="float")  # of the RoutineCall `detail`
SECOND = MachineOp(
    "second", cycles=0
)  # the upper word of what the call `detail` gives; a keeps that call alive
# c if a ? b, else d
SELECT = MachineOp(
    "select", compares=True, is_speculable=True, immediates=IMMEDIATES, tied=(3, 2), cycles=2, latency=2
)

# The address is a + b. With post-increment it is a, to which b is then added. A store stores c.
LOAD = MachineOp("load", accesses_memory=True, latency=2)
STORE = MachineOp("store", accesses_memory=True, has_result=False, has_effect=True)
UPPER = MachineOp(
    "upper", cycles=0, latency=2
)  # the second word of the double word that a, just before it, loads

LOAD_SLOT = MachineOp("load_slot", latency=2)  # the word at the offset `detail` among the slots
SPILL = MachineOp("spill", has_result=False, has_effect=True)  # stores a at that offset
SPILLED = MachineOp("spilled")  # that word, as a term of a side exit, which loads it only when it is taken

_GUARD = MachineOp("", is_guard=True, has_result=False, has_effect=True, cycles=2, latency=2)
GUARD = replace(_GUARD, name="guard", compares=True, immediates=IMMEDIATES)  # exits if a ? b
GUARD_PRODUCT = replace(
    _GUARD, name="guard_product", cycles=5, latency=5
)  # exits if a * b may not fit an int
POLL = replace(_GUARD, name="poll")  # exits if the host has stopped the launch
# A heap block, with the fields in `detail`. It exits if the block would lie at a or above.
ALLOCATE = MachineOp("allocate", is_guard=True, cycles=14, latency=14)

# Terminators
BRANCH = MachineOp(
    "branch", has_result=False, compares=True, immediates=IMMEDIATES
)  # to the first successor if a ? b
JUMP = MachineOp("jump", has_result=False)  # one that enters a loop may have the trip count as a
EXIT = MachineOp("exit", has_result=False)  # always takes its side exit
# Stores what its side exit does, then the bits c and the tag d at b, and goes on at the bytecode's address a.
RETURN = MachineOp("return", has_result=False)

ALL = [op for op in globals().values() if isinstance(op, MachineOp) and op.name]
