"""Makes the kinds of loop that `loop_maker` seldom does."""

import numpy as np
from machine_code.loop_maker import PARAMETERS, SIZE, Maker


class Plain(Maker):
    """Short bodies with few checks, which get unrolled, become hardware loops and lie back to back."""

    EXTRA = "twin, flat, flat_twin, long, cube, flags, unsigned, text"
    OPTIONS = ({}, {"overflow": "wrap"})

    def index(self):
        near, other = self.pick(*self.counters[-1:] * 3, *self.counters, "0"), self.pick(*self.counters, "m")
        return self.pick(*[near] * 6, f"{near} + 1", f"{near} - 1", f"n - 1 - {near}", other, "3")

    def flat_index(self):
        a, b = (self.pick(*self.counters, *self.counters[-1:], "m") for _ in range(2))
        return self.pick(
            *(f"{a} * n + {b}", f"{a} * m + {b}", f"({a} + 1) * n - {b} - 1", f"{a} * {SIZE} + {b}"),
            *(f"2 * {a} + 1", f"{a} * {b}", f"{a} + {b}", f"{a} + 7", f"80 - {a}", a, a, a, "fixed"),
        )

    def int_place(self):
        return self.pick(
            f"{self.pick('ints', 'words', 'alias', 'twin')}[{self.index()}]",
            f"{self.pick('flat', 'flat', 'flat_twin')}[{self.flat_index()}]",
            f"cube[{self.index()}, {self.pick('1', 'm & 1')}, {self.index()}]",
        )

    def float_place(self):
        return self.pick(super().float_place, f"long[{self.flat_index()}]")

    def int(self, depth=2):
        a, b = (self.pick(*self.counters, "p", "q", "m", self.int_place, self.int_place) for _ in range(2))
        return self.pick(
            *(a, a, f"{a} ^ {b}", f"{a} + {b}", f"({a} & 63) * ({b} & 7)", f"({a} & 255) * 77"),
            *(f"{a} >> (fixed & 7)", f"text[{self.flat_index()}]"),
        )

    def float(self, depth=2):
        a, b = (self.pick("x", "y", "0.5", self.float_place, self.float_place) for _ in range(2))
        return self.pick(a, f"{a} + {b}", f"{a} * {b}", f"{a} - {b}")

    def statement(self, depth):
        return self.pick(
            lambda: [f"{self.pick('p', 'q')} {self.pick('=', '^=', '^=')} {self.int()}"],
            lambda: [f"{self.pick('x', 'y')} {self.pick('=', '+=', '+=', '-=')} {self.float()}"],
            lambda: [f"{self.int_place()} = {self.int()}"],
            lambda: [f"{self.float_place()} = ({self.float()}) * 1.0"],
            lambda: self.pick(
                [f"flags[{self.index()}] = {self.pick('p > q', 'p & 1', 'x', f'not flags[{self.index()}]')}"],
                [f"unsigned[{self.index()}] {self.pick(*'+*^')}= {self.pick('hashed', '3')}"],
                [f"hashed ^= unsigned[{self.index()}] >> 1"],
                [f"text[{self.flat_index()}] = ({self.int()}) & 255"],
                [f"if {self.pick('p < q', 'x < y', f'flags[{self.index()}]')}:", f"    p = {self.int()}"],
                ["fixed = FIXED"],
                ["p, q = q, p"],
            ),
            *[lambda: self.loop(depth - 1)] * (3 if depth else 0),
        )

    def loop(self, depth):
        if self.random.random() < 0.75:
            return super().loop(depth)
        i = "ijk"[len(self.counters)]
        self.counters.append(i)
        body = self.block(depth)
        self.counters.pop()
        test = [f"    {i} = ({i} + 1) & 7", f"    if not {i}:", "        break"]
        return ["while True:", *self.pick([*test, *body], [*body, *test])]

    def source(self):
        head, *lines = super().source().splitlines()
        self.fixed = self.pick(1, 40, -3, 2500)
        start = f"    fixed, seen = FIXED, [{self.EXTRA}] + seen"
        lines.insert(5, start)
        source = "\n".join([head.replace("):", f", {self.EXTRA}):"), *lines])
        return source.replace("FIXED", str(self.fixed))

    def arguments(self):
        _, *common = super().arguments()
        numbers = np.random.default_rng(self.random.getrandbits(32)).integers
        flat = numbers(-50, 50, 100, np.int32)
        return (
            self.random.randrange(SIZE + 1),
            *common,
            self.pick(common[7], common[7].copy()),
            flat,
            self.pick(flat, flat[::-1].copy()),
            numbers(-9, 9, 100).astype(np.float32),
            numbers(-9, 9, (SIZE, 2, SIZE), np.int32),
            numbers(0, 2, SIZE + 1).astype(bool),
            numbers(0, 2**32, SIZE + 1, np.uint32),
            numbers(0, 256, 2600 if self.fixed > 100 else 100, np.uint8),
        )


