import math

from oracle import as_in_cpython

import epy


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def rotate(a, b, c, turns):
    return (a, b, c) if turns == 0 else rotate(b, c, a, turns - 1)


def total_to(n):
    return n + total_to(n - 1) if n else 0


@as_in_cpython(0, 1, 11)
def test_recursion(n):
    return fibonacci(n), is_even(n), rotate(1, 2.5, [3], n), total_to(n * 70)


def merge_sort(items):
    if len(items) < 2:
        return items
    left, right = merge_sort(items[: len(items) // 2]), merge_sort(items[len(items) // 2 :])
    merged = []
    while left and right:
        merged.append((left if left[0] <= right[0] else right).pop(0))
    return merged + left + right


@as_in_cpython([(i * 7919) % 601 for i in range(600)], ["b", "a", "ab"])
def test_recursion_that_fills_the_heap_many_times_over(items):
    return merge_sort(items)


def depth(tree):
    return 1 + max([depth(branch) for branch in tree], default=0) if isinstance(tree, list) else 0


def nest(n):
    return [] if n == 0 else [nest(n - 1), n]


@as_in_cpython(0, 30)
def test_recursive_data(n):
    return depth(nest(n)), nest(n)


def twice(x):
    return x + x


@as_in_cpython()
def test_one_helper_serves_many_types():
    return twice(2), twice(1.25), twice([0]), twice("ab"), twice(twice((True,)))


SHARED_DEFAULT = [0]


def described(a, /, b=2, *, c=1.5, d=(1, "x"), f=twice):
    return a, b, c, d, f(b)


@as_in_cpython(7)
def test_default_and_keyword_arguments(x, y=3, *, z=None):
    return described(x), described(x, c=y, b=z or 0), described(1, 2, d=None, f=abs)


def fill(items, value):
    for i in range(len(items)):
        items[i] = value


@as_in_cpython(2.5, "s", 3)
def test_a_helper_changes_the_callers_list(value):
    items = [1, 2, 3]
    alias = items
    fill(alias, value)
    return items[0], items


def apply(function, x):
    return function(x)


def choose(n):
    return twice if n else math.sqrt


@as_in_cpython(0, 4)
def test_functions_as_values(n):
    functions = [twice, abs, lambda x: x - 1, choose(n), float]
    return [apply(function, -n * n + 25) for function in functions], choose(n) is twice


@as_in_cpython(0, 1, 2)
def test_bad_calls_through_a_value(which):
    return [twice, rotate, 5][which](1)


def nearest(points, target):
    return min(points, key=lambda point: abs(point - target))


@as_in_cpython(3)
def test_inner_functions_see_the_variables_around_them(k):
    calls = 0

    def scaled(x, offset=k + 1):
        nonlocal calls
        calls += 1
        return x * k + offset

    first = calls + scaled(1) + calls
    k = 0.5
    return first, scaled(2, offset=0), calls, nearest([1, 5, 9], 6), nearest([1.5, 2.5], 0)


@as_in_cpython(5)
def test_an_inner_function_may_recurse(n):
    def factorial(k):
        return k * factorial(k - 1) if k else 1

    return factorial(n)


def deepest(items, i):
    return items[i]


def middle(items, i):
    return deepest(items, i) + 1


@as_in_cpython(0, 9)
def test_a_fault_has_the_line_of_the_innermost_function(i):
    return middle([1, 2], i)


def nothing():
    pass


@as_in_cpython()
def test_falling_off_the_end_gives_none():
    return nothing()


SCALE = 2.5
TABLE = [[1, 2], [3, 4]]


def scaled_entry(i):
    return TABLE[i][i] * SCALE


@as_in_cpython(1)
def test_host_globals(i):
    return scaled_entry(i), len(TABLE), math.pi


@as_in_cpython(2.0)
def test_imports_inside_a_kernel(x):
    import math as m
    from math import e, sqrt

    import numpy as np

    return sqrt(x), m.exp(1) / e, np.zeros(2, dtype=np.int32)


@as_in_cpython([[1, 9], [3, 4], [2, 5]])
def test_min_and_max_as_values_take_one_argument_or_two(rows):
    return sorted(rows, key=max), max(rows, key=min), [choose(2, 1) for choose in (min, max)]


def test_private_names_mean_in_a_kernel_what_they_do_in_its_class(reused_device):
    class Model:
        __size = 3

        def kernel(self):
            __offset = 10

            def scaled(x, __by=2):
                return x * __by * self.__size + __offset

            return scaled

    function = Model().kernel()
    assert epy.offload(function, target=0, device=reused_device)(5) == [function(5)]


@as_in_cpython(True, False)
def test_a_def_in_a_branch_exists_only_if_the_branch_ran(taken):
    if taken:

        def one():
            return 1

    return one()
