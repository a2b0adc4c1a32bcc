"""Operators, subscripts and NumPy's functions, against NumPy. Each line is one kernel."""

import re
import runpy

import numpy as np
import pytest
from arrays.as_in_numpy import GIVEN, assert_alike, check, kernel_text
from toolchain import ROOT

import epy
from epy.compiler.numpy_rules.ufuncs import UFUNCS

OPERATORS = """
x + y * 2 - 1, -x, abs(x), +n
m * x, m[:, :1] + x, y[:, None] - x, 2 / y, n / 2, n // 2, n % 3, n * 1.5
x**2, x**3, y**0.5, y**-1.5, n**2, 2**abs(n)
n & 6, n | 1, n ^ n[::-1], ~n, n << 2, n >> 1
b + b, b - 100, b * b, -b, ~b, b // 3, b << 1, b > 100, b + n, b / 2
u + u, u * 3, u - 5, u >> 3, ~u, u > n, u & 0xFFFF0000, u + b
f + f, f * f[::-1], ~f, f & (x > 0), f + 1, f * x, f ^ True
x > 0, x <= y, n == 3, m != m, 0 < n, (x > 0) & (y > 1)
odd / 0, odd * 0, 1 / odd, x // 0, x % 0, n // 0, n % 0
x + [1, 2, 3, 4, 5, 6, 7], (1, 2) * n[:2], n - range(7), [[1], [2]] + x
x += y; x *= 2; m -= x; n //= 2; b += 100; m /= y
items = [1, 2]; items += n[:2]; items
m[1:, ::2] * m[1:, ::2] + m[1:, ::2] - m[:-1, ::2], m[:, 0] + 1, m[:, 0]
t = 0; t += x; t += y; t * 2
t = n; for i in range(3): t = t * 0.5 + i; t
t = 1 if n[0] > 9 else 0.5; n * t, n[::2] + t
sum(m), sum(row * 2 for row in m.T)
b -= b[1]; b * b.argmax(), b * b[:2].sum(), b * (n @ n), b.max() - b
t = n[0] if n[0] > 0 else 3; b * t, np.maximum(b, n[1])
x + m[0, :3]
m + m.T
x[:3] += y
n += 0.5
b + 300
b * -1
x & 1
f - f
n ** -1
"""
SUBSCRIPTS = """
m[1:4, ::2], m[::-1], m[:, 3], m[2, 1:5], m[..., -1], m[None, 1], c[1, :, None, ::-3], x[::-2]
m[9:, 1], m[:, 5:2], x[3:1:-1], c[...], c[0, ..., 1], x[..., 2], c[:, -1][1][2], m.T[3, 1]
v = m[:, 2]; v[1] = 9; v[-1] += 1; len(v), v.shape, v.size, v.ndim, list(v), [e for e in v], 9 in v
v = m[::2, 1::3].T; [list(row) for row in v], v.shape[1], v.size, v.copy(), sorted(v[0]), max(v[1])
p, q = m[:2, 0]; items = [p]; items.extend(m[:, 1]); items, q
v = m[0] if n[0] < 0 else m[:, 0]; v[1] = 5; v * 2, len(v), v[2]
views = [m[:, 0], m[1], m.T[2]]; views[0][1] = 7; [v.sum() for v in views], views
m[1:-1, ::3] = 0; m[:, 0] = x[:5]; m[2] = y * 2; c[1] = m[:3, :4]; c[0, :] = x[:4]; x[::2] = [1, 2, 3, 4]
m[:] = x; g[:, 1] = 2.7; g[0] = y * 3; b[::-1] = n; f[::2] = n[:4]; u[:3] = n[:3] * 1
x[1:] = x[:-1] + x[1:]; y[::-1] = y; m[1:, 1:] = m[:-1, :-1] * 2; s[:] = s.T; n[1:] += n[:-1]
m[1:] -= m[0]; s += s.T; m[:, 1] *= 2; m[2] += x; x[2:5] /= 2; m[1][::2] += 1
x[x > 0], m[m < 0], m[:, f], m[m[:, 0] > 0], c[c > 1], m[1, f]
x[k], m[k], m[:, k], m[k, k], m[k, 1], m[[0, 2]], x[g % 7], c[:, [0, 1], [2, 3]], c[[0, 1], :, [2, 3]]
c[0, :, [1, 2]], m[k[:, None], k], m[1:3, [0, 1]], m[k, None], x[np.where(x > 0)], m[np.nonzero(g)]
at = (1, 2); m[at] = 3; m[at], c[at]
x[x < 0] = 0; m[m > 1] *= 2; y[k] = 1; m[:, f] = 5; g[k, k] = k; n[k] += 1; s[k[:2]] = x[:5]
x[f] = y[f]; m[m[:, 0] > 0] = x; k[k] = 0; b[f] = n[:4]
m[1, 2, :]
m[7, :]
x[y]
x[n]
m[f]
m[:, 0] = x
x[::0]
x[f] = y
"""
SHAPES = """
m.T, c.transpose(1, 0, 2), c.transpose((2, 0, 1)), np.transpose(c), c.swapaxes(0, 2), np.moveaxis(c, 0, -1)
m.reshape(7, 5), m.reshape(-1), c.reshape((4, -1)), m.T.reshape(5, 7), c[:, :, ::2].reshape(6, 2), m.T.ravel()
m.reshape(-1)[3] = 1; m.T.T.ravel()[4] = 2; m[:, 1].reshape(5, 1)[0, 0] = 3; m.T.reshape(-1)[1] = 4; m.flatten()[0] = 5
np.flip(x), np.flip(c), np.flip(m, 1), np.flipud(m), np.fliplr(m), np.expand_dims(m, -1), np.broadcast_to(x, (2, 7))
x.astype(int), n.astype(np.uint8), n.astype(np.uint32), m.T.astype(bool), u.astype(float), np.float32(n), np.uint8(n)
m.dtype == np.float32, n.dtype == float, x.dtype != n.dtype, np.zeros(2, dtype=(n * 0.5).dtype), g.T.tolist()
kind = np.int32; np.ones(2, kind), x.astype(kind), np.empty(c.shape[1:] + (0,), b.dtype)
np.ravel(3), np.outer(2, x), np.add.outer(x, m[:0]), np.shape(3), np.ndim(m), np.size(m, -1), np.flip(c, (0, 2))
m.reshape(4, -1)
c.transpose(0, 0, 1)
m.sum(axis=2)
m.sum((0, -3))
"""
MAKING = """
np.array([1, 2]), np.array([[1, 2.5], [3, 4]]), np.array([x, y]), np.array(m.T), np.asarray(range(3)), np.array([])
np.array([[[1], [2]]], dtype=float), np.full((2, 2), 7), np.full_like(m.T, 2)
np.zeros_like(m[:, ::2]), np.array([True])
np.asarray(x)[0] = 1; np.array(y)[0] = 1
np.arange(5), np.arange(2, 11, 3), np.arange(5, 0, -2), np.arange(0, 1, 0.1), np.arange(3, dtype=float), np.arange(0)
np.linspace(0, 1, 5), np.linspace(-1, 1, 4, endpoint=False), np.eye(3), np.eye(2, 4, 1, int), np.identity(2)
np.meshgrid(x[:2], n[:3])[0], np.meshgrid(x[:2], n[:3], indexing="ij")[1]
np.mgrid[0:2, 1:4], np.mgrid[:2, 0:1:0.25], np.mgrid[1:9:3]
np.triu(m), np.tril(g, -1), np.triu(s.T, k=2), np.diag(x), np.diag(m), np.diag(m, -2), np.diag(n[:2], 1), np.trace(g)
np.concatenate((x, n)), np.concatenate([m, s], axis=1), np.concatenate((m, m.T), axis=None)
np.stack((x, y)), np.stack([m, m], axis=-1)
np.hstack((x, 1)), np.vstack((m, x))
np.column_stack((x, y)), np.append(n, 4)
np.tile(n, 2), np.tile(m, (2, 1))
np.repeat(n, 2), np.repeat(m, [1, 0, 2, 1, 1], axis=0)
np.roll(x, 2), np.roll(m, -1), np.roll(m, 9, axis=1), np.roll(m, (1, 2), (0, 1))
np.pad(n, 2), np.pad(m, ((1, 0), (0, 2)), constant_values=3)
[np.pad(n, (3, 9), mode) for mode in ("edge", "wrap", "reflect", "symmetric")]
np.linspace(u[4], u[1], 3), np.arange(u[1], u[4], 20), np.zeros(2, None)
np.pad(n, (1, 2, 3))
np.arange(0.5, 5, 1.5, dtype=int), x[:0] @ x[:0]
np.uint8(300)
np.array([[1, 2], [3]])
np.concatenate((m, s))
np.concatenate((x, m))
[np.concatenate((a, a)) for a in (x, m)]
"""
REDUCTIONS = """
m.sum(), m.sum(0), np.sum(g.T, axis=1), c.sum(axis=(0, 2)), c.sum(-1, keepdims=True), b.sum(), f.sum(0), x[:0].sum()
m.mean(axis=0), np.mean(g, 1), m.std(), c.std(1), np.var(g, axis=0, ddof=1), np.mean([[1, 2], [3, 4]])
m.max(1), g.min(axis=0), c.max(axis=(1, 2)), m.argmax(), m.T.argmin(), g.argmax(0), odd.max(), m.max(keepdims=True)
(m > 1).any(), (m > 1).any(1), np.all(g, axis=0), np.count_nonzero(g), np.count_nonzero(m > 0, axis=1), np.prod(k + 2)
np.cumsum(m), g.cumsum(0), np.cumsum(f), np.cumprod(y), g[:2].prod(0)
np.where(x > 0, x, 0), np.where(g, 1, -1), np.clip(x, -0.5, 0.5), n.clip(0, None)
np.round(x, 1), np.round(x * 5), n.round()
np.isclose(x, x + 1e-7), np.isclose(odd, odd), np.allclose(x, y), np.array_equal(m, m.T), np.array_equal(n, n * 1.0)
np.sqrt(2), np.maximum(n[0], 1.5), np.abs(-3), np.exp([0, 1]), np.add.outer(n, k), np.outer(m[:2, :2], x)
np.sqrt(y, out=x); np.add(m, 1, m)[0, 0]
np.sum((m - x) ** 2), (g * 2).sum(), (b + b).sum(), (m * 2).mean(), abs(m.T).max(), (odd + 1).min(), (x[:0] + 1).sum()
(m > 1).any(), np.all(m.T > -9), (f & f).sum(), (x[:0] > 0).all(), (x[:0] * 2).mean(), (u + 1)[1:4].sum(), (g + 1).max()
(x[:0] + 1).max()
x[:0].prod(), m[:0].sum(keepdims=True), x.clip(max=0), np.clip(y, 0, 1, out=y)[0]
x[:0].max()
"""
PRODUCTS = """
m @ x, x[:5] @ m, x @ y, m @ m.T, g @ n, np.dot(g.T, g)
s @ m, np.dot(m[:, 0], s[:, 1]), np.dot(2, x), m[:2, :3] @ m[:3, :2], f @ f
c @ m[:4], c @ x[:4], c[:1] @ c.transpose(0, 2, 1)
s @= s
shape = [7]; t = np.ones(shape); np.dot(t, x)
np.cov(m), np.cov(m, rowvar=False), np.cov(x), np.cov(x, y)
np.convolve(x, y[:3]), np.convolve(n[:3], n, "same"), np.convolve(x, [1, -1], mode="valid")
np.diff(x), np.diff(g, 2, axis=0), np.diff(f), np.interp(x, [-1, 0, 1], [5, 7, 4]), np.interp(0.5, [0, 1], [2, 4])
np.linalg.norm(x), np.linalg.norm(m, axis=1), np.linalg.norm(n, 1)
np.linalg.norm(x, np.inf), np.linalg.norm([3e30, 4e30]), np.linalg.norm(m, "fro")
np.linalg.solve(s, x[:5]), np.linalg.solve(s, m), np.linalg.inv(s), np.linalg.det(s)
np.linalg.cholesky(s @ s.T)
m @ m
np.linalg.inv(s * 0)
np.linalg.cholesky(-s)
"""
SORTING = """
np.sort(odd), np.sort(m, axis=0), np.sort(g, None), np.argsort(m), np.argsort(n, kind="stable"), np.median(m)
x.sort(); m[:, 0].sort(); g.sort(0)
np.searchsorted(np.sort(n), n), np.searchsorted([1, 3, 3], 3, side="right"), np.nonzero(c > 1), np.flatnonzero(n)
np.unique(g), np.unique(n, return_counts=True), np.bincount(abs(n)), np.bincount(k % 5, x[:5], 7)
np.histogram(m, 4), np.histogram(n, [0, 3, 12]), np.histogram(x, 2, (0, 1), weights=y)
np.median(g, axis=0), np.median(3)
np.histogram(x, [3, 1, 2])
"""