class Changeable(Maker):
    """Variables whose types change, functions of several kinds, and garbage."""

    START = """\
    maybe, either, any_number, pair, act, count = None, ints, 1, (1, 2.5), clamp, 0
    mixture = [1, 2.5, True, 0, -3, 0.5, 7, False, 2]
    letter, word, steps, holes = "b", WORD, range(40, 3, -4), [None] * 10
    def bump(by):
        nonlocal count
        for _ in range(m):
            count = (count + by) & 1023
        return count
    def find(items, wanted):
        for at in range(len(items)):
            if items[at] > wanted:
                return at
        return None"""

    def statement(self, depth):
        if self.random.random() < 0.4:
            return super().statement(depth)
        number, sign = self.pick("any_number", f"mixture[{self.index()}]", "mixed"), self.pick(*"+-*")
        return self.pick(
            lambda: [f"maybe = {self.pick('None', 'ints', 'rows[m]', 'grown')}"],
            lambda: [
                f"if maybe{self.pick(' is not None', '', ' is ints')}:",
                "    q = maybe[0] + len(maybe)",
            ],
            lambda: ["if maybe is not None:", f"    maybe[{self.index()}] = {self.int(0)}"],
            lambda: [f"either = {self.pick('ints', 'reals', 'zeros', 'mixture', 'rows[m]')}"],
            lambda: [
                f"any_number = {self.pick(number, f'either[{self.index()}]', 'p > q', self.int, self.float)}"
            ],
            lambda: [f"any_number = {number} {sign} {self.pick('1', '0', 'x', 'q', 'any_number')}"],
            lambda: [f"any_number = {number} {self.pick('//', '%')} {self.pick('2', '3')}"],
            lambda: [f"any_number = {self.pick('-', '+', 'abs', 'int', 'float', 'bool', 'not ')}({number})"],
            lambda: [f"if {number} {self.pick('<', '==', '>=', '!=')} {self.int(0)}:", *self.block(0)],
            lambda: [
                f"if isinstance(any_number, {self.pick('int', 'float', 'bool')}):",
                "    x += any_number",
            ],
            lambda: [f"{self.pick('mixture', 'singles')}[{self.index()}] = {number}"],
            lambda: self.pick([f"pair = {self.int(0)}, x"], ["p, y = pair"], ["q = pair[0]"]),
            lambda: self.pick([f"p = bump({self.int(0)} & 7)"], ["count += 1"], ["q ^= count"]),
            lambda: [f"found = find(ints, {self.int(0)})", "p = -1 if found is None else found"],
            lambda: self.pick(["act = blend if p & 1 else clamp"], ["any_number = act(m, 1, 2)"]),
            self.with_text,
            self.with_text,
            lambda: self.pick([f"q = steps[{self.index()}]"], ["for p in steps:", "    q ^= p"]),
            lambda: [f"q = {self.pick('grid', 'view')}.{self.pick('size', 'ndim')}"],
            lambda: [f"holes[{self.index()}] = {self.pick('None', 'p', 'x', 'ints', 'letter', 'pair')}"],
            lambda: [f"if holes[{self.index()}] is None:", *self.block(0)],
            lambda: [f"if p + 2**24 {self.pick('<', '==', '>=')} float(q + 2**24):", "    count += 1"],
            lambda: [f"q = fan(words, {self.pick('m', '2', '0')})"],
            lambda: [f"if {self.test(0)}:", f"    {self.pick('grown', 'maybe')} = ([q] * 900)[:{SIZE}]"],
            lambda: [f"if {self.test(0)}:", "    view = np.ones(700, np.float32)[3:]"],
        )

    def with_text(self):
        a, b = (
            self.pick("letter", f"word[{self.index()}]", f"word[{self.index()}]", f"chr({self.int(0)} & 511)")
            for _ in range(2)
        )
        other, symbol = self.pick(b, b, "'b'", "''", "word"), self.pick("==", "!=", "<", ">=", "in")
        return self.pick(
            [f"letter = {a}"],
            [f"q = ord({a}) + len({b})"],
            [f"if {a} {symbol} {other}:", *self.block(0)],
            ["for letter in word:", f"    count += letter {symbol} {other}"],
        )

    def loop(self, depth):
        lines = super().loop(depth)
        return lines + self.pick(
            [], [], ["else:", "    q ^= 5"], ["else:", f"    {'continue' if self.counters else 'pass'}"]
        )

    def source(self):
        lines = super().source().splitlines()
        lines[-1] += ", maybe, either, any_number, pair, count, mixture, letter, holes"
        word = self.pick("abcabbacc", "abcabbacc", "\xffb\0abcabc", "ab\u20acabbacc")
        return "\n".join([*lines[:6], self.START.replace("WORD", ascii(word)), *lines[6:]])


