"""Random loops over arguments of mixed dtypes that may be views of one another, against CPython with NumPy."""

import collections
import functools
import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import as_plain, observe

import epy

DTYPES = "? u1 i1 u2 i2 u4 i4 u8 i8 f4 f8".split()
WIDENED = [dtype if dtype[0] not in "iu" or dtype == "u4" else "i8" for dtype in DTYPES]
NAMES = "abc"
LENGTH = 4
REFUSALS = [
    "out of bounds",
    "does not fit",
    "Python's bools or NumPy's",
    "may meet a signed",
]


def make_arguments(seed, dtypes=DTYPES):
    """The arguments, and the objects whose memory they are."""
    choose = random.Random(seed)
    bases, arguments = [], []
    for _ in NAMES:
        if not bases or choose.random() < 0.5:
            numbers = [choose.randrange(6) for _ in range(3 * LENGTH)]
            dtype = choose.choice([*dtypes, None])
            bases.append(np.array(numbers).astype(dtype) if dtype else numbers)
        base, start = choose.choice(bases), choose.randrange(LENGTH)
        step = choose.choice([1, 1, 2])
        arguments.append(base if isinstance(base, list) else base[start::step][:LENGTH])
    return arguments, bases


def program(choose):
    def element():
        return f"{choose.choice(NAMES)}[{choose.choice(['i', 'i', '3 - i', '0', '(i + 1) % 4'])}]"

    def number(depth):
        if not depth:
            return choose.choice([element(), element(), element(), "i", "2"])
        a, b = number(depth - 1), number(depth - 1)
        return choose.choice([f"({a} + {b})", f"({a} - {b})", f"({a} * {b})", f"({element()} < {b})", a])

    lines = ["def kernel(a, b, c):", " seen = []"]
    for _ in range(choose.randint(1, 2)):
        lines.append(f" for i in range({LENGTH}):")
        for _ in range(choose.randint(1, 2)):
            store = f"  {element()} {choose.choice(['=', '=', '+='])} {number(choose.randint(0, 2))}"
            lines.append(choose.choice([store, store, f"  seen.append({number(2)})"]))
    return "\n".join([*lines, f" return seen, {choose.choice(['0', 'sum(a[:4])', 'max(b[:4])'])}"])


def under_numpy(function, seed):
    """None if NumPy refuses, or if a narrow int wraps, which on a core it does not."""
    outcomes = []
    for dtypes in (DTYPES, WIDENED):
        arguments, bases = make_arguments(seed, dtypes)
        result, error, _ = observe(functools.partial(function, *arguments))
        outcomes.append(None if error else as_plain([result, bases]))
    return outcomes[0] if outcomes[0] == outcomes[1] else None


def test_results_and_arguments_agree_with_numpy(reused_device, python_device):
    counts = collections.Counter()

    @settings(max_examples=settings().max_examples // 2)
    @given(st.integers(0, 2**31), st.booleans())
    def agree(seed, keep_dtypes):
        text = program(random.Random(seed))
        expected = under_numpy(epy.offload(text).py_func, seed)
        counts["tried"] += 1
        for options in ({}, {"native": False}, {"device": python_device}) if expected else ():
            options["keep_dtypes"] = keep_dtypes
            arguments, bases = make_arguments(seed)
            kernel = epy.offload(text, target=0, **{"device": reused_device, **options})
            try:
                (result,) = kernel(*arguments)
            except (ValueError, OverflowError, epy.CompileError) as error:
                assert any(cause in str(error) for cause in REFUSALS), text
                assert as_plain(bases) == as_plain(make_arguments(seed)[1])
                continue
            assert as_plain([result, bases]) == expected, (text, options, make_arguments(seed)[0])
            counts["agreed"] += 1

    agree()
    assert counts["agreed"] > counts["tried"], counts
