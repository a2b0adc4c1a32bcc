"""`math.nextafter` and `math.ulp` at 32 bits, as the host works them out. A core has no denormals."""

import math

import numpy as np

_LEAST = float(np.finfo(np.float32).tiny)


def exact(x: float) -> float:
    """The host is given the digits that print, and not the core's bits."""
    return float(np.float32(math.copysign(x, x)))


def nextafter(x: float, y: float) -> float:
    x, y = exact(x), exact(y)
    with np.errstate(all="ignore"):
        result = float(np.nextafter(np.float32(x), np.float32(y)))
    return math.copysign(0.0 if x else _LEAST, result) if 0 < abs(result) < _LEAST else result


def ulp(x: float) -> float:
    return max(math.ulp(exact(x)) * 2**29, _LEAST)  # a double has 29 bits more
