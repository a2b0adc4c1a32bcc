"""Where the words of a wide number lie, and how a value gets into them and out again.

A variable that may hold a wide number gets two more, for its words. While it holds one, the variable itself has a mark
with that number's tag, so tests of tags need no change. While it holds any int, the words hold that too.
"""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from epy.compiler import ir
from epy.compiler.inference.wide import SINGLES
from epy.compiler.passes.rewriting import Inserter
from epy.compiler.types import (
    BOX,
    COMPLEXES,
    DOUBLES,
    LONGS,
    NOTHING,
    ULONG,
    WIDE,
    Type,
    only,
    tag_of,
    tags_of,
)
from epy.machine.faults import Fault
from epy.machine.values import DOUBLE_MARK, Tag, as_float32, as_int32

ZERO_WORD = ir.Constant(0)
INT_TAGS = frozenset([Tag.BOOL, Tag.INT])


class Words(NamedTuple):
    low: ir.Operand
    high: ir.Operand


class WordVariables(NamedTuple):
    low: ir.Variable
    high: ir.Variable

    @classmethod
    def new(cls, name: str = "", is_global: bool = False) -> "WordVariables":
        names = [f"the {half} word of {name}" if is_global else "" for half in ("lower", "upper")]
        return cls(*(ir.Variable(own, is_global) for own in names))


def words_of_number(number: float) -> Words:
    bits = struct.unpack("<q", struct.pack("<d", number))[0] if isinstance(number, float) else int(number)
    return Words(ir.Constant(as_int32(bits)), ir.Constant(as_int32(bits >> 32)))


def sole_tag(type_: Type) -> Tag | None:
    """For a type that needs no mark, since its words say all."""
    tags = tags_of(type_)
    return tags.pop() if type_ & WIDE and len(tags) == 1 and not type_ & SINGLES else None


def as_single(number: float) -> ir.Constant:
    return ir.Constant(float(as_float32(number)[0]))


class WordWriter:
    """Adds untyped operations. It reads the types that the operands had before they were split."""

    def __init__(self, splits: Mapping[ir.Variable, WordVariables], before: Inserter) -> None:
        self._splits = splits
        self.do = before.do
        self._before = before

    def value(self, operation: ir.Operation) -> ir.Variable:
        return self._before.value(operation, NOTHING)

    def bitwise(self, symbol: str, left: ir.Operand, right: ir.Operand) -> ir.Variable:
        return self.value(ir.BinaryOp(symbol, left, right, counts=True))

    def split_of(self, operand: ir.Operand | None) -> WordVariables | None:
        return self._splits.get(operand.home) if isinstance(operand, ir.Variable) else None

    def mark(self, tag: Tag) -> ir.Operand:
        bits = ir.Constant(DOUBLE_MARK)
        return bits if tag is Tag.INT else self.value(ir.Retag(bits, tag))

    # Reading

    def _unboxed(self, value: ir.Operand, into: WordVariables, mark: ir.Variable) -> None:
        marks = only(*map(tag_of, value.type & WIDE), *[BOX] * bool(value.type & COMPLEXES))
        self.do(ir.Unbox(*into, value, marks), mark)

    def main(self, operand: ir.Operand) -> ir.Operand:
        """The value, or its mark."""
        if not operand.type & WIDE or self.split_of(operand):
            return operand
        if tag := sole_tag(operand.type):
            return self.mark(tag)
        self._unboxed(operand, WordVariables.new(), mark := ir.Variable())
        return mark

    def words(self, operand: ir.Operand) -> Words:
        """They mean nothing unless it is a wide number or an integer."""
        tags = tags_of(operand.type)
        if isinstance(operand, ir.Constant) and (operand.type & WIDE or tags <= INT_TAGS | {Tag.UINT}):
            return words_of_number(operand.value)
        if operand.type & WIDE and (split := self.split_of(operand)):
            return Words(*split)
        if not operand.type & WIDE:
            if tags == {Tag.INT}:
                return Words(operand, self.bitwise(">>", operand, ir.Constant(31)))
            if tags <= {Tag.BOOL, Tag.UINT}:
                return Words(self.value(ir.Retag(operand, Tag.INT)), ZERO_WORD)
            if not tags & INT_TAGS:
                return Words(ZERO_WORD, ZERO_WORD)
        self._unboxed(operand, own := WordVariables.new(), ir.Variable())
        return Words(*own)

    def boxed(self, operand: ir.Operand) -> ir.Operand:
        """In one slot. An int that fits needs no box."""
        if not operand.type & WIDE or (isinstance(operand, ir.Variable) and not self.split_of(operand)):
            return operand
        tags = frozenset(tags_of(operand.type & WIDE))
        sure = tags - {Tag.INT} - ({Tag.FLOAT} if operand.type & SINGLES else set())
        tag = sole_tag(operand.type)
        return self.value(ir.Box(self.mark(tag) if tag else operand, *self.words(operand), tags, sure))

    def as_count(self, operand: ir.Operand, fault: Fault) -> ir.Operand:
        """For an instruction that takes an int. Any float is as wrong there as a double's mark."""
        if not operand.type & (LONGS | {ULONG}):
            return self.main(operand)
        if sole_tag(operand.type):
            return self.value(ir.Narrow(*self.words(operand), Tag.INT, fault))
        return self.boxed(operand)

    # Writing

    def call(self, routine: str, *arguments: Words, into: WordVariables | None = None) -> Words:
        low, high = into or WordVariables.new()
        words = [word for argument in arguments for word in argument]
        self.do(ir.WideCall(high, routine, words), low)
        return Words(low, high)

    def _fill(self, split: WordVariables, words: Words) -> None:
        for variable, word in zip(split, words, strict=True):
            if word is not variable:
                self.do(ir.Move(word), variable)

    def give_parts(self, dest: ir.Variable, main: ir.Operand, words: Words) -> None:
        split = self.split_of(dest)
        assert split
        self._fill(split, words)
        self.do(ir.Move(main), dest)

    def give_words(self, dest: ir.Variable, words: Words, tag: Tag) -> None:
        """`dest` becomes the wide number that has them."""
        if self.split_of(dest):
            return self.give_parts(dest, self.mark(tag), words)
        tags = frozenset([tag])
        self.do(ir.Box(self.mark(tag), *words, tags, tags - {Tag.INT}), dest)

    def give(self, dest: ir.Variable | None, operation: ir.Operation) -> None:
        """For an operation whose result lies in one slot."""
        split = self.split_of(dest)
        if not dest or not split:
            return self.do(operation, dest)
        if dest.type & WIDE:
            return self._unboxed(self.value(operation).typed(dest.type), split, dest)
        self.do(operation, dest)
        self.note_words(dest)

    def note_words(self, variable: ir.Variable) -> None:
        """Once it has been given a value that is not wide."""
        if split := self.split_of(variable):
            self._fill(split, self.words(variable))

    def move(self, dest: ir.Variable, source: ir.Operand) -> None:
        is_in_a_slot = isinstance(source, ir.Variable) and not self.split_of(source)
        if not self.split_of(dest):
            self.do(ir.Move(self.boxed(source)), dest)
        elif is_in_a_slot and source.type & WIDE:
            self.give(dest.typed(source.type), ir.Move(source))
        else:
            tag = sole_tag(source.type)
            self.give_parts(dest, self.mark(tag) if tag else source, self.words(source))


def is_double(operand: ir.Operand) -> bool:
    return bool(operand.type & DOUBLES)
