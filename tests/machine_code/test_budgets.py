"""Simulated cycles, measured as the benchmarks do."""

import runpy
from pathlib import Path
from statistics import geometric_mean

import pytest

import epy
from epy.testing import cycle_budget

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def load(name):
    return runpy.run_path(str(BENCHMARKS / name))


@pytest.fixture(autouse=True)
def simulator():
    with epy.Device("sim"):
        yield


def assert_faster_than_epython(loops, cycles, least):
    """In the mean, and at least 25 times on each loop."""
    assert loops["times_faster"](cycles) >= least
    assert [name for name, own in cycles.items() if not 0 < 25 * own <= loops["EPYTHON"][name]] == []


@pytest.mark.parametrize("native, least", [(True, 250), (False, 50)])
def test_the_baseline_loops_are_that_much_faster_than_epython(native, least):
    loops = load("loops.py")
    cycles = {name: loops["offloaded"](name, native) for name in loops["EPYTHON"]}
    assert_faster_than_epython(loops, cycles, least)


def test_so_are_they_in_its_own_dialect():
    loops = load("loops.py")
    assert_faster_than_epython(loops, {name: loops["in_dialect"](name) for name in loops["EPYTHON"]}, 250)


def test_machine_code_keeps_up_with_c_and_gives_the_same_bits():
    compare = load("against_c/comparison.py")["compare"]
    ratios = [compare(*case).ratio for case in load("against_c/kernels.py")["cases"]()]
    assert len(ratios) >= 12 and geometric_mean(ratios) <= 1.25 and max(ratios) <= 2


@pytest.mark.parametrize("name", ["dot", "matrix_product"])
def test_fastmath_beats_c(name):
    (case,) = [case for case in load("against_c/kernels.py")["cases"]() if case[0].__name__ == name]
    assert load("against_c/comparison.py")["compare"](*case, fastmath=True).ratio < 1


def test_a_literal_table_does_not_keep_the_loops_around_it_in_bytecode():
    def neighbours(a):
        total = 0
        for i in range(1, len(a) - 1):
            for step in (-1, 0, 1):
                total += a[i + step]
        return total

    values = list(range(1002))
    with cycle_budget(120 * 1000):
        assert epy.offload(neighbours, target=0)(values) == [neighbours(values)]


def test_sixteen_cores_are_fourteen_times_one():
    scaling = load("scaling.py")
    cycles = [scaling["cycles"](*case) for case in scaling["COMPUTE_BOUND"]]
    assert min(one / sixteen for one, sixteen in cycles) >= 14


def test_array_expressions_and_products_keep_their_speed():
    benchmark = load("arrays.py")
    for expression, by_hand, arguments in benchmark["EXPRESSIONS"]:
        assert benchmark["cycles"](expression, arguments) < 1.17 * benchmark["cycles"](by_hand, arguments)
    assert benchmark["product_gflops"](32, 32, 32) > 0.9 and benchmark["product_gflops"](31, 29, 33) > 0.65
    assert benchmark["convolution_gflops"](2000, 32) > 0.8


def test_sums_and_transforms_keep_up_with_c():
    compare, loops = load("against_c/comparison.py")["compare"], load("against_c/kernels.py")["cases"]()
    cases = {case[0].__name__: case for case in load("against_c/array_kernels.py")["cases"](loops)}
    assert compare(*cases["complex_fft"], reorders=True).ratio < 1
    assert compare(*cases["dot"], reorders=True).ratio < 1.4
