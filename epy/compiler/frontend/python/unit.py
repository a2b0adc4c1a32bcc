"""Gathers everything that a launch can reach, and keeps track of what it took from the host."""

import ast
import builtins
import contextlib
import functools
import importlib
import inspect
import reprlib
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import FunctionType, MethodDescriptorType
from typing import Any

import numpy as np

from epy.compiler import ir
from epy.compiler.bindings import (
    DATA_TYPES,
    MISSING,
    Compilable,
    Definition,
    Guard,
    cached_function,
    entries_of,
    is_table,
    is_too_wide,
    is_wide,
    look_up,
    managing_generator,
    resident_name,
    unwrap,
    unwrap_note,
)
from epy.compiler.errors import InputsOutdated
from epy.compiler.frontend.lowered import Lowered, depth_refused
from epy.compiler.frontend.python import caches, closures, debugging, displays, table
from epy.compiler.frontend.python.builder import Builder
from epy.compiler.frontend.python.dispatch import RecordDispatcher
from epy.compiler.frontend.python.dtypes import SUPPORTED, dtype_named
from epy.compiler.frontend.python.generators import make_generator
from epy.compiler.frontend.python.members import ClassMember, class_value, classified
from epy.compiler.frontend.python.refusals import unsupported
from epy.compiler.frontend.python.scopes import (
    Cell,
    HostName,
    HostObject,
    Meaning,
    Names,
    Scope,
    bound_name,
    declare_parameters,
    defaults_of,
    mangle_private_names,
    parameters_of,
    stored_names,
)
from epy.compiler.frontend.python.statements import Statements
from epy.compiler.frontend.python.synthesis import method_caller
from epy.compiler.ir import Constant, Operand, Variable
from epy.compiler.layouts import COLLECTIONS, STANDARD_LIBRARY, is_record, is_record_class, layout_of
from epy.compiler.namespaces import Namespace, Residents, namespace_of
from epy.compiler.place import Place
from epy.compiler.request import STEPPING
from epy.compiler.source import Source, function_source
from epy.compiler.stdlib.objects.iterators import manager_from
from epy.compiler.stdlib.primitives import ABSENT, NOT_IMPLEMENTED, marker
from epy.compiler.stdlib.registry import AT_64_BITS, REPLACEMENTS
from epy.compiler.syntax import parse_function, parse_module
from epy.compiler.types import BOOL, STR, UNBOUND
from epy.compiler.width import bits, is_64_bit
from epy.machine.values import Tag

MAX_FUNCTIONS = 500
_IMPORTABLE = """math cmath random time numpy epy abc bisect collections contextlib copy dataclasses enum functools
    heapq itertools operator string sys typing __future__""".split()
_MEETING_RECORDS = ("epy.compiler.stdlib.objects", "epy.compiler.frontend.python")
_EMPTY_BY_DEFAULT = (int, float, bool, str, list, tuple)
_WIDE_TYPES = (np.float64, np.int64, np.complex128)

_WITH_BREAKPOINTS = weakref.WeakSet[Definition | Source]()
_library_source = functools.cache(function_source)


def _is_library(function: FunctionType) -> bool:
    """Whether it is part of epy, and written to be compiled."""
    return str(function.__module__).startswith("epy.compiler.")


@functools.lru_cache(maxsize=512)
def _parsed(source: Source, qualified_name: str = "") -> ast.FunctionDef:
    node = parse_function(source)
    mangle_private_names(node, qualified_name)
    closures.store_generator_expressions(node)
    return node


@functools.lru_cache(maxsize=8)
def _parsed_module(source: Source) -> ast.Module:
    tree = parse_module(source)
    mangle_private_names(tree, "")
    closures.store_generator_expressions(tree)
    return tree


def is_users(function: FunctionType) -> bool:
    filename = function.__code__.co_filename
    is_standard = filename.startswith((STANDARD_LIBRARY, "<frozen ")) and "-packages" not in filename
    return not is_standard and str(function.__module__).partition(".")[0] not in ("numpy", "epy")


