"""Once a function's code or defaults have been replaced, the new ones run."""

import functools
import os
import pickle
import subprocess
import sys

import pytest

import epy
import epython
from epy import offload


@pytest.fixture(params=["chip", "python"])
def device(request, open_device):
    with open_device() if request.param == "chip" else epy.Device("python") as opened:
        yield opened


def new_function():
    def function(x, a=1, *, b=2):
        return x + a + b

    return function


def other_code(x, a=0, *, b=0):
    return x * a * b


def other_parameters(y, c=0, *, b=0):
    return y - c - b


CHANGES = {
    "code": lambda function: setattr(function, "__code__", other_code.__code__),
    "parameters": lambda function: setattr(function, "__code__", other_parameters.__code__),
    "defaults": lambda function: setattr(function, "__defaults__", (30,)),
    "keyword defaults": lambda function: setattr(function, "__kwdefaults__", {"b": 40}),
    "one keyword default": lambda function: function.__kwdefaults__.update(b=50),
}


def calling(callee):
    return offload(lambda x: callee(x))


def wrapped(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


USES = {
    "kernel": offload,
    "helper": calling,
    "wrapped helper": lambda function: calling(wrapped(function)),
    "called kernel": lambda function: calling(offload(function)),
}


@pytest.mark.filterwarnings("ignore:.*without the wrapper")
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("use", USES)
def test_calls_maps_and_pickles_run_the_new_function(device, use, change):
    function = new_function()
    kernel = USES[use](function).on(0)

    def check():
        assert list(kernel.map(range(30))) == list(map(function, range(30)))
        assert kernel(10) == pickle.loads(pickle.dumps(kernel))(10) == [function(10)]

    check()
    CHANGES[change](function)
    assert function(10) != 13
    check()


def test_a_kernel_that_is_an_argument_runs_its_new_code(device):
    function = new_function()
    apply, argument = offload(lambda f: f(10), target=0), offload(function)
    assert apply(argument) == [13]
    CHANGES["defaults"](function)
    assert apply(argument) == [42]


def test_keywords_follow_the_new_signature(device):
    kernel = offload(new_function(), target=0)
    CHANGES["parameters"](kernel.py_func)
    assert kernel(y=10, c=3) == [5]
    with pytest.raises(TypeError, match="'a'"):
        kernel(10, a=3)


def test_an_unpickled_kernel_runs_its_new_code(device):
    kernel = pickle.loads(pickle.dumps(offload(new_function(), target=0)))
    CHANGES["code"](kernel.py_func)
    assert kernel(10) == [20]


def test_a_kernel_in_epythons_dialect_runs_its_new_code(open_device):
    def before(x):
        return x + 1

    def after(x):
        return x * 2

    kernel = epython.offload(before, target=0)
    with open_device():
        assert kernel(10) == [11]
        before.__code__ = after.__code__
        assert kernel(10) == [20]


def test_a_map_ends_with_the_kernel_that_it_began_with(device):
    kernel = offload(new_function())
    results = kernel.map(range(200))
    CHANGES["parameters"](kernel.py_func)
    assert list(results) == list(range(3, 203))


NOTEBOOK = '''
import os, pathlib
from IPython.core.interactiveshell import InteractiveShell

MODULE = """
import epy, epython

def helper(x):
    return (
        x + {step}
    )

@epy.offload(target={target})
def kernel(x, factor={factor}):
    return helper(x) {operator} factor

@epython.offload(target=0)
def dialect(x):
    return x {operator} {factor}

text = epy.offload("def two(): return 2 * {factor}\\\\ndef text(): return two()", target=0)
"""
settings, edits = dict(step=1, target=0, factor=2, operator="*"), iter(range(1, 100))

def edit(**changes):
    settings.update(changes)
    pathlib.Path("edited.py").write_text(MODULE.format(**settings))
    later = os.path.getmtime("edited.py") + 10 * next(edits)
    os.utime("edited.py", (later, later))

def cell(text):
    shell.run_cell(text, store_history=True).raise_error()

shell = InteractiveShell.instance()
edit()
cell("%load_ext autoreload")
cell("%autoreload 2")
cell("import edited, epy; from edited import dialect, kernel, text; derived = kernel.on(5)")
cell("@epy.offload(target=0)\\ndef outer(x): return kernel(x)")
for changes in [{}, dict(step=2), dict(operator="-"), dict(factor=5), dict(target=[0, 1]), dict(step=3)]:
    edit(**changes)
    cell("print(*edited.kernel(10), '|', *kernel(10), '|', *derived(10), *outer(10), *kernel.map([10]), *text())")
    if os.environ["EPY_DEVICE"] == "sim":
        cell("assert dialect(10) == edited.dialect(10) == [10 {operator} {factor}]".format(**settings))
'''


@pytest.mark.parametrize("name", ["sim", "python"])
def test_autoreload_reaches_every_use_of_a_kernel(tmp_path, name):
    pytest.importorskip("IPython")
    environment = os.environ | {"IPYTHONDIR": str(tmp_path), "EPY_DEVICE": name}
    shown = subprocess.check_output(
        [sys.executable, "-c", NOTEBOOK], cwd=tmp_path, env=environment, text=True
    )
    assert shown.splitlines() == [
        "22 | 22 | 22 22 22 4",
        "24 | 24 | 24 24 24 4",
        "10 | 10 | 10 10 10 4",
        "7 | 7 | 7 7 7 10",
        "7 7 | 7 7 | 7 7 7 10",
        "8 8 | 8 8 | 8 8 8 10",
    ]
