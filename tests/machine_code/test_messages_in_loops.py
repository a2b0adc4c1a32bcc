"""Machine code between the messages of a loop that has inner loops."""

import runpy

import pytest
from toolchain import ROOT

import epy
from epy import coreid, offload, reduce, sendrecv


def nested(start, stop, inner):
    seen, total = [0, 0, 0], 0
    for i in range(start, stop):
        for side in range(2):
            if side == coreid():
                seen[side] += sendrecv(i & 7, coreid())
        for j in range(inner):
            total ^= j + (i & 15)
        total = reduce(total, "max") + seen[coreid()]
        if i & 1:
            continue
        seen[2] = i
    return seen, total


@pytest.mark.parametrize(
    "start, stop", [(0, 1), (-3, 9), (2**31 - 4, 2**31 - 1), (-(2**31), 3 - 2**31), (5, 5)]
)
def test_the_loops_count_as_they_do_in_bytecode(start, stop):
    for inner in (0, 7):
        with epy.Device("sim"):
            results = [
                offload(nested, native=native).on([0, 1])(start, stop, inner) for native in (True, False)
            ]
        with epy.Device("python"):
            assert results == [offload(nested).on([0, 1])(start, stop, inner)] * 2


def test_jacobi_is_eight_times_as_fast_on_sixteen_cores():
    scaling = runpy.run_path(str(ROOT / "benchmarks/scaling.py"))
    with epy.Device("sim"):
        one, sixteen = scaling["cycles"](scaling["jacobi"], (1000, 1000))
    assert one >= 8 * sixteen
