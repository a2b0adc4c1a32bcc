"""Gathers everything that a program or a kernel in ePython's dialect can reach."""

import ast
import functools
from collections.abc import Callable, Sequence

from epy.compiler import ir
from epy.compiler.bindings import intrinsic_name
from epy.compiler.frontend.epython import inline, primitives
from epy.compiler.frontend.epython.script import ScriptFunction
from epy.compiler.frontend.epython.statements import DialectStatements
from epy.compiler.frontend.epython.symbols import SENDABLE, DialectSymbols, Variant
from epy.compiler.frontend.lowered import Lowered, depth_refused
from epy.compiler.frontend.python import table
from epy.compiler.frontend.python.builder import Builder, Item
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.compiler.place import Place
from epy.machine.values import Tag

_FARM_ARGUMENTS = 5


class DialectUnitBuilder(DialectSymbols):
    def _lower_variant(self, definition: ScriptFunction, variant: Variant) -> None:
        variables = {name: Variable(name) for name in sorted(definition.own)}
        variables |= {
            parameter.variable.name: parameter.variable for parameter in variant.function.parameters
        }
        variables |= {
            name: variables[to] if isinstance(to, str) else to for name, to in variant.aliases.items()
        }
        builder = DialectStatements(
            self, variant.function, variables, [*definition.visible, *definition.parameters]
        )
        builder.outcomes = [(outcome, variables[name]) for name, outcome in variant.outcomes.items()]
        for name, default in zip(definition.parameters, definition.node.args.kw_defaults, strict=True):
            if default and name not in variant.aliases:
                with builder.if_tag(variables[name], Tag.UNBOUND):
                    builder.move_last(variables[name], builder.value(default))
        builder.body(definition.node.body)
        builder.finish(Constant(None))

    @functools.cached_property
    def farm_call(self) -> ir.Function:
        """DialectCalls the function `callee` with the first `count` of its other parameters."""
        function = ir.Function("<task>", self.unit.launch.place, wraps=True, hidden=True)
        function.parameters = [ir.Parameter(Variable(f"task {n}")) for n in range(2 + _FARM_ARGUMENTS)]

        def lower() -> None:
            builder = DialectStatements(self, function, {}, [])
            callee, count, *arguments = [parameter.variable for parameter in function.parameters]
            for position, argument in enumerate(arguments):
                given = BasicBlock()
                builder.test(ir.Compare("<", Constant(position), count), True, given)
                builder.do(ir.Unbind(), argument)
                builder.start(given)
            builder.finish(builder.call_value(callee, [builder.held(argument) for argument in arguments]))

        self._pending.append(lower)
        return function

    def lower_entry(
        self, names: Sequence[str], last: Callable[[DialectStatements, list[Operand]], Operand]
    ) -> Lowered:
        """Runs the script's top level, and then gives what `last` makes of the launch's arguments."""
        launch = self.unit.launch
        main = ir.Function("<module>", launch.place, wraps=True, hidden=not self.script.statements)
        launch.parameters = [ir.Parameter(Variable()) for _ in names]
        main.parameters = [ir.Parameter(Variable(f"argument {n + 1}")) for n in range(len(names))]
        with depth_refused(launch.place):
            builder = DialectStatements(self, main, {}, self._resident_names)
            for variable in self._farm.values() if "taskfarm" in self.script.modules else []:
                builder.move(variable, Constant(0))
            for source, statement in self.script.statements:
                builder.place = Place(source, statement.lineno)
                builder.body([statement])
            builder.finish(last(builder, [parameter.variable for parameter in main.parameters]))
            self.lower_pending()
            starter = DialectStatements(self, launch, {}, [])
            for variable in self._globals.values():
                if variable.is_global:
                    starter.do(ir.Unbind(), variable)
            starter.finish(
                starter.call(Constant(main), [parameter.variable for parameter in launch.parameters])
            )
        return Lowered(self.unit, [], list(names))


def _program_of(builder: Builder) -> DialectUnitBuilder:
    assert isinstance(builder.surroundings, DialectUnitBuilder)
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
    # Alone on its chip, a program gets only what it posts itself.
    foreign = frozenset(SENDABLE if program.world.has_relays else ())
    if name == "take_post":
        return builder.op(ir.TakePost(operands[0], foreign))
    return builder.op(ir.PostReduce(operands[0], operands[1], operands[2], foreign))


for _value in vars(primitives).values():
    if _name := intrinsic_name(_value):
        table.function(f"epy.{_name}")(functools.partial(_native, _name.removeprefix("epython_")))
