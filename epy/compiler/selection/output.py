"""Instructions that have been chosen, but whose operands are still variables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from epy.compiler import ir
from epy.compiler.inference import Fact, Instance, Types
from epy.compiler.types import NOTHING, Type, may_be_reference
from epy.machine.faults import Fault
from epy.machine.opcodes import OPCODES, Opcode


@dataclass(eq=False)
class Chosen:
    opcode: Opcode
    operands: list[Any]  # one for each of the opcode's roles
    place: ir.Place
    gives_reference: bool = False
    subject: str = ""
    request: ir.Request | None = None
    changes: Type = NOTHING


@dataclass(eq=False)
class Invocation:
    """A call. What it takes depends on where the frames lie, and on whether it is recursive."""

    dest: ir.Variable
    callee: Instance
    arguments: list[ir.Operand]
    place: ir.Place
    gives_reference: bool


Selected = Chosen | Invocation | ir.Label


class Output:
    """Collects what is chosen for one instance. `place` and `fact` are those of the IR instruction in hand."""

    def __init__(self, instance: Instance) -> None:
        self.wraps = instance.function.wraps
        self.hidden = instance.function.hidden
        self.place = instance.function.place
        self.fact = Fact([])
        self.items: list[Selected] = []
        self.maybe_unbound: list[ir.Variable] = []
        self.known: dict[ir.Label, Types] = {}

    def emit(
        self,
        name: str,
        *operands: Any,
        gives: Type | None = None,
        subject: str = "",
        request: ir.Request | None = None,
        changes: Type = NOTHING,
    ) -> None:
        reference = may_be_reference(self.fact.result if gives is None else gives)
        self.items.append(
            Chosen(OPCODES[name], list(operands), self.place, reference, subject, request, changes)
        )

    def temporary(self, name: str, *operands: Any, gives: Type = NOTHING) -> ir.Variable:
        result = ir.Variable()
        self.emit(name, result, *operands, gives=gives)
        return result

    def fail(self, fault: Fault, subject: str = "") -> None:
        self.emit("fail", fault.code, subject=subject)
