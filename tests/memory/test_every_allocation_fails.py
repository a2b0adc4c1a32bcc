"""Each kernel runs with ever more room. Every run ends in the right answer or a clean MemoryError."""

import collections
import copy

import numpy as np
import pytest
from heap_check import check_heap
from oracle import assert_same

import epy
from epy.machine.protocol import HEAP_END

WORD = "a\u0394"
ALLOCATING = {
    "build": lambda p, a: [p, (1, 2.5), [None]],
    "fill": lambda p, a: [p] * 9,
    "concatenate": lambda p, a: p + p,
    "repeat": lambda p, a: p * 5,
    "slice": lambda p, a: p[::-1],
    "convert": lambda p, a: (p.copy(), a.copy()),
    "range": lambda p, a: range(9)[1:],
    "append at the top": lambda p, a: [i for i in range(30)],
    "append below": lambda p, a: [p.append([i]) for i in range(6)] and p,
    "widen": lambda p, a: (p.insert(0, None), p),
    "extend": lambda p, a: (p.extend(WORD), p),
    "character": lambda p, a: (WORD[1], chr(65)),
    "new array": lambda p, a: np.ones((3, 5), np.uint8),
    "views": lambda p, a: (a[1], a[1:], a[0, 1], a.shape, 3 in a),
    "host's answer": lambda p, a: f"{p}{p}",
    "stack": lambda p, a: count_down(p, 300),
    "instance": lambda p, a: Box(Box(p)).inside.inside,
    "dict": lambda p, a: list({i: p for i in range(9)}.values()),
    "generator": lambda p, a: list(map(lambda x: x + p[0], iter(p))),
    "set": lambda p, a: sorted({*p, 9} | frozenset(range(5))),
    "deque": lambda p, a: list(collections.deque(p * 2, 4)),
    "default": lambda p, a: collections.defaultdict(list)[1],
    "bytearray": lambda p, a: (data := bytearray(3), data.extend(p), list(data))[2],
    "named tuple": lambda p, a: Pair(p, [p])._replace(first=1)[:],
    "closure": lambda p, a: [own() for own in [holding(p), holding([p])]],
    "bound method": lambda p, a: [own() for own in [copy.copy(Box(p)).listed]],
    "starred": lambda p, a: (lambda first, *rest: [rest, first])(*p),
    "exception": lambda p, a: thrown(p),
    "message": lambda p, a: epy.sendrecv([p, a], 0),
}
WITH_MUCH_CODE = ("dict", "set", "deque", "default", "bytearray", "starred")


class Box:
    def __init__(self, inside):
        self.inside = inside

    def listed(self):
        return [self.inside]


class Carrier(Exception):
    def __init__(self, load):
        self.load = [load]


Pair = collections.namedtuple("Pair", "first second")


def holding(items):
    return lambda: [items]


def thrown(items):
    try:
        raise Carrier(items)
    except Carrier as error:
        return [error.load]


def count_down(items, n):
    return count_down(items, n - 1) + items[0] if n else 0


def arguments():
    return [1, 2, 3], np.arange(8, dtype=np.int32).reshape(2, 2, 2)


def has_room_for_code(kernel, ballast):
    epy.copy_to_device("ballast", bytes(ballast), 0)
    try:
        kernel(*arguments())
    except MemoryError as error:
        return "the kernel's code" not in str(error)
    return True


@pytest.mark.parametrize("name", ALLOCATING)
def test_with_every_amount_of_room(device, name):
    kernel = epy.offload(ALLOCATING[name], target=0)
    expected = list(arguments()) if name == "message" else kernel.py_func(*arguments())
    epy.define_on_device("ballast", b"")
    room = HEAP_END - device._engine.thread.mailbox.firmware.addresses["heap_start"] - device.memory(0).used
    failed_in_the_kernel = 0
    if name in WITH_MUCH_CODE:
        room = next(size for size in range(room, 0, -256) if has_room_for_code(kernel, size - 256))
    for size in range(room, 0, -64 if name == "stack" else -8):
        ballast = bytes([size % 251]) * size
        epy.copy_to_device("ballast", ballast, 0)
        before = device.memory(0)
        try:
            [result] = kernel(*arguments())
        except (MemoryError, RecursionError) as error:
            failed_in_the_kernel += "the kernel's code" not in str(error)
            result = None
        assert device.memory(0) == before
        assert epy.copy_from_device("ballast", 0) == [ballast]
        if result is not None:
            break
    assert_same(result, expected)
    assert failed_in_the_kernel
    check_heap(device, 0)


def test_a_collection_that_runs_out_of_memory_keeps_what_it_had(reused_device):
    def fill(spare):
        ballast, table, queue = np.zeros(spare, np.uint8), {}, collections.deque()
        try:
            while True:
                table[len(table) * 7] = len(table)
                queue.appendleft(len(queue))
        except MemoryError:
            del ballast
        count = len(table)
        table[-1] = count
        is_whole = (
            all(table[n * 7] == n for n in range(count)) and sum(table.values()) == count * (count + 1) // 2
        )
        return is_whole and queue[0] == len(queue) - 1 and count - len(queue) in (0, 1), count

    kernel = epy.offload(fill, target=0, device=reused_device, native=False)
    outcomes = [kernel(spare)[0] for spare in range(13_000, 14_500, 24)]
    assert all(is_whole for is_whole, _ in outcomes) and len({count for _, count in outcomes}) > 3
