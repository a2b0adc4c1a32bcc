"""In each text, § stands just before the character that the caret must point at."""

import pytest
from syntax.oracle import parse

from epy.compiler.errors import CompileError
from epy.compiler.source import Source
from epy.compiler.syntax import parse_function

MISTAKES = [
    ("§1 = a", "cannot assign to a literal"),
    ("a, [b, §f()] = c", "cannot assign to a function call"),
    ("a = §b + c = d", "cannot assign to this expression"),
    ("for §None in a: pass", "cannot assign to a literal"),
    ("[a for §b() in c]", "cannot assign to a function call"),
    ("del a, (§*b,)", "cannot delete a starred expression"),
    ("§a, b += 1", "a tuple cannot be the target of +="),
    ("§[a]: int", "a list cannot be the target of an annotation"),
    ("§(a).b: int", "cannot start with these parentheses"),
    ("(a.b §:= 1)", "unexpected ':='"),
    ("a §:= 1", "unexpected ':='"),
    ("(*a§)", "unexpected ')'"),
    ("def f(a, *§a): pass", "the parameter 'a' is repeated"),
    ("lambda a=1, §b: 0", "'b' needs a default"),
    ("def f(§*): pass", "must follow a bare *"),
    ("def f(§*, **a): pass", "must follow a bare *"),
    ("def f(*a, §*b): pass", "only one parameter"),
    ("def f(**a, §b): pass", "no parameter can follow **a"),
    ("def f(§/): pass", "/ can stand once"),
    ("def f(a, /, b, §/): pass", "/ can stand once"),
    ("def f(a, *b, §/): pass", "/ can stand once"),
    ("f(a=1, §b)", "positional argument cannot follow"),
    ("f(**a, §*b)", "positional argument cannot follow"),
    ("f(a=1, §a=2)", "'a' is repeated"),
    ("f(a, b §for b in c)", "unexpected 'for'"),
    ("if a§\n  b", "expected ':'"),
    ("if a §= 1: pass", "unexpected '='"),
    ("a = 1 +§", "the line ends too soon"),
    ("a = §class", "unexpected 'class'"),
    ("print §'a'", "print is a function"),
    ("a §'b'", "unexpected string"),
    ("@a§", "expected a def"),
    ("if a:\n§b", "expected an indented block"),
    ("if a:§", "expected an indented block"),
    ("a\n  §b", "unexpected indent"),
    ("  §a", "unexpected indent"),
    ("if a:\n    b\n  §c", "does not match any enclosing block"),
    ("if a:\n\tb\n        §c", "mixes tabs and spaces"),
    ("if a:\n  if b:\n\t§c", "mixes tabs and spaces"),
    ("a = §(1,\n2", "'(' was never closed"),
    ("a = (1,\n2§]", "']' does not match the '(' on line 1"),
    ("a§)", "')' closes nothing"),
    ("a §\\ b", "backslash must be the last"),
    ("a §\\", "ends after a backslash"),
    ("é = §'b\nc'", "never closed"),
    ("a = §'''b\nc", "never closed"),
    ("a = §f'{b}", "never closed"),
    ("a = f'§{b'\nc = {}", "'{' was never closed"),
    ("a = f'§{b:c'", "'{' was never closed"),
    ("f'a§}'", "single '}'"),
    ("f'{§}'", "unexpected '}'"),
    ("f'{a§!x}'", "r, s or a"),
    ("f'{a:{b:{c:§{d}}}}'", "nested too deeply"),
    ("'a' §b'c'", "bytes and strings"),
    ("§b'é'", "ASCII"),
    (r"§'\x4'", r"truncated \xXX escape"),
    (r"§'\U00110000'", "illegal Unicode character"),
    (r"§'\N{no such thing}'", "unknown Unicode character name"),
    ("§012", "cannot start with 0"),
    ("§1_", "invalid number"),
    ("§0b12", "invalid number"),
    ("§0or 1", "invalid number"),
    ("raise §1from a", "invalid number"),
    ("a §$ b", "invalid character '$'"),
    ("a = §€", "invalid character '€' (U+20AC)"),
    ("ab§\xa0= 1", "invalid character (U+00A0)"),
    ("a = '§\0'", "invalid character (U+0000)"),
    ("# §\ud800", "invalid character (U+D800)"),
]

UNSUPPORTED = [
    ("try: a\n§except* E: pass", "except* clauses"),
    ("class A§[T]: pass", "type parameters"),
    ("§async def f(): pass", "async statements"),
    ("def f():\n  §async for a in b: pass", "async statements"),
    ("§type A = int", "type statements"),
    ("a; §type A[T] = int", "type statements"),
    ("def f§[T](a): pass", "type parameters"),
]


def refusal(marked):
    with pytest.raises(CompileError) as caught:
        parse(marked.replace("§", ""))
    before = marked.partition("§")[0].split("\n")
    assert (caught.value.lineno, caught.value.column) == (len(before), len(before[-1]))
    return caught.value.message


@pytest.mark.parametrize("marked, message", MISTAKES, ids=ascii)
def test_a_mistake_is_named_and_pointed_at(marked, message):
    assert message in refusal(marked)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("marked", [marked for marked, _ in MISTAKES], ids=ascii)
def test_cpython_refuses_each_mistake_too(marked):
    with pytest.raises((SyntaxError, ValueError)):
        compile(marked.replace("§", ""), "kernel.py", "exec")


@pytest.mark.parametrize("marked, construct", UNSUPPORTED)
def test_an_unsupported_statement_is_refused_by_name_with_a_way_forward(marked, construct):
    assert refusal(marked).startswith(f"{construct} are not supported in kernels; ")


def test_the_error_shows_the_files_own_line():
    with pytest.raises(CompileError) as caught:
        parse_function(Source("blur.py", "    def f():\n        a = b c\n", first_line=13))
    assert str(caught.value).split("\n") == [
        "invalid syntax: unexpected 'c'",
        '  File "blur.py", line 14',
        "    a = b c",
        "          ^",
    ]
