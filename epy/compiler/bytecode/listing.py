"""Bytecode as text, beside the source that it came from."""

import struct
from collections.abc import Mapping

from epy.compiler.bytecode.program import Bytecode, Field, Frame, Label, Literal, Slot
from epy.machine.values import Tag, shown_float


def _literal(literal: Literal) -> str:
    word = literal.bits.to_bytes(4, "little")
    if literal.tag is Tag.FLOAT:
        return repr(shown_float(struct.unpack("<f", word)[0]))
    shown = {
        Tag.NONE: "None",
        Tag.BOOL: str(bool(literal.bits)),
        Tag.UINT: f"uint32({literal.bits})",
        Tag.FUNCTION: "<function>",
    }
    return shown.get(literal.tag) or str(int.from_bytes(word, "little", signed=True))


def _field(field: Field, frame: Frame, program: Bytecode) -> str:
    if isinstance(field, Slot):
        return frame.names.get(field) or program.global_names.get(field) or f"%{field.index}"
    if isinstance(field, Label):
        return f"@{program.labels[field]}"
    return _literal(field) if isinstance(field, Literal) else field if isinstance(field, str) else f"#{field}"


def listing(program: Bytecode, notes: Mapping[int, list[str]]) -> str:
    """The `notes` come before the instructions at their positions."""
    lines: list[str] = []
    frame, lineno = None, None
    for number, instruction in enumerate(program.instructions):
        if instruction.frame is not frame:
            frame, lineno = instruction.frame, None
            lines += ["", f"{frame.name}({frame.signature})"]
        lines += [f"{'':6}* {note}" for note in notes.get(number, [])]
        if instruction.place.lineno != lineno and not frame.hidden:
            lineno = instruction.place.lineno
            lines.append(f"{lineno:>5} | {instruction.place.text.strip()}")
        fields = ", ".join(_field(field, frame, program) for field in instruction.fields)
        lines.append(f"{'':8}{f'@{number}':>5}  {instruction.opcode.name:<17} {fields}")
    return "\n".join(lines[1:])
