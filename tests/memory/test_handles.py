"""A handle means its own variable on its own device, or raises."""

import copy
import types

import pytest

import epy
from epy import copy_from_device, copy_to_device, define_on_device, free_on_device, offload

echo = offload(lambda x: x, target=0)
table = None  # a test puts a handle here


@pytest.fixture(params=["chip", "python"])
def device(request, open_device):
    with open_device() if request.param == "chip" else epy.Device("python") as opened:
        yield opened


def by_closure(weights):
    return offload(lambda: weights, target=0)()


def by_attribute(handle):
    model = types.SimpleNamespace(weights=handle)
    return offload(lambda: model.weights, target=0)()


def by_default(handle):
    def helper(weights=handle):
        return weights

    return offload(lambda: helper(), target=0)()


IN_KERNELS = [echo, by_closure, by_attribute, by_default, lambda handle: list(echo.map([handle]))]


@pytest.mark.parametrize("read", [*IN_KERNELS, lambda handle: copy_from_device(handle, 0)])
def test_a_handle_whose_name_was_defined_again_raises(device, read):
    first = define_on_device("weights", 1)
    assert read(first) == [1]
    second = define_on_device("weights", 2)
    with pytest.raises(NameError, match="'weights' has been replaced"):
        read(first)
    assert read(second) == [2]


@pytest.mark.parametrize("change", [free_on_device, lambda handle: copy_to_device(handle, 9)])
@pytest.mark.parametrize("duplicate", [lambda handle: handle, copy.copy, copy.deepcopy])
def test_a_replaced_handle_cannot_change_the_new_variable(device, change, duplicate):
    first = duplicate(define_on_device("weights", 1))
    free_on_device("weights")
    define_on_device("weights", 2)
    with pytest.raises(NameError, match="replaced"):
        change(first)
    assert copy_from_device("weights", 0) == [2]


def test_a_handle_that_is_given_to_define_stays_valid(device):
    handle = define_on_device("weights", 1)
    define_on_device(handle, 2)
    assert echo(handle) == [2]
    free_on_device(handle)
    define_on_device(handle, 3)
    assert copy_from_device(handle, 0) == [3]


def test_a_definition_that_fails_replaces_nothing(open_device):
    with open_device() as device:
        handle = define_on_device("weights", 1)
        with pytest.raises(TypeError if device.name == "python" else MemoryError):
            define_on_device("weights", {} if device.name == "python" else [0.5] * 7000)
        assert echo(handle) == [1]


def test_copies_through_a_handle_go_to_its_own_device(device):
    handle = define_on_device("weights", 1)
    with epy.Device("python") as other:
        define_on_device("weights", 2)
        copy_to_device(handle, 10)
        assert (copy_from_device(handle, 0), copy_from_device("weights", 0)) == ([10], [2])
        with pytest.raises(ValueError, match="belongs to another device"):
            copy_from_device(handle, device=other)
        free_on_device(handle)
        assert (list(device.memory(0).variables), list(other.memory(0).variables)) == ([], ["weights"])


@pytest.mark.parametrize("read", IN_KERNELS)
def test_a_kernel_refuses_a_handle_from_another_device(device, read):
    handle = define_on_device("weights", 1, device=(other := epy.Device("python")))
    define_on_device("weights", 2)
    with pytest.raises(ValueError, match="belongs to another device"):
        read(handle)
    other.close()


def test_a_variable_hides_its_modules_global_even_if_that_is_an_older_handle(device, monkeypatch):
    monkeypatch.setitem(globals(), "table", define_on_device("table", 1))
    read = offload(lambda: table, target=0)
    define_on_device("table", 2)
    assert read() == [2]
    exec("define_on_device('table', 3)", {"define_on_device": define_on_device})  # as another module
    with pytest.raises(NameError, match="replaced"):
        read()
