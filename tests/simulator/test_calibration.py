"""The simulator against figures from real boards."""

import runpy

import pytest
from toolchain import ROOT

KNOWN_MISSES = {"16 cores, DMA from DRAM, column 1", "16 cores, DMA from DRAM, column 3"}


@pytest.fixture(scope="module")
def experiments():
    return runpy.run_path(str(ROOT / "benchmarks/calibration/experiments.py"))


def test_all_but_the_known_rows_are_within_a_tenth_of_the_board(experiments):
    assert {row.name for row in experiments["rows"]() if abs(row.error) > 0.1} == KNOWN_MISSES


def test_the_manual_shows_todays_figures(experiments):
    assert experiments["table"]() in (ROOT / "docs/simulator.md").read_text()
