"""Makes a 32-bit unit of a 64-bit one. A wide number goes in its words, and in a box only to be stored or sent."""

from collections import ChainMap
from dataclasses import replace

from epy.compiler import ir
from epy.compiler.passes.checks import remove_proven_requirements
from epy.compiler.passes.rewriting import Inserter, rewrite
from epy.compiler.passes.specialise import without_types
from epy.compiler.types import COMPLEXES, DOUBLES, INT, NUMBERS, WIDE, tags_of
from epy.compiler.wide.arithmetic import Arithmetic
from epy.compiler.wide.cases import indexes_of, touches_wide
from epy.compiler.wide.words import ZERO_WORD, Words, WordVariables, WordWriter, sole_tag
from epy.machine.faults import Fault
from epy.machine.values import Tag

# The operands that these keep or pass on, whatever they are.
_KEPT = {
    ir.Build: "items",
    ir.Fill: "item",
    ir.Append: "value",
    ir.SetItem: "value",
    ir.SetField: "value",
    ir.AskHost: "arguments",
    ir.ChannelGet: "arguments",
    ir.ChannelPut: "arguments",
    ir.Send: "value",
    ir.SendReceive: "value",
    ir.Broadcast: "value",
    ir.GatherScalars: "value",
}
# These only look at a tag, or else fault for a float.
_TAKING_MARKS = (ir.Require, ir.Release, ir.HasTag, ir.HasForm, ir.HasLayout, ir.CheckLength)
_TAKING_NO_FLOAT = (
    *_KEPT,
    *(ir.GetItem, ir.Slice, ir.Subscript, ir.NewArray, ir.Rearrange, ir.Extend, ir.Reserve, ir.Receive),
)
_INTRINSICS_TAKING_NO_FLOAT = "length ordinal character move_item slice_range probe lock unlock".split()
_AT_32_BITS: dict[ir.Conversion, ir.Conversion] = {"int32": "int", "float32": "float"}
_WORD_OPERATORS = (">>", "&", "|", "^")


def _mentions(function: ir.Function) -> list[ir.Variable]:
    found = [own for node in function.nodes for own in (node.dest, *node.operands)]
    return [
        own for own in (*(p.variable for p in function.parameters), *found) if isinstance(own, ir.Variable)
    ]


def _wide_homes(function: ir.Function) -> list[ir.Variable]:
    return list(dict.fromkeys(mention.home for mention in _mentions(function) if mention.type & WIDE))


def _part_number(node: ir.Operation) -> int:
    return ir.PARTS.index(getattr(node, "part", "real"))


