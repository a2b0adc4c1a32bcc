import collections
import contextlib
import enum
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from oracle import assert_same

import epy
from epy.runtime.decoding import decode
from epy.runtime.encoding import encode


@epy.offload(target=0)
def echo(x):
    return x


@pytest.fixture(params=["argument", "copy", "shared copy"])
def round_trip(request, device):
    def copy(value):
        epy.define_on_device("x", value, memory="shared" if "shared" in request.param else "core")
        return epy.copy_from_device("x", 0)[0]

    return (lambda value: echo(value)[0]) if request.param == "argument" else copy


floats = st.floats(width=32, allow_subnormal=False)
scalars = st.none() | st.booleans() | st.integers(-(2**31), 2**31 - 1) | floats
leaves = (
    scalars
    | st.text(st.characters(), max_size=5)
    | st.binary(max_size=9)
    | st.builds(range, st.integers(-9, 9), st.integers(-9, 9), st.sampled_from([1, -2]))
    | st.builds(lambda item, n: [item, 0] * n, scalars, st.integers(0, 20))
)
values = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=4) | st.lists(inner, max_size=3).map(tuple)
)


@given(values)
def test_python_values_come_back_the_same(round_trip, value):
    assert_same(round_trip(value), value, tolerance=0)


@given(
    st.builds(
        np.ndarray.astype,
        arrays.arrays(
            "i1", arrays.array_shapes(max_dims=4, min_side=0, max_side=4), elements=st.integers(0, 127)
        ),
        st.sampled_from(["?", "i1", "u1", ">i2", "<u2", "i4", ">u4", "i8", ">u8", "f2", ">f4", "f8", "g"]),
    ),
    st.sampled_from([np.asarray, np.asfortranarray, np.transpose, lambda a: a[::-2], lambda a: a[..., 1:]]),
)
def test_arrays_of_any_layout_come_back_with_their_shape(round_trip, array, view):
    got = round_trip(view(array))
    assert_same(got, view(array), tolerance=0)
    assert got.dtype in (bool, np.uint8, np.int32, np.uint32, np.float32) and got.flags.writeable


def test_other_kinds_of_number_and_sequence(round_trip):
    point = collections.namedtuple("Point", "x y")(1, 2)
    sent = [np.int64(-5), np.uint8(200), np.uint32(2**32 - 1), np.float16(1.5), np.True_, np.array(7), point]
    assert_same(round_trip(sent), [-5, 200, np.uint32(2**32 - 1), 1.5, True, 7, point])
    assert_same(round_trip(enum.IntEnum("Colour", "RED").RED), 1)


def test_doubles_round_to_float32(round_trip):
    sent = [0.1, 1e-40, -1e-50, math.pi, math.inf] * 4
    expected = [float(np.float32(0.1)), 0.0, -0.0, float(np.float32(math.pi)), math.inf] * 4
    assert_same(round_trip(sent), expected, tolerance=0)
    assert_same(round_trip(sent[:5]), expected[:5], tolerance=0)
    assert_same(round_trip(np.array(sent)), np.array(expected), tolerance=0)


def test_sharing_cycles_and_depth_are_kept(round_trip):
    shared, deep = [1], None
    for _ in range(600):
        deep = (deep,)
    sent = [shared, shared, deep]
    sent.append(sent)
    got = round_trip(sent)
    assert got[0] is got[1] and got[3] is got
    depth, inner = 0, got[2]
    while inner:
        depth, inner = depth + 1, inner[0]
    assert depth == 600


