"""Removes trivial phis, copies and dead code, merges basic blocks, and turns short branches into selects."""

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ssa import Condition, MachineBlock, Operand, Value
from epy.compiler.native.mir.uses import eliminate_dead_code, replace, resolved

_MOST_SPECULATED = 7  # operations in both arms, with a select for each value that differs
# A guard against such a constant is a check for overflow, which may as well be made early.
_UNLIKELY_LIMIT = 1 << 28


def _remove_trivial_phis(blocks: list[MachineBlock]) -> None:
    replacements: dict[Value, Operand] = {}
    phis, count = [phi for block in blocks for phi in block.phis], -1
    while count != len(replacements):
        count = len(replacements)
        for phi in phis:
            if phi in replacements:
                continue
            if len(others := {resolved(arg, replacements) for arg in phi.args} - {phi}) == 1:
                replacements[phi] = others.pop()
    for block in blocks:
        block.phis = [phi for phi in block.phis if phi not in replacements]
    replace(blocks, replacements)


def _merge_successors(block: MachineBlock, gone: set[MachineBlock]) -> None:
    while len(block.successors) == 1 and len((following := block.successors[0]).predecessors) == 1:
        for phi in following.phis:
            phi.op, phi.args = ops.ADD, [phi.args[0], 0]
        block.values += [*following.phis, *following.values]
        block.end, block.successors, block.is_edge = following.end, following.successors, False
        for successor in block.successors:
            successor.predecessors = [
                block if other is following else other for other in successor.predecessors
            ]
        gone.add(following)


def _can_speculate(value: Value, block: MachineBlock) -> bool:
    if value.op is not ops.GUARD or not value.exit:
        return value.op.is_speculable
    limit = value.args[1]
    return (
        value.exit.block <= block.index
        and isinstance(limit, int)
        and abs(limit) >= _UNLIKELY_LIMIT
        and value.detail not in (Condition.EQ, Condition.NE)
    )


def _if_convert(block: MachineBlock, gone: set[MachineBlock]) -> bool:
    branch, arms = block.end, block.successors
    if (
        not branch
        or len(arms) != 2
        or len(arms[0].successors) != 1
        or arms[0].successors != arms[1].successors
    ):
        return False
    (join,), work = arms[0].successors, [*arms[0].values, *arms[1].values]
    places = [join.predecessors.index(arm) for arm in arms]
    differing = [phi for phi in join.phis if phi.args[places[0]] != phi.args[places[1]]]
    if len(work) + len(differing) > _MOST_SPECULATED or not all(
        _can_speculate(value, block) for value in work
    ):
        return False
    block.values += work
    repeats = {(value.op, value.detail, *value.args): value for value in arms[0].values if not value.exit}
    for value in arms[1].values:
        if same := repeats.get((value.op, value.detail, *value.args)):
            value.op, value.args, value.detail = ops.ADD, [same, 0], None
    for phi in join.phis:
        if phi in differing:
            choice = Value(
                ops.SELECT, [*branch.args, *(phi.args[place] for place in places)], block, branch.origin
            )
            choice.detail, phi.args[places[0]] = branch.detail, choice
            block.values.append(choice)
        del phi.args[places[1]]
    join.predecessors[places[0]] = block
    del join.predecessors[places[1]]
    block.end, block.successors = arms[0].end, [join]
    gone.update(arms)
    return True


def simplify(blocks: list[MachineBlock]) -> list[MachineBlock]:
    """Returns the basic blocks that are left."""
    _remove_trivial_phis(blocks)
    eliminate_dead_code(blocks)
    gone: set[MachineBlock] = set()
    for block in blocks:
        if block not in gone:
            _merge_successors(block, gone)
    for block in reversed(blocks):
        while block not in gone and _if_convert(block, gone):
            _merge_successors(block, gone)
    blocks = [block for block in blocks if block not in gone]
    copies = {v: v.args[0] for block in blocks for v in block.values if v.op is ops.ADD and v.args[1] == 0}
    replace(blocks, copies)
    eliminate_dead_code(blocks)
    return blocks
