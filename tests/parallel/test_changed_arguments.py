"""What a kernel changes in an argument or a host variable reaches the caller, as under CPython."""

import copy
from unittest import mock

import numpy as np
import pytest

import epy
from epy.runtime import launch

C = np.zeros((2, 3))


def axpy(y, x):
    for i in range(len(y)):
        y[i] += 2 * x[i]


def shift(to, source):
    for i in range(len(to)):
        to[i] = source[i]


def as_in_cpython(device, function, make):
    """`make` gives the arguments, and what to compare afterwards."""
    (own, seen), (expected, wanted) = make(), make()
    function(*expected)
    epy.offload(function, target=0)(*own)
    np.testing.assert_equal(seen, wanted)
    assert repr(seen) == repr(wanted)


@pytest.mark.parametrize("dtype", "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 >f8 >i2".split())
@pytest.mark.parametrize("part", [np.s_[:, 0], np.s_[1], np.s_[::-1, 2], np.s_[0, 1::2]], ids=str)
def test_an_array_of_any_dtype_and_stride(device, dtype, part):
    def make():
        whole = np.arange(24).reshape(4, 6).astype(dtype)
        return (whole[part], [1, 2, 3, 4, 5, 6]), whole

    as_in_cpython(device, axpy, make)


def test_a_list(device):
    y = [1, 2.5, 3]
    epy.offload(axpy, target=0)(y, [1, 1, 0.25])
    assert repr(y) == "[3, 4.5, 3.5]"


def test_every_core_may_make_the_same_change(device):
    y = np.ones(3)
    epy.offload(axpy)(y, [1, 2, 3])
    assert y.tolist() == [3, 5, 7]


def test_a_host_global_and_a_closure_variable(device):
    counts = [0, 0]
    C[:] = 1

    @epy.offload(target=0)
    def update():
        for i in range(2):
            counts[i] += 1
            for j in range(3):
                C[i, j] += i * j

    update()
    update()
    assert C.tolist() == [[1, 1, 1], [1, 3, 5]] and counts == [2, 2]


def _set_first(items):
    items[0] = 9


def through_a_helper(a, b):
    _set_first(a)


def through_a_closure(a, b):
    def inner():
        a[1] = 8

    inner()


def through_an_alias(a, b):
    either = a if b[0] else b
    either[2] = 7


def through_a_container(a, b):
    for items in [(a,), (b,)]:
        items[0][0] = 6


def through_a_function_value(a, b):
    for change in [_set_first, len]:
        change(b)


def after_a_copy(a, b):
    a = a.copy()
    a[0] = b[0] = 5


@pytest.mark.parametrize("kind", [list, np.array])
@pytest.mark.parametrize(
    "function",
    [
        through_a_helper,
        through_a_closure,
        through_an_alias,
        through_a_container,
        through_a_function_value,
        after_a_copy,
    ],
)
def test_however_it_is_reached(device, function, kind):
    as_in_cpython(device, function, lambda: [(kind([1, 2, 3]), kind([1, 0, 1]))] * 2)


@pytest.mark.parametrize(
    "change",
    [
        *["a += [1]", "a.extend(b)", "a[:] = b", "del a[1:]", "a.sort()", "a.reverse()", "a.pop()"],
        *["a.append(b)", "a[0] = 'x'", "a *= 2", "a.clear()", "a.insert(1, None)", "a.remove(1)"],
    ],
)
def test_a_change_to_a_whole_list(device, change):
    kernel = epy.offload(f"def f(a, b):\n {change}", target=0)
    own, expected = ([2, 1, 0.1], [3]), ([2, 1, 0.1], [3])
    kernel(*own)
    kernel.py_func(*expected)
    assert [pytest.approx(x) if isinstance(x, float) else x for x in own[0]] == expected[0]


