"""`epy doctor`'s tests of the hardware's features that take more than one launch's answers to judge."""

# mypy: allow-untyped-defs

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import epy
from epy import coreid, numcores, offload, recv, sync
from epy.machine.protocol import CLOCK_HZ, CORES

# Gives a kernel its device and its timeout.
On = Callable[[Any], Any]
_SECONDS_FOR_TWO_PULSES = 1.2


@offload
def _count_under_lock(table, times):
    for _ in range(times):
        with epy.lock(0):
            table[0] += 1


def locks(on: On) -> bool:
    on(_count_under_lock)(table := epy.shared(np.zeros(1, np.int32)), 8)
    return bool(table[0] == 8 * CORES)


def locks_in_a_sleeping_core(on: On) -> bool:
    """The word of lock 0 lies in core 0."""
    on(_count_under_lock.on([10, 15]))(table := epy.shared(np.zeros(1, np.int32)), 30)
    return bool(table[0] == 60)


@offload
def _stale_reads(table, rounds):
    stale = 0
    for turn in range(1, rounds):
        table[coreid()] = turn
        sync()
        stale += table[numcores() - 1 - coreid()] != turn
        sync()
    return stale


def order_of_writes(on: On) -> bool:
    return not any(on(_stale_reads)(epy.shared(np.zeros(CORES, np.int32)), 20))


@offload
def _interleave(table):
    for i in range(coreid(), len(table), numcores()):
        table[i] = i


def bytes_in_dram(on: On) -> bool:
    on(_interleave)(table := epy.shared(np.zeros(256, np.uint8)))
    return np.array_equal(table, np.arange(256))


@offload
def _move_tile(source, target):
    tile, left = np.zeros((6, 3), np.int32), 3 * coreid()
    epy.copy_async(tile, source[1:7, left : left + 3]).wait()
    epy.copy_async(target[:, left : left + 3], tile).wait()


def tiles(on: On) -> bool:
    grid = np.arange(8 * 3 * CORES).reshape(8, -1)
    on(_move_tile)(epy.shared(grid), target := epy.shared(np.zeros_like(grid[1:7])))
    return np.array_equal(target, grid[1:7])


@offload
def _nap(seconds):
    start = epy.cycles()
    time.sleep(seconds)
    return epy.cycles() - start


def timers(on: On) -> bool:
    return all(1 <= cycles / (1e-4 * CLOCK_HZ) < 1.1 for cycles in on(_nap)(1e-4))


@offload(target=5)
def _pass_on(inbox, outbox):
    for block in inbox:
        outbox.put(block)
    outbox.close()


def rings(on: On) -> bool:
    blocks = np.arange(40 * 200, dtype=np.int32).reshape(40, -1)
    inbox, outbox = epy.Channel(len(blocks)), epy.Channel(4)
    for block in blocks:
        inbox.put(block)
    inbox.close()
    on(_pass_on).submit(inbox, outbox)
    return np.array_equal(list(outbox), blocks)


@offload(target=[0, 15])
def _wait_for_each_other():
    recv(1 - coreid())


def looks_at_waiting_cores(on: On) -> bool:
    try:
        on(_wait_for_each_other)()
    except epy.DeadlockError:
        return True
    return False


@offload(target=[0, 15])
def _spin():
    while True:
        if coreid():
            time.sleep(1)


def interrupts(on: On) -> bool:
    """On a board it runs for long enough that the host takes the cores' pulses, which must find them alive."""
    seconds = 0.05 if epy.current_device().name == "sim" else _SECONDS_FOR_TWO_PULSES
    try:
        on(_spin).on(timeout=seconds)()
    except TimeoutError:
        return True
    return False


@epy.jit
def _smooth(steps, a, b):
    for _ in range(steps):
        b[1:-1] = a[:-2] + a[2:]
        a[1:-1] = b[:-2] - b[2:]
    return a.sum()


def whole_chip(on: On) -> bool:
    own, expected = (np.arange(12_000, dtype=np.int32).reshape(2, -1) ** 2 % 17 for _ in range(2))
    total = on(_smooth)(2, own[0].copy(), own[1].copy())
    return bool(total == _smooth.py_func(2, *expected))


_NO_LOCKS = "Use messages and reduce() in place of epy.lock and the atomics"
_NO_SHARING = "Give each core a part of its own, with epy.split()"

# A name, a test that gives whether all is well, and what to do if not.
HARDWARE_TESTS: list[tuple[str, Callable[[On], bool], str]] = [
    ("testset, by all the cores at once", locks, _NO_LOCKS),
    ("testset on a sleeping core", locks_in_a_sleeping_core, "Launch on all 16 cores"),
    ("writes to DRAM land before a later message", order_of_writes, _NO_SHARING),
    ("single bytes in DRAM", bytes_in_dram, "Share arrays of int32, not of uint8"),
    ("DMA in two dimensions", tiles, "Assign slices in place of epy.copy_async()"),
    ("the timers, and waking by one", timers, ""),
    ("rings in DRAM that the host and a core both use", rings, "Pass arguments in place of channels"),
    ("the host reads a waiting core", looks_at_waiting_cores, "Give kernels a timeout="),
    ("the host's interrupt, and the pulses of live cores", interrupts, ""),
    ("one function on the whole chip", whole_chip, "Use @offload, or @epy.jit(target=0)"),
]
