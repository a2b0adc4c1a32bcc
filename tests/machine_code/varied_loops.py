"""Makes the kinds of loop that `loop_maker` seldom does."""

import numpy as np
from machine_code.loop_maker import SIZE, Maker


class Plain(Maker):
    """Short bodies with few checks, which get unrolled, become hardware loops and lie back to back."""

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

    EXTRA = "twin, flat, flat_twin, long, cube, flags, unsigned, text"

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
