"""Complex numbers and arrays, `cmath` and `np.fft`, against CPython and NumPy."""

import cmath
import itertools

import numpy as np
import pytest
from arrays.as_in_numpy import GIVEN, check

import epy
from epy import CompileError, copy_from_device, define_on_device, offload

_random = np.random.default_rng(8)


def noise(*shape):
    return (_random.normal(size=shape) + 1j * _random.normal(size=shape)).astype(np.complex64)


VALUES = {
    **{name: GIVEN[name] for name in "xnfbm"},
    "z": noise(7),
    "w": noise(7),
    "q": noise(5, 7),
    "h": noise(4, 4) + 4 * np.eye(4, dtype=np.complex64),
    "p": 0.5 - 1.25j,
    "r": -2 + 0.75j,
    "ps": [1j, 2 + 0.5j, -3 + 0j],
}

NUMBERS = """
p + r, p - r, p * r, p / r, -p, +p, abs(p), p.conjugate(), p.real, p.imag
p + 1, 2.5 - p, True * p, 3 / p, p / 4, p**2, p**3, p**-2, p**0, p**0.5, 2**p, p**r, 0j**2
p == r, p != r, p == p, 1 + 0j == 1, 2.5 != 2.5 + 0j, p == None, p == "p", bool(p), bool(0j), not 1j
complex(), complex(1), complex(1, 2.5), complex(p), complex(p, r), complex(imag=2), complex("1-2j")
(3).real, (3).imag, 2.5.real, 2.5.imag, True.real, (3).conjugate(), isinstance(p, complex), isinstance(1.0, complex)
sum(ps), sum(v * v for v in ps), sum(v for v in [1.5, 2j, 3]), max(ps, key=abs), sorted(ps, key=cmath.phase)
1j in ps, -3 in ps, 2j in ps, ps.index(-3), ps == [1j, 2 + 0.5j, -3], [ps] != [[1j]], (p, 1) == (p, 1.0), [p] == (p,)
str(p), f"{r:.1f}", repr([1j, 0.1 + 0j])
v = 0; for _ in range(5):;  v = v * v + p / 4; v
v = None; for u in ps:;  v = u if v is None else v * u; v
out = [0] * 3; for i in range(2):;  out[i] += p**i; out
def turn(v, k):;  return v if k == 0 else 1j * turn(v, k - 1) + v; turn(p, 3), turn(1, 2), turn(2, 0)
u, v = p, r; for _ in range(3):;  u, v = v, u + v; u, v
v = 1.5; v = complex(2.0, v); v
ps[0] *= p; ps.append(r)
p / 0
0j**-1
p < r
p // r
p + None
float(p)
len(p)
p[0]
[1].real
cmath.polar(p), cmath.rect(2, 0.5), cmath.phase(-1), cmath.log(p, 2), cmath.sqrt(-4), cmath.exp(1j * cmath.pi / 3)
cmath.isnan(p), cmath.isinf(cmath.infj), cmath.isfinite(p), cmath.isclose(p, p), cmath.isclose(p, r)
cmath.log(0)
cmath.atanh(1)
cmath.exp(1000)
cmath.sqrt("4")
""".strip().splitlines()

ARRAYS = """
z + w, z - x, n * z, z / w, -z, 1j * x, z * 2, f * p, b + 1j
z**2, z**3, z**0.5, z**w, abs(z), z == w, z != z[2]
z.real, z.imag, x.real, n.imag, z.real**2 + z.imag**2, np.real(q.T), np.imag(p), np.angle(z), np.angle(p, deg=True)
z.conj(), np.conj(q), x.conjugate(), np.where(f, z, 0), np.isnan(z), np.round(z, 1), np.iscomplexobj(z)
np.exp(1j * x), np.sqrt(z), np.log(z), np.sqrt(p)
z[2], z[-1] * 2, q[1, 2], q[3][4], q.T[2, 1], q[1], q[::2, 1:3], z[::-1], z[f], q[[0, 2], 1]
z[0] = p; z[1] = 3; z[2] += 1j; q[1, 2] = z[3]; q.T[0, 1] = 2.5; q[2][3] *= r
z[1:] = z[:-1]; w[::2] = 1j; q[1] = x; q[:, 0] = [1, 2j, 3, 4, 5]; z[f] = p
z.real = x; z.imag[::2] = 0; w.real[1] = 5; q.imag *= 2
z.real[:] = z.imag[::-1]; w[:] = w.imag[::-1]
for i in range(7):;  z.real[i] = i;  w[i] = z[i]
z *= w; q += z; w /= 2
[v * 2 for v in z], list(w), z.tolist(), [u * v for u, v in zip(z, x)], [row[0] for row in q], [v for v in q[:, 1]]
out = [1]; out.extend(z); out
np.zeros(3, complex), np.ones((2, 2), np.complex64), np.full(2, p), np.zeros_like(z), np.eye(2, dtype=complex)
np.array([1, 2j]), np.array([[p, 1], [0, r]]), np.array([1, 2], complex), x.astype(np.complex128), np.complex64(2)
z.copy(), q.T.copy(), q.reshape(7, 5), np.concatenate((z, x)), z.dtype == np.complex64
z.sum(), q.sum(axis=0), z.mean(), q.mean(1), z.prod(), np.cumsum(z), np.sum(z * w), np.mean(ps)
z.var(), q.std(axis=0), np.linalg.norm(z), z.any(), np.count_nonzero(z), np.allclose(z, w), np.isclose(z, z * 1.000001)
z @ w, np.vdot(z, w), q @ z, q @ m.T, x @ z
np.outer(z, w), np.convolve(z, x[:3]), np.cov(q)
np.correlate(z, w[:3]), np.correlate(z[:4], w, "same"), np.correlate(x, x, "full")
np.linalg.solve(h, z[:4]), np.linalg.inv(h)
np.linalg.det(h), np.linalg.cholesky(h @ h.conj().T)
x += z
x[0] = p
z[7]
z // w
x.imag = 1
np.fft.fft(z), np.fft.fft(x, 12), np.fft.fft(ps, 2)
np.fft.ifft(z), np.fft.ifft(z, norm="ortho")
np.fft.rfft(x), np.fft.rfft(x, 8, norm="forward")
np.fft.irfft(z), np.fft.irfft(z, 7)
np.fft.fft(q), np.fft.fft(q, 4, 0)
np.fft.ifft2(q)
np.fft.fftfreq(5, 0.1), np.fft.rfftfreq(8), np.fft.fftshift(z), np.fft.ifftshift(x), np.fft.fftshift(m)
np.hanning(6), np.hamming(5), np.blackman(7), np.hanning(1)
np.fft.fft(z, 0)
np.fft.fft(z, norm="other")
np.fft.rfft(z)
""".strip().splitlines()


