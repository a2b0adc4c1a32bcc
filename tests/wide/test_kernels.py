"""Kernels with `bits=64`, against CPython and NumPy."""

import random
import sys

import numpy as np
import pytest
from oracle import observe
from wide.exactly import check
from wide.samples import assert_same_bits, double_pairs, long_pairs

import epy
from epy.cli import main
from epy.profiling import count_cycles


@pytest.fixture
def devices(reused_device, python_device):
    return [reused_device, python_device]


@pytest.mark.parametrize(
    "text",
    [
        "p + 0.2, p - q, p * q, q / p, q // p, q % p, -p, abs(q), p**2, p**0.5, p / 4, +p, p < q, not p",
        "j - 1, j * j, -j, big // i, big % i, big >> 3, i << 40, big | 1, ~big, i**20, big / 3, -big // 8, True + big",
        "big > p, big == float(big), big < 2**64, int(q / 1e190), round(2.5), round(p / 3, 12), round(big, -3)",
        "print(p, big, f'{p / 3:.20f} {big:,}', '%r' % q, items); int('123456789012'), float('0.1')",
        "t, f = 0, 1\nfor k in range(1, 21):\n t += 1 / k\n f *= k\nt, f, sum(1 / k for k in range(1, 50))",
        "items[1] = big + 1; items[0] += 1e-9; sorted(items), items == items[:], (p, big) < (p, big + 1), [p] * i",
        "math.sqrt(p), math.isclose(p, p + 1e-9), math.gcd(big, 2**40 * 21), math.isqrt(big), math.factorial(20)",
        "pow(big, big, 2**61 - 1), pow(-3, big, 2**63 - 1), pow(i, 3, -2**63), i ** (i - 9)",
        "def f(a):\n return a if a is None or a < 2 else f(a - 1) + f(a - 2)\nf(9), f(5.5), f(None)",
        "x + y, x > 0.1, m.T[1], n // 7, n / 3, np.zeros(2), np.arange(i)",
        "u * u, u[0] + 2, u[0] > -1, u.astype(np.int64), np.uint64(2**64 - 1) - i",
        "x32 * p, x32 + x, n32 / 2, n32.sum(), b8 + 1, u32[0] + n32[1]",
        "l = [z, p]\nfor k in c[:2]: l.append(k * z - i)\nprint(z); l, z / (1 + 2j), l[0].imag, l[1].real, z == p",
        "c[1:] = c[:-1]; c[2] += z; c.imag[0] = p; c * x, c.real.copy(), np.full(2, z)",
        "x[1] += p; n[0] = big; x32[0] = p; n32[0] = i * i; m[1] = p; m[2][3] = big; u[0] = big; None",
    ],
)
def test_results_are_cpythons_to_the_last_bit(devices, text):
    check(devices, text)


def test_functions_and_sums_are_close(devices):
    check(devices, "math.exp(p), math.log(p), math.sin(q), p**p, math.atan2(p, -1)", 1e-15)
    check(devices, "m.sum(0), x.mean(), m @ x", 1e-13)
    check(devices, "np.fft.ifft(c, 12), c.sum()", 1e-13)


def test_float32_data_keeps_its_width_beside_pythons_floats(reused_device):
    check([reused_device], "t = 0.0\nfor v in x32: t += v * p\nt, x32[0] * x[0], x32[0] == float(x32[0])")


def test_sum_makes_up_for_its_roundings_as_cpython_does_from_3_12(reused_device, monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 12))
    kernel = epy.offload(lambda: sum([0.1, 1e100, 0.2, -1e100]), target=0, device=reused_device, bits=64)
    assert kernel() == [0.1 + 0.2]


def test_random_numbers_use_their_width(devices):
    def draw():
        random.seed(1)
        fractions = np.random.default_rng(1).random(40)
        fractions[0] = random.random()
        return (
            fractions,
            np.array([random.randint(-(2**40), 2**40) for _ in range(40)]),
            random.randrange(3, 4),
        )

    for device in devices:
        ((fractions, ints, three),) = epy.offload(draw, target=0, device=device, bits=64)()
        assert 0 <= fractions.min() < 0.2 and 0.8 < fractions.max() < 1 and (fractions * 2**40 % 1).all()
        assert -(2**40) <= ints.min() < -(2**39) and 2**39 < ints.max() <= 2**40 and three == 3


def failing(case, big, p):
    if case == 0:
        return big + big
    if case == 1:
        return p / (big - big)
    if case == 2:
        return [p][big]
    if case == 3:
        return len(range(big))
    if case == 4:
        return (p * 1e300) ** 2
    return p + None


def test_faults_are_pythons(reused_device):
    kernel = epy.offload(failing, target=0, device=reused_device, bits=64)
    errors = [observe(lambda: kernel(case, 2**62, 0.5))[1] for case in range(6)]  # noqa: B023
    kinds = [OverflowError, ZeroDivisionError, IndexError, OverflowError, OverflowError, TypeError]
    assert all(map(isinstance, errors, kinds))
    assert "64-bit int" in str(errors[0]) and "range()" in str(errors[3]) and "'float'" in str(errors[5])