class Extreme(Maker):
    """Counters and sums at the limits of an int, and tests from which the compiler learns their bounds."""

    OPTIONS = ({}, {"overflow": "wrap"})

    def term(self):
        literal = self.pick(1, 2, 3, -1, -2, 7, 255, 2**15, 2**16, 2**30, 2**31 - 1, -(2**31), 2**31 - 4)
        return self.pick(*self.counters * 2, "p", "q", "m", "n", "far", "edge", f"({literal})")

    def int(self, depth=2):
        a, b = self.pick(*self.counters * 2, "p", "q", "far"), self.term()
        if depth > 0 and self.random.random() < 0.4:
            a = f"({self.int(depth - 1)})"
        small = self.pick("2", "3", "10", "m", "-1", "-3", "n")
        return self.pick(
            *(
                a,
                a,
                f"{a} - {b}",
                f"{a} - far",
                f"{a} + {small}",
                f"{a} - {small}",
                f"{b} - {a}",
                f"{a} + {b}",
            ),
            *(f"{a} * {small}", f"{a} // {small}", f"{a} % {small}", f"{a} % {b}", f"{a} // {b}"),
            *(f"{a} & {b}", f"{a} | {b}", f"{a} ^ {b}", f"{a} >> {self.pick('1', '16', '31', 'm')}"),
            *(f"-{a}", f"~{a}", f"abs({a})", f"min({a}, {b})", f"max({a}, {b})", f"({a} & 7) << m"),
        )

    def index(self):
        near = self.pick(*self.counters, "p")
        return self.pick(*[f"{near} - far"] * 3, f"far - {near}", f"{near} & 7", f"{near} % {SIZE}", "m")

    def test(self, depth=1):
        symbol, other = (self.pick("<", "<=", ">", ">=", "==", "!=") for _ in range(2))
        return self.pick(
            *[f"{self.int(depth)} {symbol} {self.term()}"] * 2, f"{self.term()} {symbol} p {other} q"
        )

    def statement(self, depth):
        return self.pick(
            *[lambda: [f"{self.pick('p', 'q')} {self.pick('=', '=', '^=')} {self.int()}"]] * 2,
            lambda: [f"{self.pick('p', 'q')} {self.pick('+=', '-=')} {self.pick('1', '2', 'm')}"],
            lambda: [f"grown.append({self.int()})"],
            lambda: [f"words[{self.index()}] {self.pick('=', '^=')} {self.int(0)}"],
            *[lambda: self.branch(depth)] * 2,
            lambda: self.loop(depth - 1) if depth else ["tally += 1"],
        )

    def loop(self, depth):
        i, rises = "ijk"[len(self.counters)], self.pick(True, False)
        sign, symbol = ("+", self.pick("<", "<=")) if rises else ("-", self.pick(">", ">="))
        start = self.pick("far", "far", "edge", *self.counters)
        step, span = self.pick(
            *[(1, "n")] * 3, (2, "n"), (3, 8), ("(m & 3 | 1)", "n"), (2**27, 2**30), (2**30, 2**30)
        )
        limit = self.pick(f"{start} {sign} {span}", f"{start} {sign} {span}", f"stop{i}")
        self.counters.append(i)
        body = self.block(depth)
        self.counters.pop()
        # The room that is left before the limit of an int, but no more than the span.
        room = f"2147483647 - max({start}, 0)" if rises else f"min({start}, -1) + 2147483647 + 1"
        before = [f"stop{i} = {start} {sign} min({span}, {room})", f"{i} = {start}"]
        test = self.pick(
            f"{i} {symbol} {limit}", f"{i} {sign} 1 {symbol} {limit}", f"{i} - {start} {symbol} {sign}{span}"
        )
        if self.random.random() < 0.5:
            return [*before, f"for {i} in range({start}, stop{i}, {sign}{step}):", *body]
        # A counter that wraps round may never reach its limit.
        brake = ["    tally += 1", "    if tally > 60:", "        break"] if self.options else []
        return [*before, f"while {test}:", f"    {i} {sign}= {step}", *brake, *body]

    def source(self):
        lines = super().source().splitlines()
        far = self.pick("m", "-m", "2147483640 + m", "-2147483640 - m", "1073741820 + m", "32765 + m")
        lines.insert(
            6, f"    far, edge = {far}, {self.pick('far', 'm - 4', '2147483644 + m', '-m - 2147483645')}"
        )
        return "\n".join(lines)


