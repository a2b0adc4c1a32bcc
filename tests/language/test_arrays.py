import itertools

import numpy as np
import pytest
from oracle import as_in_cpython

import epy

MATRICES = [np.arange(12, dtype=dtype).reshape(3, 4) for dtype in (np.int32, np.float32, np.uint32, np.uint8)]
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@as_in_cpython(*itertools.product(MATRICES, [0, 2, -1, 3, -4], [3, -4, 4]))
def test_reading_a_matrix(a, i, j):
    return a[i, j], a[i][j], a[i], a.shape, a.shape[-1], a.size, a.ndim, len(a)


@as_in_cpython(*itertools.product(MATRICES, [7, 2.75, True, -1, 300, np.uint32(259)]))
def test_stores_convert_to_the_dtype(a, value):
    a[0, 1] = value
    a[1][2] = value
    a[2, -1] += 1
    return a


@as_in_cpython(CUBE)
def test_three_dimensions(a):
    a[1, 2, 3] = a[0][1][2] + a[1, 0][1]
    a[0, 0] = 9
    a[1][1] = [1, 2, 3, 4]
    return a, a[1], a[1, 1], a[1].shape, [row[0] for plane in a for row in plane]


@as_in_cpython(*MATRICES)
def test_rows_and_slices_are_views(a):
    row, lower = a[1], a[1:]
    row[0] = 50
    lower[1, 1] = 60
    part = row[1:3]
    part[:] = 70
    a[0] = a[2]
    a[0][1:] = a[0][:-1]
    a[2][:-1] = a[2][1:]
    own = row.copy()
    own.fill(1)
    return a, row, lower, part, own, a[5:]


@as_in_cpython(*range(5))
def test_bad_indexes_and_shapes(case):
    a = np.zeros((2, 3))
    if case == 0:
        return a[0, 0, 0]
    if case == 1:
        a[0] = [1, 2]
    if case == 2:
        return np.zeros((2, -case))
    if case == 3:
        rows = [[1]]
        return rows[0, 0]
    return 1 if a else 0


@as_in_cpython(3, 0)
def test_making_arrays(n):
    shape = (n, 2)
    ints = np.ones(shape, dtype=np.int32)
    return (
        np.zeros(n),
        np.zeros((n, n), np.uint8),
        np.zeros([2, n, 1], dtype=int),
        ints,
        np.zeros_like(ints),
        np.ones_like(ints, dtype=float),
        np.zeros(ints.shape, dtype=ints.dtype),
        np.full(n + 2, 200, dtype="uint8"),
        np.full(2, 0xFFFFFFFF, np.uint32),
        np.array([1, 2.5, n], dtype=np.float32),
        np.array(range(n), dtype=np.uint32),
        np.ones(2, dtype=bool),
    )


@as_in_cpython(np.array([3, 1, 2], dtype=np.int32), np.array([0.5, -1.5], dtype=np.float32))
def test_built_ins_take_arrays(a):
    return sum(a), min(a), sorted(a), list(a), 2 in a, [i * x for i, x in enumerate(a)] == []


@as_in_cpython(np.array([1, 2], dtype=np.uint32))
def test_uint32_elements_wrap(a):
    a[0] -= 2
    a[1] = 0xDEADBEEF
    return a, a[1] << 8, a[a[0] & 1] >> 28


@as_in_cpython(300)
def test_views_outlive_their_name_and_survive_collections(n):
    a = np.zeros((4, 100), dtype=np.int32)
    rows = [a[i] for i in range(4)]
    del a
    for i in range(n):
        garbage = [i] * 200
        rows[i % 4][i % 100] += garbage[0]
    return rows


@as_in_cpython()
def test_literals_as_wide_as_a_uint32_go_into_arrays():
    table = np.array([0xB5C0FBCF, 1, 2, 3], dtype=np.uint32)
    table[2:] = 0x80000000
    ones = np.zeros(2, np.uint32)
    ones.fill(0xFFFFFFFF)
    return table, ones


@as_in_cpython(*MATRICES, CUBE[1, 1], np.array([2.0, np.nan, 5.0, np.nan]), np.array([False, True, True]))
def test_reductions(a):
    return int(a[1:].sum() > 0), a.mean(), a.min(), a.max(), a.argmin(), a.argmax(), a[1:].argmin()


@as_in_cpython(np.array([3, -1, 7, 7, -1]), np.array([200, 200], np.uint8), [1.5, 0.5, 2.5], np.zeros(0))
def test_reductions_as_functions(a):
    return np.sum(a), np.mean(a), np.min(a), np.max(a), np.argmin(a), np.argmax(a)


@as_in_cpython((CUBE[0, 1], CUBE[1, 2]), (MATRICES[0][0], MATRICES[0][1]), (CUBE[0, 0], CUBE[0, 0, :3]))
def test_dot_products(a, b):
    return np.dot(a, b), a.dot(b)


def test_a_sum_of_uint32_that_numpy_would_widen_does_not_wrap(reused_device):
    with pytest.raises(OverflowError):
        epy.offload(lambda a: a.sum(), target=0, device=reused_device)(np.array([2**31 - 1] * 3, np.uint32))


@as_in_cpython(
    *itertools.product([np.arange(45, dtype=a.dtype) for a in MATRICES], [0, 1, 8], [0, 3, 8], [0, 37])
)
def test_assigning_to_a_slice_touches_nothing_beside_it(a, to, start, count):
    a[to : to + count] = a[start : start + count]
    copied = a.copy()
    a[to : to + count] = 7
    return copied, a
