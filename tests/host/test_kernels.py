import functools
import inspect
import math
import subprocess
import sys
import types

import numpy as np
import pytest

import epy
from epy import coreid, numcores, offload, physical_coreid
from epy.profiling import count_cycles


@offload
def where():
    """Says where it runs."""
    return coreid(), numcores(), physical_coreid()


def test_a_call_gives_one_result_for_each_core_in_ascending_order(device):
    assert where() == [(core, 16, core) for core in range(16)]
    assert where.on(3)() == [(0, 1, 3)]
    assert where.on([5, 1])() == where.on(target=np.array([1, 5]))() == [(0, 2, 1), (1, 2, 5)]
    assert where.on(auto=2)() == [(0, 2, 0), (1, 2, 1)]
    assert where.on(7).on(timeout=30)() == [(0, 1, 7)]


def test_a_kernel_looks_like_its_function():
    def scale(x, by=2):
        """Doubles."""
        return x * by

    kernel = offload(target=1)(scale)
    assert kernel.py_func is kernel.on(2).py_func is scale
    assert (kernel.__name__, kernel.__doc__) == ("scale", "Doubles.")
    assert inspect.signature(kernel) == inspect.signature(scale)


def test_keyword_arguments_go_to_the_function(device):
    @offload(target=0)
    def options(target, auto=1, *, timeout=2, self=None):
        return target, auto, timeout, self

    assert options(timeout=5, target="t", self=0) == [("t", 1, 5, 0)]
    with pytest.raises(TypeError, match=r"options\(\).*target"):
        options()


@pytest.fixture
def compiles():
    with count_cycles() as counted:
        yield counted._tally.programs


def test_only_new_types_compile_again(device, compiles):
    double = offload(lambda x: x + x, target=0)
    for x in (1, 0, -5, 2.5, 0.5, [1], [2, 3], 7):
        assert double(x) == [x + x]
    assert len(compiles) == 3


def test_captured_values_are_never_stale(device, compiles):
    settings, table, scale = types.SimpleNamespace(offset=1), [1, 2], 10
    kernel = offload(lambda: table[-1] * scale + settings.offset, target=0)
    assert kernel() == [21]
    table.append(3)
    scale, settings = 100, types.SimpleNamespace(offset=5)
    assert kernel() == [305] and len(compiles) == 1
    scale = 0.5
    assert kernel() == [6.5]


def test_a_redefined_helper_is_compiled_again(device):
    def helper(x=1):
        return x

    kernel = offload(lambda: helper(), target=0)
    assert kernel() == [1]
    helper.__defaults__ = (2,)
    assert kernel() == [2]
    helper = numcores
    assert kernel() == [1]


def test_a_kernel_calls_another_with_that_ones_overflow_rule(device):
    def square(x):
        return x * x

    wrapping = offload(lambda x: square(x), overflow="wrap")
    assert offload(lambda x: wrapping(x), target=0)(2**16 + 1) == [2**17 + 1]
    with pytest.raises(OverflowError):
        offload(lambda x: wrapping(x) + square(x), target=0)(2**16 + 1)


def test_functions_are_arguments_too(device):
    apply = offload(lambda f, x: f(x), target=0)
    assert [apply(f, 9) for f in (math.sqrt, lambda x: x + 1, offload(lambda x: -x))] == [[3.0], [10], [-9]]


def test_a_wrapper_that_can_be_compiled_runs_and_any_other_is_left_out_with_a_warning(device):
    def doubled(function):
        @functools.wraps(function)
        def wrapper(x):
            return 2 * function(x)

        return wrapper

    assert offload(doubled(lambda x: x + 1), target=0)(1) == [4]
    with pytest.warns(epy.KernelWarning, match="without the wrapper"):
        assert offload(functools.cache(lambda x: x + 1), target=0)(1) == [2]


OFFSET = 100


def test_text_may_have_helpers_and_sees_the_callers_globals(device):
    text = """
        from math import sqrt
        def helper(x):
            return sqrt(x) + OFFSET
        def main(x):
            return helper(x) + coreid()
    """
    assert offload(text, target=[0, 1])(4) == [102.0, 103.0]


def test_a_fault_names_the_first_core_and_shows_its_calls(device):
    def inner(items):
        return items[coreid()]

    @offload
    def outer():
        return inner([1, 2, 3])

    with pytest.raises(IndexError) as raised:
        outer()
    error, line = raised.value, inner.__code__.co_firstlineno + 1
    assert isinstance(error, epy.DeviceError)
    assert (error.core, error.filename, error.lineno) == (3, __file__, line)
    assert str(error).splitlines() == [
        "index 3 is out of range for length 3",
        "On core 3:",
        f'  File "{__file__}", line {line + 4}, in outer',
        "    return inner([1, 2, 3])",
        f'  File "{__file__}", line {line}, in inner',
        "    return items[coreid()]",
    ]
    assert outer.on([4, 5])() == [1, 2]


