"""A matrix product, checked against NumPy. Each core gets some rows of one matrix and all of the other."""

import numpy as np

import epy
from epy import offload


@offload
def multiply(rows, b):
    return rows @ b


if __name__ == "__main__":
    a, b = np.random.default_rng(1).random((2, 64, 64), dtype=np.float32)
    with epy.Device() as device, epy.profile() as counted:
        product = np.vstack(multiply(epy.split(a), b))
    np.testing.assert_allclose(product, a @ b, rtol=1e-5)
    label = "simulated " * (device.name == "sim")
    print(f"64 x 64 matrix product: the same as NumPy's to {np.abs(product / (a @ b) - 1).max():.1e}")
    whole, kernel = counted.duration, max(counted.cycles)
    print(f"The whole call on 16 cores: {whole:,} {label}cycles, {whole / 600e3:.2f} ms at 600 MHz")
    print(f"The kernel's share: {kernel:,} cycles, {kernel / whole:.0%}")
