"""Random programs with `bits=64`, whose floats must be CPython's to the last bit."""

import ast
import math
import operator

from hypothesis import given, note, settings
from hypothesis import strategies as st
from oracle import run_under_cpython
from programs import TooBig, Writer, _Narrowing
from wide.exactly import assert_exactly

import epy

numbers = st.integers(-9, 9) | st.sampled_from([0.1, -1.25, 1e300, True, 2**30, 2**31 + 5, -(2**61)])
lists = st.lists(st.integers(-3, 3), min_size=2, max_size=4) | st.lists(numbers, min_size=2, max_size=4)


def fitting(value):
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError
    if (isinstance(value, list) and len(value) > 70) or (isinstance(value, float) and math.isnan(value)):
        raise TooBig  # CPython compares NaNs in lists by identity
    return value


def applied(name, a, b):
    return fitting(getattr(operator, name)(a, b))


class Operand:
    def __init__(self, name, value):
        self.name, self.value = name, value

    def __rmatmul__(self, old):
        return applied(self.name, old, self.value)


def agrees(device, random, *arguments):
    """False if the program is too large to try."""
    text = Writer(random).program()
    note(text)
    a, b, p, q = arguments
    arguments = a, b, p, q, [q, [0, 0]], 1
    kernel, names = epy.offload(text, target=0, device=device, bits=64), {}
    names |= {"_apply": applied, "narrow": fitting, "_Operand": Operand}
    exec(compile(ast.fix_missing_locations(_Narrowing().visit(ast.parse(text))), "", "exec"), names)
    try:
        expected, expected_error, _, _ = run_under_cpython(names["main"], arguments)
        (result,) = kernel(*arguments)
    except (TooBig, MemoryError):
        return False
    except epy.CompileError as error:
        assert "split it into smaller kernels" in str(error)
        return False
    except epy.DeviceError as error:
        assert isinstance(error, type(expected_error)), f"{error} in place of {expected_error!r}"
        return True
    assert expected_error is None
    assert_exactly(result, expected)
    return True


def test_generated_programs_agree_with_cpython(reused_device):
    compared = []

    @settings(max_examples=settings().max_examples // 20)
    @given(st.randoms(use_true_random=True), numbers, numbers, lists, lists)
    def attempt(random, a, b, p, q):
        compared.append(agrees(reused_device, random, a, b, p, q))

    attempt()
    assert sum(compared) >= len(compared) / 2
