"""Random programs in the kernel language, and CPython with a core's number widths to run them."""

import ast
import math
import operator

import numpy as np

NUMBERS = ["a", "b", "x", "y"]
INTS = ["i", "j", "n"]
LISTS = ["p", "q"]
SMALL = ["0", "0", "1", "2", "3", "-1", "7", "8"]


class Writer:
    """Mostly keeps to sensible types, so that programs get somewhere before they fault."""

    def __init__(self, random):
        self.random = random
        self.functions = []

    def pick(self, *makers):
        return self.random.choice(makers)()

    def one_of(self, options):
        return self.random.choice(options)

    def integer(self, depth=2):
        if depth == 0:
            return self.one_of(INTS)
        inner = depth - 1
        return self.pick(
            lambda: self.one_of(INTS),
            lambda: (
                f"({self.integer(inner)} {self.one_of('+ - * & | ^'.split())} {self.integer_or_literal(inner)})"
            ),
            lambda: f"({self.integer(inner)} {self.one_of('// % >> << **'.split())} {self.one_of('1238')})",
            lambda: f"({self.one_of(SMALL)} {self.one_of('+ - *'.split())} {self.integer(inner)})",
            lambda: f"({self.one_of('-~+')}{self.integer(inner)})",
            lambda: f"len({self.sequence(inner)})",
            lambda: f"int({self.number(0)})",
            lambda: f"({self.comparison(inner)})",
        )

    def integer_or_literal(self, depth):
        return self.pick(lambda: self.one_of(SMALL), lambda: self.integer(depth))

    def number_or_literal(self, depth):
        return self.pick(
            lambda: self.one_of([*SMALL, "0.5", "-2.25", "0.0", "True"]), lambda: self.number(depth)
        )

    def element(self):
        return self.pick(
            lambda: f"{self.one_of(LISTS)}[{self.one_of(['0', '-1'])}]",
            lambda: f"{(name := self.one_of(LISTS))}[{self.integer(0)} % len({name})]",
            lambda: f"m[{self.one_of(['0', '-1'])}][{self.one_of(['0', '-1'])}]",
        )

    def number(self, depth=2):
        if depth == 0:
            return self.one_of(NUMBERS + INTS)
        inner = depth - 1
        return self.pick(
            lambda: self.number(0),
            lambda: self.integer(inner),
            self.element,
            lambda: f"({self.number(inner)} {self.one_of('+-*+-*/%')} {self.number_or_literal(inner)})",
            lambda: (
                f"({self.number(inner)} {self.one_of(['//', '/', '%'])} {self.one_of(['2', '-3', '0.5'])})"
            ),
            lambda: f"({self.number(inner)} if {self.condition(inner)} else {self.number_or_literal(inner)})",
            lambda: f"({self.number(inner)} {self.one_of(['and', 'or'])} {self.number_or_literal(inner)})",
            lambda: f"{self.one_of(['min', 'max'])}({self.number(inner)}, {self.number_or_literal(inner)})",
            lambda: f"{self.one_of(['abs', 'float', '-'])}({self.number(inner)})",
            lambda: f"{self.one_of(['min', 'max'])}({self.sequence(inner)})",
            lambda: f"sum({self.sequence(inner)}[:16])",  # longer ones are not added in order
            lambda: self.call(inner),
        )

    def call(self, depth):
        if not self.functions:
            return self.number(depth)
        arguments = [self.number_or_literal(depth), self.number(0), self.sequence(depth), self.one_of(LISTS)]
        return f"{self.one_of(self.functions)}({', '.join(arguments)}, m, d - 1)"

    def comparison(self, depth):
        chain = [self.number(depth)]
        for _ in range(self.one_of([1, 1, 2])):
            chain += [self.one_of("< <= > >= == !=".split()), self.number_or_literal(depth)]
        return " ".join(chain)

    def condition(self, depth=1):
        return self.pick(
            lambda: self.comparison(depth),
            lambda: self.number(depth),
            lambda: f"not {self.number(depth)}",
            lambda: f"({self.comparison(0)} {self.one_of(['and', 'or'])} {self.comparison(0)})",
            lambda: f"{self.one_of(LISTS)} {self.one_of(['==', '<', 'is', 'is not'])} {self.sequence(0)}",
            lambda: f"{self.number(0)} in {self.sequence(depth)}",
        )

    def sequence(self, depth=1):
        if depth == 0:
            return self.one_of([*LISTS, "m[0]", "m[-1]"])
        inner = depth - 1
        return self.pick(
            lambda: self.sequence(0),
            lambda: f"[{self.number_or_literal(inner)}, {self.number_or_literal(inner)}]",
            lambda: f"([{self.number_or_literal(inner)}] * {self.one_of(['1', '3', '20'])})",
            lambda: f"({self.sequence(inner)} + {self.sequence(inner)})[:30]",
            lambda: f"{self.sequence(inner)}[{self.one_of(['::-1', ':3', '-2:', '::2'])}]",
            lambda: f"[{self.number(1)} for {self.one_of('ax')} in {self.sequence(inner)}]",
            lambda: f"sorted({self.sequence(inner)})",
        )

    def simple(self):
        return self.pick(
            lambda: f"{self.one_of(NUMBERS)} = {self.number_or_literal(2)}",
            lambda: f"{self.one_of(NUMBERS)} {self.one_of('+-*')}= {self.number_or_literal(1)}",
            lambda: f"{self.one_of(INTS)} = {self.integer_or_literal(2)}",
            lambda: f"{self.one_of(LISTS)} = {self.sequence(2)}",
            lambda: f"{self.element()} {self.one_of(['=', '=', '+='])} {self.number_or_literal(1)}",
            lambda: f"m[{self.one_of(['0', '-1'])}] = {self.sequence()}",
            lambda: f"{self.sequence(0)}.append({self.number_or_literal(1)})",
            lambda: f"{self.one_of(LISTS)}.insert({self.integer(0)}, {self.sequence(0)}.pop())",
            lambda: f"m = [{self.sequence()}, {self.sequence()}]",
            lambda: f"a, x, p, q = {self.number(1)}, a, q, {self.sequence()}",
            lambda: f"y, b = pair = ({self.number(1)}, {self.number_or_literal(0)})",
            lambda: f"{self.one_of(NUMBERS)} = {self.call(1)}",
        )

    def block(self, depth, in_loop=False):
        lines = []
        for _ in range(self.random.randint(1, 4)):
            kind = self.one_of(["simple"] * 3 + ["if", "for", "while"] * bool(depth) + ["leave"] * in_loop)
            if kind == "simple":
                lines.append(self.simple())
            elif kind == "leave":
                lines += [f"if {self.condition()}:", f"    {self.one_of(['break', 'continue', 'return x'])}"]
            else:
                lines += self.header(kind, f"w{depth}")
                lines += [f"    {line}" for line in self.block(depth - 1, in_loop or kind != "if")]
                if self.random.random() < 0.3:
                    lines += ["else:", *(f"    {line}" for line in self.block(depth - 1, in_loop))]
        return lines

    def header(self, kind, counter):
        if kind == "if":
            return [f"if {self.condition(2)}:"]
        if kind == "while":
            return [f"{counter} = 0", f"while {counter} < 3 and ({self.condition()}):", f"    {counter} += 1"]
        return [
            self.pick(
                lambda: f"for {self.one_of(INTS)} in range({self.one_of(['3', 'n % 4', '2, -3, -2'])}):",
                lambda: f"for {self.one_of(NUMBERS)} in {self.sequence()}[:3]:",
                lambda: f"for i, x in enumerate({self.sequence()}[:3]):",
            )
        ]

    def function(self, name, start, result, depth):
        body = [*start, "x, y, i, j, n = 0, 1.5, 0, 2, 5", *self.block(depth), f"return {result}"]
        return "\n".join([f"def {name}(a, b, p, q, m, d):", *(f"    {line}" for line in body)])

    def program(self):
        """Its last function takes two numbers, two lists, a list of lists, and the depth that calls may reach."""
        self.functions = ["f", "g"][: self.random.randint(0, 2)]
        helpers = [self.function(name, ["if d < 0: return a"], self.number(1), 1) for name in self.functions]
        return "\n".join([*helpers, self.function("main", [], "a, b, x, y, i, j, n, p, q, m", 2)])


