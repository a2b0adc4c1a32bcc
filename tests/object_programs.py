"""Random programs with exceptions, generators, closures, objects, dicts and sets. Their numbers stay small."""

import re

PRELUDE = """
class Oops(ValueError):
    pass
class Box:
    def __init__(self, x):
        self.x, self.y = x, 1
    def bump(self, by):
        self.x = (self.x + by) % 97
        return self.y
    @property
    def total(self):
        return self.x + self.y
    def __enter__(self):
        self.y = (self.y + 1) % 7
        return self.x
    def __exit__(self, kind, error, trace):
        self.x = (self.x * 2 + (kind is None)) % 97
        return self.y % 2
class Crate(Box):
    def bump(self, by):
        return super().bump(by + 1) + 60 // (self.x % 5)
"""
_STATE = "a, b, p, d, s, o, w"
_ERRORS = ["IndexError", "KeyError", "ZeroDivisionError", "Oops", "ValueError", "LookupError", "Exception"]


def _indented(lines):
    return ["    " + line for line in lines]


class ObjectWriter:
    def __init__(self, random):
        self.random, self.helpers, self.generators, self.yields = random, [], [], False
        # Few programs have both, which take long to compile.
        self.left_out = re.compile(self.one_of(r"\b[ds]\b", r"\b[ds]\b", r"\bd\b", r"\bs\b"))

    def one_of(self, *options):
        return self.random.choice(options)

    def filled(self, templates, depth=1):
        return self.fill(
            self.one_of(*(own for own in templates if not self.left_out.search(own.replace("d, s,", "")))),
            depth,
        )

    def fill(self, template, depth=1):
        """`#` stands for a number, `$` for a variable, `@` for an object, and `?` for a condition."""
        makers = {
            "#": lambda: self.number(depth),
            "$": lambda: self.one_of(*"abc"),
            "@": lambda: self.one_of(*"ow"),
            "?": lambda: self.filled(["# < #", "# % 2", "# % 3 == 0", "# % 7 in d", "# % 7 in s"], 0),
        }
        return "".join(makers.get(letter, letter.__str__)() for letter in template)

    def number(self, depth):
        if depth <= 0:
            return self.fill(self.one_of("$", "$", "$", "@.x", "@.y", "1", "3"))
        templates = [
            "#", "(# + #)", "(# - #)", "(# * # % 97)", "(60 // (# % 4))", "p[# % 5]", "d[# % 7]", "d.get(# % 7, #)",
            "@.total", "@.bump(#)", "len(d)", "len(s)", "(# if ? else #)", "($ := # % 97)", "sum(d.values())",
        ]  # fmt: skip
        templates += [f"{name}(#, #, p, d, s, w, o)" for name in self.helpers]
        templates += [
            f"{use}({name}(#, #){rest})"
            for name in self.generators
            for use, rest in [("sum", ""), ("next", ", 5")]
        ]
        return self.filled(templates, depth - 1)

    def simple(self, in_loop):
        templates = [
            "$ = # % 97", "$ = # % 97", "$ = ($ + #) % 97", "@.x = # % 97", "@.y = # % 7", "p[# % 5] = # % 97",
            "d[# % 7] = # % 97", "d[# % 7] += 1", "del d[# % 7]", "$ = d.pop(# % 7, 2)", "$ = d.setdefault(# % 7, 4)",
            "s.add(# % 7)", "s.remove(# % 7)", "s ^= {# % 7, 2}", "o, w = w, o", "w = Crate(# % 97)", "$, *_, $ = p",
            "d = {k: v for k, v in d.items() if k != b % 7}", "$ = (lambda n=#: n + a)() % 97",
            "if ?: raise Oops(#)", "if ?: raise KeyError(#) from None", "if ?: return # % 97",
        ]  # fmt: skip
        templates += ["if ?: break", "if ?: continue"] * 2 * in_loop
        templates += ["yield # % 97"] * 10 * self.yields
        templates += [f"$ = (yield from {name}(#, #)) or 0" for name in self.generators] * self.yields
        return [self.filled(templates)]

    def statement(self, depth, in_loop):
        def suite(head, is_loop=False):
            return [self.fill(head), *_indented(self.block(depth - 1, in_loop or is_loop))]

        def handler():
            lines = suite(f"except {self.one_of(*_ERRORS)} as error{depth}:")
            first = self.one_of("pass", f"$ = len(type(error{depth}).__name__)", "if ?: raise")
            return [lines[0], "    " + self.fill(first), *lines[1:]]

        def loop():
            sources = ["range(4)", "range(# % 4)", "p", "list(d)", "sorted(s)", "map(abs, p)"]
            sources += [f"{name}(#, #)" for name in self.generators] * 2
            return (
                suite(f"for $ in {self.filled(sources)}:", True)
                + self.one_of(list, list, lambda: suite("else:"))()
            )

        if depth == 0 or self.random.random() < 0.4:
            return self.simple(in_loop)
        return self.one_of(
            loop,
            loop,
            lambda: suite("if ?:") + suite("else:"),
            lambda: suite("try:") + handler(),
            lambda: suite("try:") + handler() + handler() + suite("else:"),
            lambda: suite("try:") + suite("finally:"),
            lambda: suite("try:") + handler() + suite("finally:"),
            lambda: suite(self.one_of("with @:", "with @ as $:")),
            lambda: [
                self.fill("match # % 4, $:"),
                *_indented(suite("case 0 | 1, _:") + suite("case _, $ if ?:")),
            ],
        )()

    def block(self, depth, in_loop=False):
        return [line for _ in range(self.one_of(1, 1, 2)) for line in self.statement(depth, in_loop)]

    def program(self):
        lines = [PRELUDE]
        d, s = (
            "()" if self.left_out.match(name) else own
            for name, own in [("d", "{1: 2, 3: 4, 0: 5}"), ("s", "{1, 2}")]
        )
        fresh = f"c, p, d, s, o, w = 2, [1, 2, 3, 4], {d}, {s}, Box(a % 97), Box(b % 97)"
        if self.one_of(True, False):  # with a state of its own, since one that is dropped runs no `finally`
            self.yields = True
            lines += [
                "def produce(a, b):",
                *_indented([fresh, *self.block(2), "yield a % 97", "return b % 97"]),
            ]
            self.yields, self.generators = False, ["produce"]
        if self.one_of(True, False):
            lines += [f"def helper({_STATE}):", *_indented(["c = 1", *self.block(1), "return (a + c) % 97"])]
            self.helpers = ["helper"]
        body = [
            "try:",
            *_indented(self.block(2, True) + self.statement(2, True)),
            "except Exception as error:",
        ]
        body += [
            "    seen.append((type(error).__name__, error.args if isinstance(error, Oops | KeyError) else ()))"
        ]
        body += ["seen.append((a, b, c, o.x, w.x))"]
        ending = "return seen, p, d, s, o.y, w.y"
        main = [
            fresh,
            "seen = []",
            "for turn in range(6):",
            *_indented(["a = (a + turn) % 97", *body]),
            ending,
        ]
        return "\n".join([*lines, "def main(a, b):", *_indented(main)])
