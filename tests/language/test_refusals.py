import statistics  # noqa: F401 (the kernels' texts use it)

import numpy as np
import pytest

import epy
from epy.compiler.inference.dataflow import MAX_CALL_DEPTH
from epy.compiler.syntax.limits import MAX_TREE_DEPTH

TABLE = {}
COUNTER = 0


class Point:
    pass


# The caret belongs under what follows the "»".
REFUSED = [
    ("»class A: pass", "class"),
    ("»try: pass\n    finally: pass", "try"),
    ("»with x: pass", "with"),
    ("»yield x", "yield"),
    ("y = »{1: 2}", "dicts"),
    ("y = »{1}", "sets"),
    ("y = »{i for i in x}", "set comprehensions"),
    ("y = »(i for i in x)", "generator expressions"),
    ("y = »zip(x, x)", "iterators as values"),
    ("y = [»*x]", "starred"),
    ("y, »*z = x", "starred"),
    ("print(»*x)", "starred"),
    ("print(**»x)", r"\*\* arguments"),
    ("if (»y := 1): pass", "assignment expressions"),
    ("y = 1 if »x == x else 2", "truth value of an array is ambiguous"),
    ("y = »x.flags", r"attribute \.flags"),
    ("y = »np.einsum(x)", r"np\.einsum\(\) is not supported"),
    ("y = »x.sum(where=x)", r"wrong arguments for sum\(\).*where"),
    ("y = x.sum(0, keepdims=»len(x) > 1)", "keepdims must be written as True or False"),
    ("»x.y = 1", "attributes"),
    ("y = »np.random.poisson()", "use np.random.random"),
    ("y = »statistics.mean(x)", r"statistics\.mean\(\) is not supported"),
    ("y = »open('f')", r"open\(\) is not supported"),
    ("y = »dict()", r"dict\(\) is not supported"),
    ("y = »Point()", "classes"),
    ("y = »TABLE[0]", "TABLE is a dict"),
    ("y = np.zeros(2, »np.float16)", "dtype"),
    ("y = np.zeros(2, »np.uint64)", "dtype"),
    ("»raise StopIteration", "StopIteration"),
    ("y = »nowhere", "'nowhere' is not defined"),
    ("y = »len(x, x)", r"wrong arguments for len\(\)"),
    ("y = »helper(1, 2)", "takes 1 positional"),
    ("y = »helper(b=2)", "unexpected keyword argument 'b'"),
    ("»import os", "imports of os"),
    ("global COUNTER; »COUNTER = 1", "cannot assign the host's variable 'COUNTER'.*define_on_device"),
    ("»raise", "re-raising"),
    ("»raise x", "exception class"),
    ("def g(*»args): pass", r"\*args"),
    ("for i in x: y = lambda k=»i: k", "computed defaults"),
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
        return {}

    with pytest.raises(epy.CompileError) as raised:
        epy.offload(lambda: helper(), device=reused_device)()
    assert (raised.value.filename, raised.value.lineno) == (__file__, helper.__code__.co_firstlineno + 1)


@pytest.mark.parametrize(
    "text",
    [
        "def adder(k): return lambda x: x + k\ndef f(): return adder(1)(adder(2)(0))",
        "def f(): return [lambda: i for i in range(2)][0]()",
        "def f(n=2): return n and min([1], key=lambda x: f(n - 1) + n)",
    ],
)
def test_closures_that_would_need_more_than_one_copy_of_a_variable_are_refused(reused_device, text):
    with pytest.raises(epy.CompileError, match="closures"):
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


def test_a_closure_cannot_outlive_the_innermost_function_whose_variables_it_uses(reused_device):
    def outer(z):
        def middle(k):
            def maker():
                return lambda: k + z

            return maker()

        first, second = middle(1), middle(2)
        return first(), second()

    with pytest.raises(epy.CompileError, match=r"uses variables of middle\(\)"):
        epy.offload(lambda: outer(10), device=reused_device)()


def test_comparing_arrays_inside_a_built_in_is_blamed_on_the_users_line(reused_device):
    with pytest.raises(TypeError, match="truth value of an array") as raised:
        epy.offload("def f(rows):\n return sorted(rows)", target=0, device=reused_device)(np.eye(2))
    assert raised.value.lineno == 2


def test_only_a_part_of_a_very_long_line_is_shown(reused_device):
    with pytest.raises(epy.CompileError) as raised:
        epy.offload(f"def f():\n return [{'1, ' * 300}{{7}}{', 1' * 300}]", device=reused_device)()
    *_, line, caret = str(raised.value).splitlines()
    assert len(line) < 220 and line[caret.index("^") :].startswith("{7}")


def test_a_size_that_was_cut_off_is_not_stated_as_exact(reused_device):
    with pytest.raises(MemoryError, match="needs at least 1,073,741,824 bytes"):
        epy.offload(lambda n: [0] * n, target=0, device=reused_device)(10**9)
