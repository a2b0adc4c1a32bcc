import numpy as np
import pytest
from oracle import assert_same

import epy
from epy import copy_from_device, copy_to_device, coreid, define_on_device, free_on_device, offload

row = other = None  # the kernels' resident variables, as far as linters can tell


@offload
def resize(n):
    global row
    row = [0.0] * n


@offload
def total():
    s = 0.0
    for x in row:
        s += x
    return s


def test_each_core_has_its_own_value_which_outlives_launches(device):
    handle = define_on_device("row", [1.0, 2.0])

    @offload
    def bump():
        row[0] += coreid()

    bump()
    bump.on([0, 3])()
    assert copy_from_device(handle, [3, 1]) == [[2.0, 2.0], [5.0, 2.0]]
    assert total() == [3.0 + core + (core == 3) for core in range(16)]


def test_a_copy_may_change_the_type_and_size_on_some_cores(device):
    define_on_device("row", None)

    @offload
    def doubled():
        return None if row is None else row[0] + row[0]

    values = {1: [4], 2: np.ones(40), 3: "text", 4: ((0.5,),)}
    for core, value in values.items():
        copy_to_device("row", value, target=[core])
    assert_same(doubled.on(range(6))(), [None, 8, 2.0, "tt", (0.5, 0.5), None])
    assert_same(doubled.on(1)(), [8])


def test_a_handle_works_under_any_name_and_as_an_argument(device):
    counts = define_on_device("row", [0])

    @offload
    def add(items, n):
        items[0] += n
        counts[0] += 0.5

    add(counts, 2)
    assert copy_from_device("row", 0) == [[2.5]]


def test_a_list_of_handles_is_an_argument(device, python_device):
    def bump(rows):
        for row in rows:
            row[0] += len(rows)

    for own in (device, python_device):
        a, b = (define_on_device(name, [0], device=own) for name in "ab")
        for rows in ([a, b], (b,), [b, b, a]):
            offload(bump, target=0, device=own)(rows)
        assert (copy_from_device(a, 0), copy_from_device(b, 0)) == ([[5]], [[9]])


def test_a_resident_variable_hides_the_host_data_it_came_from(device):
    data = [1, 2]
    first = offload(lambda: data[0], target=0)
    assert first() == [1]
    define_on_device("data", [5])
    assert first() == [5]
    free_on_device("data")
    assert first() == [1]


def test_split_gives_each_core_its_piece(device):
    whole = np.arange(37 * 2, dtype=np.int32).reshape(37, 2)
    define_on_device("row", epy.split(whole))
    assert_same(copy_from_device("row"), np.array_split(whole, 16))
    copy_to_device("row", epy.split([1, 2, 3]), target=[9, 4])
    assert copy_from_device("row", [4, 9]) == [[1, 2], [3]]


def test_del_unbinds_a_resident_variable_until_it_is_assigned_again(device):
    define_on_device("row", [1.0] * 1000)

    @offload
    def drop():
        global row
        del row

    drop.on(2)()
    assert device.memory(2).free > device.memory(1).free + 4000
    for read in (total, drop, lambda: copy_from_device("row")):
        with pytest.raises(NameError, match="row") as raised:
            read()
        assert raised.value.core in (0, 2)
    resize(1)
    assert total() == [0.0] * 16


def test_names_that_are_not_resident_are_refused(device):
    for attempt in (
        lambda: copy_to_device("row", 1),
        lambda: copy_from_device("row"),
        lambda: free_on_device("row"),
    ):
        with pytest.raises(NameError, match="define_on_device"):
            attempt()
    with pytest.raises(epy.CompileError, match="define_on_device"):
        resize(1)
    with pytest.raises(ValueError, match="cannot be the name"):
        define_on_device("a b", 1)
    with pytest.raises(TypeError, match="name"):
        copy_to_device([1], 1)
    handle = define_on_device("row", 1)
    free_on_device(handle)
    with pytest.raises(NameError, match="define_on_device"):
        offload(lambda: handle)()


def test_what_a_kernel_stored_is_known_to_later_kernels(device):
    define_on_device("row", [1, 2, 3])
    define_on_device("other", None)

    @offload(target=0)
    def alias():
        global other
        other = (row,)

    @offload(target=0)
    def store(value):
        other[0][1] = value

    read = offload(lambda: row[0] + row[1], target=0)
    assert_same(read(), [3])
    alias()
    store(0.5)
    assert_same(read(), [1.5])


def test_a_copy_that_fails_leaves_queued_kernels_right(device):
    define_on_device("row", [1.5])
    failing = copy_to_device.submit("row", list(range(9000)))
    assert total.submit().result() == [1.5] * 16
    assert isinstance(failing.exception(), MemoryError)


def test_a_helper_that_assigns_a_resident_variable_is_seen_at_once(device):
    define_on_device("row", 1)

    def replace():
        global row
        row = [row]
        return 0

    assert offload(lambda: (row + replace(), row, replace(), row), target=0)() == [(1, [1], 0, [[1]])]


def test_hundreds_of_variables_fit(device):
    empty = device.memory(5)
    for n in range(300):
        define_on_device(f"v{n}", n)
    assert offload("def f(): return v0, v150, v299", target=5)() == [(0, 150, 299)]
    assert len(device.memory(5).variables) == 300
    for n in range(300):
        free_on_device(f"v{n}")
    assert device.memory(5) == empty


def test_data_survives_hundreds_of_different_kernels(device):
    data = np.arange(4000, dtype=np.float32)
    define_on_device("row", data)
    before = device.memory(0)
    for n in range(200):
        assert offload(f"def f(): return len([row[{n}]] * {n}) + row[{n}]", target=0)() == [2.0 * n]
    assert_same(copy_from_device("row", 0), [data])
    assert device.memory(0) == before


def test_resident_data_is_as_fast_as_an_argument_once_its_type_is_settled(device):
    define_on_device("row", None)
    resize(500)
    with epy.profile() as resident:
        total.on(0)()
    with epy.profile() as passed:
        offload("def f(row):\n s = 0.0\n for x in row: s += x\n return s", target=0)([0.0] * 500)
    assert resident.cycles[0] == pytest.approx(passed.cycles[0], rel=0.05)
