"""Gathers everything that a program or a kernel in ePython's dialect can reach."""

import ast
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from epy.compiler import ir
from epy.compiler.bindings import MISSING, intrinsic_name
from epy.compiler.bindings import Definition as PythonDefinition
from epy.compiler.descriptions import Description
from epy.compiler.driver import Lowered, depth_refused
from epy.compiler.epython import inline, library, primitives
from epy.compiler.epython.script import Definition, Script
from epy.compiler.epython.showing import joined, wrapped
from epy.compiler.epython.statements import Statements
from epy.compiler.epython.world import World
from epy.compiler.ir import Constant, Label, Operand, Variable
from epy.compiler.lowering import table, text
from epy.compiler.lowering.builder import Builder, Item
from epy.compiler.lowering.scopes import HostName, Meaning
from epy.compiler.lowering.unit import UnitBuilder
from epy.machine.values import Tag

_SENDABLE = (Tag.NONE, Tag.BOOL, Tag.INT, Tag.UINT, Tag.FLOAT)
_LIBRARY_NAMES = {"range": "inclusive_range", "xrange": "inclusive_range", "freearray": "free"}
_FARM = ("farm_master", "farm_busy")
_FARM_ARGUMENTS = 5


@dataclass
class Copy:
    """A function, lowered for one way in which its parameters refer to the caller's variables."""

    function: ir.Function
    aliases: Mapping[str, Variable | str]  # parameters that are a global, or the same as an earlier parameter
    outcomes: dict[str, Variable]  # where it leaves those that it assigns, for the caller to take back


