import itertools

import pytest
from oracle import as_in_cpython

import epy

SAMPLES = [
    [10, 20, 30, 40, 50],
    [1.5, None, "x"],
    (1, 2.5, 3),
    "héllo",
    "a\u0394\U0001f600",
    b"bytes",
    range(3, 20, 4),
    [],
]


@as_in_cpython(*itertools.product([*SAMPLES, None, 5], [0, 2, -1, -3, 5, -6, True, 1.0, None]))
def test_indexing(sequence, i):
    return sequence[i], len(sequence)


@as_in_cpython(*[(sample,) for sample in SAMPLES])
def test_slices(s):
    bounds = [None, 0, 2, -2, 9, -9]
    for step in (None, 1, 2, -1, -3):
        print([s[start:stop:step] for start in bounds for stop in bounds])
    return s[:], s[1:], s[:-1], s[::0]


@as_in_cpython(*itertools.product([None, 1, -2, 9], [None, 0, 4], [None, 2, -1, -2], [[], [7.5], (7, 8, 9)]))
def test_slice_assignment_and_deletion(start, stop, step, new):
    items = [0, 1, 2, 3, 4, 5]
    other = items.copy()
    del other[start:stop:step]
    print(other)
    items[start:stop:step] = new
    return items


@as_in_cpython()
def test_a_list_assigned_into_itself():
    items = [1, 2, 3]
    items[1:2] = items
    items += items
    items.extend(items)
    items[::-1] = items
    return items


@as_in_cpython(
    *itertools.product(
        [[1, 2, 3], [0, 0, 0], [0.5, 1.5], [None, [1]], [7], (1, 2), "ab"], [0, 4, 0.25, True, [2]]
    )
)
def test_storing_any_value_in_any_list(items, value):
    alias = items
    items[-1] = value
    print(alias)
    items[0] = 0
    items[0] += 0.5
    return items, alias


@as_in_cpython(5, 0, -1)
def test_zeros_that_are_never_touched_stay_ints(n):
    row = [0] * n
    for i in range(0, n, 2):
        row[i] += i / 2
    return row, row + [0.5], row[1:], sum(row), n * [None], [1, 2.5] * n  # noqa: RUF005


@as_in_cpython(3)
def test_nested_lists(n):
    same = [[0] * n] * 2
    same[0][1] = 5
    grid = [[0] * n for _ in range(n)]
    for i in range(n):
        for j in range(n):
            grid[i][j] += i * n + j
    cube = [grid, same]
    cube[0][1][2] = -1.5
    return same, grid, cube[1][1][1], grid[n][0]


@as_in_cpython([3, 1, 2, 1], [2.5, 1, 0.5], ["b", 1, None])
def test_list_methods(items):
    items.append(1)
    items.insert(1, 9)
    items.insert(-1, 8)
    items.insert(99, 7)
    items.insert(-99, 6)
    print(items, items.index(1), items.count(1), items.index(7, 2), items.index(9, -99, 5))
    print(items.pop(), items.pop(0), items.pop(-2), items)
    items.remove(1)
    del items[0]
    items.extend(range(2))
    items.extend(x * 2 for x in "ab")
    items.reverse()
    copied = items.copy()
    items.clear()
    return items, copied


@as_in_cpython(*range(8))
def test_list_methods_fail_as_in_python(case):
    items = [1]
    if case == 0:
        items.pop(1)
    if case == 1:
        items.index(2)
    if case == 2:
        items.remove(None)
    if case == 3:
        del items[-2]
    if case == 4:
        items.extend(5)
    if case == 5:
        (1, 2).append(3)
    if case == 6:
        items.insert(0.5, 1)
    items.pop()
    items.pop()


@as_in_cpython([5, -3, 1, 3, -5, 0], [2.0, 1, 1.0, True, 0.5], [], [1, None])
def test_sorting_is_stable(items):
    print(
        sorted(items),
        sorted(items, reverse=True),
        sorted(items, key=abs),
        sorted(items, key=abs, reverse=True),
    )
    items.sort(key=lambda x: -x)
    return items


@as_in_cpython()
def test_sorting_tuples_and_strings():
    return sorted([(2, "b"), (1, "z"), (2, "a"), (1,)]), sorted("hello"), max(["a", "ab", "B"])


@as_in_cpython(
    *itertools.product([[1, [2, 3]], [1, [2, 4]], [1], [1.0, [2, 3], 0], [1, (2, 3)], [None]], repeat=2)
)
def test_comparing_nested_sequences(a, b):
    print(a == b, a != b)
    return a < b, a >= b


@as_in_cpython(
    *itertools.product([1, 2.0, None, "a", "el", "", (1,)], [[1, 2, (1,)], "hello a", range(2), ()])
)
def test_membership(x, container):
    return x in (1, None), x not in [2, "a"], x in container, x not in container


@as_in_cpython((1, 2), (1.5, [2]))
def test_unpacking(a, b):
    a, b = b, a
    (c, d), [e] = pair = (a, b), "x"
    items = [1, 2, 0]
    i = 0
    i, items[i] = 2, 9
    items[0], items[1] = items[1], items[0]
    x = y = []
    x.append(pair)
    return a, b, c, d, e, items, y


@as_in_cpython(([1],), ([1, 2, 3],), ((1, 2),), (None,), ("ab",))
def test_unpacking_checks_the_length(sequence):
    a, b = sequence
    return b, a


@as_in_cpython(2, 0)
def test_in_place_operators_keep_a_lists_identity(n):
    items = alias = [1]
    items += (2, 3.5)
    items *= n
    pair = other = (1,)
    pair += (2,)
    pair *= n
    return alias, pair, other, tuple(items), list(pair), list(), tuple()


@as_in_cpython(40)
def test_lists_that_grow_side_by_side(n):
    buckets = [[] for _ in range(7)]
    for i in range(n * n):
        buckets[i * i % 7].append(i if i % 500 else 0.5)
    return buckets


@as_in_cpython()
def test_a_list_that_holds_itself():
    items = [1]
    items.append(items)
    print(items)
    return items[1][1][0], items == items


@as_in_cpython(*itertools.product([0, -7, 999_999_998, 999_999_999, 10**9, True], [1, 7, -7]))
def test_long_ranges_are_searched_and_compared_at_once(x, step):
    span = range(-7, 10**9, step) if step > 0 else range(10**9 - 1, -8, step)
    return x in span, span == span[:], span == span[:-1], [span] != [range(x, 10**9)]


@as_in_cpython("a", b"bc", 98, 98.0)
def test_searching_bytes(x):
    return x in b"abc"


def test_an_endless_comparison_can_be_stopped(reused_device):
    @epy.offload(target=0, device=reused_device, timeout=0.05)
    def compare():
        a, b = [0], [0]
        for _ in range(12):
            a, b = [a] * 50, [b] * 50
        return a == b

    with pytest.raises(TimeoutError):
        compare()
