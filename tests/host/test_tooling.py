"""What editors and shells get from epy before any kernel runs."""

import inspect
import os
import re
import subprocess
import sys

import pytest
from toolchain import ROOT

import epy

pytestmark = pytest.mark.slow

TYPED = """
import epy

@epy.offload
def plain(x: int, scale: float = 1.0) -> float:
    return x * scale

@epy.offload(target=0)
def with_options(name: str) -> bool:
    return not name

reveal_type(plain(1, scale=2.0))
reveal_type(with_options.on(3)("a"))
reveal_type(plain.submit(1).result())
reveal_type(plain.py_func(1))
plain("one")
with_options.submit(nmae="a")
"""


def test_a_type_checker_sees_a_kernels_signature(tmp_path):
    (tmp_path / "users.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", tmp_path / "users.py"]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.replace("builtins.", "")
    assert re.findall('Revealed type is "(.*)"', report) == [
        "list[float]",
        "list[bool]",
        "list[float]",
        "float",
    ]
    assert dict(re.findall(r"users.py:(\d+): error: .*\[([\w-]+)\]$", report, re.MULTILINE)) == {
        "16": "arg-type",
        "17": "call-arg",
    }


def test_a_notebook_sees_a_kernels_signature_and_docstring():
    def scaled(x: int, *, scale: float = 1.0) -> float:
        """Times the scale."""
        return x * scale

    for kernel in (epy.offload(scaled), epy.offload(scaled).on(3)):
        assert inspect.signature(kernel) == inspect.signature(scaled)
        assert (kernel.__name__, inspect.getdoc(kernel)) == ("scaled", "Times the scale.")


@pytest.mark.parametrize("command", ["epy --help", "epy --version", "epy exec --help", "epython --help"])
def test_help_needs_no_simulator(command, tmp_path):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", *command.split()],
        env=os.environ | {"EPY_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert done.returncode == 0 and command.split()[0] in done.stdout
    assert "epy" in imported and not imported & {"numba", "llvmlite", "epysim"}
    assert list(tmp_path.iterdir()) == []


def test_the_docs_typed_kernels_pass_a_type_checker_outside_the_checkout(tmp_path):
    section = (ROOT / "docs/testing.md").read_text().split("## Type checkers")[1]
    (tmp_path / "users.py").write_text(section.split("```python")[1].split("```")[0] + "add('one')\n")
    command = [sys.executable, "-m", "mypy", "--strict", f"--cache-dir={ROOT / '.mypy_cache'}", "users.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r"error: .*\[([\w-]+)\]$", report, re.MULTILINE) == ["arg-type"], report
