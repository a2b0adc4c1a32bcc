"""The intermediate form: three-address instructions over variables, in source order.

Every loop is one stretch of a function's body, closed by a jump back, and is entered only from just before
it. `inference` adds the types, once for each way in which a function is called.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from epy.compiler.descriptions import Description
from epy.compiler.errors import CompileError
from epy.compiler.source import Source
from epy.machine.faults import Fault
from epy.machine.values import Tag

_function_numbers = itertools.count(1)


@dataclass(frozen=True)
class Place:
    source: Source
    lineno: int
    column: int = 0

    @property
    def text(self) -> str:
        return self.source.line(self.lineno)

    def error(self, message: str) -> CompileError:
        return CompileError(message, self.source.filename, self.lineno, self.column, self.text)


@dataclass(eq=False)
class Variable:
    name: str = ""  # empty for a temporary
    shared: bool = False  # one for the whole program, not one for each function
    fixed: bool = False  # the host gives it a value, and nothing assigns another


@dataclass(eq=False)
class Constant:
    value: Any  # None, bool, int, float, np.uint32 or Function


Operand = Variable | Constant


@dataclass(eq=False)
class Label:
    pass


@dataclass(eq=False)
class Op:
    """`name` is a key of the tables in `rules` and `selection`."""

    name: str
    dest: Variable | None
    args: list[Operand]
    detail: Any
    place: Place


@dataclass(eq=False)
class Branch:
    """Goes to `target` if the test's outcome is `when`. A test that fetches an item puts it in `dest`."""

    test: str
    args: list[Operand]
    detail: Any
    when: bool
    target: Label
    place: Place
    dest: Variable | None = None


@dataclass(eq=False)
class Jump:
    target: Label
    place: Place


@dataclass(eq=False)
class Call:
    dest: Variable
    callee: Operand
    args: list[Operand]
    keywords: list[str]  # the names of the last arguments
    place: Place


@dataclass(eq=False)
class Return:
    value: Operand
    place: Place


Instruction = Label | Op | Branch | Jump | Call | Return


@dataclass(frozen=True)
class Requirement:
    """The detail of a `require`: the tags that its operand may have, and the fault for any other."""

    tags: frozenset[Tag]
    fault: Fault
    subject: str = ""


@dataclass(frozen=True)
class Request:
    """The detail of a `host`: work on text, which a core leaves to the host."""

    effect: Literal["value", "print", "raise", "relay"]
    compute: Callable[[Sequence[Any]], Any]
    result: Description = frozenset()


@dataclass
class Parameter:
    variable: Variable
    default: Operand | None = None
    by_position: bool = True
    by_name: bool = True


@dataclass(eq=False)
class Function:
    name: str
    place: Place
    wraps: bool = False  # ints wrap on overflow
    hidden: bool = False  # epy's own, and so left out of tracebacks
    parameters: list[Parameter] = field(default_factory=list)
    body: list[Instruction] = field(default_factory=list)
    shares_locals: bool = False  # with functions inside it
    outer: Function | None = None  # the helper whose locals it uses, and which it must not outlive
    number: int = field(default_factory=lambda: next(_function_numbers))

    def bind(self, args: list[Operand], keywords: list[str]) -> list[Operand]:
        """One operand for each parameter. Raises TypeError, as a call in Python would."""
        positional = args[: len(args) - len(keywords)]
        most = sum(parameter.by_position for parameter in self.parameters)
        if len(positional) > most:
            raise TypeError(
                f"{self.name}() takes {most} positional arguments but {len(positional)} were given"
            )
        given = dict(enumerate(positional))
        positions = {p.variable.name: i for i, p in enumerate(self.parameters) if p.by_name}
        for name, operand in zip(keywords, args[len(positional) :], strict=True):
            if name not in positions:
                raise TypeError(f"{self.name}() got an unexpected keyword argument '{name}'")
            if positions[name] in given:
                raise TypeError(f"{self.name}() got multiple values for argument '{name}'")
            given[positions[name]] = operand
        bound = []
        for position, parameter in enumerate(self.parameters):
            chosen = given.get(position, parameter.default)
            if chosen is None:
                raise TypeError(f"{self.name}() is missing the argument '{parameter.variable.name}'")
            bound.append(chosen)
        return bound


@dataclass
class Unit:
    """Everything that one launch can run. The parameters of `launch` are the arguments that the host sends."""

    launch: Function
    captures: dict[Variable, Callable[[], Any]] = field(default_factory=dict)  # and how to read each now
    residents: dict[str, Variable] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # for the user, once
