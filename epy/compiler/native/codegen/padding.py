"""Adds instructions that do nothing: around changes of the FPU's mode, and to align hardware loops.

The manual does not say in which stage the FPU reads its mode. So a change comes only once the FPU's latest instruction
has left the pipeline, and a cycle ahead of its next. The firmware keeps to the same rule.
"""

from epy.compiler.native.codegen.assembly import AsmLabel, Line, LoopEnd, LoopStart, Written, is_on_fpu
from epy.compiler.native.codegen.writer import SPARE

_BEFORE_CHANGE = 4  # instructions
_AFTER_CHANGE = 2  # since the last may issue together with the FPU's; one jump or branch is enough
_FEWEST_IN_HARDWARE_LOOP = 8


def _filler(origin: int, count: int) -> list[Line]:
    return [Line("mov", (SPARE, SPARE), origin)] * count


def _changes_mode(item: Written) -> bool:
    return isinstance(item, Line) and item.op == "movts" and item.operands[0] == "config"


def _is_plain(item: Written) -> bool:
    """Whether it has nothing to do with the FPU, and the next instruction follows it."""
    return isinstance(item, Line) and not (is_on_fpu(item) or item.op.startswith(("b", "jr", "movts", "gi")))


def _since_fpu(items: list[Written]) -> list[int]:
    """For each item, the fewest instructions between it and one of the FPU's, once the changes before it are spaced."""
    at_labels: dict[AsmLabel, int] = {}
    while True:
        found, since, earlier = [], _BEFORE_CHANGE + _AFTER_CHANGE, dict(at_labels)
        for item in items:
            found.append(since)
            target: object = item.first if isinstance(item, LoopEnd) else None
            if isinstance(item, AsmLabel):
                since = min(since, at_labels.get(item, since))
            elif isinstance(item, Line):
                since = max(since, _BEFORE_CHANGE) if _changes_mode(item) else since
                # A routine may use the FPU just before it returns.
                since = 0 if is_on_fpu(item) else 1 if item.op == "bl" else since + 1
                target = item.operands[0] if item.op.startswith("b") else None
            if isinstance(target, AsmLabel):
                at_labels[target] = min(since, at_labels.get(target, since))
            if isinstance(item, Line) and item.op in ("b", "jr"):
                since = _BEFORE_CHANGE + _AFTER_CHANGE
        if at_labels == earlier:
            return found


def _lacking_after(items: list[Written], change: int) -> int:
    count = 0
    for item in items[change + 1 : change + 4 * _AFTER_CHANGE]:
        if isinstance(item, LoopEnd) or (isinstance(item, Line) and is_on_fpu(item)):
            return _AFTER_CHANGE - count
        if isinstance(item, Line):
            count += 1
            if count == _AFTER_CHANGE or not _is_plain(item):
                return 0
    return _AFTER_CHANGE - count


def _spaced(items: list[Written]) -> list[Written]:
    if not any(map(_changes_mode, items)):
        return items
    spaced: list[Written] = []
    for place, (item, since) in enumerate(zip(items, _since_fpu(items), strict=True)):
        if not isinstance(item, Line) or not _changes_mode(item):
            spaced.append(item)
            continue
        after, moved = _lacking_after(items, place), list[Written]()
        # The change goes ahead of other work, where that can stand in for filler.
        while len(moved) < min(after, since - _BEFORE_CHANGE) and spaced and _is_plain(spaced[-1]):
            moved.insert(0, spaced.pop())
        spaced += [*_filler(item.origin, _BEFORE_CHANGE - since), item, *moved]
        spaced += _filler(item.origin, after - len(moved))
    return spaced


def padded(items: list[Written]) -> list[Line | AsmLabel]:
    """A hardware loop takes whole double words, as does all that comes before it."""
    code: list[Line | AsmLabel] = []
    count = start = origin = 0
    for item in _spaced(items):
        if isinstance(item, LoopStart | LoopEnd):
            fewest = start + _FEWEST_IN_HARDWARE_LOOP if isinstance(item, LoopEnd) else 0
            lacking = max(fewest - count, count % 2)
            code += _filler(origin, lacking)
            count = start = count + lacking
            if isinstance(item, LoopEnd):
                code.insert(-1, item.last)
        else:
            code.append(item)
            if isinstance(item, Line):
                count, origin = count + 1, item.origin
    return code
