"""Kernels that several of the board tests launch."""

import epy


@epy.offload
def scaled(factor):
    return epy.coreid() * factor


@epy.offload
def forever():
    while True:
        pass


def works(device):
    return scaled.on(device=device)(3) == [3 * core for core in range(16)]


def is_running(board, core):
    return board.on_chip(lambda chip: chip.state(core)) == "running"
