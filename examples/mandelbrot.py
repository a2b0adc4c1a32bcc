"""The Mandelbrot set in the terminal. The cores take turns at the rows."""

import epy
from epy import coreid, numcores, offload

WIDTH, HEIGHT, LIMIT = 78, 32, 200
SHADES = " .,:-=+*#%"


def escape_time(c):
    z = 0j
    for step in range(LIMIT):
        if z.real * z.real + z.imag * z.imag > 4.0:
            return step
        z = z * z + c
    return LIMIT


@offload
def my_rows():
    rows = []
    for y in range(coreid(), HEIGHT, numcores()):
        height = 2.4 * (y + 0.5) / HEIGHT - 1.2
        rows.append([escape_time(complex(2.9 * x / WIDTH - 2.15, height)) for x in range(WIDTH)])
    return rows


def picture():
    by_core = my_rows()
    return [by_core[y % len(by_core)][y // len(by_core)] for y in range(HEIGHT)]


if __name__ == "__main__":
    with epy.Device() as device, epy.profile() as counted:
        for row in picture():
            print(
                "".join("@" if steps == LIMIT else SHADES[min(steps // 2, len(SHADES) - 1)] for steps in row)
            )
    label = "simulated " * (device.name == "sim")
    whole, kernel = counted.duration, max(counted.cycles)
    print(f"The whole call on 16 cores: {whole:,} {label}cycles, {whole / 600e3:.2f} ms at 600 MHz")
    print(f"The kernel's share: {kernel:,} cycles, {kernel / whole:.0%}\n")
