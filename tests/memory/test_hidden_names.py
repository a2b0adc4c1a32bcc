"""A resident variable hides the host's only where it was defined. Elsewhere Python's scoping wins."""

import pickle
import subprocess
import sys

import pytest

import epy
from epy import copy_from_device, define_on_device, free_on_device, offload

scale = 2


@pytest.fixture(params=["chip", "python"])
def device(request, open_device):
    with open_device() if request.param == "chip" else epy.Device("python") as opened:
        yield opened


@pytest.fixture(params=["called", "mapped", "pickled"])
def run(request, device):
    def run(kernel):
        if request.param == "mapped":
            (result,) = set(kernel.map([10] * 40))
            return result
        return (pickle.loads(pickle.dumps(kernel)) if request.param == "pickled" else kernel).on(0)(10)[0]

    return run


def elsewhere(text):
    """A kernel of another module."""
    return eval("offload(text)", {"__name__": "elsewhere", "offload": offload, "text": text})


def define_elsewhere(name, value):
    eval("define(name, value)", {"__name__": "elsewhere", "define": define_on_device, **locals()})


def times(scale):
    return offload(lambda x: x * scale)


@offload
def times_global(x):
    return x * scale


def test_an_unrelated_closure_keeps_its_variable(run):
    kernel = times(2)
    assert run(kernel) == 20
    define_on_device("scale", 100)
    assert run(kernel) == 20


def test_another_module_keeps_its_global(run):
    define_elsewhere("scale", 100)
    assert run(times_global) == 20


def test_the_global_of_each_defining_module_is_hidden_until_the_variable_is_freed(run):
    assert run(times_global) == 20
    define_on_device("scale", 100)
    assert run(times_global) == run(offload("def f(x): return x * scale")) == 1000
    define_elsewhere("scale", 7)
    assert run(times_global) == 70
    free_on_device("scale")
    define_elsewhere("scale", 100)
    assert run(times_global) == 20


@pytest.mark.parametrize("how", ["directly", "in a comprehension", "in an inner function"])
def test_the_local_of_the_defining_function_is_hidden(run, how):
    scale = 3

    def define():
        define_on_device("scale", scale + 97)

    def deeper():
        return offload(lambda x: x * scale)

    def shadowing(scale):
        return offload(lambda x: x * scale)

    if how == "directly":
        define_on_device("scale", 100)
    elif how == "in a comprehension":
        [define_on_device(name, 100) for name in ["scale"]]
    else:
        define()
    assert [run(kernel) for kernel in (offload(lambda x: x * scale), deeper(), shadowing(4))] == [
        1000,
        1000,
        40,
    ]


def test_a_name_that_the_host_lacks_finds_the_variable(run):
    define_on_device("gain", 100)
    assert run(elsewhere("def f(x): return x * gain")) == 1000


def test_built_ins_are_hidden_only_in_the_defining_module(run):
    define_on_device("len", 100)
    assert run(elsewhere("def f(x): return len([x])")) == 1
    assert run(offload(lambda x: x * len)) == 1000


DECLARING = """
total = 0
def read():
    return total
def add(x):
    global total
    total += x
def f(x):
    before = total
    add(x)
    return before, read()
"""


@pytest.mark.parametrize("copied", [lambda kernel: kernel, lambda kernel: pickle.loads(pickle.dumps(kernel))])
def test_a_name_declared_global_is_the_variable_throughout_the_kernel(device, copied):
    define_on_device("total", 100)
    assert copied(elsewhere(DECLARING)).on(0)(5) == [(100, 105)]
    assert copy_from_device("total", [0, 1]) == [105, 100]


def test_a_declaration_takes_effect_once_the_variable_is_defined(run):
    kernel = elsewhere("scale = 2\ndef f(x):\n    global scale\n    return x * scale")
    assert run(kernel) == 20
    define_on_device("scale", 100)
    assert run(kernel) == 1000


SPAWNING = """
import multiprocessing, epy
bias = None
@epy.offload(target=0)
def biased(x):
    return x + bias
def work(kernel):
    epy.define_on_device("bias", 1)
    return kernel(1)
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(work, [biased]))
"""


def test_a_spawned_worker_hides_the_scripts_global(tmp_path, monkeypatch):
    monkeypatch.setenv("EPY_DEVICE", "python")
    (tmp_path / "script.py").write_text(SPAWNING)
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True) == "[2]\n"
