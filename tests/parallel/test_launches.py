import asyncio
import concurrent.futures
import contextlib
import gc
import queue
import sys
import threading
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, as_completed, wait

import numpy as np
import pytest

import epy
from epy import coreid, numcores, offload, physical_coreid, reduce
from epy.runtime.work import MAX_QUEUED

LONG_ENOUGH = 30  # seconds; only a failing test waits this long


@offload
def square(x):
    return x * x


@offload
def endless():
    while True:
        pass


@contextlib.contextmanager
def busy(cores):
    """Keeps the cores from any other work."""
    future = endless.on(cores).submit()
    try:
        yield
    finally:
        future._control.stop(InterruptedError, "the test is done with it")
        assert isinstance(future.exception(LONG_ENOUGH), InterruptedError)


def test_futures_are_real_and_can_be_awaited_in_any_order_or_never(device):
    futures = [square.on(n % 3).submit(n) for n in range(12)]
    assert all(isinstance(future, Future) for future in futures)
    assert [future.result() for future in futures[::-2]] == [[n * n] for n in range(12)[::-2]]
    assert square(3) == [9] * 16


def test_wait_and_as_completed(device):
    with busy(0):
        held, free = square.on(0).submit(2), square.on(1).submit(3)
        assert wait([held, free], LONG_ENOUGH, FIRST_COMPLETED) == ({free}, {held})
        with pytest.raises(concurrent.futures.TimeoutError):
            held.result(0.01)
    assert sorted(future.result() for future in as_completed([held, free], LONG_ENOUGH)) == [[4], [9]]


def test_an_error_stays_with_its_own_future(device):
    inverse = offload(lambda x: 1 / x).on(2)
    failing, next_one = inverse.submit(0), inverse.submit(4)
    assert next_one.result() == [0.25]
    assert isinstance(failing.exception(), ZeroDivisionError)


def test_asyncio_can_await_them(device):
    async def both():
        return await asyncio.gather(*(asyncio.wrap_future(square.on(n).submit(n)) for n in (2, 3)))

    assert asyncio.run(both()) == [[4], [9]]


def test_a_callback_may_call_kernels_or_fail(device, caplog):
    results = queue.SimpleQueue()
    with busy(0):
        future = square.on(0).submit(2)
        future.add_done_callback(lambda _: 1 / 0)
        future.add_done_callback(lambda _: sys.exit())
        future.add_done_callback(lambda done: results.put(square.on(0)(done.result()[0])))
    assert results.get(timeout=LONG_ENOUGH) == [16]
    assert "ZeroDivisionError" in caplog.text
    future.add_done_callback(results.put)
    assert results.get_nowait() is future


def test_cancelled_work_never_runs_and_holds_nothing_up(device):
    count = epy.define_on_device("count", 0)

    @offload
    def increment():
        global count
        count += 1

    with busy(0):
        launch, copy = increment.on([0, 1]).submit(), epy.copy_to_device.submit(count, [1.5], [0, 1])
        behind = increment.on(1).submit()
        assert launch.cancel() and copy.cancel()
        assert not wait([launch, copy, behind], LONG_ENOUGH).not_done
    with pytest.raises(CancelledError):
        launch.result()
    assert not behind.cancel()
    assert epy.copy_from_device(count, [0, 1]) == [0, 1]


def test_each_core_runs_launches_and_copies_in_the_order_issued(device):
    log = epy.define_on_device("log", [])
    note = offload(lambda step: log.append(step))
    rng, expected, fetches = np.random.default_rng(0), [[] for _ in range(16)], []
    for step in range(100):
        cores = sorted(rng.choice(16, rng.integers(1, 6), replace=False))
        if step % 10 == 3:
            epy.copy_to_device.submit(log, [-step], cores)
        elif step % 10 == 7:
            fetches.append((epy.copy_from_device.submit(log, cores), [expected[core] for core in cores]))
            continue
        else:
            note.on(cores).submit(step)
        for core in cores:
            expected[core] = [-step] if step % 10 == 3 else [*expected[core], step]
    assert epy.copy_from_device(log) == expected
    assert all(future.result() == then for future, then in fetches)