def _fixed(key: Hashable, text: str, value: Any) -> HostName:
    return HostName(key, text, lambda: value)


def _names_of(function: FunctionType) -> Callable[[str], HostName]:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))

    def host_name(name: str) -> HostName:
        home = cells.get(name, function.__globals__)
        return HostName(
            (id(home), name), name, functools.partial(look_up, function, name), namespace_of(function, name)
        )

    return host_name


def _definitions_of_classes(names: Names) -> set[ast.AST]:
    """The statements that may define one whose name then means it for certain."""
    found = [
        (node, node.name if isinstance(node, ast.ClassDef) else min(stored_names(node.targets)))
        for node in names.statements
        if isinstance(node, ast.ClassDef)
        or (isinstance(node, ast.Assign) and [*map(type, node.targets)] == [ast.Name])
    ]
    counts = Counter(
        name for node, name in found if isinstance(node, ast.ClassDef) and name not in names.used_inside
    )
    return {
        node for node, name in found if names.bindings[name] in (1, counts[name]) and name in names.bindings
    }


class UnitBuilder:
    def __init__(self, residents: Residents, place: Place) -> None:
        self.unit = ir.Unit(ir.Function("<launch>", place, hidden=True))
        self.unit.dispatcher = RecordDispatcher(self)
        self.raised = Variable("the exception in flight", is_global=True)
        self.stepping: Variable | None = None
        self.debuggable: Definition | Source | None = (
            None  # what it is made from, unless a debugger is of no use
        )
        self._tables: dict[Hashable, ir.Function] = {}  # that make them
        self.raised_classes: set[type] = set()
        self.guards: list[Guard] = []
        self.declared_global: set[tuple[str, Namespace]] = set()
        self._resident_names = residents
        self._values: dict[Hashable, Any] = {}
        self._guarded_keys: set[Hashable] = set()
        self._captures: dict[Hashable, Variable] = {}
        self._functions: dict[tuple[Any, bool], ir.Function] = {}
        # A queue, so that the depth of calls does not add to the depth of this compiler's own recursion.
        self._pending: list[Callable[[], None]] = []
        self.is_broken = False
        self.guards.append(Guard(lambda: MISSING if self.is_broken else None, "", (), {}))

    def kernel(self, definition: Definition, arguments: Sequence[Any]) -> None:
        """`arguments` has a function or a resident variable where one is passed, and None for data."""
        kernel = self._function(definition, False, runs_once=True)
        if definition.function.__code__.co_flags & inspect.CO_GENERATOR:
            raise kernel.place.error(
                "a generator cannot leave its core, so a kernel cannot yield; return a list"
            )
        launch = self._builder_of(self.unit.launch)
        operands: list[Operand] = []
        for position, argument in enumerate(arguments):
            if argument is None:
                self.unit.launch.parameters.append(ir.Parameter(Variable()))
                operands.append(self.unit.launch.parameters[-1].variable)
                continue
            operands.append(
                self._passed(launch, _fixed(position, f"argument {position + 1}", argument), kernel)
            )
        launch.finish(launch.op(ir.BoundCall(Constant(kernel), operands, [])))
        self.lower_pending()

    def _passed(self, builder: Statements, name: HostName, user: ir.Function) -> Operand:
        meaning = self.host_meaning(name, user, user.place)
        if isinstance(meaning, HostObject) and is_table(meaning.value):
            return self.table(builder, meaning, user)
        if isinstance(meaning, Variable):
            builder.check_bound(meaning)
        return self.as_value(meaning, user.wraps, user.place)

    def table(self, builder: Builder, table: HostObject, user: ir.Function) -> Operand:
        """Each launch builds it when it is first used."""
        name, kind = table.name, type(table.value)
        if name.key not in self._tables:
            maker, made = self.stub(name.text, user.place, user.wraps), Variable(name.text, is_global=True)
            self._tables[name.key], made.type = maker.function, UNBOUND
            with maker.if_tag(made, Tag.UNBOUND):
                entries = {
                    key: self._passed(maker, _fixed((name.key, key), f"{name.text}[{key!r}]", item), user)
                    for key, item in entries_of(table.value)
                }
                maker.move(made, displays.table_of(maker, kind, entries))
            maker.finish(maker.op(ir.Move(made)))
        return builder.call(Constant(self._tables[name.key]), [])

    def module(self, source: Source) -> None:
        def host_name(name: str) -> HostName:
            return _fixed(name, name, "__main__" if name == "__name__" else getattr(builtins, name, MISSING))

        main = ir.Function("<module>", Place(source, source.first_line))
        body = _parsed_module(source).body
        names = Names(body)
        for name in names.globals_inside | names.globals:
            names.bindings[name] += 2  # so never a function that is fixed for good
        names.globals.clear()
        self._pending.append(lambda: self._lower(Scope(main, None, host_name, True, True), names, body))
        launch = self._builder_of(self.unit.launch)
        launch.finish(launch.call(Constant(main), []))
        self.lower_pending()

    def _builder_of(self, function: ir.Function) -> Statements:
        return Statements(self, Scope(function, None, lambda name: _fixed(name, name, MISSING)))

    def lower_pending(self) -> None:
        for count, lower in enumerate(self._pending):
            if count == MAX_FUNCTIONS:
                raise self.unit.launch.place.error(f"a kernel can use at most {MAX_FUNCTIONS} functions")
            lower()
        self._pending.clear()
        self._values.clear()  # the unit keeps its builder, which must not keep the host's data

    def note_breakpoint(self) -> None:
        is_at_terminal = (
            self._guarded(HostName("terminal", "", lambda: None if debugging.is_at_terminal() else MISSING))
            is None
        )
        if is_at_terminal and self.debuggable and not self.stepping:
            _WITH_BREAKPOINTS.add(self.debuggable)
            self.is_broken = True
            raise self.unit.outdated()

    def stub(self, name: str, place: Place, wraps: bool) -> Statements:
        """For a function that the compiler writes as IR."""
        return self._builder_of(ir.Function(name, place, wraps, hidden=True))

    @contextlib.contextmanager
    def lowering_late(self) -> Iterator[None]:
        """An error leaves functions half made, so the unit must then be lowered anew."""
        try:
            yield
        except BaseException:
            self.is_broken = True
            raise

    # What names mean

    def _guarded(self, name: HostName, guard: bool = True) -> Any:
        if name.key not in self._values:
            self._values[name.key] = name.read()
            if guard and name.key not in self._guarded_keys:
                self._guarded_keys.add(name.key)
                self.guards.append(Guard(name.read, name.text, name.namespace, self._resident_names))
        return self._values[name.key]

    def resident(self, name: HostName) -> Variable | None:
        resident = resident_name(name.text, name.namespace, self._guarded(name), self._resident_names)
        if resident is None:
            return None
        return self.unit.residents.setdefault(resident, Variable(resident, is_global=True))

    def host_meaning(self, name: HostName, user: ir.Function, place: Place) -> Meaning:
        value = self._guarded(name, guard=not user.hidden)
        if not user.hidden and (resident := self.resident(name)):
            return resident
        if value is MISSING:
            raise place.error(f"name '{name.text}' is not defined")
        value = REPLACEMENTS.get(id(value), value)
        if isinstance(
            value, Constant | Variable
        ):  # a marker, or the default of a field in a kernel's own class
            return value
        if is_wide(value) or (user.hidden and isinstance(value, int | float)):
            return Constant(int(value) if isinstance(value, int) and not isinstance(value, bool) else value)
        if is_table(value):
            return HostObject(value, name)
        if isinstance(value, DATA_TYPES):
            return self._capture(name)
        if (cached := cached_function(value)) and is_users(cached):
            return Constant(self._with_cache(value, cached, user.wraps))
        if generator := managing_generator(value):
            return Constant(self._function(Definition(manager_from(generator)), user.wraps))
        inner = unwrap(value) if callable(value) and not table.known_name(value) else None
        if isinstance(inner, Compilable):
            if inner._definition.bits > bits():
                raise place.error(f"{name.text} has bits=64, so a kernel that calls it needs that too")
            return Constant(self._function(inner._definition, user.wraps))
        if isinstance(inner, FunctionType) and (is_users(inner) or _is_library(inner)):
            self.unit.notes += unwrap_note(value, inner)
            return Constant(self._function(Definition(inner), user.wraps))
        if not user.hidden and (isinstance(value, np.dtype) or any(value is kind for kind in _WIDE_TYPES)):
            self.note_dtype(value, place)
        return HostObject(value, name)

    def is_read_on_host(self, owner: HostObject, name: str) -> bool:
        """Whether the attribute goes to the cores by itself. If not, they get the whole object."""
        thing = owner.value
        if isinstance(thing, type):
            found = getattr(thing, name, None)
            return not is_record_class(thing) or found is object.__setattr__ or not callable(found)
        if not is_record(thing):
            return not is_table(thing)
        if type(thing) in COLLECTIONS:
            return False
        kind = type(thing)
        assigned = layout_of(kind).assigned

        def is_apart() -> bool:
            is_computed = inspect.isdatadescriptor(member := getattr(kind, name, None))
            is_method = inspect.isroutine(member) or isinstance(member, Compilable)
            return name not in assigned and not is_method and not (assigned and is_computed)

        key: Any = "apart", kind, name
        return self._guarded(HostName(key, "", lambda: None if is_apart() else MISSING)) is None

    def member_value(self, member: ClassMember, is_setter: bool, wraps: bool, place: Place) -> Operand:
        def read() -> Any:
            now = classified(vars(member.home).get(member.name), None, "") if member.home else member
            return now.setter if is_setter else now.target

        if isinstance(target := read(), Constant | Variable):
            return target
        if target is None and not member.home:
            return Constant(None)
        text = f"{member.home.__name__}.{member.name}" if member.home else member.name
        name = HostName((member.home, member.name, is_setter) if member.home else id(target), text, read)
        user = ir.Function(text, place, wraps, hidden=not member.home)
        return self.as_value(self.host_meaning(name, user, place), wraps, place)

    def class_named(self, kind: type, wraps: bool, place: Place) -> Operand:
        if table.known_name(kind) or is_record_class(kind):
            return self.as_value(HostObject(kind, _fixed(kind, kind.__name__, kind)), wraps, place)
        if (kind, False) not in self._functions:
            self._functions[kind, False] = function = marker(kind.__name__)
            function.number, function.is_class = layout_of(kind).number, True
        return Constant(self._functions[kind, False])

    def note_dtype(self, named: Any, place: Place) -> None:
        given = dtype_named(named)
        if given and given.width < (asked := np.dtype(named)).itemsize:
            note = f"line {place.lineno}: {asked.name} is {given.name} here, without bits=64"
            self.unit.narrowings[note] = None

    def _capture(self, name: HostName) -> Variable:
        if name.key not in self._captures:
            self._captures[name.key] = Variable(name.text, is_global=True, is_fixed=True)
            self.unit.captures[self._captures[name.key]] = name.read
        return self._captures[name.key]

    def literal(self, value: str | bytes | tuple[Any, ...]) -> Variable:
        variable = self._capture(_fixed((type(value), value), f"the literal {reprlib.repr(value)}", value))
        variable.type = STR if isinstance(value, str) else variable.type
        return variable

    def library(self, function: Any, wraps: bool) -> ir.Function:
        return self._function(Definition(function), wraps)

    def unlisted(self, definition: Definition, wraps: bool) -> ir.Function:
        """Lowers a function that nothing calls by name, and does not keep it."""
        function = self._function(definition, wraps)
        self.lower_pending()
        del self._functions[definition.function, wraps]
        return function

    def as_value(self, meaning: Meaning, wraps: bool, place: Place) -> Operand:
        """A built-in becomes a function that calls it."""
        assert not isinstance(meaning, Cell)
        if not isinstance(meaning, HostObject):
            return meaning
        if meaning.value is NotImplemented:
            return NOT_IMPLEMENTED
        if is_record_class(meaning.value):
            return class_value(layout_of(meaning.value))
        if is_record(meaning.value):
            return self._capture(meaning.name)
        if isinstance(meaning.value, np.dtype):
            if dtype := dtype_named(meaning.value):
                return Constant(dtype)
            raise place.error(SUPPORTED)
        known = table.known_name(meaning.value)
        if isinstance(meaning.value, MethodDescriptorType) and meaning.value.__name__ in table.METHODS:
            return Constant(self.library(method_caller(meaning.value.__name__), wraps))
        if known is None:
            raise place.error(table.explain_missing(meaning))
        if (meaning.value, wraps) not in self._functions:
            self._functions[meaning.value, wraps] = self._forwarder(meaning, known, wraps, place)
        return Constant(self._functions[meaning.value, wraps])

    def _forwarder(self, builtin: HostObject, known: str, wraps: bool, place: Place) -> ir.Function:
        _, *parameters = table.signature_of(table.FUNCTIONS[known]).parameters.values()
        positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        count = sum(p.kind in positional and p.default is p.empty for p in parameters) or min(
            len(parameters), 1
        )
        names = ", ".join("abcd"[:count])
        text = f"lambda {names}: builtin({names})"
        if known in ("builtins.min", "builtins.max"):
            text = "lambda a, b=None: builtin(a) if b is None else builtin(a, b)"
        may_be_empty = builtin.value in _EMPTY_BY_DEFAULT
        text = "lambda a=0: builtin() if a is absent else builtin(a)" if may_be_empty else text
        node = _parsed(Source(place.source.filename, text, place.lineno))
        function = ir.Function(builtin.name.text, place, wraps, hidden=True)
        if isinstance(builtin.value, type) and issubclass(builtin.value, np.generic):
            function.dtype = dtype = dtype_named(builtin.value)
            function.number = dtype.item if dtype else function.number
        elif isinstance(builtin.value, type):
            function.number, function.is_class = layout_of(builtin.value).number, True
        default = ABSENT if may_be_empty else Constant(None)
        declare_parameters(function, node, [default if given else None for given in defaults_of(node)])
        self.define(
            function,
            node,
            Scope(function, None, lambda _: builtin.name, meanings={"builtin": builtin, "absent": ABSENT}),
        )
        return function

    # Functions

    def _function(self, definition: Definition, wraps: bool, runs_once: bool = False) -> ir.Function:
        python: Any = definition.function
        python = AT_64_BITS.get(python, python) if is_64_bit() else python
        wraps = wraps if definition.wraps is None else definition.wraps
        if (python, wraps) in self._functions:
            return self._functions[python, wraps]
        hidden = _is_library(python)
        source = definition.source or (_library_source if hidden else function_source)(python)
        node = _parsed(source, python.__qualname__)
        function = ir.Function(python.__name__, Place(source, node.lineno, node.col_offset), wraps, hidden)
        function.meets_records = not hidden or str(python.__module__).startswith(_MEETING_RECORDS)
        self._functions[python, wraps] = function
        # A kernel that is launched gets its defaults from the host, but it may call itself too.
        defaults = [
            self._default(function, python, parameter.arg) if default else None
            for parameter, default in zip(parameters_of(node), defaults_of(node), strict=True)
        ]
        declare_parameters(function, node, defaults)
        scope = Scope(function, None, _names_of(python), runs_once=runs_once)
        self._pending.append(lambda: self._lower(scope, Names.of(node), node.body))
        return function

    def _with_cache(self, wrapper: Any, cached: FunctionType, wraps: bool) -> ir.Function:
        if (wrapper, wraps) not in self._functions:
            inner = self._function(Definition(cached), wraps)
            builder = self.stub(inner.name, inner.place, wraps)
            self._functions[wrapper, wraps] = builder.function
            caches.call_through_cache(builder, inner, wrapper.cache_parameters()["maxsize"])
        return self._functions[wrapper, wraps]

    def _default(self, function: ir.Function, python: FunctionType, name: str) -> Operand | None:
        # A map goes on with the source that it began with, whose parameters a reloader may have renamed since.
        parameter = inspect.signature(python, follow_wrapped=False).parameters.get(name)
        value = parameter.default if parameter else inspect.Parameter.empty
        if value is inspect.Parameter.empty:
            return None
        if value is None or (type(value) in (bool, int, float, np.uint32) and not is_too_wide(value)):
            return Constant(value)
        meaning = self.host_meaning(
            _fixed((python, name), f"the default of {name}", value), function, function.place
        )
        if isinstance(meaning, Constant) and is_too_wide(meaning.value):
            hint = "" if is_64_bit() else "; use bits=64"
            raise function.place.error(f"the default of {name} does not fit a {bits()}-bit int{hint}")
        return self.as_value(meaning, function.wraps, function.place)

    def define(
        self,
        function: ir.Function,
        node: ast.FunctionDef | ast.Lambda,
        scope: Scope,
        begin: Callable[[Builder], None] = lambda _: None,
    ) -> None:
        body = (
            node.body
            if isinstance(node, ast.FunctionDef)
            else [ast.copy_location(ast.Return(node.body), node)]
        )
        self._pending.append(
            lambda: self._lower(Scope(function, scope, scope.host_name), Names.of(node), body, begin)
        )

    def _lower(
        self,
        scope: Scope,
        names: Names,
        body: Sequence[ast.stmt],
        begin: Callable[[Builder], None] = lambda _: None,
    ) -> None:
        if scope.is_module or not closures.is_generator(body):
            return self._lower_body(scope, names, body, begin)
        maker, scope.runs_once = scope.function, False
        scope.function = ir.Function(maker.name, maker.place, maker.wraps, maker.hidden)
        scope.function.parameters, scope.function.meets_records = maker.parameters, maker.meets_records
        self._lower_body(scope, names, body, begin)
        make_generator(self._builder_of(maker), scope.function)

    def _lower_body(
        self, scope: Scope, names: Names, body: Sequence[ast.stmt], begin: Callable[[Builder], None]
    ) -> None:
        builder, first = Statements(self, scope), names.statements[0] if names.statements else ast.Pass()
        builder.assigns_in_expressions = names.has_assignment_expressions
        begin(builder)
        builder.keeps_cells = first in closures.KEPT
        if not builder.keeps_cells:
            scope.function.keep_cells = functools.partial(self._keep_cells, first)
        scope.classes = _definitions_of_classes(names)
        scope.globals, scope.used_inside = names.globals, names.used_inside
        self._declare_global(scope, names.globals)
        for name in names.nonlocals:
            if not (holder := scope.holder(name)) or holder.is_module:
                raise builder.error(
                    f"a kernel cannot assign the host's variable '{name}'; return the value, or use define_on_device"
                )
        parameters = {parameter.variable.name: parameter.variable for parameter in scope.function.parameters}
        if clash := set(parameters) & (names.globals | names.nonlocals):
            raise builder.error(f"name '{min(clash)}' is a parameter, and cannot be global or nonlocal")
        if is_on_heap := closures.needs_heap_cells(builder, body, names):
            shared = [name for name in names.bindings if name in names.used_inside]
            if shared:
                closures.open_cells(
                    builder, shared, {name: parameters[name] for name in shared if name in parameters}
                )
        for name, count in names.bindings.items():
            definition = names.definitions.get(name) if count == 1 and not is_on_heap else None
            if name in scope.meanings:
                continue
            if (
                definition
                and not definition.decorator_list
                and all(isinstance(default, ast.Constant | None) for default in defaults_of(definition))
            ):
                scope.meanings[name] = Constant(builder.new_function(name, definition))
            elif name in names.used_inside:
                scope.meanings[name] = cell = Variable(name, is_global=True)
                scope.function.has_cells = True
                builder.move(cell, parameters[name]) if name in parameters else builder.do(ir.Unbind(), cell)
            else:
                scope.meanings[name] = parameters.get(name) or Variable(name)
        for name in names.bindings.keys() - parameters.keys() if self.stepping else ():
            if isinstance(meaning := scope.meanings[name], Variable):
                builder.do(ir.Unbind(), meaning)  # the debugger reads it
        for statement in names.imports:
            self._import(builder, names, statement)
        builder.body(body)
        builder.finish(Constant(None))

    def _keep_cells(self, first: ast.AST) -> None:
        closures.KEPT.add(first)
        self.is_broken = True

    def _declare_global(self, scope: Scope, names: set[str]) -> None:
        for name in names:
            namespace = scope.host_name(name).namespace
            self.declared_global.add((name, namespace))
            if name in self._resident_names:
                hidden = self._resident_names[name] | {namespace}
                self._resident_names = {**self._resident_names, name: hidden}

    def _import(self, builder: Statements, names: Names, node: ast.Import | ast.ImportFrom) -> None:
        found: dict[str, HostName] = {}
        for alias in node.names:
            path = alias.name if isinstance(node, ast.Import) else "." * node.level + (node.module or "")
            if path not in _IMPORTABLE:
                instead = (
                    f"kernels can import {', '.join(_IMPORTABLE[:-2])} and typing, "
                    "and call functions that the host imported"
                )
                raise builder.error(unsupported(f"imports of {path}", instead), node)
            module = _fixed(("import", path), path, importlib.import_module(path))
            if isinstance(node, ast.Import):
                found[bound_name(alias)] = module
            elif alias.name != "*":
                if not hasattr(module.read(), alias.name):
                    raise builder.error(f"cannot import name '{alias.name}' from '{path}'", node)
                found[bound_name(alias)] = module.attribute(alias.name)
            else:
                public = getattr(module.read(), "__all__", dir(module.read()))
                found |= {
                    name: module.attribute(name)
                    for name in public
                    if name[0] != "_" and name not in names.bindings
                }
        for name, host_name in found.items():
            if name in names.bindings:
                raise builder.error(f"'{name}' is both imported and assigned; use another name for one", node)
            if name in names.used | names.used_inside:
                builder.scope.meanings[name] = self.host_meaning(
                    host_name, builder.function, builder.place_of(node)
                )


def lower(
    code: Definition | Source, arguments: dict[str, Any], residents: Residents, may_debug: bool = False
) -> Lowered:
    """`arguments` has a function or a resident variable where one is passed, and None for data."""
    source = code if isinstance(code, Source) else code.source
    assert source
    place = Place(source, source.first_line)
    builder = UnitBuilder(residents, place)
    builder.debuggable = code if may_debug else None
    if may_debug and code in _WITH_BREAKPOINTS and debugging.is_at_terminal():
        builder.stepping, builder.unit.is_debugged = Variable(STEPPING, is_global=True), True
        builder.stepping.type = BOOL | UNBOUND
        builder.note_breakpoint()
    try:
        with depth_refused(place):
            if isinstance(code, Source):
                builder.module(code)
            else:
                builder.kernel(code, list(arguments.values()))
    except InputsOutdated:  # it has a breakpoint
        return lower(code, arguments, residents, may_debug)
    data = [name for name, value in arguments.items() if value is None]
    lowered = Lowered(builder.unit, builder.guards, data, frozenset(builder.declared_global))
    seen = lowered.as_seen(residents)
    # A function may have read a name before another was found to declare it global.
    return lowered if seen == residents else lower(code, arguments, seen, may_debug)
