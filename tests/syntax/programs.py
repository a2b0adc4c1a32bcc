"""Hypothesis strategies for the text of Python programs. They are valid on 3.10 and later."""

from hypothesis import strategies as st

NAMES = ["a", "b", "_x1", "match", "type", "print", "größe", "ﬁn", "rb", "f"]
LITERALS = [
    *["0", "00", "7", "1_000", "0xFe", "0o17", "0B1_0", "1.", ".5", "1e3", "09.5E-1", "2j"],
    *["None", "True", "False", "...", "()", "[]", "{}", "b'\\xff' B'z'", "u'é' 'x'", "r'\\d\\''"],
    *["'\\n\\N{DEGREE SIGN}'", '"""two\nlines"""', "''"],
    *["f'{a}'", "f'x{{{a!r:>{b}}}}' 'y'", "f'{a + 1 = }'", "rf'\\d{a:.3f}'"],
]

# In a form, E is any expression, O one that binds at least as tightly as |, P a primary, T a target,
# N a name and B a block.
OPERATORS = ["+", "-", "*", "/", "//", "%", "@", "&", "|", "^", "<<", ">>", "**"]
COMPARATORS = ["<", ">", "<=", ">=", "==", "!=", "in", "not in", "is", "is not"]
FORMS = {
    "P": [
        *["(E)", "( # note\n E\n)", "(E,)", "(E, *O)", "[E]", "[*O, E,]", "{E, E}", "{E: E, **O}"],
        *["N.N", "(E) . N", "P[E]", "P[E:E]", "P[::E, E]", "P[:, E:]", "P[E,]", "(N := E)"],
        *["P()", "P(E, E,)", "P(E, k=E, *E, **E)", "P(E for T in O)", "(yield)", "(yield E, E)"],
        *["(yield from E)", "[E for T in O if O if O]", "{E for T in O async for T in O}"],
        *["{E: E for T, T in O}", "(E for T in O)"],
    ],
    "O": ["P"] * 8
    + [f"O {operator} O" for operator in OPERATORS]
    + ["-O", "+O", "~O", "await P", "O \\\n+O"],
    "E": ["O"] * 12
    + [f"O {comparator} O" for comparator in COMPARATORS]
    + ["O < O <= O", "not O", "O and not O", "O or O and O or O", "O if O else E"]
    + ["lambda: E", "lambda p, /, q=E, *r, s, **t: E"],
    "T": ["N", "N", "(N)", "N.N", "N[E]", "(T, T)", "[T, *N]", "()"],
}
SIMPLE_STATEMENTS = [
    *[
        "E",
        "E, E",
        "T = E",
        "T = T = E, *O",
        "T, *N = yield E",
        "N: E",
        "N.N: E = E",
        "(N): E",
        "del N, N[E]",
    ],
    *["pass", "break", "continue", "return", "return E", "return *O, E", "raise", "raise E from E"],
    *["assert E", "assert E, E", "global N, N", "nonlocal N", "import N.N as N, N", "from . import N"],
    *["from ....N.N import (N as N, N,)", "from N import *"],
    *[f"N {operator}= E" for operator in OPERATORS],
]
COMPOUND_STATEMENTS = [
    ["if E:B"],
    ["if N := E:B", "elif E:B", "elif E:B", "else:B"],
    ["while E:B"],
    ["while E:B", "else:B"],
    ["for T in E:B"],
    ["for T, T in E, E:B", "else:B"],
    ["def N():B"],
    ["@E\n", "@E\n", "def N(p: E, /, q=E, *, r: E = E, s, **t: E,) -> E:B"],
    ["def N(*p: E, q):B"],
]
LINE_ENDS = ["\n", "\n", "  # note\n", "\n\n", "\n  \t\n", "\n # note\n", "\n\f\n"]


@st.composite
def programs(draw):
    def pick(options):
        return options[draw(st.integers(0, len(options) - 1))]

    def fill(form, depth, margin=""):
        return "".join(expand(letter, depth, margin) for letter in form)

    def expand(letter, depth, margin):
        if letter == "B":
            return block(depth, margin)
        if letter == "N":
            return pick(NAMES)
        if letter not in FORMS:
            return letter
        if depth <= 0 or pick([True, False, False, False]):
            return pick(NAMES if letter == "T" else NAMES + LITERALS)
        return fill(pick(FORMS[letter]), depth - 1)

    def simple_line():
        statements = [fill(pick(SIMPLE_STATEMENTS), 3) for _ in range(pick([1, 1, 2]))]
        return "; ".join(statements) + pick(["", "", ";"]) + pick(LINE_ENDS)

    def block(depth, margin):
        if pick([True, False, False]):
            return " " + simple_line()
        return pick(LINE_ENDS) + statements(depth - 1, margin + pick([" ", "    ", "\t"]))

    def statements(depth, margin):
        lines = []
        for _ in range(pick([1, 2])):
            if depth > 0 and pick([False, True]):
                lines += [fill(form, depth, margin) for form in pick(COMPOUND_STATEMENTS)]
            else:
                lines.append(simple_line())
        return "".join(margin + line for line in lines)

    return statements(2, "")


FRAGMENTS = [
    *NAMES,
    *OPERATORS,
    *COMPARATORS,
    *"()[]{},:;.=!~#\\\n\t\f '\"$?`\0\xa0€_019ejxo",
    *[
        "\n ",
        "\n  ",
        "\\\n",
        "'''",
        '"""',
        "f'",
        'f"',
        "b'",
        "rf'",
        "{{",
        "}}",
        "!r",
        ":=",
        "->",
        "+=",
        "\\N",
    ],
    *["if ", "elif ", "else", "for ", "while ", "def ", "lambda ", "not ", "and ", "or ", "del ", "return "],
    *["yield ", "await ", "async ", "from ", "import ", "as ", "class ", "try", "with ", "None", "pass"],
]
soups = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join)


@st.composite
def damaged(draw, texts):
    """A text with a few characters somewhere replaced by a fragment of Python, or by nothing."""
    text = draw(texts)
    start = draw(st.integers(0, len(text)))
    end = start + draw(st.integers(0, 3))
    return text[:start] + draw(st.just("") | st.sampled_from(FRAGMENTS)) + text[end:]
