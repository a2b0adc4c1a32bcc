import ast
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from syntax.oracle import assert_same_tree, parse

from epy.compiler.errors import CompileError
from epy.compiler.source import Source
from epy.compiler.syntax import parse_function

EXPRESSIONS = r"""
a - b - c + d * e / f // g % h @ i
a | b ^ c & d << e >> f + g
-a ** -b ** c
await a ** await b.c
not a == b and c or not not d
(a and b) and c
a < b <= c != d is not e not in f
(a < b) < c
a if b else c if d else lambda: e
((a)) + (b).c + ((d), (e))[(f)]
lambda a, b=1, /, c=2, *d, e, f=3, **g,: a
lambda *, a: lambda *b: lambda **c: 0
f(a, *b, c, d=1, *e, **f, g=2, **h,)
f(a := 1, (b := 2))
f(x for x in y)(z)
a[:], a[::], a[b:], a[:b], a[::b], a[b:c:d], a[(b):], a[b:c, d], a[b,], a[b := 1], a[()]
{}, {a}, {*a, b}, {a := 1}, {a: b, **c,}, {**a}
[x for x, *y in z if a if b for (c, d), in e]
{x: y async for x in z}, {x for x in y}, [y := x for x in z]
(yield), (yield a, *b), (yield from a)
0, 000, 0_0, 1_0, 0xE, 0X_fF, 0o7, 0b1, 12345678901234567890123
1., .1, 1.e1, 1E-1_0, 01.5, 01e1, 1e999, 1j, 01J, 1.5e3j, 1 .real, 1..real
1if a else 2or 3, 0x1for a, 1.in a, 00or 1.0or 1
'a' "b" '''c'd''' u'e', u'a' 'b', U'a'
'\a\b\f\n\r\t\v\\\'\"\0\18\777\x41\u00e9\U0001F600\N{bullet}\d\ud800'
b'\xff\777\u00e9\N{x}\q' Rb'\x' bR'\''
r'\\', r'\'', '#', '', ''''''
f'', f'a', f'{a}', F'{a}{b}' 'c' f'd{e}', '' f'{a}' ''
f'{a!r}{a!s}{a!a}{a:}{a!r:>10}{a:{b}.{c}f}'
f'{a=}{ a = }x{a=!s}{a=:>5}{a == b}{a != b}{a<=b=}{f(k=1)=}'
f'{{}}{{{a}}}\N{BULLET}\n\\{a}', rf'\N{a}\{b}', f'\{a}'
f'{a:=5}{(a:=5)}{(lambda: 1)}{a, b}{*a,}{yield}{ {1: 2}[1] }{a[b:c]}'
f"{f'{a}'} {'}'} {a:#x} {a:'>3}"
größe + ﬁn.ﬁn(ﬁn=变量) + 'é' + ª + a·b
match(type, case, _), match[a], type.x
""".strip().split("\n")

STATEMENTS = [
    "",
    "\n\n# only a comment",
    "a = b = c, d = *e, f",
    "[a, (b, *c)], d.e, f[0], () = g = yield",
    "(a) = (b) = 1; (a) += 1; a.b **= 2; a[0] //= yield",
    "a: int; (a): int; a.b: int = 1, 2; a[0]: int = yield; (a + b).c: int",
    "del a, (b), (c, [d.e]), f[0],",
    "pass; break; continue; return; return a, *b;",
    "raise; raise a; raise a from b; assert a; assert a, b",
    "global a, b; nonlocal ﬁn",
    "import a, b.c.d as e",
    "from a.b import c as d, e; from . import *; from ... .a import (b,); from .... import (a, b,)",
    "match = 1; match: int = 2; type = 3; match[a]: int",
    "if a: b\nelif c := d: e; f\nelif g:\n  h\nelse: i",
    "if a:\n  if b: c\nelse:\n  if d: e",
    "while a:\n  b\nelse:\n  c",
    "for a, *b in *c, d: e\nelse: f",
    "@a.b(c)\n\n# note\n@d := e\ndef f(a: int, /, b=1, *c: d, e: f = 2, g, **h: i,) -> j: 'doc'",
    "def f():\n  def g():\n    pass\n\n\n  # note\nx",
    "if a:\n\tb\n\tif c:\n\t  d\n\te",
    "\fif a:\n  \f b\n c\f+ d\n\f\n",
    "a = 1 + \\\n  2 \\\n\nb",
    "if a:\n  \\\n     b\n  c\n\\\n  d",
    "a = [\n1,\n      2,  # note \\\n\n]\n   ",
    "a = 'b\\\nc' '''d\n  e\\\n''' r'f\\\ng'; h",
    "f'''{\na\n}\n{b:\n}'''; c",
    "a = '\x0b\x1c\x85\u2028'  # \x0b\u2028\nb",
]

