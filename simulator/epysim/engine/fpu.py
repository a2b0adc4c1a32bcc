"""The FPU. An outcome is the 32-bit result, with any exceptions that it raised in the bits above."""

import numpy as np

from epysim.engine.alu import signed
from epysim.engine.hints import inlined, rarely
from epysim.engine.state import WORD
from epysim.isa import Mnemonic
from epysim.memory_map import Config, Status

SIGN = 0x80000000
MAGNITUDE = 0x7FFFFFFF
INFINITY = 0x7F800000
SMALLEST_NORMAL = 0x00800000
QUIET_NAN = 0x7FC00000

# Shifted down by 32, an exception lines up with the bit of CONFIG that enables it.
INVALID = Config.TRAP_INVALID << 32
OVERFLOW = Config.TRAP_OVERFLOW << 32
UNDERFLOW = Config.TRAP_UNDERFLOW << 32


@inlined
def fpu_outcome(op: int, d: int, n: int, m: int, config: int) -> int:
    """The outcome of FPU instruction `op` on the contents of rd, rn and rm."""
    if op >= Mnemonic.FLOAT:
        return _convert(op, n, config & Config.TRUNCATE != 0)
    if config & Config.INTEGER_MODE:
        return _integer_result(op, d, n, m) & WORD
    # Every operation is a sum of two doubles, since a product of two floats is exact as a double.
    x = _value(n)
    y = _value(m)
    if op == Mnemonic.FSUB:
        y = -y
    elif op == Mnemonic.FMUL:
        x, y = x * y, -0.0
    elif op == Mnemonic.FMADD:
        x, y = x * y, _value(d)
    elif op == Mnemonic.FMSUB:
        x, y = -(x * y), _value(d)
    total = x + y
    bits = _bits(total)
    if (
        rarely(config & Config.TRUNCATE != 0)
        or (op > Mnemonic.FMUL and rarely(_is_halfway(total)))
        or (rarely(not SMALLEST_NORMAL < bits & MAGNITUDE < INFINITY) and total != 0.0)
    ):
        return _round_carefully(x, y, (n ^ m) & SIGN, config & Config.TRUNCATE != 0)
    return bits


def fpu_flags(status: int, op: int, outcome: int) -> int:
    zero = Status.BZ if outcome & (WORD if op == Mnemonic.FIX else MAGNITUDE) == 0 else 0
    status = status & ~(Status.BZ | Status.BN | Status.BV) | zero | (outcome >> 31 & 1) * Status.BN
    if rarely(outcome > WORD):
        status |= Status.BIS if outcome & INVALID else 0
        status |= Status.BV | Status.BVS if outcome & OVERFLOW else 0
        status |= Status.BUS if outcome & UNDERFLOW else 0
    return status


def _value(bits: int) -> float:
    if bits & INFINITY == 0:
        bits &= SIGN
    return float(np.float64(np.uint32(bits).view(np.float32)))


def _bits(value: float) -> int:
    return int(np.float32(value).view(np.uint32))


def _is_halfway(value: float) -> bool:
    """Whether a double lies midway between two floats, where rounding a second time can go wrong."""
    return int(np.float64(value).view(np.int64)) & 0x1FFFFFFF == 0x10000000


def _round_carefully(x: float, y: float, nan_sign: int, truncate: bool) -> int:
    """Round the exact x + y to a float, once."""
    total = x + y
    if total != total:
        return QUIET_NAN | nan_sign | INVALID
    if total == 0.0 or abs(total) == np.inf:
        return _bits(total)
    # Knuth's two-sum gives what the addition lost. Folding that into the last bit makes it count below.
    y_part = total - x
    lost = (x - (total - y_part)) + (y - y_part)
    wide = int(np.float64(total).view(np.int64))
    if lost != 0.0 and wide & 1 == 0:
        wide += 1 if (lost > 0.0) == (total > 0.0) else -1
    total = float(np.int64(wide).view(np.float64))
    bits = _bits(total)
    if truncate and abs(_value(bits)) > abs(total):
        bits -= 1
    if bits & MAGNITUDE == INFINITY or abs(total) >= 2.0**128:
        return bits | OVERFLOW
    if bits & MAGNITUDE < SMALLEST_NORMAL:
        return bits & SIGN | UNDERFLOW
    return bits


def _convert(op: int, n: int, truncate: bool) -> int:
    if op == Mnemonic.FLOAT:
        return _round_carefully(float(signed(n)), 0.0, 0, truncate)
    value = _value(n)
    if op == Mnemonic.FABS:
        return 0 if value == 0.0 else n & MAGNITUDE
    if value != value:
        return WORD | INVALID
    whole = float(np.trunc(value) if truncate else np.rint(value))
    return int(min(max(whole, -(2.0**31)), 2.0**31 - 1)) & WORD


def _integer_result(op: int, d: int, n: int, m: int) -> int:
    if op == Mnemonic.FADD:
        return n + m
    if op == Mnemonic.FSUB:
        return n - m
    product = signed(n) * signed(m)
    if op == Mnemonic.FMUL:
        return product
    return d + product if op == Mnemonic.FMADD else d - product
