"""Machine code and CPython must agree on loops over data in DRAM, and on what their faults leave there."""

import collections
import copy
import random
import traceback

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from machine_code.far_loops import FarMaker
from machine_code.loop_maker import under_cpython
from machine_code.test_generated_loops import plain
from oracle import observe

import epy
from epy import copy_async, sync  # noqa: F401 (the kernels use them)
from epy.profiling import count_cycles


def with_twins(arrays, overlap):
    twins = (
        {}
        if overlap is None
        else {"twin": arrays["words"][overlap:], "octet_twin": arrays["octets"][overlap:]}
    )
    return (arrays | twins).values()


def on_core(maker, source, numbers, arrays, overlap, **options):
    kernel = epy.offload(source, target=0, timeout=20, spill=maker.home == "spilled", **options)
    if maker.home == "shared":
        held = {name: own.copy() if name == "items" else epy.shared(own) for name, own in arrays.items()}
    else:
        in_dram = [name for name in arrays if maker.home == "resident" or name not in ("octet_twin", "items")]
        held = {
            name: epy.define_on_device(name, own, memory="shared" if name in in_dram else "core")
            for name, own in arrays.items()
        }
    epy.current_device().memory(
        0
    )  # which collects, so that the kernel does not pay for the last one's garbage
    with count_cycles() as counted:
        results, error, output = observe(lambda: kernel(*numbers, *with_twins(held, overlap)))
    if maker.home == "shared":
        left = [np.asarray(own) for name, own in held.items() if name != "items"]
    else:
        left = [epy.copy_from_device(own, target=0)[0] for own in held.values()]
        for own in held.values():
            epy.free_on_device(own)
    return [results and results[0], left], error, output, counted.cycles[0]


class AtOnce:
    def __init__(self, destination, source):
        destination[...] = source

    def wait(self):
        pass


def compare(home, seed, with_bytecode=True):
    """Gives the names of what it could show."""
    maker = FarMaker(random.Random(seed), home)
    source, numbers, (arrays, overlap) = maker.source(), maker.numbers(), maker.data()
    overlap = overlap if home == "shared" else None
    values, error, output, cycles = on_core(maker, source, numbers, arrays, overlap)
    if isinstance(error, MemoryError):
        return []
    names, held = under_cpython(source), copy.deepcopy(arrays)
    names["copy_async"] = AtOnce
    result, expected, printed = observe(lambda: names["kernel"](*numbers, *with_twins(held, overlap)))
    left = [own for name, own in held.items() if name != "items" or home != "shared"]
    assert (type(error).__name__, output) == (type(expected).__name__, printed), (source, error)
    assert plain(values) == plain([result, left]), source
    if expected:
        line = next(
            f.lineno for f in traceback.extract_tb(expected.__traceback__) if f.filename == "<kernel>"
        )
        assert f", line {line}, in kernel" in str(error), source
    if with_bytecode and cycles < 0.9 * on_core(maker, source, numbers, arrays, overlap, native=False)[-1]:
        return ["CPython agrees", "machine code ran"]
    return ["CPython agrees"]


@pytest.mark.parametrize("home", ["shared", "resident", "spilled"])
def test_machine_code_agrees_with_cpython(epy_device, home):
    shown = collections.Counter()

    @settings(max_examples=8 if home == "shared" else 4)
    @given(st.integers(0, 2**31))
    def agree(seed):
        shown.update(["tried", *compare(home, seed)])

    agree()
    assert shown["machine code ran"] > shown["tried"] / 2, shown
