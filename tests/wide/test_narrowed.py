"""32-bit kernels that meet wide resident variables and shared arrays."""

import numpy as np
import pytest

import epy

SEVENTHS = np.arange(1, 13) / 7


@pytest.fixture(params=["reused_device", "python_device"])
def device(request):
    with_variables = request.getfixturevalue(request.param)
    yield with_variables
    for name in list(with_variables._engine.records):
        epy.free_on_device(name, device=with_variables)


def test_a_shared_array_gets_only_the_changes(device):
    def change(piece, last, counts):
        piece[1] *= 2
        epy.atomic_add(counts, 0, 1)
        return last[-1]

    table = epy.shared(SEVENTHS, device=device, bits=64)
    counts = epy.shared(np.array([5, 6, 2**40]), device=device, bits=64)
    futures = [
        epy.offload(change, target=cores, device=device).submit(epy.split(table[2:8]), table[9:], counts[:2])
        for cores in ([0, 1], [2, 3])
    ]
    expected = SEVENTHS.copy()
    expected[[3, 6]] = 4 * np.float32(SEVENTHS[[3, 6]])
    np.testing.assert_array_equal(table, expected)
    assert list(counts) == [9, 6, 2**40]
    assert [future.result() for future in futures] == [[np.float32(12 / 7)] * 2] * 2


def test_a_variable_gets_only_the_changes_even_if_the_kernel_fails(device):
    def change(divisor):
        global total
        if epy.coreid():
            total += pair[1][0]
            row[1] = 0.5
        return 1 // divisor

    total = epy.define_on_device("total", 0.25 + 2**-40, device=device, bits=64)
    row = epy.define_on_device("row", SEVENTHS, device=device, bits=64)
    pair = epy.define_on_device("pair", (0.1, [2.0]), device=device, bits=64)
    used = device.memory(0).used
    kernel = epy.offload(change, target=[0, 1], device=device)
    assert kernel(1) == [1, 1]
    assert device.memory(0).used == used
    assert epy.copy_from_device(total, [0, 1]) == [0.25 + 2**-40, pytest.approx(2.25)]
    np.testing.assert_array_equal(epy.copy_from_device(row, [0, 1]), [SEVENTHS, [1 / 7, 0.5, *SEVENTHS[2:]]])
    assert epy.copy_from_device(pair, 1) == [(0.1, [2.0])]

    def fail():
        row[0] = 3
        raise KeyError

    with pytest.raises(KeyError):
        epy.offload(fail, target=0, device=device)()
    wide = epy.offload(lambda: (row[0] + row[1], total), target=0, device=device, bits=64)
    assert wide() == [(3 + 2 / 7, 0.25 + 2**-40)]


@pytest.mark.parametrize(
    "value, error",
    [
        (np.array([1, 2**40]), OverflowError),
        (1.7e9 + np.arange(9), ValueError),
        (np.array([1e-60]), ValueError),
    ],
)
def test_what_would_be_lost_is_an_error_with_its_name(device, value, error):
    first = epy.offload(lambda stamps: stamps[0], target=0, device=device)
    with pytest.raises(error, match=r"argument 'stamps'.*bits=64"):
        first(epy.shared(value, device=device, bits=64))
    with pytest.raises(error, match=r"'times'.*bits=64"):
        first(epy.define_on_device("times", value, device=device, bits=64))


def test_refusals(device):
    def rebind():
        global row
        row = 0

    row = epy.define_on_device("row", SEVENTHS, device=device, bits=64)
    items = epy.define_on_device("items", [0.1], device=device, bits=64)
    named = epy.define_on_device("named", {1: 0.1}, device=device, bits=64)
    for function in (rebind, lambda: items.append(1.0), lambda: named.clear()):
        with pytest.raises(epy.CompileError, match="needs bits=64"):
            epy.offload(function, target=0, device=device)()
    assert epy.offload(lambda: named[1], target=0, device=device)() == [pytest.approx(0.1)]
    np.testing.assert_array_equal(epy.copy_from_device(row, 0), [SEVENTHS])


def test_an_array_that_two_variables_share_is_not_changed_through_a_copy(device):
    def join():
        global tail
        tail = row[1:]

    row = epy.define_on_device("row", SEVENTHS, device=device, bits=64)
    epy.define_on_device("tail", None, device=device, bits=64)
    epy.offload(join, target=0, device=device, bits=64)()
    with pytest.raises(TypeError, match=r"'row'.*another resident variable"):
        epy.offload(lambda: row.fill(0), target=0, device=device)()