class Loose(Plain):
    """Sums under `fastmath`. Its floats are small whole numbers, so the order of adding cannot matter."""

    OPTIONS = ({"fastmath": True},)

    def float(self, depth=2):
        a, b = (self.pick("3.0", f"long[{self.flat_index()}]", f"long[{self.index()}]") for _ in range(2))
        return self.pick(a, f"{a} * {b}", f"{a} * {b}", f"({a} - {b})")

    def statement(self, depth):
        name = self.pick("x", "x", "y", "mixed")
        return self.pick(
            *[lambda: [f"{name} {self.pick('+=', '+=', '-=')} {self.float()}"]] * 4,
            lambda: [f"{name} = {self.float()} {self.pick('+', '-')} {name}"],
            lambda: [f"{name} = {name} + {self.float()} - {self.float()}"],
            lambda: self.pick(["y = x"], ["x, y = y, x"], [f"singles[{self.index()}] = x"], ["q += 1"]),
            lambda: [f"if {self.pick('x < y', 'q & 1')}:", f"    {name} += {self.float()}"],
            *[lambda: self.loop(depth - 1)] * (3 if depth else 0),
        )

    def arguments(self):
        given = list(super().arguments())
        given[4:6] = 1.0, -2.0
        given[7], given[9] = [2.0] * SIZE, np.ones(SIZE, np.float32)
        given[13] = [(n, 1.0) for n, _ in given[13]]
        return tuple(given)


