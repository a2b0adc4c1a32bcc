"""Heat spreads through a plate. The function is plain NumPy, and `@epy.jit` shares it out among the cores."""

import numpy as np

import epy

SHADES = " .:-=+*#%@"


@epy.jit
def spread(steps, u, v):
    for _ in range(steps):
        v[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        u, v = v, u
    return u


def plate():
    """Its left edge is kept hot, and it starts with a hot square."""
    u = np.zeros((64, 128), np.float32)
    u[:, 0] = u[20:44, 60:84] = 1
    return u


if __name__ == "__main__":
    steps = 200
    with epy.Device() as device, epy.profile() as counted:
        found = spread(steps, plate(), plate())
    expected = spread.py_func(steps, plate(), plate())
    np.testing.assert_allclose(found, expected, atol=1e-5)
    for row in found[2::4, ::2]:
        print("".join(SHADES[int(heat * (len(SHADES) - 1))] for heat in row))
    label = "simulated " * (device.name == "sim")
    print(f"{steps} steps on a 64 x 128 plate: the same as NumPy's to {np.abs(found - expected).max():.1e}")
    print(
        f"The whole call on 16 cores: {counted.duration:,} {label}cycles, {counted.duration / 600e3:.1f} ms at 600 MHz"
    )
