"""The functions and globals of a program in ePython's dialect, as its statements see them."""

import ast
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from epy.compiler import ir
from epy.compiler.bindings import MISSING
from epy.compiler.frontend.epython import inline, library
from epy.compiler.frontend.epython.script import Script, ScriptFunction
from epy.compiler.frontend.epython.showing import joined, wrapped
from epy.compiler.frontend.epython.world import World
from epy.compiler.frontend.python import text
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.frontend.python.scopes import HostName, Meaning
from epy.compiler.frontend.python.unit import UnitBuilder
from epy.compiler.ir import Constant, Operand, Variable
from epy.compiler.place import Place
from epy.compiler.request import Request
from epy.machine.values import Tag

SENDABLE = (Tag.NONE, Tag.BOOL, Tag.INT, Tag.UINT, Tag.FLOAT)
_LIBRARY_NAMES = {"range": "inclusive_range", "xrange": "inclusive_range", "freearray": "free"}
_FARM = ("farm_master", "farm_busy")


@dataclass
class Variant:
    """A function, lowered for one way in which its parameters refer to the caller's variables."""

    function: ir.Function
    aliases: Mapping[str, Variable | str]  # parameters that are a global, or the same as an earlier parameter
    outcomes: dict[str, Variable]  # where it leaves those that it assigns, for the caller to take back


class DialectSymbols(UnitBuilder, ABC):
    """What the names of a program stand for."""

    def __init__(self, script: Script, world: World, residents: Collection[str], place: Place) -> None:
        super().__init__(dict.fromkeys(residents, frozenset()), place)
        self.script = script
        self.world = world
        self.inline = inline.of_modules(world)
        self._globals: dict[str, Variable] = {}
        self._variants: dict[tuple[ScriptFunction, tuple[tuple[str, Variable | str], ...]], Variant] = {}
        self._farm = {name: Variable(name, is_global=True) for name in _FARM}
        self._settings = {
            "FIRST_ID": world.first_id,
            "CHIP_CORES": sum(1 << core for core in world.chip_cores),
            "IDS": wrapped(sum(1 << id_ for id_ in world.ids)),
            "CORE_COUNT": len(world.ids),
            "HAS_RELAYS": world.has_relays,
            "SPLIT_FROM_DEVICE": world.is_virtual and bool(world.device_cores),
        }

    @staticmethod
    def no_host_name(name: str) -> HostName:
        return HostName(name, name, lambda: MISSING)

    # The library, which is Python

    def library_function(self, name: str) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(library, _LIBRARY_NAMES.get(name, name))
        return function

    def resident(self, name: HostName) -> Variable | None:
        return self._farm.get(name.text)

    def host_meaning(self, name: HostName, user: ir.Function, place: Place) -> Meaning:
        if name.text in self._settings:
            return Constant(self._settings[name.text])
        return self.resident(name) or super().host_meaning(name, user, place)

    def relay(self, builder: Builder, *operands: Operand, result: Collection[Tag] = SENDABLE) -> Operand:
        return builder.op(ir.AskHost(Request("relay", tuple, frozenset(result)), [*operands]))

    def say(self, builder: Builder, values: Sequence[Sequence[ast.expr]]) -> Operand:
        """Prints one line. Each value is given as terms to join."""
        message, world = text.RequestBuilder(builder), self.world
        id_ = message.operand(inline.own_id(builder, world))
        recipes = iter(message.parts([term for terms in values for term in terms]))
        grouped = [[next(recipes) for _ in terms] for terms in values]

        def line(sent: Sequence[Any]) -> str:
            shown = (joined(*(recipe(sent) for recipe in group)) for group in grouped)
            return f"[{world.label(id_(sent))}] {' '.join(shown)}\n"

        return message.send(Request("print", line, frozenset([Tag.NONE])))

    # The user's code

    def function_number(self, name: str) -> int:
        return self.script.as_values.index(name) + 1

    def global_variable(self, name: str) -> Variable | None:
        if name in self._resident_names:
            return self.unit.residents.setdefault(name, Variable(name, is_global=True))
        if name not in self.script.globals:
            return None
        return self._globals.setdefault(name, Variable(name, is_global=name in self.script.used_by_functions))

    def variant_of(self, definition: ScriptFunction, references: Mapping[str, Variable]) -> Variant:
        """Giving values back afterwards is as good as a reference, unless the callee can see the variable twice."""
        aliases: dict[str, Variable | str] = {}
        for name, variable in references.items():
            same = [other for other in references if references[other] is variable]
            is_assigned = not definition.changes.isdisjoint(same)
            if variable.is_global and (is_assigned or variable.name in self.script.changed_by_functions):
                aliases[name] = variable
            elif is_assigned and name != same[0]:
                aliases[name] = same[0]
        key = definition, tuple(aliases.items())
        if key not in self._variants:
            node = definition.node
            function = ir.Function(
                node.name, Place(definition.source, node.lineno, node.col_offset), wraps=True
            )
            own = [name for name in definition.parameters if name not in aliases]
            function.parameters = [ir.Parameter(Variable(name)) for name in own]
            assigned = [name for name in own if name in definition.changes or name in aliases.values()]
            outcomes = {name: Variable(f"what {name} became", is_global=True) for name in assigned}
            self._variants[key] = Variant(function, aliases, outcomes)
            self._pending.append(functools.partial(self._lower_variant, definition, self._variants[key]))
        return self._variants[key]

    @abstractmethod
    def _lower_variant(self, definition: ScriptFunction, variant: Variant) -> None: ...
