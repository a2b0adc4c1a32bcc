"""Makes kernels full of loops at random, and runs them under CPython with a core's numbers."""

import ast
import copy
import inspect
import math
import operator

import numpy as np

SIZE = 9
BIG = np.uint32(3_000_000_019)
INTS = [0, 1, 2, 3, 5, 7, 10, -1, -3, 255, 1000, 46341, 65537, 2**30, 2**31 - 1, -(2**31)]
FLOATS = [0.0, 0.5, 1.5, -2.25, 3.0, 0.1, -0.0, 1e30, 1e-30, 3e9]
ODD_FLOATS = [math.inf, -math.inf, math.nan, 1.5e-38, 1.6e-38]
CONTAINERS = ["ints", "reals", "zeros", "words", "singles", "octets", "grid", "rows", "alias", "grown"]
PARAMETERS = "n, m, p, q, x, y, ints, reals, words, singles, octets, grid, rows, pairs"


def clamp(v, low, high):
    if v < low:
        return low
    return high if v > high else v


def total(items, count):
    t = 0
    for at in range(count):
        t += items[at]
    return t


def turned(a, b):
    if a & 1:
        return b, a ^ 5
    return a >> 1, b


def blend(a, b, c):
    d = a * 0.5 - b
    e = d * d + c if d > b else d - c
    return e * a + d * b - (c & 3)


def fan(items, depth):
    t = 1
    for at in range(depth):
        t ^= items[at] if at & 1 else fan(items, at)
    return t


def checked(v):
    if v == 7:
        raise ValueError("seven")
    return v


def listed(a, b):
    items = [a >> 1, b]
    return items[1] ^ 3, items[0]


HELPERS = (listed, checked, clamp, total, turned, blend, fan)