class _Splitter:
    def __init__(self, unit: ir.TypedUnit) -> None:
        self._unit = unit
        self._parameters = {
            function: [p.variable for p in function.parameters] for function in unit.functions
        }
        self._result = WordVariables.new("the result", is_global=True)
        # The host sends and keeps boxes.
        self._boxed = {
            *unit.residents.values(),
            *(variable.home for variable in self._parameters[unit.launch]),
        }
        self._globals = {
            home: WordVariables.new(home.name, is_global=True)
            for home, type_ in unit.globals.items()
            if type_ & WIDE and home not in self._boxed
        }

    def _writer(self, operations: list[ir.Operation], node: ir.Node | ir.Function) -> WordWriter:
        return WordWriter(self._splits, Inserter(operations, node.place))

    # Calls

    def _arguments(self, call: ir.Invoke, out: WordWriter) -> list[ir.Operand]:
        found: list[ir.Operand] = []
        for argument, parameter in zip(call.arguments, self._parameters[call.function], strict=True):
            found += [] if sole_tag(parameter.type) else [out.main(argument)]
            found += out.words(argument) if parameter.type & WIDE else []
        return found

    def _take_parameters(self, function: ir.Function, out: WordWriter) -> None:
        taken: list[ir.Variable] = []
        for parameter in self._parameters[function]:
            split = out.split_of(parameter)
            if not split or not parameter.type & WIDE:
                taken.append(parameter)
                out.note_words(parameter)
            elif tag := sole_tag(parameter.type):
                taken += split
                out.do(ir.Move(out.mark(tag)), parameter)
            else:
                taken += [parameter, *split]
        function.parameters = list(map(ir.Parameter, taken))

    def _call(self, node: ir.Invoke, out: WordWriter) -> None:
        call, dest = ir.Invoke(node.function, self._arguments(node, out), node.fork), node.dest
        if not dest or not node.function.result & WIDE:
            return out.give(dest, call)
        given = out.value(call)
        if tag := sole_tag(node.function.result):
            return out.give_words(dest, Words(given, self._result.high), tag)
        self._splits[given.home] = self._result
        out.move(dest, given.typed(node.function.result))

    def _return(self, function: ir.Function, value: ir.Operand, out: WordWriter) -> ir.Operand:
        if function is self._unit.launch or not function.result & WIDE:
            return out.boxed(value)
        low, high = out.words(value)
        out.do(ir.Move(high), self._result.high)
        if sole_tag(function.result):
            return low
        out.do(ir.Move(low), self._result.low)
        return out.main(value)

    # Other nodes

    def _in_slots(self, node: ir.N, out: WordWriter) -> ir.N:
        """With each wide operand as its instruction takes it."""
        if issubclass(type(node), _TAKING_MARKS):
            is_for_any = isinstance(node, ir.Require) and Tag.OBJECT in node.tags and Tag.FLOAT in node.tags
            return node.with_operands(
                lambda o: o if is_for_any and isinstance(o, ir.Variable) else out.main(o)
            )
        field = _KEPT.get(type(node))
        kept = getattr(node, field) if field else node.operands if isinstance(node, ir.Is) else []
        takes_no_float = isinstance(node, _TAKING_NO_FLOAT) or node.opcode in _INTRINSICS_TAKING_NO_FLOAT
        fault = Fault.LONG_INDEX if isinstance(node, ir.GetItem | ir.SetItem) else Fault.LONG_COUNT

        def in_slot(operand: ir.Operand) -> ir.Operand:
            if operand is kept or (isinstance(kept, list) and operand in kept):
                return out.boxed(operand)
            if operand.type & DOUBLES and not takes_no_float:
                raise node.place.error("this cannot take a double, as yet; convert it with np.float32()")
            return out.as_count(operand, fault)

        return node.with_operands(in_slot)

    def _operation(self, node: ir.Operation, out: WordWriter, wraps: bool) -> None:
        dest = node.dest
        match node:
            case ir.Invoke():
                self._call(node, out)
            case ir.Move(source) | ir.NumpyScalar(source):
                out.move(dest or ir.Variable(), source)
            case ir.GetElement(array) | ir.GetPart(array):
                assert dest
                low, high = words = out.split_of(dest) or WordVariables.new()
                indexes = [out.as_count(index, Fault.LONG_INDEX) for index in indexes_of(node)]
                out.do(ir.GetWords(high, array, indexes, _part_number(node)), low)
                out.give_words(dest, Words(*words), max(tags_of(dest.type)))
            case ir.SetElement(value, array) | ir.SetPart(value, array):
                indexes = [out.as_count(index, Fault.LONG_INDEX) for index in indexes_of(node)]
                out.do(ir.SetWords(*out.words(value), array, indexes, _part_number(node)))
            case ir.MakeComplex(real, imag):
                out.give(dest, ir.BoxComplex([*out.words(real), *out.words(imag)]))
            case ir.PartOf(value) if value.type & COMPLEXES:
                bits = (out.value(ir.WordOf(value, 2 * _part_number(node) + half)) for half in (0, 1))
                parts = Words(*(out.value(ir.Retag(own, Tag.INT)) for own in bits))
                out.give_words(dest or ir.Variable(), parts, Tag.FLOAT)
            case ir.Convert(to) if not touches_wide(node):
                out.give(dest, replace(node, to=_AT_32_BITS.get(to, to)))
            case _ if not (touches_wide(node) and Arithmetic(out, wraps).operation(node)):
                out.give(dest, self._in_slots(node, out))

    def _terminator(self, function: ir.Function, node: ir.Terminator, out: WordWriter) -> ir.Terminator:
        arithmetic = Arithmetic(out, function.wraps)
        match node:
            case ir.Return(value):
                return ir.Return(self._return(function, value, out))
            case ir.IsAmong(value, atoms):
                tags = tags_of(value.type & atoms)
                if tags.isdisjoint(tags_of(value.type - atoms)):
                    return ir.HasTag(out.main(value), frozenset(tags))
                assert atoms <= DOUBLES, "a test for a float32 starts with one for a double"
                return ir.Is(out.main(value), out.mark(Tag.FLOAT))
            case ir.Compare(symbol, left, right) if touches_wide(node):
                return arithmetic.compare(symbol, left, right)
            case ir.Truth(value) if touches_wide(node):
                return arithmetic.truth(value)
        return self._in_slots(node, out)

    def _after_loop_test(self, function: ir.Function, block: ir.BasicBlock) -> None:
        """A loop's test gives its variable a value, whose words are due at the start of the body."""
        end, added = block.terminator, list[ir.Operation]()
        out = self._writer(added, end)
        if isinstance(end, ir.NextInRange):
            out.note_words(end.counter.typed(INT))
        elif end.dest and out.split_of(end.dest):
            variable, end.dest = end.dest, ir.Variable().typed(end.dest.type)
            out.move(variable, end.dest)
            assert function.predecessors()[end.targets[0]] == [block]
        if added:
            end.targets[0].operations[:0] = added

    def _unbox_captures(self, out: WordWriter) -> None:
        for place, capture in enumerate(self._unit.captures):
            if out.split_of(capture):
                sent = self._unit.captures[place] = ir.Variable(capture.name, True, True).typed(capture.type)
                out.move(capture, sent)

    def run(self, function: ir.Function) -> None:
        remove_proven_requirements(function)
        own = [home for home in _wide_homes(function) if not home.is_global and home not in self._boxed]
        self._splits = ChainMap({home: WordVariables.new() for home in own}, self._globals)
        entry: list[ir.Operation] = []
        out = self._writer(entry, function)
        self._take_parameters(function, out)
        if function is self._unit.launch:
            self._unbox_captures(out)
        maybe_unbound = {
            m.home for m in _mentions(function) if m.name and Tag.UNBOUND in m.type and m.type & WIDE
        }
        for home in maybe_unbound.difference(p.home for p in self._parameters[function]).intersection(own):
            for word in self._splits[home]:
                out.do(ir.Move(ZERO_WORD), word)
        for block in function.blocks:
            operations, end, block.operations = block.operations, block.terminator, []
            for node in operations:
                self._operation(node, self._writer(block.operations, node), function.wraps)
            new = self._terminator(function, end, self._writer(block.operations, end))
            block.terminator = new.at(end.place, end.dest).to(*end.targets)
        for block in function.blocks:
            self._after_loop_test(function, block)
        function.blocks[0].operations[:0] = entry


