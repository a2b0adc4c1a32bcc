"""What the tests of maps have in common."""

import multiprocessing
import os
import threading

import pytest

from epy import offload

ENOUGH_TO_BATCH = 700


@offload
def double(x):
    return 2 * x


@offload
def inverse(x):
    return 720 // x


@offload
def spin(n):
    for _ in range(n):
        pass
    return n


@offload
def forever(x):
    while x:
        pass
    return x


def counted(items, log):
    for item in items:
        log.append(item)
        yield item


def until_it_fails(results, kind):
    delivered = []
    with pytest.raises(kind) as caught:
        delivered.extend(results)
    return delivered, caught.value


def leftovers():
    threads = {thread for thread in threading.enumerate() if not thread.name.startswith("epy core")}
    return threads, len(os.listdir("/proc/self/fd")), multiprocessing.active_children()