class Maker:
    """The kernel keeps its state in the resident variable `seen`, so that a fault leaves it to be looked at."""

    OPTIONS = ({}, {}, {}, {"overflow": "wrap"}, {"spill": True})

    def __init__(self, random):
        self.random = random
        self.counters = []
        self.options = random.choice(self.OPTIONS)
        self.is_wild = random.random() < 0.35  # with numbers and indexes that are likely to fault

    def pick(self, *choices):
        chosen = self.random.choice(choices)
        return chosen() if callable(chosen) else chosen

    def index(self):
        near = self.pick(*self.counters, *self.counters[-1:] * 3, "0", "2", "m")
        other = self.pick(*self.counters, "m", "1")
        ways = [near] * 6 + [f"{near} + 1", f"{near} - 1", f"{near} - {other}", f"n - 1 - {near}", f"~{near}"]
        ways += [f"far + {near} - far", f"n - {other} + {near} - 2"]
        ways += [lambda: f"({self.int(1)}) % {SIZE}", lambda: f"({self.int(1)}) & 7", f"{near} // 2"]
        return self.pick(*ways, *[f"{near} * m + {other}", f"2 * {near}", "p", f"-{near}"] * self.is_wild)

    def int_place(self):
        name = self.pick("ints", "ints", "words", "alias", "rows")
        return f"{name}[{self.index()}]" + (f"[{self.index()}]" if name == "rows" else "")

    def float_place(self):
        name = self.pick("reals", "singles", "zeros", "grid", "view")
        return f"{name}[{self.index()}{f', {self.index()}' if name == 'grid' else ''}]"

    def int(self, depth=2):
        if depth <= 0 or self.random.random() < 0.2:
            literal = f"({self.pick(*INTS[: 16 if self.is_wild else 9])})"
            return self.pick(
                *self.counters, "p", "q", "m", literal, literal, self.int_place if depth >= 0 else "n"
            )
        a, b = self.int(depth - 1), self.int(depth - 1)
        if not any(map(str.isalpha, a.replace("abs", ""))):
            a = "q"  # the compiler works out literals with CPython's own ints
        divisor = self.pick("3", "7", "10", "16", "1000", "100003", f"({b} % 5 + 1)", *[b] * self.is_wild)
        count = self.pick("1", "3", "31", f"({b} & 15)", *[b] * self.is_wild)
        return self.pick(
            *(f"({a} {symbol} {b})" for symbol in "++--*&|^"),
            *(f"({a} {symbol} {divisor})" for symbol in ("//", "%", "%")),
            f"({a} >> {count})",
            f"({a} << {count if self.is_wild else 2})",
            *(f"{name}({a})" for name in ("-", "~", "abs")),
            f"{self.pick('min', 'max')}({a}, {b})",
            self.pick(f"clamp({a}, -9, 99)", f"checked({a})"),
            self.pick(f"({a}) ** 2", f"({a}) ** 3", f"2 ** ({a} & 31)", f"(-1) ** ({a} & 7)"),
            lambda: f"({a} if {self.test(depth - 1)} else {b})",
            lambda: f"{self.pick('int', 'math.floor', 'math.ceil', 'round')}({self.float(depth - 1)})",
            lambda: self.pick(
                "len(ints)", "len(grown)", "grid.shape[1]", "total(ints, m)", f"octets[{self.index()}]"
            ),
        )

    def float(self, depth=2):
        if depth <= 0 or self.random.random() < 0.2:
            return self.pick(
                "x", "y", f"({self.pick(*FLOATS[: 10 if self.is_wild else 6])})", self.float_place
            )
        a = self.float(depth - 1)
        b = self.pick(
            lambda: self.float(depth - 1), lambda: self.float(depth - 1), lambda: self.int(depth - 1)
        )
        return self.pick(
            *(f"({a} {symbol} {b})" for symbol in "++--**"),
            f"({a} / {b if self.is_wild else 3.0})",
            f"math.sqrt({a if self.is_wild else f'abs({a})'})",
            *(f"{name}({a})" for name in ("-", "abs")),
            f"float({b})",
            f"{self.pick('min', 'max')}({a}, {self.float(depth - 1)})",
            "total(zeros, m)",
        )

    def test(self, depth=1):
        symbol = self.pick("<", "<=", ">", ">=", "==", "!=")
        return self.pick(
            lambda: f"{self.int(depth)} {symbol} {self.int(depth)}",
            lambda: f"{self.int(depth)} {symbol} {self.int(0)}",
            lambda: f"{self.float(depth)} {symbol} {self.float(depth)}",
            lambda: f"{self.float(depth)} {symbol} {self.int(0)}",
            lambda: self.pick(self.int, self.float),
            lambda: (
                f"({self.test(0)} {self.pick('and', 'or', 'and not')} {self.test(0)})"
                if depth > 0
                else "p & 1"
            ),
        )

    def statement(self, depth):
        name = self.pick("p", "q")
        return self.pick(
            lambda: [f"{name} = {self.int()}"],
            lambda: [f"{name} {self.pick('+=', '-=', '^=')} {self.pick('1', lambda: self.int(1))}"],
            lambda: [f"{self.pick('x', 'y', 'mixed')} {self.pick('=', '+=', '+=', '*=')} {self.float()}"],
            lambda: [f"{self.int_place()} {self.pick('=', '+=')} {self.int(1)}"],
            lambda: [f"{self.float_place()} {self.pick('=', '+=')} {self.float(1)} * 1.0"],
            lambda: self.pick(
                [f"octets[{self.index()}] = {self.int(1)}{'' if self.is_wild else ' & 255'}"],
                [f"zeros[{self.index()}] = 0"],
                [f"grown.append({self.int(1)})"],
                [f"tally += {self.int(0)} % 7"],
                ["p, q = q, p"],
                [f"p, q = turned({self.int(1)}, q)"],
                [f"grown.append({self.int(0)})", "p = grown.pop()"],
                ["q = grown.pop() if len(grown) > 1 else 2"],
                ["grown = grown[:3]", f"y = blend(x, y, {self.int(0)})"],
                [f"hashed {self.pick(*'+-*^|')}= {self.pick('31', 'hashed >> 3', 'np.uint32(p & 255)')}"],
                [
                    f"hashed = hashed {self.pick('//', '%', '<<')} {self.pick('3', '10', 'np.uint32(m & 7 | 1)')} + BIG"
                ],
                ["if hashed > BIG:", "    q += 1"],
                ["x, y = y, x"],
                [f"view = grid[{self.index()}]"],
                [f"view = grid[{self.index()}]", "x += total(view, m)"],
            ),
            lambda: self.branch(depth),
            lambda: self.loop(depth - 1) if depth else ["q += 1"],
        )

    def block(self, depth):
        return [f"    {line}" for _ in range(self.pick(1, 1, 2, 3)) for line in self.statement(depth)]

    def branch(self, depth):
        if self.random.random() < 0.3:
            return [
                f"if {self.test()}:",
                f"    {self.pick('break', 'break', 'continue', 'return p, x', 'print(q)')}",
            ]
        otherwise = ["else:", *self.block(0)] if self.random.random() < 0.4 else []
        return [f"if {self.test()}:", *self.block(depth and depth - 1), *otherwise]

    def loop(self, depth):
        i = "ijk"[len(self.counters)]
        start, stop = (
            self.pick("0", "0", "1", "m", *self.counters),
            self.pick("n", "n", "n - 1", "8", "4", "len(ints) - 1"),
        )
        before, head, first = self.pick(
            *[([], f"for {i} in range({start}, {stop}):", [])] * 5,
            ([], f"for {i} in range({start}, {stop}, {self.pick('2', '3', 'm', 'm + 1')}):", []),
            ([], f"for {i} in range({stop} - 1, {start} - 1, {self.pick('-1', '-1', '-2')}):", []),
            (
                [f"{i} = {start} - 1"],
                f"while {i} {self.pick('<', '+ 1 <=', '!= 8 and n >' + f' {i} and 0 <')} {stop}:",
                [f"{i} += 1"],
            ),
            ([f"{i} = {stop}"], f"while {i} > 0 and {self.test(0)}:", [f"{i} -= 1"]),
            ([f"{i} = -1"], "while True:", [f"{i} += 1", f"if {i} >= {stop}:", "    break"]),
            (
                [],
                f"for {i}, {self.pick('y', 'x')} in enumerate({self.pick('reals', 'zeros', 'singles')}):",
                [],
            ),
            ([f"{i} = 0"], "for view in grid:", []),
            ([f"{i} = 1"], f"for q in {self.pick('ints', 'words', 'octets')}:", []),
            ([f"{i} = 2"], self.pick("for p, x in pairs:", "for q, y in zip(ints, reals):"), []),
        )
        self.counters.append(i)
        body = self.block(depth)
        self.counters.pop()
        return [*before, head, *(f"    {line}" for line in first), *body]

    def source(self):
        lines = [
            "global seen, tally",
            f"zeros, grown, mixed, i, j, k = [0] * {SIZE}, [1], {self.pick(0, 0, 1)}, 0, 0, 0",
            f"alias = {self.pick('ints', 'rows[1]', 'words[1:]', 'words', 'ints')}",
            f"seen, tally = [{', '.join(CONTAINERS)}], 0",
            f"view, hashed, far = singles, BIG, m + {self.pick(0, 10**9, 2**31 - 9, -(2**31) + 1)}",
            *self.loop(2),
            "return p, q, x, y, mixed, i, j, k, hashed, view",
        ]
        return "\n".join([f"def kernel({PARAMETERS}):", *(f"    {line}" for line in lines)])

    def arguments(self):
        def some(choices, count=SIZE):
            return [self.random.choice(choices) for _ in range(count)]

        ints = INTS if self.is_wild and self.random.random() < 0.5 else INTS[:11]
        floats = [float(np.float32(x)) for x in (FLOATS + ODD_FLOATS if self.is_wild else FLOATS[:7])]
        return (
            self.pick(8, 8, 7, 5, 1, 0, *[SIZE + 1] * self.is_wild),
            self.pick(1, 2, 3, *[0, -1] * self.is_wild),
            *some(ints, 2),
            *some(floats, 2),
            [1, *some(ints, SIZE - 1)],
            some(floats),
            np.array(some(ints, SIZE + 1), np.int32),
            np.array(some(floats), np.float32),
            np.array(some([0, 1, 77, 255]), np.uint8),
            np.array(some(floats, SIZE * (SIZE + 1)), np.float32).reshape(SIZE, -1),
            [some(ints) for _ in range(SIZE)],
            list(zip(some(ints, 5), some(floats, 5), strict=True)),
        )


