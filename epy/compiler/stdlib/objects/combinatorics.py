"""The functions of `itertools` and `math` that choose and arrange."""

import itertools
import math
from typing import Any

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.registry import replaces


@replaces(itertools.product)
def product(*iterables: Any, repeat: Any = 1) -> Any:
    pools = [list(iterable) for iterable in iterables] * repeat
    places, at = [0] * len(pools), 0 if all(pools) else -1
    while at >= 0:
        yield tuple([pools[i][places[i]] for i in range(len(pools))])
        at = len(pools) - 1
        while at >= 0 and places[at] == len(pools[at]) - 1:
            places[at] = 0
            at -= 1
        if at >= 0:
            places[at] += 1


def _choices(pool: Any, r: Any, gap: Any) -> Any:
    """Each place is at least `gap` after the one before it."""
    if r < 0:
        raise ValueError("r must be non-negative")
    places = [i * gap for i in range(r)]
    at = -1 if r and places[-1] >= len(pool) else 0
    while at >= 0:
        yield tuple([pool[place] for place in places])
        at = r - 1
        while at >= 0 and places[at] == len(pool) - 1 - (r - 1 - at) * gap:
            at -= 1
        if at >= 0:
            places[at] += 1
            for later in range(at + 1, r):
                places[later] = places[later - 1] + gap


@replaces(itertools.combinations)
def combinations(iterable: Any, r: Any) -> Any:
    return _choices(list(iterable), r, 1)


@replaces(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable: Any, r: Any) -> Any:
    return _choices(list(iterable), r, 0)


def _arrangements(pool: Any, r: Any) -> Any:
    """`turns` counts down how often each place can still take another item."""
    if r < 0:
        raise ValueError("r must be non-negative")
    turns, at = [len(pool) - i for i in range(r)], 0 if r <= len(pool) else -1
    while at >= 0:
        yield tuple(pool[:r])
        at = r - 1
        while at >= 0 and turns[at] == 1:
            core.move_item(pool, at, -1)
            turns[at] = len(pool) - at
            at -= 1
        if at >= 0:
            turns[at] -= 1
            pool[at], pool[-turns[at]] = pool[-turns[at]], pool[at]


@replaces(itertools.permutations)
def permutations(iterable: Any, r: Any = None) -> Any:
    pool = list(iterable)
    return _arrangements(pool, len(pool) if r is None else r)


@replaces(math.comb)
def comb(n: Any, k: Any, /) -> Any:
    if core.to_index(n) < 0 or core.to_index(k) < 0:
        raise ValueError("n and k must be non-negative integers")
    result = 1 if k <= n else 0
    for i in range(1, min(k, n - k) + 1):
        common = math.gcd(result, i)  # so that no step is larger than the result
        result = result // common * ((n - i + 1) // (i // common))
    return result


@replaces(math.perm)
def perm(n: Any, k: Any = None, /) -> Any:
    k = n if k is None else k
    if core.to_index(n) < 0 or core.to_index(k) < 0:
        raise ValueError("n and k must be non-negative integers")
    return math.prod(range(n - k + 1, n + 1)) if k <= n else 0
