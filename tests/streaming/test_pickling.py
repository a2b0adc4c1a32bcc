import collections
import contextlib
import copy
import enum
import functools
import io
import math
import pickle
import random
import subprocess
import sys
import textwrap
import types
from math import sqrt
from random import seed

import numpy as np
import pytest

import epy
from epy import coreid, define_on_device, offload
from epy.streaming.pickling import load_kernel

OFFSETS = [10, 20]
settings = types.SimpleNamespace(scale=3, unused=(n for n in "no pickle holds a generator"))


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


@offload(overflow="wrap")
def wrapping_square(n):
    return n * n


def round_trip(kernel):
    return pickle.loads(pickle.dumps(kernel))


@pytest.mark.parametrize("name", ["sim", "python"])
def test_everything_that_a_kernel_names_travels(name):
    bias = 0.5

    def everything(n, parity=is_even, *, extra=OFFSETS):
        seed(n)
        made = np.zeros(2, np.int32)
        made[1] = settings.scale * extra[coreid()] + epy.numcores()
        return parity(n), wrapping_square(100_000), made[1], sqrt(n) + math.floor(bias + 1), random.random()

    kernel = offload(everything, target=[4, 5])
    with epy.Device(name):
        results = round_trip(round_trip(kernel))(9)
        assert results == kernel(9)
    assert [result[:4] for result in results] == [(False, 10**10 % 2**32, n, 4.0) for n in (32, 62)]


def test_its_options_travel():
    kernel = offload(lambda a: a[-1] * a[-1], overflow="wrap", spill=True, auto=2, timeout=60, device="sim")
    assert round_trip(kernel)._spec.options == kernel._spec.options
    with epy.Device("sim"), epy.Device("python"):
        assert round_trip(kernel)(np.arange(100_001)) == [10**10 % 2**32] * 2
    with epy.Device("python") as device, pytest.raises(TimeoutError):
        round_trip(offload("def f():\n while True: pass", timeout=0.01, device=device))()


def test_resident_variables_are_found_on_the_other_device():
    @offload(target=0)
    def read():
        return handle[0] + by_name  # noqa: F821

    with epy.Device("python"):
        handle = define_on_device("row", [1])
        pickled = pickle.dumps(read)
    with epy.Device("sim"):
        define_on_device("row", [40])
        define_on_device("by_name", 2)
        assert pickle.loads(pickled)() == [42]


def test_a_pickle_keeps_the_values_of_its_time_and_a_copy_does_not(monkeypatch):
    kernel = offload(lambda: OFFSETS[0], target=0, device="python")
    pickled, copied = round_trip(kernel), copy.deepcopy(kernel)
    monkeypatch.setitem(globals(), "OFFSETS", [7])
    assert (pickled(), copied()) == ([10], [7])


def test_the_other_side_needs_none_of_the_files(tmp_path):
    files = {
        "helpers.py": "LIMIT = 100\ndef share(n):\n    return LIMIT // n\n",
        "sender.py": """
            import pickle, sys, epy, helpers
            @epy.offload(target=0)
            def kernel(n):
                return helpers.share(n) + 1
            sys.stdout.buffer.write(pickle.dumps(kernel))
        """,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(textwrap.dedent(text))
    pickled = subprocess.run([sys.executable, tmp_path / "sender.py"], capture_output=True, check=True).stdout
    for name in files:
        (tmp_path / name).unlink()
    kernel = pickle.loads(pickled)
    assert kernel.py_func(5) == 21
    with epy.Device("sim"):
        assert list(kernel.map([5, 10])) == [21, 11]
        with pytest.raises(
            ZeroDivisionError, match=r'helpers.py", line 3, in share\s+return LIMIT // n'
        ) as caught:
            list(kernel.map([5, 0]))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.index, error.lineno, str(error)) == (1, 3, str(caught.value))


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="format 2"):
        load_kernel(2)


def test_importing_epy_loads_no_extras():
    code = "import sys, epy; print(sorted({'dask', 'distributed', 'mpi4py', 'rich'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_dicts_named_tuples_and_caches_still_work_afterwards(device):
    table, point = {"a": 1}, collections.namedtuple("Point", "x y")(3, 4)

    @functools.cache
    def noted(n):
        print(n)
        return n

    kernel = round_trip(offload(lambda: table.get("a") + point.y + noted(5) + noted(5), target=0))
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert kernel() == [15]
    assert output.getvalue() == "5\n"


def test_data_of_the_users_own_classes_travels_without_them(device):
    # No pickle can name a local class.
    class Level(enum.IntEnum):
        HIGH = 7

    class Base(str, enum.Enum):
        ADENINE = "a"

    class Row(list):
        pass

    point = collections.namedtuple("Point", "x y")(1.5, Level.HIGH)
    row = Row([Base.ADENINE, point])
    table = [row]

    def kernel(level=Level.HIGH):
        row.append(level)
        return table, Level.HIGH

    assert round_trip(offload(kernel, target=0))() == [([["a", (1.5, 7), 7]], 7)]