class Program(UnitBuilder):
    def __init__(self, script: Script, world: World, residents: Collection[str], place: ir.Place) -> None:
        super().__init__(residents, place)
        self.script = script
        self.world = world
        self.inline = inline.of_modules(world)
        self._globals: dict[str, Variable] = {}
        self._copies: dict[tuple[Definition, tuple[tuple[str, Variable | str], ...]], Copy] = {}
        self._farm = {name: Variable(name, shared=True) for name in _FARM}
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

    def library(self, name: str, wraps: bool) -> ir.Function:
        home, _, own = name.rpartition(".")
        return (
            self._function(PythonDefinition(getattr(library, own)), True)
            if home
            else super().library(name, wraps)
        )

    def resident(self, name: HostName) -> Variable | None:
        return self._farm.get(name.text)

    def host_meaning(self, name: HostName, user: ir.Function, place: ir.Place) -> Meaning:
        if name.text in self._settings:
            return Constant(self._settings[name.text])
        return self.resident(name) or super().host_meaning(name, user, place)

    def relay(self, builder: Builder, *operands: Operand, result: Collection[Tag] = _SENDABLE) -> Operand:
        return builder.op("host", *operands, detail=ir.Request("relay", tuple, frozenset(result)))

    def say(self, builder: Builder, values: Sequence[Sequence[ast.expr]]) -> Operand:
        """Prints one line. Each value is given as terms to join."""
        message, world = text.Message(builder), self.world
        id_ = message.operand(inline.own_id(builder, world))
        recipes = iter(message.parts([term for terms in values for term in terms]))
        grouped = [[next(recipes) for _ in terms] for terms in values]

        def line(sent: Sequence[Any]) -> str:
            shown = (joined(*(recipe(sent) for recipe in group)) for group in grouped)
            return f"[{world.label(id_(sent))}] {' '.join(shown)}\n"

        return message.send(ir.Request("print", line, frozenset([Tag.NONE])))

    # The user's code

    def function_number(self, name: str) -> int:
        return self.script.as_values.index(name) + 1

    def global_variable(self, name: str) -> Variable | None:
        if name in self._resident_names:
            return self.unit.residents.setdefault(name, Variable(name, shared=True))
        if name not in self.script.globals:
            return None
        return self._globals.setdefault(name, Variable(name, shared=name in self.script.used_by_functions))

    def copy_of(self, definition: Definition, references: Mapping[str, Variable]) -> Copy:
        """Giving values back afterwards is as good as a reference, unless the callee can see the variable twice."""
        aliases: dict[str, Variable | str] = {}
        for name, variable in references.items():
            same = [other for other in references if references[other] is variable]
            is_assigned = not definition.changes.isdisjoint(same)
            if variable.shared and (is_assigned or variable.name in self.script.changed_by_functions):
                aliases[name] = variable
            elif is_assigned and name != same[0]:
                aliases[name] = same[0]
        key = definition, tuple(aliases.items())
        if key not in self._copies:
            node = definition.node
            function = ir.Function(
                node.name, ir.Place(definition.source, node.lineno, node.col_offset), wraps=True
            )
            own = [name for name in definition.parameters if name not in aliases]
            function.parameters = [ir.Parameter(Variable(name)) for name in own]
            assigned = [name for name in own if name in definition.changes or name in aliases.values()]
            outcomes = {name: Variable(f"what {name} became", shared=True) for name in assigned}
            self._copies[key] = Copy(function, aliases, outcomes)
            self._pending.append(functools.partial(self._lower_copy, definition, self._copies[key]))
        return self._copies[key]

    def _lower_copy(self, definition: Definition, copy: Copy) -> None:
        variables = {name: Variable(name) for name in sorted(definition.own)}
        variables |= {parameter.variable.name: parameter.variable for parameter in copy.function.parameters}
        variables |= {name: variables[to] if isinstance(to, str) else to for name, to in copy.aliases.items()}
        builder = Statements(self, copy.function, variables, [*definition.visible, *definition.parameters])
        builder.outcomes = [(outcome, variables[name]) for name, outcome in copy.outcomes.items()]
        for name, default in zip(definition.parameters, definition.node.args.kw_defaults, strict=True):
            if default and name not in copy.aliases:
                with builder.if_tag(variables[name], Tag.UNBOUND):
                    builder.move_last(variables[name], builder.value(default))
        builder.body(definition.node.body)
        builder.finish(Constant(None))

    @functools.cached_property
    def farm_call(self) -> ir.Function:
        """Calls the function `callee` with the first `count` of its other parameters."""
        function = ir.Function("<task>", self.unit.launch.place, wraps=True, hidden=True)
        function.parameters = [ir.Parameter(Variable(f"task {n}")) for n in range(2 + _FARM_ARGUMENTS)]

        def lower() -> None:
            builder = Statements(self, function, {}, [])
            callee, count, *arguments = [parameter.variable for parameter in function.parameters]
            for position, argument in enumerate(arguments):
                given = Label()
                builder.test("compare", [Constant(position), count], True, given, "<")
                builder.do("unbind", dest=argument)
                builder.emit(given)
            builder.finish(builder.call_value(callee, [builder.held(argument) for argument in arguments]))

        self._pending.append(lower)
        return function

    def lower_entry(
        self, names: Sequence[str], last: Callable[[Statements, list[Operand]], Operand]
    ) -> Lowered:
        """Runs the script's top level, and then gives what `last` makes of the launch's arguments."""
        launch = self.unit.launch
        main = ir.Function("<module>", launch.place, wraps=True, hidden=not self.script.statements)
        launch.parameters = [ir.Parameter(Variable()) for _ in names]
        main.parameters = [ir.Parameter(Variable(f"argument {n + 1}")) for n in range(len(names))]
        with depth_refused(launch.place):
            builder = Statements(self, main, {}, self._resident_names)
            for variable in self._farm.values() if "taskfarm" in self.script.modules else []:
                builder.move(variable, Constant(0))
            for source, statement in self.script.statements:
                builder.place = ir.Place(source, statement.lineno)
                builder.body([statement])
            builder.finish(last(builder, [parameter.variable for parameter in main.parameters]))
            self._lower_pending()
            starter = Statements(self, launch, {}, [])
            for variable in self._globals.values():
                if variable.shared:
                    starter.do("unbind", dest=variable)
            starter.finish(
                starter.call(Constant(main), [parameter.variable for parameter in launch.parameters])
            )
        return Lowered(self.unit, [], list(names))


def _program_of(builder: Builder) -> Program:
    assert isinstance(builder.surroundings, Program)
    return builder.surroundings


def _native(name: str, builder: Builder, /, *args: ast.expr) -> Item:
    program = _program_of(builder)
    if name == "say":
        return program.say(builder, [args])
    operands = builder.values(args)
    if name == "relay":
        return program.relay(builder, *operands)
    if name == "exp":
        return inline.float_function("math_exp", builder, *operands)
    if name == "call":
        return builder.call(Constant(program.farm_call), operands)
    # Alone on its chip, a program gets only the letters that it posts itself.
    from_elsewhere: Description = frozenset(_SENDABLE if program.world.has_relays else ())
    return builder.op(name, *operands, detail=from_elsewhere)


for _value in vars(primitives).values():
    if _name := intrinsic_name(_value):
        table.function(f"epy.{_name}")(functools.partial(_native, _name.removeprefix("epython_")))