@pytest.mark.parametrize("text", NUMBERS + ARRAYS)
def test_as_in_python(reused_device, python_device, text):
    check([reused_device, python_device], text, VALUES)


POINTS = [complex(*pair) for pair in itertools.product([-20, -2, -0.6, -0.0, 0.0, 1e-6, 0.9, 1.5], repeat=2)]


@pytest.mark.parametrize(
    "name", "sqrt exp log log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split()
)
def test_cmath_agrees_on_either_side_of_each_cut(reused_device, name):
    points = [complex(np.complex64(z)) for z in POINTS if z or "log" not in name]
    kernel = offload(f"def f(zs):\n import cmath\n return [cmath.{name}(z) for z in zs]", target=0)
    (found,) = kernel.on(device=reused_device)(points)
    np.testing.assert_allclose(found, [getattr(cmath, name)(z) for z in points], rtol=2e-6)


def test_the_transform_of_any_length_is_accurate(reused_device):
    transform = offload(lambda a: np.fft.fft(a), target=0, device=reused_device)
    for length in [*range(1, 19), 60, 97, 360, 512, 1000, 1024]:
        signal = noise(length)
        expected = np.fft.fft(signal.astype(complex))
        assert np.linalg.norm(transform(signal)[0] - expected) < 1e-6 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    "text", ["z.astype(float)", "x[:] = z", "np.array(z, np.float32)", "np.sort(z)", "z < w"]
)
def test_what_would_lose_or_order_imaginary_parts_is_refused(reused_device, text):
    with pytest.raises(TypeError, match="complex"):
        check(reused_device, text, VALUES)


def test_they_are_messages_and_resident_variables(device):
    define_on_device("taps", VALUES["z"])

    @offload(target=range(2))
    def swap(scale):
        global taps
        other = 1 - epy.coreid()
        taps = epy.sendrecv(taps * epy.coreid(), other) + epy.sendrecv(scale, other)

    swap(1j)
    first, second = copy_from_device("taps", target=range(2))
    np.testing.assert_array_equal([first, second], [VALUES["z"] + 1j, np.full(7, 1j)])


def test_only_changed_elements_of_a_wide_array_are_rounded(reused_device):
    def turn(a):
        a[1] *= 1j

    samples = np.array([0.1 + 0.2j, 1 + 2j])
    offload(turn, target=0, device=reused_device)(samples)
    assert samples.tolist() == [0.1 + 0.2j, -2 + 1j]


def test_an_array_that_is_spilled_to_dram(reused_device):
    signal = noise(6000)
    (found,) = offload(lambda a: (a * a.conj())[::1000], target=0, device=reused_device, spill=True)(signal)
    np.testing.assert_allclose(found, (signal * signal.conj())[::1000], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "value, error",
    [
        (1e39j, OverflowError),
        (np.array([1e39j]), OverflowError),
        (np.array([1e-50j, 2e-50]), ValueError),
        (1.7e9 + np.arange(9) + 0j, ValueError),
        ([[[[[[[1j]]]]]]], ValueError),
    ],
)
def test_what_a_core_cannot_hold_is_refused(reused_device, value, error):
    with pytest.raises(error, match="argument" if error is OverflowError else None):
        offload(lambda a: a, target=0, device=reused_device)(value)


def test_a_list_of_unknown_items_cannot_take_one(reused_device):
    with pytest.raises(CompileError, match="cannot keep complex numbers"):
        offload(lambda a: a.append(1j), target=0, device=reused_device)([[[[[[[1]]]]]]])
