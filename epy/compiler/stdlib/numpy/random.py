"""`numpy.random`. Each function takes a generator first, or None for the core's own stream.

The `python` device runs these same functions, with its core's `random` module. So they use no primitives.
"""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from epy.compiler.stdlib.numpy.generators import between, fraction, gaussian
from epy.compiler.stdlib.registry import F, implements

OF_MODULE: dict[str, Callable[..., Any]] = {}  # by the host's name for it
OF_GENERATORS: dict[str, Callable[..., Any]] = {}


def draws(method: str, *functions: str) -> Callable[[F], F]:
    """It is that method of a generator, and those functions of the module, or else the one of the same name."""

    def register(function: F) -> F:
        OF_GENERATORS[method] = function
        OF_MODULE.update({f"numpy.random.{name}": function for name in functions or [method]})
        return function

    return register


@implements("numpy.random.seed")
def seed(seed: Any = None) -> None:
    if seed is not None:  # otherwise the stream is as unforeseeable as it can be
        random.seed(seed)


def _filled(draw: Any, rng: Any, size: Any) -> Any:
    if size is None:
        return draw(rng)
    out = np.empty(size)
    items = out.ravel()
    for i in range(len(items)):
        items[i] = draw(rng)
    return out


@draws("random", "random", "random_sample")
def random_sample(rng: Any, /, size: Any = None, dtype: Any = None) -> Any:
    return _filled(fraction, rng, size)


@draws("standard_normal")
def standard_normal(rng: Any, /, size: Any = None, dtype: Any = None) -> Any:
    return _filled(gaussian, rng, size)


# These take the lengths one by one, where the functions that do their work take a size.
BY_LENGTHS = {"numpy.random.rand": random_sample, "numpy.random.randn": standard_normal}


def _scaled(draw: Any, rng: Any, offset: Any, scale: Any, size: Any) -> Any:
    """Without a size, there is a draw for each element of the parameters."""
    if size is None:
        both = np.add(offset, scale)
        out = _filled(draw, rng, both.shape if isinstance(both, np.ndarray) else None)
    else:
        out = _filled(draw, rng, size)
    if not isinstance(out, np.ndarray):
        return offset + scale * out
    out[...] = out * scale + offset
    return out


def _spread(scale: Any) -> Any:
    if np.any(np.less(scale, 0)):
        raise ValueError("scale < 0")
    return scale


@draws("uniform")
def uniform(rng: Any, /, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return _scaled(fraction, rng, low, np.multiply(high, 1.0) - low, size)


@draws("normal")
def normal(rng: Any, /, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _scaled(gaussian, rng, loc, _spread(scale), size)


def _waiting_time(rng: Any) -> Any:
    return 0.0 - math.log(1.0 - fraction(rng))


@draws("exponential")
def exponential(rng: Any, /, scale: Any = 1.0, size: Any = None) -> Any:
    return _scaled(_waiting_time, rng, 0.0, _spread(scale), size)


@draws("integers", "randint")
def integers(
    rng: Any, /, low: Any, high: Any = None, size: Any = None, dtype: Any = None, endpoint: Any = False
) -> Any:
    if isinstance(low, np.ndarray | list | tuple) or isinstance(high, np.ndarray | list | tuple):
        raise TypeError("in a kernel, the bounds of random integers are numbers")
    first, end = (0, int(low)) if high is None else (int(low), int(high))
    end += 1 if endpoint else 0
    if size is None:
        return between(rng, first, end)
    out = np.empty(size, np.int64 if dtype is None else dtype)
    items = out.ravel()
    for i in range(len(items)):
        items[i] = between(rng, first, end)
    return out


@draws("shuffle")
def shuffle(rng: Any, /, x: Any) -> None:
    for i in range(len(x) - 1, 0, -1):
        j = between(rng, 0, i + 1)
        x[i], x[j] = x[j], x[i].copy() if isinstance(x, np.ndarray) and x.ndim != 1 else x[i]


@draws("permutation")
def permutation(rng: Any, /, x: Any) -> Any:
    out = np.arange(x) if isinstance(x, int | np.uint32) else np.array(x)
    shuffle(rng, out)
    return out


def _weights(p: Any, count: Any) -> Any:
    """A copy, in floats."""
    weights = np.array(p, np.float64)
    if weights.ndim != 1 or len(weights) != count:
        raise ValueError("'a' and 'p' must have same size")
    total = 0.0
    for weight in weights:
        if not weight >= 0:
            raise ValueError("probabilities are not non-negative")
        total += weight
    if abs(total - 1) > 3.5e-4:  # NumPy's tolerance for float32
        raise ValueError("probabilities do not sum to 1")
    return weights


def _by_weight(rng: Any, weights: Any) -> Any:
    left, chosen = fraction(rng) * sum(weights), -1
    for i in range(len(weights)):
        if weights[i] > 0:
            chosen = i
            left -= weights[i]
            if left < 0:
                break
    if chosen < 0:
        raise ValueError("Fewer non-zero entries in p than size")
    return chosen


def _choose(rng: Any, picks: Any, count: Any, replace: Any, weights: Any) -> None:
    """Fills `picks` with indexes below `count`."""
    if not replace and len(picks) > count:
        raise ValueError("Cannot take a larger sample than population when 'replace=False'")
    for i in range(len(picks)):
        if weights is not None:
            picks[i] = _by_weight(rng, weights)
            if not replace:
                weights[picks[i]] = 0
        elif replace:
            picks[i] = between(rng, 0, count)
        else:  # Floyd's algorithm, which needs no array of the whole population
            last = count - len(picks) + i
            pick = between(rng, 0, last + 1)
            picks[i] = last if pick in picks[:i] else pick
    if weights is None and not replace:
        shuffle(rng, picks)


@draws("choice")
def choice(rng: Any, /, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    count = int(a) if isinstance(a, int | np.uint32) else len(a)
    if isinstance(a, np.ndarray) and a.ndim != 1:
        raise ValueError("a must be 1-dimensional")
    picks = np.empty(1 if size is None else size, np.int32)
    if count < 1 and picks.size:
        raise ValueError("'a' cannot be empty unless no samples are taken")
    _choose(rng, picks.ravel(), count, replace, None if p is None else _weights(p, count))
    if isinstance(a, int | np.uint32):
        return picks[0] if size is None else picks
    return a[picks[0]] if size is None else np.asarray(a)[picks]