class TooBig(BaseException):
    """The program needs more memory or time than the test gives it."""


def narrow(value):
    if isinstance(value, float):
        with np.errstate(all="ignore"):
            value = float(np.float32(value))
        return value * 0 if abs(value) < 2**-126 else value
    if isinstance(value, int) and not -(2**31) <= value < 2**31:
        raise OverflowError
    if isinstance(value, list) and len(value) > 70:
        raise TooBig
    return value


def _apply(name, a, b):
    if isinstance(a, float) or isinstance(b, float) or name == "truediv":
        a, b = narrow(float(a)), narrow(float(b))
        if name == "floordiv":
            with np.errstate(all="ignore"):
                return narrow(float(np.float32(a) // np.float32(b)))
    result = narrow(getattr(operator, name)(a, b))
    if isinstance(result, float) and math.isnan(result):
        raise TooBig  # CPython compares NaNs in lists by identity, and sorts them as it happens to
    return result


def _sum(items):
    total = 0
    for item in items:
        total = _apply("add", total, item)
    return total


_NAMES = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift", ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor",
}  # fmt: skip


class _Narrowing(ast.NodeTransformer):
    def _call(self, node, name, *args):
        return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), list(args), []), node)

    def visit_BinOp(self, node):
        self.generic_visit(node)
        return self._call(node, "_apply", ast.Constant(_NAMES[type(node.op)]), node.left, node.right)

    def visit_UnaryOp(self, node):
        return self._call(node, "narrow", self.generic_visit(node))

    visit_Call = visit_UnaryOp

    def visit_AugAssign(self, node):
        # The old value meets the new one through this object, so the order of evaluation stays Python's own.
        self.generic_visit(node)
        node.value = self._call(node, "_Operand", ast.Constant(_NAMES[type(node.op)]), node.value)
        node.op = ast.MatMult()
        return node


class _Operand:
    def __init__(self, name, value):
        self.name, self.value = name, value

    def __rmatmul__(self, old):
        return _apply(self.name, old, self.value)


def with_core_numbers(text, filename):
    """The program's last function under CPython, with every result cut to 32 bits as the docs describe."""
    tree = ast.fix_missing_locations(_Narrowing().visit(ast.parse(text)))
    names = {"_apply": _apply, "narrow": narrow, "_Operand": _Operand, "sum": _sum}
    exec(compile(tree, filename, "exec"), names)
    return names["main"]