def lines(*tables):
    return [line for table in tables for line in table.strip().splitlines()]


@pytest.mark.parametrize("text", lines(OPERATORS, SUBSCRIPTS, SHAPES, MAKING, REDUCTIONS, PRODUCTS, SORTING))
def test_as_in_numpy(reused_device, python_device, text):
    check([reused_device, python_device], text)


@pytest.mark.parametrize("name", [name for name, ufunc in UFUNCS.items() if ufunc.arity < 3])
def test_every_ufunc(reused_device, name):
    is_on_bits = "shift" in name or "bitwise" in name or name == "invert"
    operands = ["abs(n)", "b % 8"] if is_on_bits else ["odd", "x", "abs(k[:3])"]
    calls = [f"np.{name}({', '.join([first, f'{first}[::-1]'][: UFUNCS[name].arity])})" for first in operands]
    check(reused_device, ", ".join(calls).replace("b % 8[", "(b % 8)["))


def test_a_mismatch_names_both_shapes_and_the_line(reused_device):
    kernel = epy.offload("def f(a, b):\n c = a * 2\n return c + b.T", target=0, device=reused_device)
    with pytest.raises(ValueError, match=r"shapes \(2,3\) \(4,2\)") as raised:
        kernel(np.ones((2, 3)), np.ones((2, 4)))
    assert raised.value.lineno == 3