class Overlapping(Plain):
    """One short loop over arrays that may be views of each other."""

    def int_place(self):
        shift = self.pick("", "", " + 1", " + 2", " + m", " + 5")
        return f"{self.pick('flat', 'left', 'right')}[{self.pick('i', 'i', 'i', '2 * i', '30 - i')}{shift}]"

    def loop(self, depth):
        self.counters = ["i"]
        views = [
            f"{name} = {self.pick('flat', 'flat_twin')}[{self.random.randrange(7)}:]"
            for name in ("left", "right")
        ]
        values = (
            self.pick(self.int_place, f"{self.int_place()} ^ {self.int_place()} ^ i")
            for _ in range(self.pick(1, 2))
        )
        head = f"for i in range({self.pick('0', '1', 'm')}, {self.pick('n', '3 * n', '16')}):"
        if self.pick(True, False):
            views = [
                f"left, right = {self.pick('flat', 'flat_twin')}, flat_twin"
            ]  # these are loaded two at a time
        return [*views, head, *(f"    {self.int_place()} = {value}" for value in values)]


class Interrupted(Maker):
    """Every iteration has something that only bytecode can do, so machine code gets the fragments between."""

    def needing_bytecode(self):
        return self.pick(
            lambda: [f"p = sendrecv({self.int(1)}, 0)"],
            lambda: [f"y = sendrecv({self.float(1)}, 0)", "sync()"],
            lambda: [f"grown = [{self.int(1)}, q, 3]"],
            lambda: [f"pairs = [({self.int(0)}, x), (q, {self.float(0)})] + pairs[:2]"],
            lambda: [f"view = {self.pick('singles[:]', 'singles.copy()', 'grid[m][1:]')}"],
            lambda: [f"alias = {self.pick('ints[:]', 'sendrecv(words, 0)', '[p] * 9', 'words[1:]')}"],
            lambda: [f"q = len([0.0] * 700) ^ {self.int(0)}"],
            lambda: [f"p, q = listed({self.int(1)}, q)"],
        )

    def block(self, depth):
        lines = super().block(depth)
        for _ in range(self.pick(0, 1, 1, 2)):
            lines += [f"    {line}" for line in self.needing_bytecode()] + super().block(0)
        return lines

    def loop(self, depth):
        return super().loop(min(depth, self.pick(0, 0, 1)))


class Recursive(Interrupted):
    """Two functions that call themselves and each other, with all of the kernel's variables."""

    VARIABLES = f"{PARAMETERS}, zeros, grown, mixed, i, j, k, alias, view, hashed, far"

    def call(self):
        arguments = self.VARIABLES.replace(
            "p, q, x, y", self.pick("q, p, y, x", "p, q, x, y", "d, p & 7, 0.5, x")
        )
        return f"{self.pick('walk', 'walk', 'other')}(d - {self.pick(1, 1, 2)}, {arguments})"

    def branch(self, depth):
        result = self.pick("p", self.int, "checked(q & 15)")
        return [f"if {self.test()}:", *self.pick([f"    return {result}"], lambda: self.block(0))]

    def block(self, depth):
        return Maker.block(self, depth)

    def function(self, name):
        lines = ["global tally", "if d <= 0:", f"    return {self.int(1)}"]
        for _ in range(self.pick(1, 2, 3)):
            lines += self.pick(
                *[lambda: self.statement(0)] * 2,
                self.needing_bytecode,
                lambda: self.loop(0),
                lambda: [f"{self.pick('p =', 'q ^=', 'tally =', self.int_place() + ' =')} {self.call()}"],
                lambda: [f"if {self.test(0)}:", f"    q = {self.call()}"],
                lambda: ["for k in range(2):", f"    p ^= {self.call()} + k"],
            )
        lines.append(f"return {self.pick(self.call, self.int, lambda: f'{self.call()} ^ {self.call()} + p')}")
        return "\n".join([f"def {name}(d, {self.VARIABLES}):", *(f"    {line}" for line in lines), ""])

    def source(self):
        *start, end = Maker.source(self).splitlines()
        kernel = [*start[:6], f"    p = walk({self.pick(2, 3, 4)}, {self.VARIABLES})", end]
        return "\n".join([self.function("walk"), self.function("other"), *kernel])
