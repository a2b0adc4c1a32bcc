"""Heat in a plate with one hot edge, by Jacobi's method. Each core keeps a band of rows, and swaps its edges."""

import numpy as np

import epy
from epy import coreid, numcores, offload, reduce, sendrecv

ROWS, COLUMNS, TOLERANCE = 32, 32, 0.1
HOT = 100.0


@offload
def relax(band):
    """The band is two or more rows of the plate. Above the first core is the hot edge, and the others are cold."""
    me, last = coreid(), numcores() - 1
    rows, columns = band.shape
    above, below = np.full(columns, HOT, np.float32), np.zeros(columns, np.float32)
    new = band.copy()
    sweeps, change = 0, HOT
    while change > TOLERANCE:
        # Even cores look down first and odd ones up, so that every pair meets at once.
        for looks_down in (me % 2 == 0, me % 2 == 1):
            if looks_down and me < last:
                sendrecv(band[-1], me + 1, out=below)
            elif not looks_down and me > 0:
                sendrecv(band[0], me - 1, out=above)
        change = 0.0
        for i in range(rows):
            up = band[i - 1] if i > 0 else above
            down = band[i + 1] if i < rows - 1 else below
            for j in range(1, columns - 1):
                new[i, j] = 0.25 * (up[j] + down[j] + band[i, j - 1] + band[i, j + 1])
                change = max(change, abs(new[i, j] - band[i, j]))
        band, new = new, band
        sweeps, change = sweeps + 1, reduce(change, "max")
    return band, sweeps


def solve():
    bands, sweeps = zip(*relax(epy.split(np.zeros((ROWS, COLUMNS), np.float32))), strict=True)
    return np.vstack(bands), sweeps[0]


if __name__ == "__main__":
    plate, sweeps = solve()
    for row in plate[:20]:
        print("".join(2 * " .:-=+*#%@"[int(10 * (heat / HOT) ** 0.5)] for heat in row))
    print(f"After {sweeps} sweeps on 16 cores, no point changes by more than {TOLERANCE} degrees.")
