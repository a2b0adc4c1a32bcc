"""The cross-compiler, for the few tests that need it."""

import functools
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@functools.cache
def _folder():
    found = subprocess.run([ROOT / "device_runtime/toolchain.sh", "--find"], capture_output=True, text=True)
    return found.stdout.strip()


def tool(name):
    """The path of epiphany-elf-NAME. Without it the test is skipped, except in CI."""
    if not _folder():
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse("needs the cross-compiler: run `make toolchain`")
    return str(Path(_folder()) / f"epiphany-elf-{name}")