def test_a_deviation_keeps_its_digits_beside_a_large_mean(reused_device):
    values = (209.59 + np.random.default_rng(0).integers(0, 9, 500) / 1000).astype(np.float32)
    (got,) = epy.offload(lambda a: a.std(), target=0, device=reused_device)(values)
    assert got == pytest.approx(values.astype(float).std(), rel=1e-5)


def test_an_int32_array_does_not_wrap(reused_device):
    with pytest.raises(OverflowError):
        epy.offload(lambda a: a * a, target=0, device=reused_device)(np.array([1, 100_000]))


@pytest.mark.parametrize("text", lines(OPERATORS)[:2] + lines(SUBSCRIPTS)[7:11] + lines(PRODUCTS)[:2])
def test_data_in_dram_gives_the_same(device, text):
    check(device, text, spill=True)
    names = [name for name in GIVEN if re.search(rf"\b{name}\b", text)]
    kernel = epy.offload(kernel_text(text, names), target=0)
    shared, plain = [epy.shared(GIVEN[name]) for name in names], [GIVEN[name].copy() for name in names]
    assert_alike([*kernel(*shared), *map(np.array, shared)], [kernel.py_func(*plain), *plain])


def test_views_travel_as_messages_and_text(device, capsys):
    @epy.offload(target=[0, 1])
    def swap(m):
        print(m[::-1, 0], m.dtype)
        peer = 1 - epy.coreid()
        return epy.sendrecv(m[:, peer], peer) + 1, epy.sendrecv([m.T], peer)[0][1], epy.reduce(m[:, 1], "sum")

    m = np.arange(6, dtype=np.int32).reshape(3, 2)
    assert_alike(swap(m), [(m[:, core] + 1, m.T[1], 2 * m[:, 1]) for core in (0, 1)])
    assert capsys.readouterr().out.count("[4 2 0] int32\n") == 2


