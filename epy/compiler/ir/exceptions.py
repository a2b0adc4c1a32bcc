"""The nodes that catch exceptions. The host finds the handler, and keeps what was raised under a ticket."""

from dataclasses import dataclass

from epy.compiler.ir.core import Operand, Operation, Variable
from epy.compiler.ir.objects import Dynamic

# A ticket's lowest bits say which clause took the exception, and whether it is a record that the kernel raised.
CLAUSE_MASK = 0x7F
IS_RECORD = 0x80
TICKET_SHIFT = 8


@dataclass(eq=False)
class Catch(Operation):
    """Begins a handler, and gives the ticket. Each clause takes those classes. `raised` has the record, if any."""

    opcode = "catch"
    clauses: list[tuple[type, ...]]
    raised: Variable
    is_cleanup: bool = False  # it only gives something up that the end of a launch would too


@dataclass(eq=False)
class CaughtOnHost(Dynamic):
    """A record like the exception that has the ticket."""

    ticket: Operand
    classes: tuple[type, ...]