def test_nested_lists_stay_the_callers_own(device):
    @epy.offload(target=0)
    def rearrange(rows):
        rows[0], rows[1] = rows[1], rows[0]
        rows[0][1][0] = 5
        rows.append([rows[1]])

    first, inner = [0.1, 2], np.zeros(2)
    second = (1, inner)
    rows = [first, second]
    rearrange(rows)
    assert rows[0][1] is inner and rows[1] is first and rows[2][0] is first
    assert inner.tolist() == [5, 0] and first == [0.1, 2]


@pytest.mark.parametrize("kind", [list, np.array])
def test_untouched_floats_keep_all_their_bits(device, kind):
    before = [0.1, 1 / 3, np.pi, np.nan, -0.0]
    values = kind(before)
    epy.offload(_set_first, target=0)(values)
    assert np.array(values[1:]).tobytes() == np.array(before[1:]).tobytes() and values[0] == 9


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_piece_goes_back_to_its_place(device, kind):
    y = kind(range(37))
    epy.offload(axpy)(epy.split(y), epy.split(np.arange(37)))
    assert list(y) == list(range(0, 111, 3))


@pytest.mark.parametrize("kind", [list, np.array])
def test_what_is_split_twice_is_one_piece(device, kind):
    @epy.offload(target=[0, 1])
    def write_and_read(a, b):
        a[0] = 9
        return b[0]

    first, second = kind([1, 2]), kind([1, 2])
    assert write_and_read(epy.split(first), epy.split(first)) == [9, 9]
    assert write_and_read(*[epy.split(second)] * 2) == [9, 9]
    assert list(first) == list(second) == [9, 9]


def test_pieces_of_a_list_may_change_their_length(device):
    @epy.offload
    def keep_odd(piece):
        piece[:] = [x for x in piece if x % 2]

    items = list(range(40))
    keep_odd(epy.split(items))
    assert items == list(range(1, 40, 2))


def test_a_submitted_launch_has_written_once_its_future_is_done(device):
    y = np.zeros(2)
    epy.offload(axpy, target=0).submit(y, [1, 2]).result()
    assert y.tolist() == [2, 4]


def test_what_is_returned_or_kept_carries_its_change(device):
    epy.define_on_device("kept", None)

    @epy.offload(target=0)
    def change(returned, stored, neither):
        global kept
        returned[0] = stored[0] = neither[0] = 1
        kept = stored
        return [returned]

    arguments = [0], np.zeros(1), [0]
    assert change(*arguments) == [[[1]]]
    assert [a[0] for a in arguments] == [0, 0, 1]
    assert epy.copy_from_device("kept", 0)[0].tolist() == [1]


@pytest.mark.parametrize("kind", [list, np.array])
def test_the_changes_of_several_cores_are_merged(device, kind):
    @epy.offload
    def mark(out):
        out[epy.coreid()] = epy.coreid() + 1

    out = kind([0] * 17)
    mark(out)
    assert list(out) == [*range(1, 17), 0]


@pytest.mark.parametrize("kind", [list, np.array])
def test_cores_that_disagree_change_nothing(device, kind):
    @epy.offload(target=[2, 5])
    def mark(first, out):
        first[0] = 1
        out[3] = epy.coreid() + 1

    first, out = kind([0]), kind([0] * 4)
    with pytest.raises(ValueError, match=r"cores 2 and 5 changed argument 'out' at \[3\].* to 1 and 2"):
        mark(first, out)
    assert not any(first) and not any(out)


def test_a_failed_launch_changes_nothing(device):
    @epy.offload
    def mark(out):
        out[epy.coreid()] = 1
        assert epy.coreid() != 15

    out = np.zeros(16)
    with pytest.raises(AssertionError):
        mark(out)
    assert not out.any()


def test_a_read_only_array_is_refused_only_if_it_is_written(device):
    @epy.offload(target=0)
    def maybe(other, a, does):
        other[0] = 1
        if does:
            a[0] = 2

    other, fixed = [0], np.ones(2)
    fixed.flags.writeable = False
    for array in (fixed, np.frombuffer(bytes(4), np.uint8), epy.shared(np.zeros((2, 3)))[::-1, 2]):
        with pytest.raises(ValueError, match="read-only"):
            maybe(other, array, True)
    assert other == [0]
    maybe(other, fixed, False)
    assert other == [1]


