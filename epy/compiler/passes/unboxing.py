"""Keeps complex numbers off the heap: a variable that may hold one gets two more, for the parts.

The variable itself then holds a marker, if it may hold anything else. Arguments and results go in parts too. An object
is made only where one is stored, sent or shown. With `bits=64` there are no markers, so a mixed variable stays whole.
"""

from typing import NamedTuple

from epy.compiler import ir
from epy.compiler.passes.rewriting import Inserter
from epy.compiler.types import (
    COMPLEX,
    COMPLEXES,
    DOUBLE,
    FLOAT,
    NONE,
    NOTHING,
    NUMBER_ATOMS,
    UNBOUND,
    Type,
    only,
)
from epy.compiler.width import is_64_bit
from epy.machine.values import Tag

_COMPLEX = only(COMPLEX)


class _Split(NamedTuple):
    real: ir.Variable
    imag: ir.Variable
    is_marked: bool


def _part_type() -> Type:
    return only(DOUBLE) if is_64_bit() else FLOAT


def _is_complex(type_: Type) -> bool:
    return bool(type_) and type_ <= COMPLEXES


def _marked(type_: Type) -> Type:
    return type_ - _COMPLEX | ir.MARKER.type if COMPLEX in type_ else type_


def _splits(function: ir.Function, is_launch: bool) -> dict[ir.Variable, _Split]:
    parameters = [parameter.variable for parameter in function.parameters]
    types: ir.Types = {}
    for mention in (*parameters, *(m for node in function.nodes for m in (node.dest, *node.operands))):
        if isinstance(mention, ir.Variable) and not mention.is_global:
            types[mention.home] = types.get(mention.home, frozenset()) | mention.type
    # The host sends objects, and a loop's test has nowhere to take one apart.
    whole = {
        own.home for own in (*parameters * is_launch, *(b.terminator.dest for b in function.blocks)) if own
    }
    part, others = _part_type(), NOTHING if is_64_bit() else NUMBER_ATOMS | NONE
    return {
        home: _Split(ir.Variable().typed(part), ir.Variable().typed(part), not _is_complex(type_))
        for home, type_ in types.items()
        if type_ & COMPLEXES and type_ <= others | COMPLEXES and home not in whole
    }


