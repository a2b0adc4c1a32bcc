import itertools
import re

import numpy as np
import pytest
from heap_check import check_heap
from oracle import assert_same

import epy
from epy import copy_from_device, copy_to_device, define_on_device, free_on_device, offload

row = other = None  # the kernels' resident variables, as far as linters can tell


@offload(target=0)
def new_list(n):
    global row
    row = [0.0] * n


@offload(target=0)
def new_array(n):
    global row
    row = np.zeros((n, 1))


@offload(target=0)
def new_comprehension(n):
    global row
    row = [0.5 for _ in range(n)]


def copied(n):
    copy_to_device("row", np.ones(n), 0)


def redefined(n):
    define_on_device("row", [1.0] * n)


def fits(rebind, n):
    try:
        rebind(n)
    except MemoryError:
        return False
    return True


@pytest.mark.parametrize("rebind", [new_list, new_array, copied, redefined])
def test_rebinding_frees_the_old_value(device, rebind):
    define_on_device("row", None)
    rebind(1)
    small = device.memory(0)
    rebind(4001)
    assert device.memory(0).free == small.free - 16000
    assert device.memory(0).variables["row"] == small.variables["row"] + 16000
    rebind(1)
    assert device.memory(0) == small


@pytest.mark.parametrize("rebind", [new_list, new_array, copied, redefined])
def test_a_sweep_reaches_the_size_that_a_fresh_start_does(open_device, rebind):
    def fits_when_fresh(n):
        with open_device():
            define_on_device("row", None)
            return fits(rebind, n)

    with open_device() as device:
        define_on_device("row", None)
        nearly_all = device.memory(0).free // 4 - 16
        sizes = itertools.chain(range(1, nearly_all, 379), itertools.count(nearly_all))
        too_large = next(n for n in sizes if not fits(rebind, n))
    assert too_large > nearly_all + 1
    assert fits_when_fresh(too_large - 1) and not fits_when_fresh(too_large)


def test_a_local_list_need_not_fit_beside_its_old_value(device):
    @offload(target=0)
    def grow():
        for n in range(4000, 5500, 100):
            items = [n] * n
            last = items[-1]
        items = np.zeros(5500)
        items = [1, 2] * 2750
        return last, len(items)

    assert grow() == [(5400, 5500)]


def test_temporaries_and_finished_calls_hold_nothing(device):
    def first_of(n):
        items = [[1] * n]
        return items[0][0]

    @offload(target=0)
    def one_at_a_time(argument):
        n = len(argument)
        del argument
        found = len([0] * n) + first_of(n) + first_of(n)
        for x in [1] * n:
            found += x
        found += sum(len(each) for each in [[0] * n])
        return found + len([0] * n)

    assert one_at_a_time([0] * 5000) == [20002]


def test_an_alias_keeps_the_old_value(device):
    define_on_device("row", [1.5] * 2000)
    define_on_device("other", None)

    @offload
    def alias():
        global other
        other = row

    alias()
    new_list(2500)
    with pytest.raises(MemoryError):
        new_list(5000)
    copied(3)
    assert copy_from_device("other", 0) == [[1.5] * 2000]
    free_on_device("other")
    new_list(5000)


def test_a_list_that_holds_itself_is_reclaimed(device):
    define_on_device("row", None)
    before = device.memory(0)

    @offload(target=0)
    def knot():
        global row
        for _ in range(50):
            row = [[0] * 1000, None]
            row[1] = (row,)

    knot()
    [tied] = copy_from_device("row", 0)
    assert tied[1][0] is tied
    copy_to_device("row", None)
    assert device.memory(0) == before


