"""Conway's Game of Life on a torus. Each core keeps a band of rows, and passes its edges round a ring."""

import numpy as np

import epy
from epy import coreid, numcores, offload, sendrecv


@offload
def live(band, generations):
    rows, columns = band.shape
    up, down = (coreid() - 1) % numcores(), (coreid() + 1) % numcores()
    grid = np.zeros((rows + 2, columns), dtype=np.uint8)  # with a row of each neighbour's
    grid[1:-1] = band
    new = np.zeros_like(grid)
    for _ in range(generations):
        grid[-1] = sendrecv(grid[1], up, source=down)
        grid[0] = sendrecv(grid[-2], down, source=up)
        for y in range(1, rows + 1):
            for x in range(columns):
                left, right = x - 1, x + 1 - columns  # negative indexes wrap round
                around = -grid[y, x]
                for dy in (-1, 0, 1):
                    around += grid[y + dy, left] + grid[y + dy, x] + grid[y + dy, right]
                new[y, x] = around == 3 or (around == 2 and grid[y, x] == 1)
        grid, new = new, grid
    return grid[1:-1]


def evolve(world, generations):
    """The world has at least 16 rows."""
    return np.vstack(live(epy.split(world), generations))


if __name__ == "__main__":
    world = np.zeros((32, 64), np.uint8)
    world[15:18, 30:33] = [[0, 1, 1], [1, 1, 0], [0, 1, 0]]  # the R-pentomino
    for row in evolve(world, 100):
        print("".join(".#"[cell] for cell in row))
