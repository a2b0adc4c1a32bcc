import fractions  # noqa: F401
import statistics  # noqa: F401 (the kernels' texts use it)

import numpy as np
import pytest

import epy
from epy.compiler.inference.dataflow import MAX_CALL_DEPTH
from epy.compiler.syntax.limits import MAX_TREE_DEPTH

COUNTER = 0


class Point:
    pass


class Lazy:
    def __getattr__(self, name):
        return 1


# The caret belongs under what follows the "»".
REFUSED = [
    ("class A(metaclass=»type): pass", "metaclasses"),
    ("class A(»list): pass", "subclasses of list"),
    ("y = »eval('1')", "compiled before it runs"),
    ("y = getattr(x, »str(x))", "must be a literal"),
    ("»print(**x)", "starred"),
    ("y = »len(*x)", "starred"),
    ("y = »np.sum({1})", "not supported for set objects"),
    ("y = »Point().__dict__", r"Point\.__dict__ is not supported"),
    ("y = »{}.__sizeof__()", r"dict\.__sizeof__ is not supported"),
    ("y = »(i for i in x).__sizeof__()", r"generator\.__sizeof__ is not supported"),
    ("»Point.count = 1", "cannot assign Point.count"),
    ("y = »Lazy()", "classes with __getattr__"),
    ("y = »fractions.Fraction(1)", "the class fractions.Fraction"),
    ("y = 1 if »x == x else 2", "truth value of an array is ambiguous"),
    ("y = »x.flags", r"attribute \.flags"),
    ("y = »np.einsum(x)", r"np\.einsum\(\) is not supported"),
    ("y = »x.sum(where=x)", r"wrong arguments for sum\(\).*where"),
    ("y = x.sum(0, keepdims=»len(x) > 1)", "keepdims must be written as True or False"),
    ("y = »np.random.poisson()", "use np.random.random"),
    ("y = »statistics.mean(x)", r"statistics\.mean\(\) is not supported"),
    ("y = »open('f')", r"open\(\) is not supported"),
    ("y = np.zeros(2, »np.float16)", "dtype"),
    ("y = np.zeros(2, »np.uint64)", "dtype"),
    ("y = »nowhere", "'nowhere' is not defined"),
    ("y = »len(x, x)", r"wrong arguments for len\(\)"),
    ("y = »helper(1, 2)", "takes 1 positional"),
    ("y = »helper(b=2)", "unexpected keyword argument 'b'"),
    ("»import os", "imports of os"),
    ("global COUNTER; »COUNTER = 1", "cannot assign the host's variable 'COUNTER'.*define_on_device"),
    ("»raise", "bare raises"),
]


@pytest.mark.parametrize(("marked", "words"), REFUSED)
def test_what_is_outside_the_subset_is_refused_by_name_with_a_caret(reused_device, marked, words):
    line = marked.replace("»", "")
    with pytest.raises(epy.CompileError, match=words) as raised:
        epy.offload(f"def helper(a): pass\ndef f(x):\n    {line}", device=reused_device)(np.zeros((2, 2)))
    error = raised.value
    assert error.lineno == 3 and error.filename in str(error)
    assert str(error).splitlines()[-2:] == [
        "    " + line.splitlines()[0],
        " " * (4 + marked.index("»")) + "^",
    ]


def test_the_error_has_the_users_own_file_and_line(reused_device):
    def helper():
        return eval("1")

    with pytest.raises(epy.CompileError) as raised:
        epy.offload(lambda: helper(), device=reused_device)()
    assert (raised.value.filename, raised.value.lineno) == (__file__, helper.__code__.co_firstlineno + 1)


def test_a_closure_cannot_outlive_a_helper_that_defines_a_class(reused_device):
    text = "def adder(k):\n class A: pass\n return lambda x: x + k\ndef f(): return adder(1)(adder(2)(0))"
    with pytest.raises(epy.CompileError, match=r"uses variables of adder\(\)"):
        epy.offload(text, device=reused_device)()


def chain_of_calls(length):
    return "def f0(): return 1\n" + "".join(f"def f{n}(): return f{n - 1}() + 1\n" for n in range(1, length))


def long_sum(terms):
    return "def f(x=1): return " + " + ".join("x" * terms)


def long_elif(branches):
    return f"def f(x={branches}):\n if x == 1: return 1\n" + "".join(
        f" elif x == {n}: return {n}\n" for n in range(2, branches + 1)
    )


def nested_calls(depth):
    return f"def f(x={depth}): return " + "abs(" * depth + "x" + ")" * depth


def long_body(statements):
    return "def f(x=0):\n" + " x += 1\n" * statements + " return x"


def long_list(items):
    return "def f(x=1): return sum([" + "x, " * items + "])"


@pytest.mark.parametrize(
    ("make", "fits", "too_much", "words"),
    [
        (chain_of_calls, MAX_CALL_DEPTH - 1, MAX_CALL_DEPTH, "nested at most"),
        (chain_of_calls, 2, 501, "at most 500 functions"),
        (long_sum, MAX_TREE_DEPTH - 2, MAX_TREE_DEPTH - 1, "nested more than"),
        (long_elif, MAX_TREE_DEPTH - 3, MAX_TREE_DEPTH, "nested more than"),
        (nested_calls, 99, 101, "brackets"),
        (long_body, 3000, 3500, "split it into smaller kernels"),
        (long_body, 1, 11_000, "far too long"),
        (long_list, 3000, 15_000, "split it into smaller kernels"),
    ],
)
def test_limits_from_both_sides(reused_device, make, fits, too_much, words):
    assert epy.offload(make(fits), target=0, device=reused_device)() == [fits]
    with pytest.raises(epy.CompileError, match=words):
        epy.offload(make(too_much), target=0, device=reused_device)()


def test_comparing_arrays_inside_a_built_in_is_blamed_on_the_users_line(reused_device):
    with pytest.raises(TypeError, match="truth value of an array") as raised:
        epy.offload("def f(rows):\n return sorted(rows)", target=0, device=reused_device)(np.eye(2))
    assert raised.value.lineno == 2


def test_only_a_part_of_a_very_long_line_is_shown(reused_device):
    with pytest.raises(epy.CompileError) as raised:
        epy.offload(f"def f():\n return [{'1, ' * 300}eval(7){', 1' * 300}]", device=reused_device)()
    *_, line, caret = str(raised.value).splitlines()
    assert len(line) < 220 and line[caret.index("^") :].startswith("eval(7)")


def test_a_size_that_was_cut_off_is_not_stated_as_exact(reused_device):
    with pytest.raises(MemoryError, match="needs at least 1,073,741,824 bytes"):
        epy.offload(lambda n: [0] * n, target=0, device=reused_device)(10**9)