def test_a_resident_variable_cannot_keep_a_strided_view(device):
    epy.define_on_device("kept", None)
    with pytest.raises(epy.CompileError, match=r"'kept' cannot keep a strided view.*copy"):
        epy.offload("def f(m):\n global kept\n kept = [m.T]")(np.eye(2))


def test_a_resident_variable_keeps_what_is_a_new_array_in_numpy(device):
    epy.define_on_device("kept", None)
    text = "def f(m):\n import numpy as np\n global kept\n kept = np.diff(m), m.sum(0, keepdims=True)\n return kept"
    m = GIVEN["m"]
    assert_alike(epy.offload(text, target=0)(m), [(np.diff(m), m.sum(0, keepdims=True))])


def test_a_number_has_no_view(reused_device):
    with pytest.raises(TypeError, match="at least one dimension"):
        check(reused_device, "t = x if n[0] < 0 else 2.0; np.transpose(t)")


def test_views_survive_the_collector(device):
    @epy.offload(target=0)
    def churn(n):
        columns = [np.full((9, 9), i)[::-2, i % 9] for i in range(20)]
        for i in range(n):
            columns[i % 20] = (np.full((9, 9), 1) * columns[(i + 7) % 20][0] + 1).T[1:, 3][::2]
        return [int(column.sum()) for column in columns]

    assert churn(300) == [churn.py_func(300)]


