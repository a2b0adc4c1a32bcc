"""Finds the edges in an image that no core could hold, with a Sobel filter, a tile at a time.

Each tile goes with a border of one pixel, so the tiles' results meet without seams.
"""

import numpy as np

import epy
from epy import offload

TILE = 64


@offload
def sobel(tile):
    height, width = tile.shape
    edges = np.zeros((height - 2, width - 2), np.uint8)
    for y in range(height - 2):
        above, middle, below, out = tile[y], tile[y + 1], tile[y + 2], edges[y]
        for x in range(width - 2):
            falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
            across = falling + rising + 2 * (middle[x + 2] - middle[x])
            down = falling - rising + 2 * (below[x + 1] - above[x + 1])
            out[x] = (abs(across) + abs(down)) >> 3
    return edges


def find_edges(image):
    """Takes and gives a two-dimensional array of uint8."""
    padded = np.pad(image, 1, mode="edge")
    corners = [(y, x) for y in range(0, image.shape[0], TILE) for x in range(0, image.shape[1], TILE)]
    tiles = sobel.map(padded[y : y + TILE + 2, x : x + TILE + 2] for y, x in corners)
    edges = np.empty_like(image)
    for (y, x), tile in zip(corners, tiles, strict=True):
        edges[y : y + TILE, x : x + TILE] = tile
    print(tiles.report)
    return edges


if __name__ == "__main__":
    y, x = np.ogrid[-384:384, -512:512]
    rings = np.where(np.hypot(y, x) // 120 % 2, 220, 30).astype(np.uint8)
    with epy.Device():
        edges = find_edges(rings)
    for row in edges.reshape(24, 32, 64, 16).max(axis=(1, 3)):
        print("".join("#" if strength else " " for strength in row))