class _Unboxer:
    def __init__(self, unit: ir.TypedUnit) -> None:
        self._splits = {function: _splits(function, function is unit.launch) for function in unit.functions}
        self._giving_parts = {function for function in unit.functions[1:] if _is_complex(function.result)}
        self._parameters = {
            function: [p.variable for p in function.parameters] for function in unit.functions
        }
        self._imag_result = ir.Variable("the result's imaginary part", is_global=True).typed(_part_type())
        if self._giving_parts:
            unit.globals[self._imag_result.home] = _part_type()

    def _split_of(self, operand: ir.Operand | None) -> _Split | None:
        return self._own.get(operand.home) if isinstance(operand, ir.Variable) else None

    def _marker(self, value: ir.Operand, before: Inserter) -> ir.Operand:
        if not value.type & COMPLEXES or _is_complex(value.type):
            return ir.MARKER if value.type & COMPLEXES else value
        if isinstance(value, ir.Variable) and self._split_of(value):
            return value.typed(_marked(value.type))
        return before.value(ir.MarkComplex(value), _marked(value.type))

    def _part(self, value: ir.Operand, part: ir.PartName, before: Inserter) -> ir.Operand:
        if not value.type & COMPLEXES:
            return ir.Constant(0.0)
        split = self._split_of(value)
        return split[ir.PARTS.index(part)] if split else before.value(ir.PartOf(value, part), _part_type())  # type: ignore[return-value]

    def _whole(self, value: ir.Operand, before: Inserter) -> ir.Operand:
        if not value.type & COMPLEXES or not (split := self._split_of(value)):
            return value
        return before.value(ir.MakeComplex(split.real, split.imag, self._marker(value, before)), value.type)

    def _in_parts(self, value: ir.Operand, like: _Split, before: Inserter) -> list[ir.Operand]:
        marker = [self._marker(value, before)] if like.is_marked else []
        return [*(self._part(value, part, before) for part in ir.PARTS), *marker]

    @staticmethod
    def _variables(variable: ir.Variable, split: _Split) -> list[ir.Variable]:
        return [split.real, split.imag, *[variable.typed(_marked(variable.type))] * split.is_marked]

    def _assign(self, dest: ir.Variable, real: ir.Operand, imag: ir.Operand, before: Inserter) -> None:
        if split := self._split_of(dest):
            for variable, source in zip(self._variables(dest, split), (real, imag, ir.MARKER), strict=False):
                before.do(ir.Move(source), variable)
        else:
            before.do(ir.MakeComplex(real, imag), dest)

    def _unpack(self, dest: ir.Variable, split: _Split, value: ir.Operand, before: Inserter) -> None:
        for variable, source in zip(
            self._variables(dest, split), self._in_parts(value, split, before), strict=True
        ):
            before.do(ir.Move(source), variable)

    def _arguments(self, call: ir.Invoke, before: Inserter) -> list[ir.Operand]:
        found: list[ir.Operand] = []
        for argument, parameter in zip(call.arguments, self._parameters[call.function], strict=True):
            split = self._splits[call.function].get(parameter.home)
            found += self._in_parts(argument, split, before) if split else [self._whole(argument, before)]
        return found

    def _operation(self, node: ir.Operation, before: Inserter) -> None:
        dest, split = node.dest, self._split_of(node.dest)
        match node:
            case ir.MakeComplex(real, imag) if dest:
                return self._assign(dest, real, imag, before)
            case ir.PartOf(value, part) if self._split_of(value) and dest and split:
                return self._unpack(dest, split, self._part(value, part, before), before)
            case ir.PartOf(value, part) if self._split_of(value):
                return before.do(ir.Move(self._part(value, part, before)), dest)
            case ir.Move(source) | ir.NumpyScalar(source) if dest and split:
                return self._unpack(dest, split, source, before)
            case ir.Release(variable) if self._split_of(variable):
                return None
            case ir.Require(value, tags) if Tag.OBJECT in tags and self._split_of(value):
                return before.do(
                    ir.Require(self._marker(value, before), _for_marked(tags), node.fault, node.subject)
                )
            case ir.Invoke(function):
                node = ir.Invoke(function, self._arguments(node, before), node.fork)
                if dest and function in self._giving_parts:
                    return self._assign(dest, before.value(node, _part_type()), self._imag_result, before)
            case _:
                node = node.with_operands(lambda operand: self._whole(operand, before))
        if dest and split:
            self._unpack(dest, split, before.value(node, dest.type), before)
        else:
            before.do(node, dest)

    def _terminator(self, function: ir.Function, node: ir.Terminator, before: Inserter) -> ir.Terminator:
        match node:
            case ir.Return(value) if function in self._giving_parts:
                before.do(ir.Move(self._part(value, "imag", before)), self._imag_result)
                return ir.Return(self._part(value, "real", before)).at(node.place)
            case ir.HasTag(value, tags) if self._split_of(value):
                return (
                    ir.HasTag(self._marker(value, before), _for_marked(tags)).at(node.place).to(*node.targets)
                )
        return node.with_operands(lambda operand: self._whole(operand, before))

    def _declared(self, types: ir.Types) -> ir.Types:
        declared = {variable: type_ for variable, type_ in types.items() if variable not in self._own}
        for variable in types.keys() & self._own.keys():
            if not types[variable] & UNBOUND:
                own = self._variables(variable.typed(types[variable]), self._own[variable])
                declared |= {each.home: each.type for each in own}
        return declared

    def run(self, function: ir.Function) -> None:
        self._own = self._splits[function]
        function.parameters = [
            ir.Parameter(own)
            for whole in self._parameters[function]
            for own in (self._variables(whole, self._own[whole.home]) if whole.home in self._own else [whole])
        ]
        for block in function.blocks:
            *nodes, end = block.nodes
            block.operations = []
            for node in nodes:
                assert isinstance(node, ir.Operation)
                self._operation(node, Inserter(block.operations, node.place))
            block.terminator = self._terminator(
                function, block.terminator, Inserter(block.operations, end.place)
            )
            block.types = block.types and self._declared(block.types)
        if function in self._giving_parts:
            function.result = _part_type()


def _for_marked(tags: frozenset[Tag]) -> frozenset[Tag]:
    return tags | {Tag.FUNCTION} if Tag.OBJECT in tags else tags - {Tag.FUNCTION}


def unbox_complexes(unit: ir.TypedUnit) -> None:
    if any(COMPLEXES & node.dest.type for node in unit.nodes if node.dest) or any(
        COMPLEXES & variable.type for variable in unit.inputs
    ):
        unboxer = _Unboxer(unit)
        for function in unit.functions:
            unboxer.run(function)