def test_the_docs_list_every_function():
    script = runpy.run_path(str(ROOT / "docs/make_numpy_table.py"))
    page = script["PAGE"].read_text()
    assert "cholesky" in page and script["with_table"](page) == page


def test_an_expression_makes_no_temporary_array(device):
    a, b, c = (np.full(1500, value, np.float32) for value in (0, 2, 3))  # 18 KB of the 22
    epy.offload("def f(a, b, c):\n a[:] = (b + 1) * (c - b) + abs(c * c)", target=0)(a, b, c)
    assert (a == 12).all()
    assert epy.offload(lambda a, b, c: np.sum((a - b) * c), target=0)(a, b, c) == [45_000]


@pytest.mark.parametrize("depth", [0, 1, 2, 3, 8])
def test_matrix_products_of_every_size_and_stride(reused_device, depth):
    kernel = epy.offload(
        lambda a, b: (a @ b, (b.T @ a.T).T, a[::-1] @ b[:, ::-1]), target=0, device=reused_device
    )
    numbers = np.random.default_rng(depth)
    for rows, columns in [(3, 9), (4, 4), (5, 3), (6, 7), (9, 13), (8, 10)]:
        a, b = (
            numbers.integers(-9, 9, shape).astype(np.float32) for shape in [(rows, depth), (depth, columns)]
        )
        assert_alike(kernel(a, b), [kernel.py_func(a, b)])


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_convolutions_of_every_size_and_stride(reused_device, mode):
    kernel = epy.offload(
        lambda a, v: (np.convolve(a, v, mode), np.convolve(a[::-2], v[::-1], mode)), target=0
    )
    numbers = np.random.default_rng(0)
    for samples, taps in [(8, 1), (9, 2), (9, 3), (40, 7), (41, 8), (57, 9), (60, 17), (5, 30)]:
        a, v = (numbers.integers(-9, 9, length).astype(np.float32) for length in (samples, taps))
        assert_alike(kernel.on(device=reused_device)(a, v), [kernel.py_func(a, v)])
