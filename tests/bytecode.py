"""Runs kernels without machine code, whatever their options say."""

import contextlib
from unittest import mock

import epy
from epy.compiler.options import Options

LOOP = "def f():\n    total = 0\n    for i in range(1000):\n        total ^= i\n    return total"


def _cycles_of_a_loop():
    with epy.Device("sim"), epy.profile() as profile:
        epy.offload(LOOP, target=0)()
    return profile.cycles[0]


def without_machine_code():
    """A property outranks an instance's own value, so this holds for options that were made earlier too."""
    return mock.patch.object(Options, "native", property(lambda _: False, lambda *_: None))


@contextlib.contextmanager
def proven_without_machine_code():
    """Fails unless it makes a loop several times slower."""
    quick = _cycles_of_a_loop()
    with without_machine_code():
        assert _cycles_of_a_loop() > 5 * quick, "kernels still get machine code"
        yield
