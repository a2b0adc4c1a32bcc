"""Gives each value a register. A value's life is an int, with a bit for each moment at which it is needed."""

from epy.compiler.native.graph import Unsupported
from epy.compiler.native.ssa import GUARDS, Block, Value

# The firmware is built to leave these alone, or to restore them.
KEPT_BY_CALLS = (*range(8, 12), 15, *range(28, 32), *range(44, 64))
LOST_IN_CALLS = (*range(8), 12, *range(16, 28))
_PAIRS = (*range(0, 8, 2), *range(16, 32, 2))
_MOMENTS = 3  # of an operation: it reads, a call loses registers, it writes
_WITHOUT_RESULT = GUARDS - {"block"} | {"store", "spill"}
_PREFERRED = {"select": (3, 2), "fmadd": (0,), "fmsub": (0,)}  # the arguments whose register spares a move


class OutOfRegisters(Unsupported):
    def __init__(self, rivals: dict[Value, int]) -> None:
        super().__init__("more values at once than there are registers")
        self.rivals = rivals  # those that could go to memory to make room, with the lengths of their lives


def _live_out(blocks: list[Block]) -> dict[Block, set[Value]]:
    made, live_in = {}, {}
    live_out = {block: set[Value]() for block in blocks}
    for block in blocks:
        made[block] = {*block.phis, *block.values}
        live_in[block] = {used for value in block.without_phis() for used in value.inputs()} - made[block]
        for phi in block.phis:
            for source, arg in zip(block.predecessors, phi.args, strict=True):
                if isinstance(arg, Value):
                    live_out[source].add(arg)
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            size = len(live_in[block])
            live_out[block].update(*(live_in[successor] for successor in block.successors))
            live_in[block] |= live_out[block] - made[block]
            changed |= size != len(live_in[block])
    return live_out


def _lives(blocks: list[Block]) -> tuple[dict[Value, int], int]:
    """And the moments of calls."""
    lives: dict[Value, int] = {}
    live_out, calls, start = _live_out(blocks), 0, 0
    for block in blocks:
        values = block.without_phis()
        end = start + _MOMENTS * (len(values) + 1)
        until = dict.fromkeys(live_out[block], end)
        for place, value in reversed(list(enumerate(values, 1))):
            moment = start + _MOMENTS * place
            if value is not block.end and value.op not in _WITHOUT_RESULT:
                born = moment + 2 - _MOMENTS * (value.op == "upper")
                lives[value] = lives.get(value, 0) | (1 << until.pop(value, moment + 3)) - (1 << born)
            calls |= (value.op == "call") << moment + 1
            writes_early = value.op == "block" or (value.op == "load" and value.detail.moves_base)
            for used in value.inputs():
                until.setdefault(used, moment + (3 if writes_early else 1))
        for phi in block.phis:
            until.setdefault(phi, start + 1)
        for value, last in until.items():
            lives[value] = lives.get(value, 0) | (1 << last) - (1 << start)
        start = end
    return lives, calls


def _all(blocks: list[Block], *ops: str) -> list[Value]:
    return [value for block in blocks for value in block.values if value.op in ops]


def allocate(blocks: list[Block]) -> dict[Value, int]:
    lives, calls = _lives(blocks)
    leaders: dict[Value, Value] = {}
    uppers = {value.inputs()[0]: value for value in _all(blocks, "upper")}
    paired = {*uppers, *uppers.values()}

    own_lives = dict(lives)

    def found(register: int | None, life: int) -> int:
        if register is None:
            bases = {v.args[0] for v in _all(blocks, "load", "store") if v.detail.moves_base}
            movable = (v for v in own_lives if v.op != "phi" and v not in paired and v not in bases)
            raise OutOfRegisters({v: own_lives[v].bit_count() for v in movable if own_lives[v] & life})
        return register

    def leader(value: Value) -> Value:
        while value in leaders:
            value = leaders[value]
        return value

    wishes = [
        (-source.depth, phi, arg)
        for block in blocks
        for phi in block.phis
        for source, arg in zip(block.predecessors, phi.args, strict=True)
    ]
    wishes += [
        (-block.depth, v, v.args[place])
        for block in blocks
        for v in block.values
        for place in _PREFERRED.get(v.op, ())
    ]
    for _, value, arg in sorted(wishes, key=lambda wish: wish[0]):
        if (
            isinstance(arg, Value)
            and arg not in paired
            and not lives[a := leader(value)] & lives[b := leader(arg)]
        ):
            leaders[b] = a
            lives[a] |= lives[b]
    busy = dict.fromkeys(LOST_IN_CALLS, calls) | dict.fromkeys(KEPT_BY_CALLS, 0)
    order, registers = list(busy), {}
    for low, high in uppers.items():
        even = next((r for r in _PAIRS if not (busy[r] & lives[low] or busy[r + 1] & lives[high])), None)
        for value, own in ((low, found(even, 0)), (high, found(even, 0) + 1)):
            registers[value] = own
            busy[own] |= lives[value]
    for value in sorted(
        (value for value in lives if value not in leaders and value not in paired),
        key=lambda value: (not lives[value] & calls, lives[value] & -lives[value], value.rank),
    ):
        life = lives[value]
        register = found(next((register for register in order if not busy[register] & life), None), life)
        busy[register] |= life
        registers[value] = register
        # The register that was written longest ago is least likely to have a result on its way.
        order.remove(register)
        order.append(register)
    return {value: registers[leader(value)] for value in lives}