def test_a_kernel_raises_the_users_own_exception(device):
    class Diverged(ArithmeticError):
        pass

    @offload(target=2)
    def solve():
        raise Diverged("at step", 7)

    with pytest.raises(Diverged) as raised:
        solve()
    assert (raised.value.args, raised.value.core) == (("at step", 7), 2)


def test_cycles_are_counted_for_the_cores_that_ran_and_are_the_same_each_time(device):
    @offload
    def count(n):
        for _ in range(n * (coreid() + 1)):
            pass

    with epy.profile() as both:
        with epy.profile() as first:
            count.on([2, 3])(10_000)
        count.on([2, 3])(10_000)
    count(1000)
    assert [core for core in range(16) if first.cycles[core]] == [2, 3]
    assert first.cycles[3] == pytest.approx(2 * first.cycles[2], rel=0.02)
    assert both.cycles == pytest.approx([2 * cycles for cycles in first.cycles], rel=0.001)
    assert first.seconds == first.cycles[3] / 600e6


def test_devices_are_separate_and_the_innermost_is_current(open_device):
    read = offload("def f(): return x", target=0)
    with open_device() as outer:
        epy.define_on_device("x", 1)
        with epy.Device("sim"):
            epy.define_on_device("x", 2)
            assert (read(), read.on(device=outer)()) == ([2], [1])
        assert read() == [1]
    with pytest.raises(epy.DeviceError, match="closed"):
        read.on(device=outer)()


def test_a_missing_device_is_an_error_and_never_a_fallback(monkeypatch):
    monkeypatch.setenv("EPY_DEVICE", "simulator")
    with pytest.raises(epy.DeviceError, match="no device 'simulator'"):
        epy.Device()


def test_what_is_no_function_is_refused():
    with pytest.raises(TypeError, match="function written in Python"):
        offload(len)
    with pytest.raises(ValueError, match="overflow"):
        offload(lambda: 0, overflow="saturate")


def test_importing_epy_and_decorating_open_nothing():
    script = (
        "import sys, threading, epy\n"
        "@epy.offload\n"
        "def f(): return 1\n"
        "print(threading.active_count(), {'numba', 'epysim', 'lark'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "1 set()\n"
    )


def test_a_helpers_changed_keyword_default_is_not_stale(reused_device):
    def scaled(x, *, by=2):
        return x * by

    kernel = epy.offload(lambda: scaled(5), target=0, device=reused_device)
    assert kernel() == [10]
    scaled.__kwdefaults__["by"] = 3
    assert kernel() == [15]


def test_a_bound_method_is_refused_as_one(reused_device):
    class Scale:
        def apply(self, x):
            return x

    with pytest.raises(epy.CompileError, match="argument 1 is a method object"):
        epy.offload(lambda f: f(1), device=reused_device)(Scale().apply)


@pytest.mark.parametrize(
    "mistake, error, words",
    [
        (lambda: where(target=0), TypeError, r"write where\.on\(target=\.\.\.\)"),
        (lambda: where.on(timeout="3"), ValueError, "timeout must be more than 0 seconds, not '3'"),
        (lambda: offload(where, native="no"), ValueError, "native must be True or False"),
        (lambda: offload(lambda a: 1)([epy.split([1])]), TypeError, r"'a' at \[0\] is an epy\.split\(\)"),
    ],
)
def test_a_newcomers_mistake_is_named(device, mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


def test_a_compile_error_is_not_buried_under_the_compilers_frames(device):
    with pytest.raises(epy.CompileError) as caught:
        offload(lambda: [eval("1")])()
    assert not any("compiler" in entry.path.parts for entry in caught.traceback)


@pytest.mark.parametrize(
    "text, message",
    [
        ("def f():\n return (1", "never closed"),
        ("def f(): return '\0'", "invalid character"),
        ("def f(): return '\ud800'", "invalid character"),
        ("def f(): return " + "-" * 50_000 + "1", "nested"),
        ("def f(): return 1" + " + 1" * 40_000, "nested"),
        ("def f(): pass\n" * 20_000, "the limit is"),
        ("def f(): break", "outside loop"),
        ("x = 1", "no def"),
    ],
    ids=range(8),
)
def test_a_text_that_python_cannot_take_is_refused_at_once(text, message):
    with pytest.raises(epy.CompileError, match=message):
        offload(text)
