"""Cuts bytecode that is too large for a core into pages, which stay in DRAM and take turns in one page frame."""

import dataclasses
import itertools

from epy.compiler.bytecode.program import Bytecode, Instruction, Label
from epy.machine.opcodes import OPCODES
from epy.machine.protocol import PAGE_BYTES
from epy.machine.record import round_up

_PAGED_OPCODES = {"call": "call_paged", "return": "return_paged"}
_TURN_BYTES = 8


def size_of(instruction: Instruction) -> int:
    return round_up(2 + 2 * len(instruction.fields))


def _pages_of(instructions: list[Instruction], kept_bytes: int) -> list[int]:
    """Each instruction's page, or 0 if it stays in the core. The launch does, then the smallest functions."""
    functions = [list(steps) for _, steps in itertools.groupby(instructions, lambda step: step.frame)]
    kept = {functions[0][0].frame}
    for steps in sorted(functions[1:], key=len):
        kept_bytes -= sum(map(size_of, steps))
        if kept_bytes >= 0:
            kept.add(steps[0].frame)
    pages, page, used = [], 0, PAGE_BYTES
    for step in instructions:
        # Any jump may need a turn of the page to go through, and so may the page's end.
        needed = size_of(step) + _TURN_BYTES * isinstance(step.fields[0], Label)
        if step.frame not in kept:
            if needed + _TURN_BYTES > PAGE_BYTES:
                raise step.place.error("this list or call has too many items for a program in shared memory")
            page, used = (
                (page, used + needed) if used + needed + _TURN_BYTES <= PAGE_BYTES else (page + 1, needed)
            )
        pages.append(0 if step.frame in kept else page)
    return pages


def paged(program: Bytecode, kept_bytes: int) -> tuple[Bytecode, list[int]]:
    """The program in the order of its pages, with every jump to another going through a turn; and each one's page."""
    old = program.instructions
    pages = _pages_of(old, kept_bytes)
    result = dataclasses.replace(program, instructions=[], labels={}, known={}, loops=[])
    new_pages: list[int] = []
    starts = [Label() for _ in old]

    def add(label: Label, step: Instruction, page: int) -> None:
        result.labels[label] = len(result.instructions)
        result.instructions.append(step)
        new_pages.append(page)

    def turn(source: Instruction, target: int) -> Instruction:
        return Instruction(OPCODES["turn_page"], [starts[target], pages[target]], source.place, source.frame)

    for page, positions in itertools.groupby(
        sorted(range(len(old)), key=pages.__getitem__), pages.__getitem__
    ):
        turns: dict[Label, Instruction] = {}
        for position in positions:
            step = old[position]
            fields = list(step.fields)
            if isinstance(fields[0], Label):
                target = program.labels[fields[0]]
                fields[0] = starts[target] if pages[target] in (0, page) else Label()
                if pages[target] not in (0, page):
                    turns[fields[0]] = turn(step, target)
            opcode = OPCODES[_PAGED_OPCODES.get(step.opcode.name, step.opcode.name)]
            handler = step.handler and starts[program.labels[step.handler]]
            add(
                starts[position],
                dataclasses.replace(step, opcode=opcode, fields=fields, handler=handler),
                page,
            )
            if step.opcode.continues and pages[position + 1] != page:
                add(Label(), turn(step, position + 1), page)
        for label, step in turns.items():
            add(label, step, page)
    return result, new_pages
