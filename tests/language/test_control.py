from oracle import as_in_cpython

INT_MAX = 2**31 - 1


@as_in_cpython(-1, 0, 1, 2.5)
def test_if_elif_else(x):
    if x < 0:
        kind = -1
    elif x == 0:
        kind = None
    elif x == 1:
        return "one"
    else:
        kind = [x]
    return kind


@as_in_cpython(0, 1, 27)
def test_while_with_break_and_continue(n):
    steps = 0
    while True:
        if n <= 1:
            break
        steps += 1
        if n % 2 == 0:
            n //= 2
            continue
        n = 3 * n + 1
    return steps


@as_in_cpython(
    (0, 5, 1), (5, 0, -1), (0, 10, 3), (10, 0, -4), (3, 3, 1), (0, 5, -1), (0, 5, 0), (True, 3, True), (0, 2.0, 1),
    (INT_MAX - 5, INT_MAX, 4), (-INT_MAX + 3, -INT_MAX - 1, -3), (-INT_MAX, INT_MAX, INT_MAX),
)  # fmt: skip
def test_range(start, stop, step):
    seen = []
    for i in range(start, stop, step):
        seen.append(i)
    return seen, list(range(start, stop, step)), len(range(start, stop, step))


@as_in_cpython(0, 4)
def test_the_loop_variable_keeps_its_last_value(n):
    i = "before"
    for i in range(n):  # noqa: B007
        pass
    for j in range(n):  # noqa: B007
        pass
    return i, j


@as_in_cpython(4)
def test_a_loop_ignores_changes_to_its_variables(n):
    seen = []
    items = [1, 2, 3]
    for i in range(n):
        n = 0
        seen.append(i)
        i += 10
        seen.append(i)
    for items in items:  # noqa: B020
        seen.append(items)
    return seen


@as_in_cpython()
def test_a_loop_sees_its_list_grow_and_shrink():
    items = [1]
    for x in items:
        if x < 5:
            items.append(x + 1)
    seen = [items.pop() + x for x in items]
    return items, seen


@as_in_cpython(2, 9, 13)
def test_loop_else(n):
    for d in range(2, n):
        if n % d == 0:
            break
    else:
        d = None
    while n > 10:
        n -= 1
        if n == 11:
            break
    else:
        n = -n
    return d, n


@as_in_cpython(5)
def test_nested_loops(n):
    pairs = []
    for i in range(n):
        for j in reversed(range(i)):
            if j == 1:
                continue
            if i + j > 5:
                break
            pairs.append((i, j))
        else:
            continue
        break
    return pairs


@as_in_cpython(0, 1, 3)
def test_a_variable_may_change_its_type(n):
    x = 0
    for i in range(n):
        x = x + 0.5 if i < 2 else [x]
    return x


@as_in_cpython(True, False)
def test_reading_before_assignment(assign):
    if assign:
        x = 1
    return x


@as_in_cpython(True, False)
def test_del(delete):
    x = y = [1]
    if delete:
        del x
    y.append(2)
    return x


@as_in_cpython(([5, 6, 7], "abcd"), ([], ""), ((1.5, None), b"x"))
def test_enumerate_zip_and_reversed(a, b):
    seen = []
    for i, (x, y) in enumerate(zip(a, reversed(b), strict=False), 1):
        seen.append([i, x, y])
    for pair in enumerate(reversed(a), start=-1):
        seen.append(pair)
    return seen, list(zip(a, b, range(9), strict=False)), tuple(reversed(range(1, len(b))))


@as_in_cpython(([1], [2]), ([1], []), ([], [1]))
def test_strict_zip(a, b):
    return list(zip(a, b, strict=True))


@as_in_cpython(5, None, 2.5)
def test_looping_over_what_is_no_sequence(x):
    for _ in x:
        pass


@as_in_cpython(4, 0)
def test_comprehensions(n):
    i = "mine"
    grid = [[i * j for j in range(i) if j != 1] for i in range(n)]
    return grid, [x for row in grid if row for x in row], [i for i in i], i


@as_in_cpython([3, -1, 4], [2.5, 1], [], [0, 0])
def test_generator_arguments(xs):
    print(sum(x * x for x in xs), sum(xs, 0.5), any(x > 3 for x in xs), all(x for x in xs), any(xs))
    print(max((x + y for x in xs for y in xs if x != y), default=None), tuple(-x for x in xs))
    return min(abs(x) for x in xs), max(xs), sorted(x % 3 for x in xs)


@as_in_cpython((1, 1.0, 0), (2, 3, 2.5), (True, 1, 1), (None, 1, 1))
def test_min_and_max_keep_the_first_of_equals(a, b, c):
    return min(a, b), max(a, b, c), min(b, c, a, key=lambda x: -x), max([a, b, c], key=abs)


@as_in_cpython(1, 0, -1)
def test_assert_and_raise(x):
    assert x, f"x is {x}"
    if x < 0:
        raise KeyError
    raise ValueError("positive", x)


@as_in_cpython(2)
def test_annotations_and_docstrings_are_ignored(n: "int") -> list[dict[str, float]]:
    """Text."""
    total: float = n
    unused: dict[str, int]  # noqa: F842
    ...
    return total


@as_in_cpython([1, 2, 3, 4], [5, 9, 1], [])
def test_a_loop_takes_a_generator_one_item_at_a_time(items):
    x, seen = "outer", []
    for y in (x + len(seen) for x in items if x != 2 for _ in range(2)):
        if y == 1:
            continue
        if y > 10:
            break
        seen.append((x, y))
    else:
        seen.append(None)
    return (
        seen,
        [(x, y) for x in items for y in (x * 2 for x in range(x))],
        sum(x for x in (-x for x in items)),
    )


@as_in_cpython([3, 1, 2])
def test_a_generator_runs_only_as_far_and_as_early_as_it_is_needed(items):
    items.extend(x for x in [1, 5, 5] if x not in items)
    items += (len(items) for _ in range(2))
    return 6 in (6 // x for x in [1, 0]), 5 not in (items.pop() for _ in range(3)), items


@as_in_cpython([3, 1, 2, 4, 5, 6])
def test_an_iterable_is_evaluated_before_the_arguments_after_it(items):
    totals = sum(items[:], items.pop()), sum((x for x in items[:]), items.pop())
    return totals, max(items[:], default=items.pop()), min(items[: items.pop() * 0], default=len(items))


@as_in_cpython()
def test_loops_over_literal_tables():
    seen = [(dy, dx) for dy in (-1, 0, 1) for dx in [-0, 2147483647]]
    for dy, dx in [(0, 1), (-1, 0)]:
        seen.append((dx, dy))
    return seen, list(zip((1, 0), (True, False), (1.0, 0.0), reversed((1, (2, ()))), strict=True))
