"""Budgets in simulated cycles on 16 cores, measured as benchmarks/messages.py does."""

import runpy
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("simulator")
_benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "messages.py"))
cycles_of, one_way = _benchmark["cycles_of"], _benchmark["one_way"]


def test_sync():
    assert 0 < cycles_of("sync()") <= 250


@pytest.mark.parametrize("operator", ["sum", "min", "max", "prod"])
def test_scalar_reduce(operator):
    for x in (1, 1.0, np.uint32(3)):
        assert 0 < cycles_of(f"reduce(x, {operator!r})", x) <= 800
    assert 0 < cycles_of(f"reduce(x if me & 1 else 1, {operator!r})", 1.5) <= 800


def test_scalar_sendrecv_with_a_neighbour():
    assert 0 < cycles_of("sendrecv(x, peer)", 1.0) <= 100


def test_an_operator_that_is_not_a_literal():
    for x in (1, 1.0, np.ones(3, np.float32)):
        for operator in ("max", "prod"):
            assert cycles_of("reduce(x, out)", x, operator) < cycles_of(f"reduce(x, {operator!r})", x) + 100


def test_collectives_of_600_floats():
    x = np.ones(600, np.float32)
    assert 900 < cycles_of("bcast(x, 0)", x) < 4000
    assert 900 < cycles_of("bcast(x, 0, out=x)", x) < 3600
    assert 900 < cycles_of("reduce(x, 'sum')", x) < 9000


def test_a_row_into_its_place():
    x = np.ones(128, np.float32)
    assert 0 < cycles_of("sendrecv(x, peer, out=out)", x, x.copy()) < 750


def test_a_lock_that_no_other_core_wants():
    assert 0 < cycles_of("if me == 15:\n with epy.lock(0): pass") < 150


def test_bytes_from_an_odd_address():
    assert 900 < cycles_of(one_way("x[1]"), np.ones((2, 3999), np.uint8)) < 6500


@pytest.mark.parametrize(
    "sent, data, target",
    [
        ("x", np.ones(2000, np.float32), 1),
        ("x", np.ones(2000, np.float32), 15),
        ("x", [1] * 2000, 1),
        ("x[1]", np.ones((2, 1799), np.int32), 1),
    ],
    ids=["array", "far corner", "list", "unaligned row"],
)
def test_long_arrays_take_at_most_a_cycle_a_byte(sent, data, target):
    assert 900 < cycles_of(one_way(sent, target), data) <= 4 * np.shape(data)[-1]
