"""A unit is everything that one launch can run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from epy.compiler.descriptions import Description
from epy.compiler.errors import InputsOutdated
from epy.compiler.ir.core import Function, Node, Types, Variable
from epy.compiler.ir.objects import Dispatcher
from epy.compiler.types import Site, Type


@dataclass
class Unit:
    """What a front end makes. The parameters of `launch` are the arguments that the host sends."""

    launch: Function
    captures: dict[Variable, Callable[[], Any]] = field(default_factory=dict)  # and how to read each now
    residents: dict[str, Variable] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # for the user, once
    # Where it asks for a width that it does not get.
    narrowings: dict[str, None] = field(default_factory=dict)
    dispatcher: Dispatcher | None = None  # if its language has records
    is_debugged: bool = False  # the host may halt it before any statement

    @property
    def hosts_variables(self) -> int:
        """How many it uses. They grow as inference comes upon methods."""
        return len(self.captures) + len(self.residents)

    def outdated(self) -> InputsOutdated:
        return InputsOutdated(
            *self.launch.place.error("this kernel's methods use too many of the host's variables").args
        )


@dataclass
class TypedUnit:
    """A unit specialised for the types of one launch's inputs."""

    functions: list[Function]  # the launch, then all that it can reach
    captures: list[Variable]  # typed, as the launch's parameters are
    residents: dict[str, Variable]
    globals: Types  # all that each may ever hold
    sites: list[Site]
    anything: Type  # that of a value of which nothing is known
    inputs_are_apart: bool  # no list or array can be reached from two of them
    residents_after: dict[str, Description]  # however the launch ends
    residents_after_success: dict[str, Description]
    dispatcher: Dispatcher | None = None

    @property
    def launch(self) -> Function:
        return self.functions[0]

    @property
    def inputs(self) -> list[Variable]:
        """The arguments, then the captures."""
        return [*(parameter.variable for parameter in self.launch.parameters), *self.captures]

    @property
    def nodes(self) -> Iterator[Node]:
        return (node for function in self.functions for node in function.nodes)