def narrowed(value):
    """As a core holds it."""
    value = value.item() if isinstance(value, np.generic) and not isinstance(value, np.uint32) else value
    if isinstance(value, int) and not -(2**31) <= value < 2**31:
        raise OverflowError
    if not isinstance(value, float):
        return value
    with np.errstate(all="ignore"):
        single = float(np.float32(value))
    return math.copysign(0.0, single) if abs(single) < 2.0**-126 else single


def operate(name, a, b):
    if name == "truediv" or isinstance(a, float) or isinstance(b, float):
        a, b = narrowed(float(a)), narrowed(float(b))
    return narrowed(getattr(operator, name)(a, min(b, 64) if name == "lshift" else b))


OPERATORS = dict(
    Add="add", Sub="sub", Mult="mul", Div="truediv", FloorDiv="floordiv", Mod="mod", Pow="pow",
    LShift="lshift", RShift="rshift", BitAnd="and_", BitOr="or_", BitXor="xor",
)  # fmt: skip


class _Narrowing(ast.NodeTransformer):
    def call(self, node, name, *args):
        return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), list(args), []), node)

    def visit_BinOp(self, node):
        self.generic_visit(node)
        return self.call(
            node, "operate", ast.Constant(OPERATORS[type(node.op).__name__]), node.left, node.right
        )

    def visit_AugAssign(self, node):
        old = ast.increment_lineno(ast.parse(ast.unparse(node.target), mode="eval").body, node.lineno - 1)
        return self.visit(
            ast.copy_location(
                ast.Assign([node.target], ast.copy_location(ast.BinOp(old, node.op, node.value), node)), node
            )
        )

    def visit_For(self, node):
        self.generic_visit(node)
        node.iter = self.call(node, "plainly", node.iter)
        return node

    def visit_Call(self, node):
        return self.call(node, "narrowed", self.generic_visit(node))

    def visit_UnaryOp(self, node):
        is_literal = isinstance(node.operand, ast.Constant) and isinstance(node.operand.value, int)
        return node if is_literal else self.visit_Call(node)

    def visit_Constant(self, node):
        return self.visit_Call(node) if isinstance(node.value, float) else node

    def visit_Subscript(self, node):
        return self.visit_Call(node) if isinstance(node.ctx, ast.Load) else self.generic_visit(node)


def plainly(items):
    """With Python's numbers for NumPy's."""
    return (tuple(map(narrowed, item)) if isinstance(item, tuple) else narrowed(item) for item in items)


def under_cpython(source):
    """The namespace that has the kernel. Its file is called <kernel>."""
    names = {"math": math, "np": np, "BIG": BIG, "narrowed": narrowed, "operate": operate, "plainly": plainly}
    names |= {
        "sendrecv": lambda value, _: copy.deepcopy(value),
        "sync": lambda: None,
    }  # as on a core that is alone
    for text, filename in (
        ("".join(map(inspect.getsource, HELPERS)), "<helpers>"),
        (source, "<kernel>"),
    ):
        tree = ast.fix_missing_locations(_Narrowing().visit(ast.parse(text)))
        exec(compile(tree, filename, "exec"), names)
    return names
