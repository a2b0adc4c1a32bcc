"""Writes an array expression as one nest of loops, in the kernel language."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from epy.compiler import ir
from epy.compiler.expansions.arrays.cases import form_of
from epy.compiler.numpy_rules.forms import Form
from epy.compiler.numpy_rules.ufuncs import UfuncLoop, loop_for
from epy.compiler.stdlib.numpy import reductions
from epy.compiler.types import WIDE, arrays_of, tags_of
from epy.compiler.width import is_64_bit
from epy.machine.dtypes import (
    BOOL_,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    FROM_UINT16,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
    DType,
)
from epy.machine.values import Tag

# These wrap, so they are worked out as a uint32 and then cut.
_MASKS = {UINT8: 0xFF, UINT16: 0xFFFF, FROM_UINT16: 0xFFFF}
_SIGNS = {INT8: 0x80, INT16: 0x8000}  # and these as an int
_CONVERSIONS = {BOOL_: "({} != 0)", FLOAT32: "float({})", COMPLEX64: "complex({})", COMPLEX128: "complex({})"}
_POWERS = {2: "square({0})", 3: "cube({0})", 4: "square(square({0}))"}

# The library's reductions of a whole array that need not have one, for floats or for the rest. `{}` is a generator.
_OF_FLOATS = {
    reductions.array_sum.__name__: ["return sum(({}), 0.0)"],
    reductions.mean.__name__: ["return divide(sum(({}), 0.0), float(out.size))"],
    reductions.array_max.__name__: [
        "check_filled(out.size)",
        "best = -math.inf",
        "for x in ({}): best = maximum(best, x)",
        "return best",
    ],
    reductions.array_min.__name__: [
        "check_filled(out.size)",
        "best = math.inf",
        "for x in ({}): best = minimum(best, x)",
        "return best",
    ],
}
_OF_OTHERS = {
    reductions.array_sum.__name__: ["return sum(int(x) for x in ({}))"],
    reductions.array_any.__name__: ["return any({})"],
    reductions.array_all.__name__: ["return all({})"],
}


def reductions_of(dtype: DType) -> Mapping[str, list[str]]:
    if is_64_bit() and dtype in (FLOAT32, FLOAT64, UINT64):  # whose texts make doubles
        return _OF_FLOATS if dtype is FLOAT64 else {}
    return _OF_FLOATS if dtype is FLOAT32 else {} if dtype.is_complex else _OF_OTHERS


@dataclass
class Tree:
    """A ufunc, and for each of its arguments the tree that makes it, if that is to be part of the same loops."""

    node: ir.Elementwise
    branches: list["Tree | ir.Operand"]

    @property
    def leaves(self) -> Iterator[ir.Operand]:
        for branch in self.branches:
            yield from branch.leaves if isinstance(branch, Tree) else [branch]

    @property
    def loop(self) -> UfuncLoop:
        loop = loop_for(self.node.name, list(map(known_form, self.node.arguments)))
        assert not isinstance(loop, str)
        return loop

    @property
    def ndim(self) -> int:
        return max(known_form(argument).ndim for argument in self.node.arguments)


def known_form(operand: ir.Operand) -> Form:
    form = form_of(operand)
    assert form
    return form


def nest(loops: Mapping[str, str], body: list[str]) -> list[str]:
    """`loops` has the length for each counter, outermost first."""
    headers = [
        f"{' ' * depth}for {name} in range({length}):" for depth, (name, length) in enumerate(loops.items())
    ]
    return headers + [" " * len(loops) + line for line in body]


def _cut(text: str, to: DType) -> str:
    """The low bits of an integer, for a dtype that wraps before 32."""
    if to in _SIGNS:
        return f"((int({text} & {2 * _SIGNS[to] - 1}) ^ {_SIGNS[to]}) - {_SIGNS[to]})"
    return f"int({text} & {_MASKS[to]})" if to in _MASKS else text


def _converted(text: str, source: DType | None, to: DType) -> str:
    """As `astype` does. A `source` of None is a number of any type."""
    if source is to:
        return text
    if source is UINT64 and to not in (BOOL_, FLOAT32, FLOAT64):
        text = f"with_sign({text})"
    if is_64_bit() and to in (FLOAT32, FLOAT64, INT32, INT64, UINT64):
        return f"np.{to.name}({text})"
    if to in _CONVERSIONS:
        return _CONVERSIONS[to].format(text)
    if to in _MASKS or to in _SIGNS:
        return _cut(text if source is UINT32 else f"int({text})", to)
    return f"low_bits({text})" if to is UINT32 else f"int({text})"


def _is_plain_divisor(tree: Tree, last: ir.Constant) -> bool:
    """Machine code divides by such a literal without a call."""
    is_division = tree.node.name == "divide" and tree.loop.result is FLOAT32
    return is_division and type(last.value) is float and 1e-6 < last.value < 1e6


class LoopWriter:
    def __init__(self, ndim: int) -> None:
        self.arguments: dict[str, ir.Operand] = {}  # by the name of the parameter
        self._arrays: list[str] = []
        self._before: list[str] = []  # what is worked out once
        self._counters = [f"i{axis}" for axis in range(ndim)]
        self._at = f"[{', '.join(self._counters)}]"

    def _parameter(self, operand: ir.Operand) -> str:
        for name, other in self.arguments.items():
            if (
                isinstance(other, ir.Variable)
                and isinstance(operand, ir.Variable)
                and other.home is operand.home
            ):
                return name
        self.arguments[name := f"x{len(self.arguments)}"] = operand
        self._arrays += [name] * known_form(operand).is_array
        return name

    def _number(self, operand: ir.Operand, to: DType | None) -> str:
        is_literal = isinstance(operand, ir.Constant) and type(operand.value) is int
        text = (
            f"({operand.value})"
            if isinstance(operand, ir.Constant) and is_literal
            else self._parameter(operand)
        )
        if to is None or (to is FLOAT32 and tags_of(operand.type) == {Tag.FLOAT} and not operand.type & WIDE):
            return text
        if to in _SIGNS:
            if (
                isinstance(operand, ir.Constant)
                and operand.value in range(-_SIGNS[to], _SIGNS[to])
                and is_literal
            ):
                return text
            text = f"within({text}, {-_SIGNS[to]}, {_SIGNS[to] - 1})"
        elif to in _MASKS:
            text = f"np.uint32(within({text}, 0, {_MASKS[to]}))"
        else:
            text = f"np.uint32({text})" if to is UINT32 else _converted(text, None, to)
        if is_literal and to not in _MASKS | _SIGNS:
            return text
        self._before.append(f"{(name := f's{len(self._before)}')} = {text}")
        return name

    def _operand(self, branch: Tree | ir.Operand, to: DType | None) -> str:
        if not isinstance(branch, Tree) and not known_form(branch).ndim:
            return self._number(branch, to)
        text, dtype = self.element(branch)
        if to is None:
            return text
        return f"np.uint32({text})" if to in _MASKS else _converted(text, dtype, to)

    def element(self, tree: Tree | ir.Operand) -> tuple[str, DType]:
        if not isinstance(tree, Tree):
            return self._parameter(tree) + self._at, known_form(tree).dtype
        loop, last = tree.loop, tree.branches[-1]
        expression, branches = loop.expression, tree.branches
        exponent = last.value if tree.node.name == "power" and isinstance(last, ir.Constant) else None
        if exponent in ((2,) if loop.result in _SIGNS else _POWERS) or exponent == 0.5:
            root = loop_for("sqrt", [Form(loop.result, 0)])
            assert not isinstance(root, str)
            expression, branches = _POWERS.get(exponent or 0, root.expression), branches[:1]
        operands = [
            repr(float(last.value))
            if branch is last and isinstance(last, ir.Constant) and _is_plain_divisor(tree, last)
            else self._operand(branch, to)
            for branch, to in zip(branches, loop.operands, strict=False)
        ]
        text = f"({expression.format(*operands)})"
        return _cut(text, loop.result), loop.result

    def _function(self, leading: str, lines: list[str]) -> str:
        return "\n ".join(
            [f"def array_expression({leading}{', '.join(self.arguments)}):", *self._before, *lines]
        )

    def _stretched(self, like: str) -> list[str]:
        def way(operand: ir.Operand) -> str:
            is_vector = all(not array.strided and array.ndim == 1 for array in arrays_of(operand.type))
            return "stretch_vector" if is_vector and len(self._counters) == 1 else "stretch"

        return [f"{name} = core.{way(self.arguments[name])}({name}, {like})" for name in self._arrays]

    def _nest(self, strided: bool, body: list[str]) -> list[str]:
        length = "core.strided_dimension(out, {})" if strided else "out.shape[{}]"
        lengths = [
            length.format(axis) if axis or strided else "len(out)" for axis in range(len(self._counters))
        ]
        return nest(dict(zip(self._counters, lengths, strict=True)), body)

    def giving(self, tree: Tree) -> str:
        """A function of the result's dtype and the `arguments`. It gives a new array, or a number."""
        text, _ = self.element(tree)
        if not self._counters:
            return self._function("dtype, ", [f"return {text}"])
        made = f"out = core.new_broadcast(dtype, {', '.join(self._arrays)})"
        loops = self._nest(False, [f"out{self._at} = {text}"])
        return self._function("dtype, ", [made, *self._stretched("out"), *loops, "return out"])

    def reducing(self, tree: Tree, name: str) -> str:
        """A function of the `arguments` that gives what the library's one of that name would make of the tree."""
        text, dtype = self.element(tree)
        loops = (f"for {counter} in range(out.shape[{axis}])" for axis, counter in enumerate(self._counters))
        lines = [
            line.format(f"{text} {' '.join(loops)}") if "{}" in line else line
            for line in reductions_of(dtype)[name]
        ]
        shape = f"out = core.common_shape({', '.join(self._arrays)})"
        return self._function("", [shape, *self._stretched("out"), *lines])

    def assigning(self, target: Form, value: Tree | ir.Operand, mask: Tree | ir.Operand | None) -> str:
        """A function of the target and the `arguments`. It reads all that it needs before it changes that."""
        body = self._stores(target, value, mask, "target")
        if not self._arrays:
            return self._function("out, ", self._nest(target.strided, body))
        buffered = f"out = core.unshared(target, {', '.join(self._arrays)})"
        loops = self._nest(target.strided, body)
        back = ["core.copy_back(target, out)"]
        if target.dtype is COMPLEX128:  # too wide for that instruction
            copying = self._nest(target.strided, [f"target{self._at} = out{self._at}"])
            back = ["if out is target: return", *copying]
        return self._function("target, ", [*self._stretched("target"), buffered, *loops, *back])

    def _stores(
        self, target: Form, value: Tree | ir.Operand, mask: Tree | ir.Operand | None, old: str
    ) -> list[str]:
        """Those of one element. Where the mask is false, it is taken from the array `old`."""
        if isinstance(value, Tree) or ((form := form_of(value)) and form.ndim):
            text = _converted(*self.element(value), target.dtype)
        else:
            self.arguments[text := "value"] = value
        body = [f"out{self._at} = {text}"]
        if mask:
            body = [f"if {self.element(mask)[0]}: {body[0]}", f"else: out{self._at} = {old}{self._at}"]
        return body
