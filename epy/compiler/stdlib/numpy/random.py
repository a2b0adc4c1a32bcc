"""`numpy.random`, over the core's own stream.

The `python` device runs these same functions, with its core's `random` module. So they use no primitives.
"""

import random
from typing import Any

import numpy as np

from epy.compiler.stdlib.registry import implements


@implements("numpy.random.seed")
def seed(seed: Any) -> None:
    random.seed(seed)


@implements("numpy.random.random_sample")
@implements("numpy.random.random")
def random_sample(size: Any = None) -> Any:
    if size is None:
        return random.random()
    out = np.empty(size)
    items = out.ravel()
    for i in range(len(items)):
        items[i] = random.random()
    return out


@implements("numpy.random.standard_normal")
def standard_normal(size: Any = None) -> Any:
    if size is None:
        return random.gauss(0.0, 1.0)
    out = np.empty(size)
    items = out.ravel()
    for i in range(len(items)):
        items[i] = random.gauss(0.0, 1.0)
    return out


# These take the lengths one by one, where the functions that do their work take a size.
BY_LENGTHS = {"numpy.random.rand": random_sample, "numpy.random.randn": standard_normal}


def _scaled(draw: Any, offset: Any, scale: Any, size: Any) -> Any:
    """Without a size, there is a draw for each element of the parameters."""
    if size is None:
        both = np.add(offset, scale)
        out = draw(both.shape if isinstance(both, np.ndarray) else None)
    else:
        out = draw(size)
    if not isinstance(out, np.ndarray):
        return offset + scale * out
    out[...] = out * scale + offset
    return out


@implements("numpy.random.uniform")
def uniform(low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return _scaled(random_sample, low, np.multiply(high, 1.0) - low, size)


@implements("numpy.random.normal")
def normal(loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    if np.any(np.less(scale, 0)):
        raise ValueError("scale < 0")
    return _scaled(standard_normal, loc, scale, size)


@implements("numpy.random.randint")
def randint(low: Any, high: Any = None, size: Any = None, dtype: Any = None) -> Any:
    if isinstance(low, np.ndarray | list | tuple) or isinstance(high, np.ndarray | list | tuple):
        raise TypeError("in a kernel, the bounds of randint() are numbers")
    first, end = (0, int(low)) if high is None else (int(low), int(high))
    if size is None:
        return random.randrange(first, end)
    out = np.empty(size, np.int32 if dtype is None else dtype)
    items = out.ravel()
    for i in range(len(items)):
        items[i] = random.randrange(first, end)
    return out


@implements("numpy.random.shuffle")
def shuffle(x: Any) -> None:
    if isinstance(x, np.ndarray) and x.ndim != 1:
        for i in range(len(x) - 1, 0, -1):
            j = random.randrange(i + 1)
            row = x[i].copy()
            x[i] = x[j]
            x[j] = row
    else:
        random.shuffle(x)


@implements("numpy.random.permutation")
def permutation(x: Any) -> Any:
    out = np.arange(x) if isinstance(x, int | np.uint32) else np.array(x)
    shuffle(out)
    return out


def _weights(p: Any, count: Any) -> Any:
    """A copy, in floats."""
    weights = np.array(p, np.float32)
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


def _by_weight(weights: Any) -> Any:
    left, chosen = random.random() * sum(weights), -1
    for i in range(len(weights)):
        if weights[i] > 0:
            chosen = i
            left -= weights[i]
            if left < 0:
                break
    if chosen < 0:
        raise ValueError("Fewer non-zero entries in p than size")
    return chosen


def _choose(picks: Any, count: Any, replace: Any, weights: Any) -> None:
    """Fills `picks` with indexes below `count`."""
    if not replace and len(picks) > count:
        raise ValueError("Cannot take a larger sample than population when 'replace=False'")
    for i in range(len(picks)):
        if weights is not None:
            picks[i] = _by_weight(weights)
            if not replace:
                weights[picks[i]] = 0
        elif replace:
            picks[i] = random.randrange(count)
        else:  # Floyd's algorithm, which needs no array of the whole population
            last = count - len(picks) + i
            pick = random.randrange(last + 1)
            picks[i] = last if pick in picks[:i] else pick
    if weights is None and not replace:
        random.shuffle(picks)


@implements("numpy.random.choice")
def choice(a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    count = int(a) if isinstance(a, int | np.uint32) else len(a)
    if isinstance(a, np.ndarray) and a.ndim != 1:
        raise ValueError("a must be 1-dimensional")
    picks = np.empty(1 if size is None else size, np.int32)
    if count < 1 and picks.size:
        raise ValueError("'a' cannot be empty unless no samples are taken")
    _choose(picks.ravel(), count, replace, None if p is None else _weights(p, count))
    if isinstance(a, int | np.uint32):
        return picks[0] if size is None else picks
    return a[picks[0]] if size is None else np.asarray(a)[picks]
