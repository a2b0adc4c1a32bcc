"""Machine code, bytecode and CPython must agree on loops made at random, and on what their faults leave behind."""

import collections
import copy
import math  # noqa: F401 (the kernels use it)
import random
import re
import traceback

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from machine_code.loop_maker import (  # noqa: F401
    BIG,
    Maker,
    blend,
    checked,
    clamp,
    fan,
    listed,
    total,
    turned,
    under_cpython,
)
from machine_code.varied_loops import Changeable, Extreme, Interrupted, Loose, Overlapping, Plain, Recursive
from oracle import observe

import epy
from epy import sendrecv, sync  # noqa: F401 (likewise)
from epy.profiling import count_cycles


def plain(value, nan_bits=True):
    """For comparing with ==, so that 0, 0.0 and -0.0 all differ."""
    if isinstance(value, np.ndarray):
        return plain(value.tolist(), nan_bits)
    if isinstance(value, list | tuple):
        return [plain(item, nan_bits) for item in value]
    if isinstance(value, float):
        return "nan" if value != value and not nan_bits else np.float32(value).tobytes()
    return repr(value)


def report(error):
    """With its traceback, but not the number that each kernel's text is given."""
    return error and type(error).__name__ + re.sub(r"text \d+", "", str(error))


def on_core(source, arguments, **options):
    kernel = epy.offload(source, target=0, timeout=20, **options)
    with count_cycles() as counted:
        results, error, output = observe(lambda: kernel(*copy.deepcopy(arguments)))
    left = [epy.copy_from_device(name, target=0)[0] for name in ("seen", "tally")]
    return [results and results[0], left], error, output, counted.cycles[0]


def compare(kind, seed):
    """Gives the names of what it could show."""
    maker = kind(random.Random(seed))
    source, arguments, options = maker.source(), maker.arguments(), maker.options
    try:
        values, error, output, cycles = on_core(source, arguments, **options)
    except epy.CompileError as refusal:
        assert "bytes for its code and variables" in str(refusal), source
        return []
    slow_values, slow_error, slow_output, slow_cycles = on_core(source, arguments, native=False, **options)
    assert (report(error), output) == (report(slow_error), slow_output), source
    assert plain(values) == plain(slow_values), source
    shown = ["machine code ran"] if cycles != slow_cycles else []
    if "overflow" not in options and not isinstance(error, MemoryError):  # CPython has neither limit
        compare_with_cpython(source, arguments, values, error, output)
        shown.append("CPython agrees")
    return shown


def compare_with_cpython(source, arguments, values, error, output):
    names = under_cpython(source)
    result, expected, printed = observe(lambda: names["kernel"](*copy.deepcopy(arguments)))
    assert (type(error).__name__, output) == (type(expected).__name__, printed), source
    assert plain(values, False) == plain([result, [names["seen"], names["tally"]]], False), source
    if expected:
        frames = traceback.extract_tb(expected.__traceback__)
        line = next(frame.lineno for frame in frames if frame.filename == "<kernel>")
        assert f", line {line}, in kernel" in str(error), source


@pytest.fixture
def residents(epy_device):
    epy.define_on_device("seen", None)
    epy.define_on_device("tally", 0)


@pytest.mark.parametrize(
    "kind", [Maker, Plain, Changeable, Extreme, Loose, Overlapping, Interrupted, Recursive]
)
def test_all_three_agree(residents, kind):
    shown = collections.Counter()

    @settings(max_examples=10 if issubclass(kind, Interrupted) else 28)
    @given(st.integers(0, 2**31))
    def agree(seed):
        shown.update(["tried", *compare(kind, seed)])

    agree()
    assert shown["machine code ran"] > shown["tried"] / 2, shown
    assert shown["CPython agrees"] > shown["tried"] / 5, shown  # some kinds wrap half of the time