def test_a_value_that_does_not_fit_the_callers_dtype_changes_nothing(device):
    small = np.array([1, 100], np.int8)
    with pytest.raises(OverflowError, match=r"\[1\] became 300, which does not fit int8"):
        epy.offload(axpy, target=0)(small, [1, 100])
    assert small.tolist() == [1, 100]


@pytest.mark.parametrize("dtype", ["u1", "i4", "f8"])
@pytest.mark.parametrize("parts", [(np.s_[1:], np.s_[:-1]), (np.s_[:-2], np.s_[2:]), (np.s_[:], np.s_[:])])
def test_views_that_overlap_overlap_on_the_core(device, dtype, parts):
    def make():
        a = np.arange(6).astype(dtype)
        return [a[part] for part in parts], a

    as_in_cpython(device, shift, make)
    as_in_cpython(device, axpy, make)


def subtract_row(m, row):
    for i in range(len(m)):
        for j in range(len(row)):
            m[i][j] -= row[j]


@pytest.mark.parametrize("kind", [copy.deepcopy, np.array])
def test_a_matrix_and_its_own_row(device, kind):
    def make():
        m = kind([[1, 2], [3, 4], [5, 6]])
        return (m, m[1]), m

    as_in_cpython(device, subtract_row, make)


@pytest.mark.parametrize("column", [np.s_[:, 0], np.s_[::-1, 1], np.s_[0, ::-1]], ids=str)
def test_a_matrix_and_a_strided_view_of_it(device, column):
    def make():
        m = np.arange(1.0, 10).reshape(3, 3)
        return (m.T, m[column]), m

    as_in_cpython(device, subtract_row, make)


def test_views_of_one_memory_in_two_dtypes_are_refused(device):
    words = np.ones(4, np.int32)
    with pytest.raises(ValueError, match=r"argument 'to' and argument 'source'.*one dtype"):
        epy.offload(shift, target=0)(words, words.view(np.uint8))
    assert words.all()


def test_views_that_interleave_do_not_overlap(device):
    def make():
        a = np.arange(10)
        return (a[::2], a[1::2]), a

    as_in_cpython(device, axpy, make)


def test_a_write_to_an_item_that_nobody_could_see_is_an_error(device):
    kernel = epy.offload(_set_first)
    for run in (lambda: kernel.map([[1], [2]]), lambda: kernel.stream(np.zeros(8), chunk=4)):
        with pytest.raises(epy.CompileError, match="items"):
            list(run())


def test_items_are_copies_to_work_in(device):
    @epy.offload
    def median(items):
        items.sort()
        return items[len(items) // 2]

    rows = [[3, 1, 2], [9, 7, 8]]
    assert list(median.map(rows)) == [2, 8]
    assert rows == [[3, 1, 2], [9, 7, 8]]


def test_a_change_that_the_host_has_overtaken_is_an_error(device):
    @epy.offload(target=0)
    def count(total, steps):
        for _ in range(steps):
            total[0] += 1

    total = np.zeros(1)
    ahead = epy.offload("def spin():\n while True: pass", target=0, timeout=0.3).submit()
    late = count.submit(total, 3)
    total[0] = 10
    assert isinstance(ahead.exception(), TimeoutError)
    with pytest.raises(RuntimeError, match="since this call was made"):
        late.result()
    assert total[0] == 10


def test_an_argument_that_cannot_change_is_not_sent_back(simulator):
    @epy.offload(target=0)
    def first(data, out):
        out[0] = data[0]

    def bytes_sent_back(length):
        with mock.patch.object(launch, "decode", wraps=launch.decode) as decode:
            first(np.ones(length), [0])
        return [len(call.args[0]) for call in decode.call_args_list]

    assert bytes_sent_back(2000) == bytes_sent_back(2) != []
