"""The figures of benchmarks/whole_call.py stay within reach of the link's limits."""

import runpy

import pytest
from toolchain import ROOT

import epy


def measured(name):
    with epy.Device("sim"):
        return runpy.run_path(str(ROOT / "benchmarks/whole_call.py"))[name]()


@pytest.mark.parametrize(
    "name, most",
    [
        ("argument", 110_000),
        ("host_variable", 110_000),
        ("copy_to_device", 110_000),
        ("code", 130_000),
        ("results", 56_000),
        ("matrix_product", 340_000),
    ],
)
def test_a_whole_call_takes_little_more_than_the_link_needs(name, most):
    row = measured(name)
    assert row.limit < row.measured < most


def test_a_streams_arithmetic_hides_behind_its_transfers():
    # Simulated time runs on while a busy host is late with the next piece, so a run may be repeated.
    rows = (measured("streamed_filter") for _ in range(3))
    assert any(row.measured < 1.2 * row.limit for row in rows)
