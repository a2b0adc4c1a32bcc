import contextlib
import copy
import functools
import itertools
import math
import operator

from oracle import prints_as_in_cpython

import epy


def odd_numbers(limit):
    for n in range(limit):
        if n % 2:
            yield n
    yield from (7, 8)
    return "done"


def running_total():
    total = 0
    while True:
        try:
            total += 12 // (yield total)
        except ZeroDivisionError:
            yield "zero"


def leaves(tree):
    if isinstance(tree, int):
        yield tree
    else:
        for branch in tree:
            yield from leaves(branch)


@prints_as_in_cpython
def test_generators():
    def outer():
        print((yield from odd_numbers(2)))

    numbers, totals = odd_numbers(6), running_total()
    print(next(numbers), list(numbers), next(numbers, None), sum(outer()), list(leaves([1, [2, [3]], 4])))
    print(next(totals), totals.send(4), totals.send(0), next(totals), totals.send(6))
    first, *rest = odd_numbers(4)
    return first, rest


@prints_as_in_cpython(native=False)
def test_stored_iterators_are_lazy():
    def noted(n):
        print("made", n)
        return n

    squares = (noted(n) ** 2 for n in range(9))
    pairs = zip("ab", map(abs, squares))  # noqa: B905
    print("before")
    print(list(enumerate(pairs)), next(filter(None, squares)), list(zip(*[[1, 2], [3, 4]], strict=True)))


def counter(count):
    def step():
        nonlocal count
        count += 1
        return count

    return step


def same(function):
    return function


def adder(k):
    return same(lambda x: x + k)


def everything(a, *rest, b=1, **named):
    return a, rest, b, named


@prints_as_in_cpython(native=False)
def test_closures_and_starred_arguments():
    first, second = counter(1), counter(10)
    print(first(), first(), second(), adder(1)(adder(2)(0)))
    print([f() for f in [lambda i=i: i for i in range(3)]], [f() for f in [lambda: i for i in range(3)]])  # noqa: B023
    print(everything(1, 2, b=4, c=5), everything(*[1], **{"b": 3}), *"ab", [*range(2), 3])
    n = 1
    return n + (n := 5) + n


def test_a_kernel_takes_starred_parameters(reused_device, python_device):
    kernel = epy.offload(everything, target=0)
    for device in (reused_device, python_device):
        assert kernel.on(device=device)(1, 2, 3, c=4) == [everything(1, 2, 3, c=4)]


@prints_as_in_cpython(native=False)
def test_itertools():
    print(list(itertools.product("ab", [1, 2])), list(itertools.permutations(range(4), 2)))
    print(list(itertools.combinations(range(4), 2)), list(itertools.islice(itertools.count(), 2, 8, 3)))
    print(list(itertools.chain([1], [2])), list(itertools.accumulate([1, 2, 3], operator.mul)))
    print([(key, len(list(group))) for key, group in itertools.groupby("aab")])


@functools.cache
def paths(rows, columns=2):
    return 1 if not rows or not columns else paths(rows - 1, columns) + paths(rows, columns=columns - 1)


@prints_as_in_cpython(native=False, timeout=20)
def test_a_cache_of_the_hosts():
    return paths(16, 16), paths(3)


@prints_as_in_cpython(native=False)
def test_functools_and_the_rest_of_math():
    @functools.cache
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    print(
        fibonacci(40),
        functools.reduce(operator.add, range(5)),
        sorted([(1, 2), (2, 1)], key=operator.itemgetter(1)),
    )
    print(
        math.comb(33, 16),
        math.perm(5, 2),
        math.lcm(4, 6),
        [(n.bit_length(), n.bit_count()) for n in (0, 5, -8, -7)],
    )


@contextlib.contextmanager
def noted(log):
    try:
        yield len(log)
    except KeyError:
        log.append("swallowed")
    finally:
        log.append("out")


@prints_as_in_cpython(native=False)
def test_errors_are_thrown_into_generators():
    def guarded():
        try:
            yield 1
        except ValueError:
            yield 2
        finally:
            print("closed")

    def stopping(source):
        yield next(source)

    def delegating():
        print((yield from guarded()))

    log, first = [], delegating()
    print(next(first), first.throw(ValueError), first.close(), list(first))
    with contextlib.suppress(IndexError), noted(log) as count:
        with noted(log):
            raise KeyError(count)
        print(log[5])
    print(log)
    return list(stopping(iter(())))


@prints_as_in_cpython(native=False)
def test_taking_numbers_apart_and_deep_copies():
    print(
        [
            (math.frexp(x), math.modf(x), math.remainder(x, 2), math.ldexp(x, -2))
            for x in (-0.0, 7, -1.5, 1024.0)
        ]
    )
    print(math.gamma(5), (258).to_bytes(2, "little"), int.from_bytes([255], "big", signed=True))
    print(list(range(*(1, 7, 2))), math.gcd(*[12, 18, 8]), math.hypot(2, 3, 6), same.__name__)
    rows = [[0]] * 2
    other = copy.deepcopy(rows)
    other[0][0] = (0.75).as_integer_ratio()[0]
    print(rows, other)
    return math.ldexp(1, 100_000)


@prints_as_in_cpython
def test_a_running_generator_cannot_be_entered():
    def looking():
        for attempt in range(2):
            try:
                yield next(running[0]) if attempt else running[0].close()
            except ValueError as error:
                yield str(error)
        yield from running[0]

    running = [looking()]
    try:
        for item in running[0]:
            print(item)
    except ValueError:
        print("failed, and so ended:", list(running[0]))


@prints_as_in_cpython
def test_stop_iteration_does_not_leave_a_generator():
    def take(source):
        return next(source)

    def taking(source):
        while True:
            yield take(source)

    source = iter([1, 2])
    for attempt in range(2):
        try:
            print(sum(next(source) for _ in range(3)) if attempt else sum(taking(source)))
        except RuntimeError as error:
            print(error)
    return list(map(take, [iter([1]), source, iter([2])]))


@prints_as_in_cpython
def test_stop_iteration_passes_through_a_context_manager():
    @contextlib.contextmanager
    def managed():
        try:
            yield
        finally:
            print("left")

    try:
        with managed():
            raise StopIteration
    except StopIteration:
        print("stopped")
