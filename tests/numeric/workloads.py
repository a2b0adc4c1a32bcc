"""Arguments such as kernels use, for counting cycles."""

import numpy as np
from numeric import builds, samples

COUNT = 300
RANGES = {
    "math_asin": (-1, 1),
    "math_acos": (-1, 1),
    "math_atanh": (-1, 1),
    "math_acosh": (1, 10),
    "math_erf": (-3, 3),
}


def typical(name):
    """Floats between 0.1 and 10 where the domain allows, and ints as noted."""
    rng = samples.generator()
    if name in ("uint_divmod", "int_multiply_overflows_wide"):
        return [rng.integers(0, 10**6, COUNT), rng.integers(1, 1000, COUNT)]
    if name == "float_round_digits":
        return [rng.uniform(0.1, 10, COUNT), np.full(COUNT, 2)]
    return [rng.uniform(*RANGES.get(name, (0.1, 10)), COUNT) for _ in builds.SIGNATURES[name][1]]
