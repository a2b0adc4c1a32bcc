"""Float64 answers for the routines that approximate, and the arguments to try them on."""

import math

import numpy as np
from numeric import samples

UNARY = {
    "math_exp": np.exp,
    "math_expm1": np.expm1,
    "math_log": np.log,
    "math_log2": np.log2,
    "math_log10": np.log10,
    "math_log1p": np.log1p,
    "math_sin": np.sin,
    "math_cos": np.cos,
    "math_tan": np.tan,
    "math_asin": np.arcsin,
    "math_acos": np.arccos,
    "math_atan": np.arctan,
    "math_sinh": np.sinh,
    "math_cosh": np.cosh,
    "math_tanh": np.tanh,
    "math_asinh": np.arcsinh,
    "math_acosh": np.arccosh,
    "math_atanh": np.arctanh,
    "math_erf": np.vectorize(math.erf),
}
BINARY = {"math_atan2": np.arctan2, "math_hypot": np.hypot, "float_power": np.power}
APPROXIMATE = UNARY | BINARY

HARDEST_TANGENT = np.float32(7474.913)  # the worst of every float from 1 to 8,192


def power_arguments(count):
    """Powers that stay in range, many of them only just, where an error in the logarithm counts most."""
    rng = samples.generator()
    x = np.concatenate(
        [
            np.abs(samples.any_floats(rng, count)),
            rng.uniform(0.5, 2, count),
            1 + samples.everyday_floats(rng, count) / 2**14,
        ]
    ).astype(np.float32)
    y = rng.uniform(-130, 130, len(x)) / np.log2(x)
    whole = rng.integers(-6, 7, count)
    return np.concatenate([x, samples.everyday_floats(rng, count)]), np.concatenate([y, whole])


def arguments(name, count):
    if name in UNARY:
        near_one = samples.both_signs(samples.neighbours([1], 500))
        return [np.concatenate([samples.floats(count), near_one, [HARDEST_TANGENT]])]
    pairs = samples.float_pairs(count)
    if name == "float_power":
        return [np.concatenate(both) for both in zip(pairs, power_arguments(count), strict=True)]
    return pairs


def worst_error(c, name, arguments):
    """The largest error in ULP, and the arguments that give it."""
    arguments = [np.asarray(a).astype(np.float32) for a in arguments]
    want = APPROXIMATE[name](*(samples.flushed(a).astype(np.float64) for a in arguments))
    errors = samples.ulp_errors(getattr(c, name)(*arguments), want)
    return errors.max(), [a[errors.argmax()] for a in arguments]
