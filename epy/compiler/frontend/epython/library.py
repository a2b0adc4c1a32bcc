"""The functions of ePython's modules, written in the kernel language and compiled with wrapping ints.

A list, or an array of one dimension, is a list. An array of more is a tuple of its cells and its shape. A
function as a value is an np.uint32. The upper-case names get their values from the World.
"""

import random as generator
from typing import Any

import numpy as np

from epy.compiler.frontend.epython import primitives as native
from epy.compiler.frontend.epython.world import Relay
from epy.compiler.stdlib import primitives as core
from epy.machine.protocol import Collective

FIRST_ID = CHIP_CORES = IDS = CORE_COUNT = 0  # the two sets have a bit for each member
HAS_RELAYS = SPLIT_FROM_DEVICE = False
farm_master = farm_busy = 0  # the latter has a bit for each worker that owes a result

# Operators


def power(base: Any, exponent: Any) -> Any:
    if exponent == 0:
        return 1.0 if isinstance(base, float) else 1
    result = +base
    for _ in range(1, exponent):
        result *= base
    return result


def is_among(items: Any, item: Any) -> Any:
    return item in cells(items)


# array


def cells(x: Any) -> Any:
    return x[0] if isinstance(x, tuple) else x


def cell_count(dimensions: Any) -> Any:
    count, estimate = 1, 1.0
    for length in dimensions:
        count, estimate = count * length, estimate * length
    return count if estimate < 1e9 else 1_000_000_000  # too many either way, but this has not wrapped


def ndim(x: Any) -> Any:
    return len(x[1]) if isinstance(x, tuple) else 1 if isinstance(x, list) else 0


def shape(x: Any) -> Any:
    return list(x[1]) if isinstance(x, tuple) else [len(x)] if isinstance(x, list) else []


def size(x: Any) -> Any:
    return len(x[0]) if isinstance(x, tuple) else len(x) if isinstance(x, list) else 0


def nbytes(x: Any) -> Any:
    return 4 * size(x)


def flatten(x: Any) -> Any:
    if isinstance(x, tuple):
        for axis in range(len(x[1])):
            x[1][axis] = 1 if axis else len(x[0])
    return x


def arraycopy(target: Any, source: Any) -> None:
    if size(target) != size(source):
        native.say("Error, array copy overall sizes must match")
    elif size(target):
        to, items = cells(target), cells(source)
        for i in range(len(to)):
            native.set_cell(items[i], to, i)


def copied_in(old: Any, new: Any) -> Any:
    """A copy from the host keeps an array's shape, and its other names, if it has the same size."""
    if not size(new) or size(old) != size(new):
        return new
    arraycopy(old, new)
    return old


def free(x: Any) -> None:
    items = cells(x)
    if isinstance(items, list):
        items.clear()


def gc() -> None:
    """Memory is collected whenever it is needed."""


# util


def inclusive_range(a: Any, b: Any = None, c: Any = None) -> Any:
    first, last, step = 0 if b is None else a, a if b is None else b, 1 if c is None else c
    steps = range(first, last + (1 if step > 0 else -1), step)
    items = [0] * len(steps)
    for i in range(len(items)):
        items[i] = steps[i]
    return items


def oddSort(x: Any) -> None:
    cells(x).sort()


# math and random


def pi() -> Any:
    return 3.141592


def e() -> Any:
    return 2.718281


def exp(x: Any) -> Any:
    return power(e(), x) if isinstance(x, int) and 0 <= x < 100 else native.exp(x)


def randrange(a: Any) -> Any:
    return generator.randrange(a)


def randint(a: Any, b: Any) -> Any:
    return a + generator.randrange(b - a)


def random() -> Any:
    return generator.randrange(20000) / 20001.0


# parallel


def _own_id() -> Any:
    return FIRST_ID + native.physical_core()


def _chip_core(pid: Any) -> Any:
    """Its number on this chip, or -1 if it lies beyond."""
    pid = core.to_index(pid)
    if not (0 <= pid < 32 and IDS >> pid & 1):
        raise ValueError(f"there is no core {pid} among the {CORE_COUNT} of this program")
    if HAS_RELAYS:
        return pid - FIRST_ID if pid >= FIRST_ID and CHIP_CORES >> pid - FIRST_ID & 1 else -1
    return pid


def _checked(value: Any) -> Any:
    if isinstance(value, str | list | tuple):
        raise TypeError("only numbers, booleans, None and functions can be sent; send an array with a count")
    return value


def nonblocking_send(data: Any, pid: Any) -> None:
    peer = _chip_core(pid)
    if HAS_RELAYS and peer < 0:
        native.relay(Relay.POST, pid, _checked(data))
    else:
        native.post(_checked(data), peer)


def wait_sent(pid: Any) -> None:
    peer = _chip_core(pid)
    if HAS_RELAYS and peer < 0:
        native.relay(Relay.AWAIT_TAKEN, pid)
    else:
        native.await_taken(peer)


