"""Each expansion, as the IR that it leaves."""

import numpy as np
import pytest
from typed_ir import shown, unit_of

import epy

FLAGS = np.ones(2, bool)


def body(text, *arguments):
    lines = shown(unit_of(text, *arguments).functions[1]).splitlines()[2:]
    return [line.strip() for line in lines if line]


def test_numpys_bools_add_as_or():
    assert body("def f(a): return a[0] + a[1]", FLAGS) == [
        "%0: bool = a[0]",
        "%1: bool = a[1]",
        "%2: bool = %0 | %1",
        "return %2",
    ]
    assert body("def f(a, b): return a + b", True, True) == ["%0: int = a + b", "return %0"]


def test_a_bool_that_may_be_of_either_kind_is_refused():
    with pytest.raises(epy.CompileError, match="Python's bool or NumPy's"):
        body("def f(a, n): return ~(a[0] if n else n > 0)", FLAGS, 1)


def test_a_signed_element_makes_an_int_of_a_uint32():
    lines = body("def f(a, u): return a[0] - u[0]", np.ones(1, np.int32), np.ones(1, np.uint32))
    assert lines[3:5] == ["%3: int = to_int(%1)", "%4: int = %2 - %3"]


def test_only_a_quotient_of_ints_is_rounded_in_ints():
    text = "def f(n): return int(n / 10)"
    assert "call truncated_quotient(<an int to be rounded>, 10)" in body(text, 3)[1]
    assert "call" not in "".join(body(text, 3.0))


def test_a_bound_that_would_be_zero_becomes_the_smallest_float():
    assert body("def f(x):\n if x < 1e-60: return 1", 3.0)[0].startswith(f"if x < {2.0**-126}:")
