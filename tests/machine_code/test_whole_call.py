"""The figures of benchmarks/whole_call.py stay within reach of the link's limits."""

import runpy

import pytest
from toolchain import ROOT

import epy


@pytest.mark.parametrize(
    "name, most",
    [
        ("argument", 110_000),
        ("host_variable", 110_000),
        ("copy_to_device", 110_000),
        ("code", 130_000),
        ("results", 56_000),
        ("matrix_product", 340_000),
        ("streamed_filter", 2_100_000),
    ],
)
def test_a_whole_call_takes_little_more_than_the_link_needs(name, most):
    measure = runpy.run_path(str(ROOT / "benchmarks/whole_call.py"))[name]
    with epy.Device("sim"):
        row = measure()
    assert row.limit < row.measured < most
