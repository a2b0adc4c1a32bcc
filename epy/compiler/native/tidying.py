"""Removes what a region does not need, and turns its short branches into conditional moves."""

from collections import Counter

from epy.compiler.native.ssa import GUARDS, Block, Condition, Operand, Value, number

_CHEAP = frozenset("add sub and orr eor lsl lsr asr select".split())
_WITH_EFFECTS = GUARDS - {"block"} | {"store"}
_MOST_FOR_NO_BRANCH = 7  # operations in both arms, with a conditional move for each value that differs
# A guard against such a constant is a check for overflow, which may as well be made early.
_UNLIKELY_LIMIT = 1 << 28


def _final(operand: Operand, replacements: dict[Value, Operand]) -> Operand:
    while isinstance(operand, Value) and operand in replacements:
        operand = replacements[operand]
    return operand


def replace(blocks: list[Block], replacements: dict[Value, Operand]) -> None:
    exits = set()
    for block in blocks if replacements else []:
        for value in block.everything():
            value.args = [_final(arg, replacements) if arg in replacements else arg for arg in value.args]
            if value.exit:
                exits.add(value.exit)
    for exit in exits:
        for place, (offset, word) in enumerate(exit.stores):
            for value, factor in word.terms:
                if value in replacements:
                    new = _final(value, replacements)
                    word = word.plus(value.linear, -factor).plus(
                        number(new) if isinstance(new, int) else new.linear, factor
                    )
                    exit.stores[place] = offset, word


def count_uses(blocks: list[Block]) -> Counter[Value]:
    return Counter(used for block in blocks for value in block.everything() for used in value.inputs())


def _has_effect(value: Value) -> bool:
    return value.op in _WITH_EFFECTS or (value.op == "call" and not value.args)


def remove_unused(blocks: list[Block]) -> None:
    pending = [value for block in blocks for value in block.values if _has_effect(value)]
    pending += [block.end for block in blocks if block.end]
    needed = set(pending)
    for value in pending:
        for used in value.inputs():
            if used not in needed:
                needed.add(used)
                pending.append(used)
    for block in blocks:
        block.phis = [phi for phi in block.phis if phi in needed]
        block.values = [value for value in block.values if value in needed]


def _remove_idle_phis(blocks: list[Block]) -> None:
    replacements: dict[Value, Operand] = {}
    phis, count = [phi for block in blocks for phi in block.phis], -1
    while count != len(replacements):
        count = len(replacements)
        for phi in phis:
            if phi in replacements:
                continue
            if len(others := {_final(arg, replacements) for arg in phi.args} - {phi}) == 1:
                replacements[phi] = others.pop()
    for block in blocks:
        block.phis = [phi for phi in block.phis if phi not in replacements]
    replace(blocks, replacements)


def _absorb_successors(block: Block, gone: set[Block]) -> None:
    while len(block.successors) == 1 and len((following := block.successors[0]).predecessors) == 1:
        for phi in following.phis:
            phi.op, phi.args = "add", [phi.args[0], 0]
        block.values += [*following.phis, *following.values]
        block.end, block.successors, block.is_edge = following.end, following.successors, False
        for successor in block.successors:
            successor.predecessors = [
                block if other is following else other for other in successor.predecessors
            ]
        gone.add(following)


def _may_come_early(value: Value, block: Block) -> bool:
    if value.op != "guard" or not value.exit:
        return value.op in _CHEAP
    limit = value.args[1]
    return (
        value.exit.block <= block.index
        and isinstance(limit, int)
        and abs(limit) >= _UNLIKELY_LIMIT
        and value.detail not in (Condition.EQ, Condition.NE)
    )


def _without_branch(block: Block, gone: set[Block]) -> bool:
    branch, arms = block.end, block.successors
    if (
        not branch
        or len(arms) != 2
        or len(arms[0].successors) != 1
        or arms[0].successors != arms[1].successors
    ):
        return False
    (meeting,), work = arms[0].successors, [*arms[0].values, *arms[1].values]
    places = [meeting.predecessors.index(arm) for arm in arms]
    differing = [phi for phi in meeting.phis if phi.args[places[0]] != phi.args[places[1]]]
    if len(work) + len(differing) > _MOST_FOR_NO_BRANCH or not all(
        _may_come_early(value, block) for value in work
    ):
        return False
    block.values += work
    repeats = {(value.op, value.detail, *value.args): value for value in arms[0].values if not value.exit}
    for value in arms[1].values:
        if same := repeats.get((value.op, value.detail, *value.args)):
            value.op, value.args, value.detail = "add", [same, 0], None
    for phi in meeting.phis:
        if phi in differing:
            choice = Value(
                "select", [*branch.args, *(phi.args[place] for place in places)], block, branch.origin
            )
            choice.detail, phi.args[places[0]] = branch.detail, choice
            block.values.append(choice)
        del phi.args[places[1]]
    meeting.predecessors[places[0]] = block
    del meeting.predecessors[places[1]]
    block.end, block.successors = arms[0].end, [meeting]
    gone.update(arms)
    return True


def tidy(blocks: list[Block]) -> list[Block]:
    _remove_idle_phis(blocks)
    remove_unused(blocks)
    gone: set[Block] = set()
    for block in blocks:
        if block not in gone:
            _absorb_successors(block, gone)
    for block in reversed(blocks):
        while block not in gone and _without_branch(block, gone):
            _absorb_successors(block, gone)
    blocks = [block for block in blocks if block not in gone]
    copies = {v: v.args[0] for block in blocks for v in block.values if v.op == "add" and v.args[1] == 0}
    replace(blocks, copies)
    remove_unused(blocks)
    return blocks
