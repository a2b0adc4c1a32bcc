"""Makes kernels at random whose loops run through arrays in DRAM, across many lines of the core's buffer."""

import numpy as np

PARAMETERS = "n, m, p, x, words, twin, octets, octet_twin, reals, grid, items"
ROWS, COLUMNS = 24, 37


class FarMaker:
    """`home` is where the arrays lie: "shared", "resident" in DRAM, or "spilled" with `spill=True`."""

    def __init__(self, random, home):
        self.random, self.home = random, home
        self.counters = []
        self.is_wild = random.random() < 0.25  # likely to fault
        self.is_even = random.random() < 0.5  # short bodies, with indexes that advance evenly

    def pick(self, *choices):
        chosen = self.random.choice(choices)
        return chosen() if callable(chosen) else chosen

    def index(self, most):
        """Counters stay below 100, and so this stays below `most` unless the maker is wild."""
        i, other = self.counters[-1], self.pick(*self.counters, "m")
        even = [i] * 5 + [f"{i} + {self.pick(1, 2, 3, 17, 63, 64, 99)}"] * 3 + [f"199 - {i}", other, "5"]
        even += [f"{i} + {other}", f"2 * {i}", f"2 * {i} + 1", f"{i} + min(n, 3)"]
        even += [f"{i} * {step} + m" for step in (3, 5, 8, "m") if most > 100 * (3 if step == "m" else step)]
        edges = [
            f"min({i} + 1, n - 1)",
            f"({i} if {i} > 0 else 5)",
            f"({i} if {i} < n - 2 else 0)",
            f"{i} - 1",
        ]
        odd = [f"{i} * 67 % 199", f"octets[{i}] & 127", f"{i} >> 1", "p & 127", f"~{i}"]
        return self.pick(*even, *edges, *odd * (not self.is_even), *[f"{i} * 11"] * self.is_wild)

    def grid_place(self):
        i, other = self.counters[-1], self.pick(*self.counters, "m")
        return self.pick(f"grid[{other} % {ROWS}, {i} % {COLUMNS}]", f"flat[{self.index(ROWS * COLUMNS)}]")

    def word_place(self):
        name, most = self.pick(
            *[("words", 900), ("twin", 600)] * 3,
            ("thirds", 300),
            ("back", 900),
            ("either", 300),
            ("items", 300),
        )
        return self.pick(*[f"{name}[{self.index(most)}]"] * 6, self.grid_place)

    def octet_place(self):
        return f"{self.pick('octets', 'octets', 'octet_twin')}[{self.index(900)}]"

    def int(self):
        a, b = (self.pick(*[self.word_place] * 3, self.octet_place, *self.counters, "p") for _ in range(2))
        return self.pick(a, a, f"{a} ^ {b}", f"({a} + {b}) & 1023", *[f"999 // ({a} & 63)"] * self.is_wild)

    def store(self):
        return self.pick(
            lambda: f"{self.word_place()} {self.pick('=', '=', '^=')} {self.int()}",
            lambda: f"{self.word_place()} = {self.int()}",
            lambda: (
                f"{self.octet_place()} = ({self.int()}){self.pick(*[' & 255'] * 5, *[''] * self.is_wild)}"
            ),
            lambda: f"reals[{self.index(400)}] {self.pick('=', '+=')} reals[{self.index(400)}] * 0.5",
        )

    def seldom(self):
        """What leaves machine code, in a few iterations."""
        ways = ["break", "continue", "print(p)", "return p, x", "either = near if either is twin else twin"]
        ways += ["p ^= len(np.zeros(400, np.int32))", "sync()"]
        if self.home == "shared":
            ways += [
                "copy_async(near[:70], words[m : m + 70]).wait()",
                "copy_async(words[90:390], near).wait()",
            ]
        return [f"if {self.counters[-1]} % 41 == {self.pick(0, 13, 30)}:", f"    {self.pick(*ways)}"]

    def statement(self):
        simple = [
            *[lambda: [self.store()]] * 3,
            lambda: [f"p ^= {self.int()}"],
            lambda: [f"p += {self.octet_place()}"],
            lambda: [f"x += reals[{self.index(400)}]"],
        ]
        others = [self.seldom, lambda: [f"if ({self.int()}) & 1:", f"    {self.store()}"]]
        return self.pick(*simple, *simple, *others[: 1 if self.is_even else 2])

    def loop(self, is_outer):
        i = "ij"[len(self.counters)]
        stop = self.pick("2", "3", "m + 1") if is_outer else self.pick("n", "n", "n", "m", "99")
        before, head, first = self.pick(
            *[([], f"for {i} in range({self.pick(0, 0, 1, 'm')}, {stop}):", [])] * 6,
            ([], f"for {i} in range(0, {stop}, {self.pick(2, 3, 7, 'm')}):", []),
            ([], f"for {i} in range({stop} - 1, -1, {self.pick(-1, -1, -2)}):", []),
            ([f"{i} = 0"], f"while {i} + 1 < {stop}:", [f"{i} += 1"]),
            ([f"{i} = {stop}"], f"while {i} > 0 and words[{i}] != 77:", [f"{i} -= 1"]),
            ([], f"for {i}, q in enumerate({self.pick('words', 'octets', 'thirds')}[:{stop}]):", ["p ^= q"]),
        )
        self.counters.append(i)
        count = self.pick(1, 1, 2, 2, 3, *[9] * (not is_outer))
        body = [line for _ in range(count - is_outer) for line in self.statement()]
        body += self.loop(False) if is_outer else []
        self.counters.pop()
        return [*before, head, *(f"    {line}" for line in first + body)]

    def matrix_loop(self):
        place = self.pick("grid[i, j]", "grid[j, i]", "grid[i][j]", "grid[j, i + 1]", "row[j]", "row[j + 9]")
        other = self.pick(
            "grid[j, 3]", "grid[i - 1, j]", "words[j * 30 + i]", "words[i]", "octets[j * 33 + i]"
        )
        work = self.pick(f"p ^= {place} + {other}", f"{place} = {other} & 99", f"{other} = {place} & 99")
        return ["for i, row in enumerate(grid):", f"    for j in range(m, {ROWS}):", f"        {work}"]

    def source(self):
        lines = [
            "near = np.full(300, m, np.int32)",
            f"thirds, back, flat, either = words[1::3], words[::-1], grid.ravel(), {self.pick('twin', 'near')}",
        ]
        for _ in range(self.pick(1, 2)):
            lines += self.pick(*[lambda: self.loop(False)] * 3, lambda: self.loop(True), self.matrix_loop)
        lines.append("return p, x, near, words[3], octets[5]")
        body = "\n".join(lines)
        # A kernel that makes every kind of view has little room for machine code.
        for name, view in {"thirds": "words[1::3]", "back": "words[::-1]", "flat": "grid.ravel()"}.items():
            body = body.replace(view, "None") if body.count(name) == 1 else body
        return "\n".join([f"def kernel({PARAMETERS}):", *(f"    {line}" for line in body.splitlines())])

    def numbers(self):
        first = self.pick(0, 5, *[2**31 - 9000] * self.is_wild)
        return (
            self.pick(99, 99, 98, 97, 67, 65, 64, 33, lambda: self.pick(5, 3, 1)),
            self.pick(1, 2, 3),
            first,
            0.5,
        )

    def data(self):
        """The arrays, and for each twin the item of another at which it starts, or None if it is apart."""
        numbers = np.random.default_rng(self.random.getrandbits(32)).integers
        arrays = {
            "words": numbers(0, 1000, 901, np.int32),
            "twin": numbers(0, 1000, 600, np.int32),
            "octets": numbers(0, 256, 1001, np.uint8),
            "octet_twin": numbers(0, 256, 900, np.uint8),
            "reals": numbers(-9, 9, 400).astype(np.float32),
            "grid": numbers(0, 1000, (ROWS, COLUMNS), np.int32),
            "items": numbers(0, 1000, 300).tolist(),
        }
        return arrays, self.pick(None, None, 0, 1, 2, 63)
