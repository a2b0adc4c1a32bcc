"""What `fastmath=True` allows: fused multiply-add, and sums taken in several parts."""

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ssa import MachineBlock, Operand, Value
from epy.compiler.native.mir.uses import count_uses, eliminate_dead_code, replace
from epy.machine.values import INT_MIN

# The fused form of each, and the arguments that may be the product.
_FUSED = {ops.FADD: (ops.FMADD, (1, 0)), ops.FSUB: (ops.FMSUB, (1,))}
_MINUS_ZERO = INT_MIN  # adding it changes nothing, not even a zero's sign


def fuse_multiply_adds(blocks: list[MachineBlock]) -> None:
    uses = count_uses(blocks)
    for block in blocks:
        own = set(block.values)
        for value in block.values:
            if value.op not in _FUSED:
                continue
            fused, places = _FUSED[value.op]
            for place in places:
                product = value.args[place]
                if (
                    isinstance(product, Value)
                    and product.op is ops.FMUL
                    and uses[product] == 1
                    and product in own
                ):
                    value.op, value.args = fused, [value.args[1 - place], *product.args]
                    break
    eliminate_dead_code(blocks)


def _reduction_chain(phi: Value, block: MachineBlock) -> list[Value]:
    """The additions that lead from the phi to its next value in one iteration, if nothing else sees their sums."""
    links, sum_ = [], phi
    while sum_ is not phi.args[1]:
        users = [value for value in block.everything() for used in value.inputs() if used is sum_]
        if len(users) != 1 or not users[0].op.accumulates:
            return []
        if users[0].op is ops.FADD and users[0].args[1] is sum_:
            users[0].args.reverse()
        if users[0].args[0] is not sum_:
            return []
        links.append(sum_ := users[0])
    return (
        links if not any(sum_ in value.inputs() for value in block.everything() if value is not phi) else []
    )


def _split_sums(blocks: list[MachineBlock], block: MachineBlock) -> None:
    back, after = block.successors
    uses = count_uses(blocks)
    for phi in list(block.phis):
        links = _reduction_chain(phi, block)
        is_private = all(uses[value] == 1 for value in [phi, *links[:-1]])
        if len(links) < 2 or not is_private or any(links[-1] in value.inputs() for value in back.values):
            continue
        total = Value(ops.FADD, [], after, phi.origin)
        replace(blocks, {links[-1]: total})
        phi.args[1] = links[0]
        for link in links[1:]:
            link.args[0] = own = Value(ops.PHI, [_MINUS_ZERO, link], block, phi.origin)
            block.phis.append(own)
        parts: list[Operand] = [*links]
        sums = []
        while len(parts) > 2:
            sums.append(Value(ops.FADD, parts[:2], after, phi.origin))
            parts = [*parts[2:], sums[-1]]
        total.args = parts
        after.values[:0] = [*sums, total]


def split_reductions(blocks: list[MachineBlock]) -> None:
    """Gives each addition of a loop's sum an accumulator of its own, so that none waits for the one before."""
    for block in blocks:
        if len(block.successors) == 2 and block.successors[0].successors == [block]:
            _split_sums(blocks, block)