def test_any_one_allocation_up_to_free_succeeds_whatever_came_before(device):
    for n in range(60):
        define_on_device(f"v{n}", [[n] * n, "x" * n])
    for n in range(0, 60, 2):
        free_on_device(f"v{n}")
    define_on_device("row", None)
    free = device.memory(0).free
    assert offload(lambda n: len([0] * n), target=0)(free // 4) == [free // 4]
    assert offload(lambda a: a.size, target=0)(np.zeros((1,) * 7 + (free,), np.uint8)) == [free]
    for rebind in (new_list, new_array, copied):
        rebind(free // 4)
    copied(0)
    define_on_device("new", bytes(device.memory(0).free))
    assert copy_from_device("v59", 0) == [[[59] * 59, "x" * 59]]


def test_a_list_can_be_appended_to_until_memory_is_really_full(device):
    @offload(target=0)
    def two_lists(n):
        a, b = [], []
        for i in range(n):
            a.append(i)
            b.append(0.5)
        return sum(a), b[0] * len(b)

    n = device.memory(0).free // 8 - 10
    assert two_lists(n) == [(n * (n - 1) // 2, n / 2)]


def test_zeros_filled_with_floats_still_take_four_bytes_each(device):
    @offload(target=0)
    def halves(n):
        items = [0] * n
        for i in range(1, n):
            items[i] = 0.5
        return items[0], items[-1]

    assert_same(halves(5400), [(0, 0.5)])


def test_five_thousand_resident_floats_fit_beside_a_summing_kernel(device):
    define_on_device("row", [0.5] * 5000)

    @offload
    def total():
        s = 0.0
        for i in range(len(row)):
            s += row[i]
        return s

    assert total() == [2500.0] * 16
    assert device.memory(0).variables["row"] <= 4 * 5000 + 64


def test_a_memory_error_says_where_how_much_and_what_is_large(device):
    define_on_device("row", [7] * 1000)
    define_on_device("other", np.zeros(2000))
    before = device.memory(3)

    @offload(target=3)
    def too_much():
        global row
        scratch = [1] * 500
        row = [len(scratch)] * 4000

    with pytest.raises(MemoryError) as raised:
        too_much()
    error = raised.value
    assert (error.core, error.lineno) == (3, too_much.py_func.__code__.co_firstlineno + 4)
    wanted, free = (
        int(n.replace(",", "")) for n in re.search(r"needs (\S+) bytes and has (\S+)", str(error)).groups()
    )
    assert 16000 <= wanted <= 16064 and abs(free - (before.free + 4000 - 2000)) < 200
    assert re.search(r"other \(8,0\d\d bytes\), row \(4,0\d\d bytes\), scratch \(2,0\d\d bytes\)", str(error))
    assert copy_from_device("row", 3) == [[7] * 1000]
    assert device.memory(3) == before


def test_other_forms_must_fit_beside_the_old_value_and_suggest_del(device):
    define_on_device("row", [1.0] * 4000)
    with pytest.raises(MemoryError, match="`del`"):
        new_comprehension(4000)
    assert copy_from_device("row", 0) == [[1.0] * 4000]

    @offload(target=0)
    def with_del(n):
        global row
        del row
        row = [0.5 for _ in range(n)]  # noqa: F841

    with_del(5500)


def test_a_copy_changes_every_core_or_none(device):
    define_on_device("row", [1])
    define_on_device("other", None)
    copy_to_device("other", np.zeros(4000), 11)
    for store in (copy_to_device, define_on_device):
        with pytest.raises(MemoryError, match=r"core 11 needs .* for 'row'.*other \(16,") as raised:
            store("row", np.zeros(3000))
        assert raised.value.core == 11
        assert copy_from_device("row") == [[1]] * 16
    with pytest.raises(MemoryError):
        define_on_device("new", np.zeros(3000))
    assert list(device.memory(0).variables) == ["row", "other"]
    with pytest.raises(NameError):
        copy_from_device("new")


@pytest.mark.parametrize("size", [6000, 20_000, 10**9])
def test_arguments_that_do_not_fit_are_refused_with_the_sizes(device, size):
    with pytest.raises(
        MemoryError, match=r"core 0 needs (at least )?[\d,]+ bytes and has [\d,]+ free.*epy.split"
    ):
        offload(lambda a: len(a))(np.broadcast_to(np.float32(1), size))
    assert offload(lambda a: len(a), target=0)([1]) == [1]


@pytest.mark.parametrize("n", [10**5, 2**29, 2**31 - 1])
def test_absurd_sizes_are_memory_errors(device, n):
    for make in (lambda n: [0] * n, lambda n: [0, None] * n, lambda n: np.zeros((n, n)), lambda n: "ab" * n):
        for spill in (False, True):
            with pytest.raises(MemoryError):
                offload(make, target=0, spill=spill)(max(n, 10**6))


def endless(items):
    return endless([len(items)]) + 1


@pytest.mark.parametrize(
    "fault",
    [
        lambda big: big[len(big)],
        lambda big: big[0] // 0,
        lambda big: big[0] << 31,
        lambda big: [big.copy() for _ in range(9)],
        lambda big: endless(big),
        lambda big: int(str(big)),
    ],
)
def test_after_any_fault_the_temporaries_are_gone(device, fault):
    define_on_device("row", list(range(1000)))
    before = device.memory(0)
    with pytest.raises(epy.DeviceError):
        offload(lambda: fault([1] * 1000), target=0)()
    assert device.memory(0) == before
    assert copy_from_device("row", 0) == [list(range(1000))]
    check_heap(device, 0)


def test_the_call_stack_cannot_run_into_data(device):
    define_on_device("row", None)
    data = np.arange(device.memory(0).free // 4, dtype=np.int32)
    copy_to_device("row", data, 0)

    def down(n):
        return down(n + 1) + n

    with pytest.raises(RecursionError, match="more calls"):
        offload(down, target=0)(0)
    assert_same(copy_from_device("row", 0), [data])


def test_a_large_kernel_takes_its_room_from_the_free_memory(device):
    large = offload(
        "def f(x):\n" + "".join(f"    x = (x + {n}) % 1000\n" for n in range(400)) + "    return x", target=0
    )
    expected = [large.py_func(1)]
    define_on_device("row", None)
    assert large(1) == expected
    data = np.arange(device.memory(0).free // 4, dtype=np.int32)
    copy_to_device("row", data, 0)
    with pytest.raises(MemoryError, match="the kernel's code"):
        large(1)
    assert_same(copy_from_device("row", 0), [data])
    copied(1)
    assert large(1) == expected


@pytest.mark.parametrize(
    "change", ["row.clear()", "del row[10:]", "row *= 0", "while len(row) > 3: row.pop()"]
)
@pytest.mark.parametrize("appended", [False, True])
def test_a_list_that_gets_shorter_gives_its_memory_back(device, change, appended):
    define_on_device("row", [0.5] * (1 if appended else 3000))
    if appended:
        offload("def f():\n while len(row) < 3000: row.append(0.5); [0]", target=0)()
    shrink = offload(f"def f():\n global row\n {change}\n row += [1.5] * 20", target=0)
    shrink()
    model = {"row": [0.5] * 3000}
    exec(f"{change}\nrow += [1.5] * 20", model)
    assert copy_from_device("row", 0) == [model["row"]]
    assert device.memory(0).variables["row"] < 400
    check_heap(device, 0)


@pytest.mark.parametrize(
    "change",
    ["row += row", "row *= 2", "row *= 2**30", "row.extend(range(500))", "row.extend(range(2**31 - 1))"],
)
def test_a_list_that_cannot_be_extended_stays_as_it_was(device, change):
    define_on_device("row", [0.5] * 3000)
    before = device.memory(0)
    with pytest.raises(MemoryError):
        offload(f"def f():\n global row\n {change}", target=0)()
    assert device.memory(0) == before
    assert copy_from_device("row", 0) == [[0.5] * 3000]


@pytest.mark.parametrize("value", ["[[0.0] * 500 for _ in range(n // 500)]", "zeros(n)"])
def test_a_value_made_in_several_steps_suggests_del(device, value):
    define_on_device("row", [0.5] * 4000)
    kernel = offload(f"def zeros(n): return [0.0] * n\ndef f(n):\n global row\n row = {value}", target=0)
    with pytest.raises(MemoryError, match="`del` the old one"):
        kernel(4000)


def test_a_search_that_ends_early_holds_nothing(device):
    @offload(target=0)
    def search(n):
        found = any(len(each) for each in [[0] * n])
        return found, len([0] * n)

    assert search(5000) == [(True, 5000)]