def test_the_same_list_passed_twice_is_one_list(device):
    @epy.offload(target=0)
    def store_and_add(a, b):
        a[0] = 0.5
        return b[0] + b[1]

    items = [1, 2]
    assert store_and_add(items, items) == [2.5]
    assert items == [0.5, 2]


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        (2**31, OverflowError, "is 2147483648"),
        ([[1], [0] * 30 + [-(2**31) - 1]], OverflowError, r"at \[1\]\[30\] is -2147483649"),
        ([1.0] * 30 + [1e39], OverflowError, r"at \[30\] is 1e\+39"),
        (10**5000, OverflowError, "a huge number"),
        (np.array([[0, 0], [2**31, 0]]), OverflowError, r"2147483648 at \[1, 0\]"),
        ((np.array([2**32], np.uint64),), OverflowError, r"at \[0\] has 4294967296 at \[0\].*uint32"),
        (np.array([0, 1e300]), OverflowError, r"at \[1\].*float32"),
        (range(2**31), OverflowError, "range"),
        ([1, slice(1)], TypeError, r"at \[1\] is a slice"),
        ((0, [object()]), TypeError, r"at \[1\]\[0\] is a object"),
        (np.array(["a"]), TypeError, "an array of <U1"),
        (np.array(["a"]), TypeError, "an array of"),
        (np.ma.array([1]), TypeError, "masked"),
        (np.timedelta64(1, "s"), TypeError, "timedelta64"),
        (iter([]), TypeError, "list_iterator"),
        ([epy.split([1])], TypeError, r"at \[0\]"),
        (np.zeros((1,) * 9), ValueError, "up to 8 dimensions"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_value_is_named_with_its_position_before_anything_is_sent(device, value, error, words):
    epy.define_on_device("kept", 1)
    with pytest.raises(error, match=f"argument 'x'.*{words}") as raised:
        echo.submit(value)
    assert not isinstance(raised.value, epy.DeviceError)
    with pytest.raises(error, match=f"'kept'.*{words}"):
        epy.copy_to_device("kept", value)
    assert epy.copy_from_device("kept", 0) == [1]


def test_arguments_are_copied_when_the_call_is_made(device):
    items = [1]
    futures = []
    for _ in range(3):
        futures.append(echo.submit(items))
        items[0] += 1
    assert [future.result() for future in futures] == [[[1]], [[2]], [[3]]]


@pytest.mark.parametrize(
    "whole", [list(range(19)), (1, 2.5, None), range(40), "abcdefg", np.arange(10.0).reshape(5, 2)]
)
def test_split_cuts_as_numpy_does(device, whole):
    for cores in (16, 3):
        pieces = np.array_split(np.arange(len(whole)), cores)
        expected = [whole[piece[0] : piece[-1] + 1] if len(piece) else whole[:0] for piece in pieces]
        assert_same(echo.on(range(cores))(epy.split(whole)), expected)


def test_split_refuses_what_has_no_length():
    with pytest.raises(TypeError, match="split"):
        epy.split(5)


def test_a_function_cannot_be_returned(device):
    with pytest.raises(TypeError, match="cannot leave"):
        epy.offload(lambda: [abs])()


def test_a_result_too_large_to_send_is_an_error(device):
    with pytest.raises(MemoryError, match="to send to the host"):
        epy.offload(lambda a: [a[1:] for _ in range(9)], target=0)(np.zeros(4000))


def test_a_fault_can_be_pickled(device):
    with pytest.raises(IndexError) as raised:
        epy.offload(lambda: [][0], target=4)()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(copy, IndexError) and (copy.core, str(copy)) == (4, str(raised.value))


@settings(max_examples=5 * settings().max_examples)
@given(
    st.lists(st.tuples(st.integers(0, 479), st.integers(0, 24) | st.integers(0, 255)), max_size=4),
    st.integers(0, 999),
)
def test_any_bytes_decode_to_a_result_or_our_own_error(changes, length):
    sample = [(1, [2.5, None]), "\u0394", b"b", range(3), np.ones((2, 2)), [0, 0.5], [[True]]]
    image = bytearray(encode([sample], ["sample"]).data)
    for position, byte in changes:
        image[position % len(image)] = byte
    with contextlib.suppress(epy.DeviceError):
        assert isinstance(decode(bytes(image[:length]), lambda _, size: bytes(size), to_show=True), tuple)
