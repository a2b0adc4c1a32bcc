"""Arrays of int8, int16 and uint16, against NumPy."""

import itertools
import pickle

import numpy as np
import pytest
from arrays.as_in_numpy import check

import epy
from epy import offload

NARROW = {
    "a": np.array([-128, 127, -1, 0, 100, -77, 3], np.int8),
    "h": np.array([-32768, 32767, 300, -1, 0, -2000, 5], np.int16),
    "w": np.array([65535, 32768, 0, 1, 40000, 256, 7], np.uint16),
    "b": np.array([200, 3, 0, 255, 17, 128, 90], np.uint8),
    "u": np.array([2_000_000_000, 3, 0, 1, 77, 70000, 9], np.uint32),
    "x": np.array([1.5, -2.5, 100, 0, 7, -99.9, 3], np.float32),
}
TABLE = np.array([-300, 7, 20000], np.int16)

ON_EVERY_DEVICE = [
    "a * a, h * h, w * w, a + b, h - w",
    "a - a[0], a * np.int16(300), b * w[4], h - h.max(), np.array([a[0], a[1]])",
    "np.int8(h), np.int8(h[2]), np.uint16(a[0]), np.int16(w[0]), np.int16(x[5]), np.zeros(3, np.int8)",
    "a += b; h[::2] *= 3; w[1:] = w[:-1]",
    "h[0] = 32768",
]
ON_THE_CHIP = [
    "-a, abs(h), a // a[::-1], h % a, ~a",
    "a ** 5, h ** 3, a << a, h >> a",
    "a + u, a * x, a < w, a == 200, np.where(a > 0, a, b)",
    "u.astype(np.int8), x.astype(np.int16), a.astype(np.uint16), w.astype(np.int16)",
    "np.full(5, -3, np.int8), np.full(3, -300, np.int16), np.full(3, 40000, np.uint16), np.ones_like(h)",
    "a.sum(), w.mean(), h.argmin(), a.cumsum()",
    "np.sort(h), np.concatenate((a, b))",
    "np.convolve(h, h), np.convolve(w, w)",
    "a[1:].reshape(2, 3) @ a[:3], b[1:].reshape(2, 3) @ b[:6].reshape(3, 2)",
    "a[1:4] = -5; h[1:4] = -500; w[3] = u[5]",
    "a[:] = h; b[1:] = a[1:]",
    "t = np.zeros((2, 7), np.int8); t[1] = w; t",
    "np.int8(128)",
    "a + 128",
    "w + -1",
    "b += a",
    "a[0] = -129",
    "a[0] = u[5]",
    "w[0] = 65536",
]


@pytest.mark.parametrize("text", ON_EVERY_DEVICE + ON_THE_CHIP)
def test_as_in_numpy(reused_device, text):
    check(reused_device, text, NARROW, keep_dtypes=True)


@pytest.mark.parametrize("text", ON_EVERY_DEVICE)
def test_as_in_numpy_on_the_python_device(python_device, text):
    check(python_device, text, NARROW, keep_dtypes=True)


def test_dtypes_are_promoted_as_in_numpy(reused_device):
    pairs = itertools.combinations("ahwbux", 2)
    check(
        reused_device,
        ", ".join(f"np.zeros(1, np.result_type({p}, {q}))" for p, q in pairs),
        NARROW,
        keep_dtypes=True,
    )


@pytest.mark.parametrize("native", [True, False])
def test_single_elements_compute_as_ints(reused_device, native):
    @offload(target=0, device=reused_device, keep_dtypes=True, native=native)
    def products(a, h, w):
        return [a[i] * h[i] - w[i] for i in range(len(a))]

    given = [NARROW[name] for name in "ahw"]
    assert products(*given) == [products.py_func(*(array.tolist() for array in given))]


def test_an_unsigned_element_widens_a_signed_array(reused_device, python_device):
    a, b = NARROW["a"], NARROW["b"]
    for device in (reused_device, python_device):
        (total,) = offload(lambda a, b: a + b[5], target=0, device=device, keep_dtypes=True)(a, b)
        np.testing.assert_array_equal(total, a + b[5])


def test_without_the_option_arguments_are_widened(reused_device, python_device):
    for device in (reused_device, python_device):
        ((squares, same),) = offload(lambda a, w: (a * a, w), target=0, device=device)(
            NARROW["a"], NARROW["w"]
        )
        assert (squares.dtype, same.dtype) == (np.int32, np.uint32)
        assert squares.tolist() == [n * n for n in NARROW["a"].tolist()]


def test_samples_take_a_byte_each(device):
    def energy(samples):
        total = 0
        for sample in samples:
            total += sample * sample
        return total

    samples = np.random.default_rng(0).integers(-128, 128, 8000, np.int8)
    with pytest.raises(MemoryError):
        offload(energy, target=0, device=device)(samples)
    assert offload(energy, target=0, device=device, keep_dtypes=True)(samples) == [energy(samples.tolist())]


def test_host_variables_and_pickles_keep_their_dtypes(reused_device):
    kernel = pickle.loads(pickle.dumps(offload(lambda: TABLE * TABLE, target=0, keep_dtypes=True)))
    np.testing.assert_array_equal(kernel.on(device=reused_device)()[0], TABLE * TABLE, strict=True)


def test_maps_and_streams_keep_dtypes(device):
    kernel = offload(lambda a: a * a, target=[0, 1], device=device, keep_dtypes=True)
    whole = np.arange(-10_000, 10_000).astype(np.int8)
    np.testing.assert_array_equal(np.concatenate(list(kernel.stream(whole))), whole * whole, strict=True)
    rows = whole[:120].reshape(40, 3)
    np.testing.assert_array_equal(np.array(list(kernel.map(rows))), rows * rows, strict=True)


def test_messages_keep_dtypes(reused_device, python_device):
    def swap(h):
        return epy.sendrecv(h[1:4], 1 - epy.coreid()), epy.reduce(h, "min")

    whole = np.arange(-7000, 7000, 1000, np.int16)
    for device in (reused_device, python_device):
        (received, least), _ = offload(swap, target=[0, 1], device=device, keep_dtypes=True)(epy.split(whole))
        np.testing.assert_array_equal(received, whole[8:11], strict=True)
        np.testing.assert_array_equal(least, whole[:7], strict=True)


def test_a_resident_variable_keeps_a_narrow_array(device):
    def keep():
        global history
        history = np.full(5, -300, np.int16)

    def square():
        global history
        history *= history

    epy.define_on_device("history", None, device=device)
    for function in (keep, square):
        offload(function, target=0, device=device)()
    (kept,) = epy.copy_from_device("history", target=0, device=device)
    np.testing.assert_array_equal(kept, np.full(5, -300, np.int16) ** 2, strict=True)


def test_narrow_arrays_spill_to_dram(device):
    @offload(target=0, device=device, keep_dtypes=True, spill=True)
    def ends(h):
        h[-1] = h[1] - 5
        return h[-3:] * h[:3]

    own, theirs = (np.arange(-10_000, 10_000, dtype=np.int16) for _ in range(2))
    np.testing.assert_array_equal(ends(own)[0], ends.py_func(theirs), strict=True)
    np.testing.assert_array_equal(own, theirs)