def test_sent(pid: Any) -> Any:
    peer = _chip_core(pid)
    return bool(native.relay(Relay.IS_TAKEN, pid)) if HAS_RELAYS and peer < 0 else native.is_taken(peer)


def probe(pid: Any) -> Any:
    peer = _chip_core(pid)
    return bool(native.relay(Relay.HAS_POST, pid)) if HAS_RELAYS and peer < 0 else native.has_post(peer)


def _take(pid: Any) -> Any:
    peer = _chip_core(pid)
    return native.relay(Relay.TAKE, pid) if HAS_RELAYS and peer < 0 else native.take_post(peer)


def send(data: Any, pid: Any, n: Any = None) -> None:
    if n is None:
        nonblocking_send(data, pid)
    else:
        items = cells(data)
        for i in range(n):
            nonblocking_send(items[i], pid)
    wait_sent(pid)


def recv(pid: Any, n: Any = None) -> Any:
    if n is None:
        return _take(pid)
    return [_take(pid) for _ in range(n)]


def _exchange(value: Any, pid: Any) -> Any:
    if HAS_RELAYS:
        nonblocking_send(value, pid)
        return _take(pid)
    peer = _chip_core(pid)
    native.post(_checked(value), peer)
    return native.take_post(peer)


def sendrecv(data: Any, pid: Any, n: Any = None) -> Any:
    if n is None:
        return _exchange(data, pid)
    items = cells(data)
    return [_exchange(items[i], pid) for i in range(n)]


def _check_collective() -> None:
    if SPLIT_FROM_DEVICE:
        raise RuntimeError("beside device cores, virtual cores take no part in bcast() and reduce()")


def bcast(data: Any, root: Any) -> Any:
    _check_collective()
    if root != _own_id():
        return _take(root)
    for peer in range(16):
        if CHIP_CORES >> peer & 1 and FIRST_ID + peer != root:
            native.post(_checked(data), peer)
    return data


def reduce(data: Any, operation: Any) -> Any:
    _check_collective()
    if isinstance(operation, str):
        names = ("sum", "min", "max", "prod")
        if operation not in names:
            native.say(f"Operator {operation} not found")
        operation = Collective.SUM + (names.index(operation) if operation in names else 0)
    if not isinstance(data, int | float):
        raise TypeError("reduce() takes an int or a float")
    return native.post_reduce(+data, core.to_index(operation), CHIP_CORES)


def sync() -> None:
    if HAS_RELAYS:
        native.relay(Relay.SYNC)
    else:
        core.sync(Collective.SYNC)


# taskfarm. A value travels as its number of cells, or 0 for a scalar and -1 for None, and then those.


def _send_whole(value: Any, pid: Any) -> None:
    if isinstance(value, list | tuple):
        send(size(value) or -2, pid)
        send(value, pid, size(value))
    elif value is None:
        send(-1, pid)
    else:
        send(0, pid)
        send(value, pid)


def receive_whole(pid: Any) -> Any:
    count = recv(pid)
    return None if count == -1 else recv(pid) if count == 0 else recv(pid, max(count, 0))


def initTaskFarm(master: Any) -> None:
    global farm_master, farm_busy
    farm_master, farm_busy = core.to_index(master), 0


def waitFunctionFinish(pid: Any) -> Any:
    global farm_busy
    if not farm_busy >> pid & 1:
        return None
    farm_busy ^= 1 << pid
    return receive_whole(pid)


def testFunctionFinish(pid: Any) -> Any:
    return bool(farm_busy >> pid & 1) and probe(pid)


def execFunction(
    pid: Any, function: Any, a: Any = None, b: Any = None, c: Any = None, d: Any = None, e: Any = None
) -> None:
    global farm_busy
    if not isinstance(function, np.uint32):
        raise TypeError("execFunction() takes a core, then a function, then its arguments")
    waitFunctionFinish(pid)
    farm_busy |= 1 << pid
    arguments = [argument for argument in (a, b, c, d, e) if argument is not None]
    send(len(arguments), pid)
    send(function, pid)
    for argument in arguments:
        _send_whole(argument, pid)


def shutdownTaskFarm() -> None:
    for pid in range(32):
        if IDS >> pid & 1 and pid != farm_master:
            waitFunctionFinish(pid)
            send(-1, pid)


def _argument(position: Any, count: Any) -> Any:
    return receive_whole(farm_master) if position < count else None


def worker() -> None:
    count = recv(farm_master)
    while count >= 0:
        function = recv(farm_master)
        a, b, c = _argument(0, count), _argument(1, count), _argument(2, count)
        _send_whole(
            native.call(function, count, a, b, c, _argument(3, count), _argument(4, count)), farm_master
        )
        count = recv(farm_master)


# concurrency


def expose(data: Any, pid: Any) -> None:
    _send_whole(data, pid)


def access(pid: Any) -> Any:
    """A copy that cannot be written to, so that no write is lost in silence."""
    value = receive_whole(pid)
    return (tuple(value), [len(value)]) if isinstance(value, list) else value