def test_ints_wrap_at_64_bits(devices):
    def fnv(data):
        h = 0xCBF29CE484222325
        for byte in data:
            h = (h ^ byte) * 0x100000001B3
        return h

    for device in devices:
        kernel = epy.offload(fnv, target=0, device=device, bits=64, overflow="wrap")
        assert kernel(b"epiphany") == [(fnv(b"epiphany") + 2**63) % 2**64 - 2**63]


@pytest.mark.parametrize("native", [True, False])
def test_the_chip_computes_as_the_host_does(reused_device, native):
    def compute(a, b, m, n):
        return a + b, a * b, a / b, np.sqrt(a), m * n, m // n, m - n

    a, b = (column[1300:1500] for column in double_pairs(200))
    m, n = np.array(long_pairs(100)[150:250]).T.view(np.uint64)
    (found,) = epy.offload(compute, target=0, device=reused_device, bits=64, native=native)(a, b, m, n)
    with np.errstate(all="ignore"):
        expected = compute(a, b, m, n)
    for own, other in zip(found[:4], expected, strict=False):
        assert_same_bits(own, other, a, b)
    np.testing.assert_array_equal(found[4:], expected[4:])


def test_messages_carry_wide_numbers(devices):
    def talk(x):
        me = epy.coreid()
        own = x * me if me else 0
        passed = epy.sendrecv((own, 2**40 + me), (me + 1) % 3, source=(me - 1) % 3)
        return (
            passed,
            epy.reduce(own, "sum"),
            epy.reduce(2**31 - 1, "sum"),
            epy.allgather(own),
            epy.reduce(x * 1j, "sum"),
        )

    for device in devices:
        first = epy.offload(talk, target=range(3), device=device, bits=64)(0.1)[0]
        assert first == ((0.2, 2**40 + 2), 0.1 + 0.2, 3 * (2**31 - 1), [0, 0.1, 0.2], 0.1j + 0.2j)


def test_resident_variables_and_shared_arrays_keep_their_width(device):
    total = epy.define_on_device("total", 0.1, bits=64)
    table = epy.shared(np.arange(40) / 7, bits=64)

    def add(table):
        global total
        for i in range(len(table)):
            table[i] *= 3
        total += table[1]

    epy.offload(add, target=0, bits=64)(table)
    assert epy.copy_from_device(total, 0) == [0.1 + 1 / 7 * 3]
    np.testing.assert_array_equal(table, np.arange(40) / 7 * 3)
    with pytest.raises(TypeError, match=r"epy.shared\(\) too"):
        epy.offload(lambda a: a[0], target=0, bits=64)(epy.shared(np.ones(3)))
    epy.define_on_device("total", 0.1)
    with pytest.raises(TypeError, match=r"define_on_device\(\) too"):
        epy.offload(add, target=0, bits=64)(table)


def test_maps_and_streams_do_not_narrow(reused_device):
    times = 1.7e9 + np.arange(6) / 1000
    kernel = epy.offload(lambda t: t - 1.7e9, target=0, device=reused_device, bits=64)
    assert list(kernel.map(times.tolist())) == (times - 1.7e9).tolist()
    np.testing.assert_array_equal(np.concatenate(list(kernel.stream(times, chunk=4))), times - 1.7e9)


def test_a_sum_has_room_for_2000_doubles_and_is_machine_code(device):
    def total(a):
        result = 0.0
        for x in a:
            result += x
        return result

    a = np.random.default_rng(0).normal(size=2000)
    with count_cycles() as counted:
        assert epy.offload(total, target=0, bits=64)(a) == [total(a)]
    assert device.name != "sim" or counted.cycles[0] < 130 * len(a)


@pytest.mark.parametrize(
    "text, argument, error",
    [
        ("n * n", 2**20, OverflowError),
        ("n", 2**40, OverflowError),
        ("n", np.array([2**40]), OverflowError),
        ("n", 1.7e9 + np.arange(9), ValueError),
        ("n + 2**40", 1, OverflowError),
        ("n * 1e300", 1, epy.CompileError),
    ],
)
def test_errors_about_width_name_the_option(reused_device, text, argument, error):
    with pytest.raises(error, match="bits=64"):
        epy.offload(f"def f(n): return {text}", target=0, device=reused_device)(argument)


def test_refusals(reused_device):
    wide = epy.offload(lambda x: x / 3, bits=64)
    with pytest.raises(epy.CompileError, match="has bits=64"):
        epy.offload(lambda: wide(1), target=0, device=reused_device)()
    either = epy.offload(
        lambda a, b, n: epy.reduce(a if n else b, "sum"), target=0, device=reused_device, bits=64
    )
    with pytest.raises(epy.CompileError, match="same dtype"):
        either(np.zeros(1), np.zeros(1, int), 1)
    with pytest.raises(ValueError, match="32 or 64"):
        epy.offload(lambda: 0, bits=16)


def test_the_commands(tmp_path, capsys):
    (program := tmp_path / "third.py").write_text(
        "import numpy as np\nx = np.float64(1) / 3\nprint(x, 3**30)\n"
    )
    assert main(["run", str(program), "--bits", "64", "--target", "0"]) == 0
    assert capsys.readouterr().out == f"{1 / 3} {3**30}\n"
    assert main(["dis", str(program)]) == 0
    assert "line 2: float64 is float32 here, without bits=64" in capsys.readouterr().out
