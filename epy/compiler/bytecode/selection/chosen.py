"""Instructions that have been chosen, but whose operands are still variables."""

from dataclasses import dataclass
from typing import Any

from epy.compiler import ir
from epy.compiler.bytecode.program import Label
from epy.compiler.types import may_be_reference
from epy.machine.opcodes import OPCODES, Opcode, Role


@dataclass(eq=False)
class Chosen:
    node: ir.Node  # that it stands for
    opcode: Opcode
    operands: list[Any]  # one for each of the opcode's roles
    subject: str = ""  # for the messages of its faults


# What a call takes depends on where the frames lie, and on whether it is recursive. So it stays as it is.
Selected = Chosen | ir.Invoke | Label


def choose(node: ir.Node, name: str, *operands: Any, subject: str = "") -> Chosen:
    """The node's `dest` comes first, where the instruction starts with a result."""
    opcode = OPCODES[name]
    assert opcode.effects in node.effects, f"{name} has effects that {type(node).__name__} does not declare"
    is_given = opcode.roles[0] is Role.OUT and len(operands) < len(opcode.roles)
    return Chosen(
        node, opcode, [node.dest or ir.Variable(), *operands] if is_given else [*operands], subject or name
    )


def gives_reference(item: Chosen | ir.Invoke) -> bool:
    node = item.node if isinstance(item, Chosen) else item
    return node.dest is not None and may_be_reference(node.dest.type)