def _is_idle(node: ir.Operation, read: set[ir.Variable]) -> bool:
    """Whether it only gives numbers that nothing reads."""
    results = [own for own in (node.dest, *node.word_results) if own]
    if any(own.is_global or own.home in read or not own.type <= NUMBERS for own in results):
        return False
    if isinstance(node, ir.BinaryOp):
        return node.counts and node.symbol in _WORD_OPERATORS
    return isinstance(node, ir.Move | ir.Retag | ir.Unbox)


def _drop_unread(function: ir.Function) -> None:
    """Most marks are never read, and nor are the words of most ints that fit."""
    while True:
        operands = (
            o
            for node in function.nodes
            for o in node.operands
            if not (o in node.word_results and node.operands.count(o) == 1)
        )
        read = {operand.home for operand in operands if isinstance(operand, ir.Variable)}
        if not rewrite(function, ir.Operation, lambda node, _: None if _is_idle(node, read) else node):  # noqa: B023
            return


def split_wide_numbers(unit: ir.TypedUnit) -> ir.Unit:
    """It uses the unit up. New constants must be made at a width of 32."""
    splitter = _Splitter(unit)
    for function in unit.functions:
        splitter.run(function)
        _drop_unread(function)
    return replace(without_types(unit), dispatcher=None)