def test_values_are_copied_when_the_work_is_issued(device):
    kept = epy.define_on_device("kept")
    given, captured, stored = [1], np.ones(1), [1]
    with busy(0):
        epy.copy_to_device.submit(kept, stored, 0)
        future = offload(lambda items: (items[0], captured[0], kept[0])).on(0).submit(given)
        given[0] = captured[0] = stored[0] = 2
    assert future.result() == [(1, 1.0, 1)]


def test_auto_takes_idle_cores_or_waits_for_enough(device):
    where = offload(lambda: (coreid(), numcores(), physical_coreid()))
    with busy([0, 2]):
        assert where.on(auto=3)() == [(0, 3, 1), (1, 3, 3), (2, 3, 4)]
        nearly_all = where.on(auto=15).submit()
        later = where.on(auto=1).submit()
        assert not wait([nearly_all, later], 0.02).done
    assert len(nearly_all.result()) == 15 and len(later.result()) == 1


def test_many_threads_can_launch_at_once(device):
    total = offload(lambda x: reduce(x, "sum"))

    def work(thread):
        name = f"own{thread}"
        epy.define_on_device(name, thread)
        sums = [total.on(auto=thread + 1)(n * 0.5 if thread % 2 else n)[0] for n in range(10)]
        return sums, epy.copy_from_device(name, thread)

    with ThreadPoolExecutor(8) as pool:
        for thread, (sums, own) in enumerate(pool.map(work, range(8))):
            assert sums == [(thread + 1) * (n * 0.5 if thread % 2 else n) for n in range(10)]
            assert own == [thread]


def test_only_one_thread_touches_the_chip(monkeypatch):
    import epysim

    threads = set()

    def watched(method):
        return lambda *args, **kwargs: threads.add(threading.get_ident()) or method(*args, **kwargs)

    for name in ("__init__", "load", "start", "read", "write", "run"):
        monkeypatch.setattr(epysim.Chip, name, watched(getattr(epysim.Chip, name)))

    def work(core):
        handle = epy.define_on_device(f"own{core}", [core])
        results = offload(lambda: handle[0]).on(core)(), epy.copy_from_device(handle, core)
        device.memory(core)
        epy.free_on_device(handle)
        return threading.get_ident(), results

    with epy.Device("sim") as device, ThreadPoolExecutor(4) as pool:
        workers, results = zip(*pool.map(work, range(8)), strict=True)
    assert list(results) == [([core], [[core]]) for core in range(8)]
    assert len(threads) == 1 and not threads & {*workers, threading.get_ident()}


def test_a_producer_that_runs_ahead_blocks(device):
    with ThreadPoolExecutor(1) as pool, busy(0):
        assert square.on(1)(1) == [1]  # so the endless kernel has left the queue
        futures = [square.on(0).submit(n) for n in range(MAX_QUEUED)]
        one_more = pool.submit(square.on(0).submit, MAX_QUEUED)
        assert not wait([one_more], 0.1).done
    assert [future.result() for future in [*futures, one_more.result()]] == [
        [n * n] for n in range(MAX_QUEUED + 1)
    ]


def test_closing_lets_work_and_callbacks_end(device):
    seen = []
    with busy(0):
        futures = [square.on(0).submit(n) for n in range(20)]
        futures[-1].add_done_callback(lambda done: seen.append(done.result()))
    device.close()
    assert [future.result(0) for future in futures] == [[n * n] for n in range(20)]
    assert seen == [[361]]


def test_a_future_keeps_its_device_open_and_then_its_threads_end(device_name):
    before = set(threading.enumerate())
    future = square.on(0, device=epy.Device(device_name)).submit(5)
    own = set(threading.enumerate()) - before
    gc.collect()
    assert own and future.result() == [25]
    del future
    for thread in own:
        for _ in range(LONG_ENOUGH * 10):
            thread.join(0.1)
            if not thread.is_alive():
                break
            gc.collect()
        assert not thread.is_alive()


def test_a_future_has_the_interface_of_future_and_stop(device):
    def public(future):
        return {name for name in dir(future) if not name.startswith("_")}

    epy.define_on_device("kept", 1)
    for future in (
        square.submit(2),
        epy.copy_to_device.submit("kept", 2),
        epy.copy_from_device.submit("kept"),
    ):
        assert public(future) == public(Future()) | {"stop"}