# Newer syntax, each with an older way to write the same tree.
NEWER = [
    ("a[*b]", "a[(*b,)]"),
    ("a[*b or c, d]", "a[(*(b or c), d)]"),
    ("f'{a['k']}'", "f\"{a['k']}\""),
    ("f'{f'{f'{a}'}'}'", "f'''{f\"{f'{a}'}\"}'''"),
    ("f'{a  # note\n + b}'", "f'{a + b}'"),
    ("f'{a = # note\n }'", "f'a = \\n {a!r}'"),
    ("f'{a!r :>3}'", "f'{a!r:>3}'"),
]


@pytest.mark.parametrize("text", EXPRESSIONS + STATEMENTS)
def test_the_tree_and_its_positions_are_cpythons(text):
    assert_same_tree(text)


@pytest.mark.parametrize("newer, older", NEWER)
def test_newer_syntax_parses_on_every_python(newer, older):
    assert ast.dump(parse(newer)) == ast.dump(ast.parse(older))


def test_an_unpacked_annotation():
    [function] = parse("def f(*a: *b): pass").body
    assert ast.dump(function.args.vararg.annotation) == ast.dump(ast.parse("*b,").body[0].value.elts[0])


def test_an_expression_in_an_f_string_has_its_own_position():
    [statement] = parse("f'''é\n  {a + b}'''").body
    name = statement.value.values[1].value.right
    assert (name.id, name.lineno, name.col_offset) == ("b", 2, 7)


def test_an_indented_function_keeps_the_files_lines_and_columns():
    function = parse_function(Source("k.py", "\t def f(a):\n# note\n\t   return '''\nb''', a\n", 40))
    [result] = function.body
    text, name = result.value.elts
    assert [(node.lineno, node.col_offset) for node in (function, result, name)] == [
        (40, 2),
        (42, 4),
        (43, 6),
    ]
    assert text.value == "\nb"


def test_a_lambda_becomes_a_def():
    function = parse_function(Source("k.py", "   lambda a, b=1: a + b\n", 7))
    [expected] = ast.parse("def f(a, b=1): return a + b").body
    expected.name = "<lambda>"
    assert ast.dump(function) == ast.dump(expected)
    assert [(node.lineno, node.col_offset) for node in (function, *function.body)] == [(7, 3), (7, 18)]


@pytest.mark.parametrize("text, lineno", [("", 1), ("a = 1", 1), ("def f(): pass\ndef g(): pass", 2)])
def test_parse_function_wants_exactly_one_function(text, lineno):
    with pytest.raises(CompileError, match="expected one def") as caught:
        parse_function(Source("k.py", text))
    assert caught.value.lineno == lineno


def test_an_indented_function_cannot_step_left_of_its_def():
    with pytest.raises(CompileError, match="does not match any enclosing block"):
        parse_function(Source("k.py", "    def f():\n        a\n  b\n"))


def test_threads_can_parse_at_once():
    expected = [ast.dump(parse(text)) for text in STATEMENTS] * 4
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            trees = list(pool.map(parse, STATEMENTS * 4))
    finally:
        sys.setswitchinterval(interval)
    assert [ast.dump(tree) for tree in trees] == expected
