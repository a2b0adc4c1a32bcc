"""Prints each board figure beside the simulator's. Needs the cross-compiler."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from experiments import table

try:
    print(table())
except pytest.skip.Exception as missing:
    sys.exit(missing.msg)
