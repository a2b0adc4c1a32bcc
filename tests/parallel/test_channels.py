"""`epy.Channel`."""

import concurrent.futures
import pickle
import queue
import threading
import time

import numpy as np
import pytest
from oracle import assert_same

import epy
from epy import Channel, coreid, offload, recv, send, sync

PATIENCE = 30  # seconds, so that a test fails rather than hangs


def feed(channel, values):
    def run():
        for value in values:
            channel.put(value, timeout=PATIENCE)
        channel.close()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def holding(*values, **options):
    channel = Channel(max(len(values), 1), **options)
    for value in values:
        channel.put(value)
    return channel


def left_in(channel):
    return [channel.get_nowait() for _ in range(channel.qsize())]


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@offload(target=0, timeout=PATIENCE)
def echo(inbox, outbox):
    for value in inbox:
        outbox.put(value)
    outbox.close()


@offload(target=0, timeout=PATIENCE)
def gain(inbox, outbox):
    for block in inbox:
        outbox.put(block * 2)
    outbox.close()


def test_on_the_host_it_is_a_bounded_queue_of_copies():
    channel, items = Channel(2), [1]
    channel.put(items)
    items.append(2)
    channel.put_nowait("b")
    assert channel.full() and repr(channel) == "<epy.Channel with 2 of 2>"
    with pytest.raises(queue.Full):
        channel.put(3, timeout=0.01)
    assert [channel.get(), channel.get(False)] == [[1], "b"] and channel.empty()
    with pytest.raises(queue.Empty):
        channel.get(timeout=0.01)
    channel.put(4)
    channel.close()
    with pytest.raises(ValueError, match="closed"):
        channel.put(5)
    assert list(channel) == [4]
    with pytest.raises(EOFError):
        channel.get()


@pytest.mark.parametrize(
    "attempt, error, words",
    [
        (lambda: Channel(0), ValueError, "at least 1"),
        (lambda: Channel(like=np.zeros(2)), TypeError, "takes a list"),
        (lambda: Channel().get(timeout=-1), ValueError, "non-negative"),
        (lambda: Channel().put(object()), TypeError, "a core takes"),
        (lambda: Channel().put([Channel()]), TypeError, "cannot carry"),
        (lambda: Channel().put(np.zeros(10_000)), MemoryError, "40,0"),
        (
            lambda: Channel(like=[(0, 0.5)]).put((1, 2)),
            TypeError,
            r"tuple\[int, float\], not tuple\[int, int\]",
        ),
        (lambda: pickle.dumps(Channel()), TypeError, "one process"),
    ],
)
def test_what_the_host_refuses(attempt, error, words):
    with pytest.raises(error, match=words):
        attempt()


def test_it_carries_what_a_message_can(device):
    values = [
        *(7, 0, 2.5, True, None, "text é€", b"\0\xff", range(3), [], [1, [2.0, ("x", None)]]),
        *(np.arange(6, dtype=np.uint8).reshape(2, 3), np.ones(3000, np.float32), (1, np.array([True]))),
        *range(5),
        *("a" * n for n in range(0, 40, 7)),
    ]
    inbox, outbox = Channel(4), Channel(3)
    running = echo.submit(inbox, outbox)
    feed(inbox, values)
    assert_same(list(outbox), values, 0)
    assert running.result() == [None]


def test_a_kernel_computes_with_what_an_empty_channel_brings(device):
    values = [np.full(4, 1.5, np.float32)] * 3 + [np.arange(3, dtype=np.int32), 4, 0.25, "ab", [1, 2.0]]
    inbox, outbox = Channel(4), Channel()
    gain.submit(inbox, outbox)
    feed(inbox, values)
    assert_same(list(outbox), [value * 2 for value in values], 0)


def test_other_types_need_an_example_and_are_not_lost_without(device):
    values = [np.ones((2, 2), np.float32), 1 + 2j]
    inbox, outbox = Channel(), Channel()
    running = gain.submit(inbox, outbox)
    feed(inbox, values).join()
    with pytest.raises(TypeError, match=r"(?s)of type float32\[:, :\].*like=.*for block in inbox"):
        running.result()
    assert inbox.qsize() == 2
    gain(inbox, outbox := Channel())  # what it holds is example enough
    assert_same(list(outbox), [value * 2 for value in values], 0)
    gain.submit(inbox := Channel(like=values), outbox := Channel())
    feed(inbox, values)
    assert_same(list(outbox), [value * 2 for value in values], 0)


def test_channels_are_values_like_any_other(device):
    results = Channel()

    def total(channel):
        return sum(i * x for i, x in enumerate(channel, 1))

    @offload(target=range(2), timeout=PATIENCE)
    def weigh(inboxes):
        own = inboxes[coreid()]
        was = own.qsize(), own.empty(), own.full(), own.get_nowait()
        results.put_nowait((coreid(), total(own), np.arange(6).reshape(2, 3).T))
        return was

    inboxes = [holding(9, 1, 2), holding(8, 3, 4, 5)]
    for inbox in inboxes:
        inbox.close()
    assert weigh(inboxes) == [(3, False, True, 9), (4, False, True, 8)]
    first, second = sorted(left_in(results), key=lambda result: result[0])
    assert (first[1], second[1], first[2].tolist()) == (5, 26, [[0, 3], [1, 4], [2, 5]])


def test_many_cores_and_threads_neither_lose_nor_repeat(device):
    @offload(target=range(5), timeout=PATIENCE)
    def work(inbox, outbox):
        for n in inbox:
            outbox.put((coreid(), n))
            if n % 50 > 30:
                time.sleep(1e-4 * coreid())  # so that some come twice running, and others later
        sync()
        outbox.close()

    inbox, outbox = Channel(8, like=[0]), Channel(8)
    work.submit(inbox, outbox)
    feed(inbox, range(200))
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        parts = list(pool.map(list, [outbox, outbox]))
    assert sorted(n for part in parts for _, n in part) == list(range(200))
    for part in parts:
        assert all(sorted(own := [n for c, n in part if c == core]) == own for core in range(5))


def test_cores_that_take_turns_keep_the_order(device):
    @offload(target=range(2), timeout=PATIENCE)
    def in_turn(inbox, outbox):
        for turn in range(6):
            if turn % 2 == coreid():
                for _ in range(4):
                    outbox.put(inbox.get_nowait())
            sync()

    inbox, outbox = holding(*range(30)), Channel(30)
    in_turn(inbox, outbox)
    assert left_in(outbox) == list(range(24)) and left_in(inbox) == list(range(24, 30))


def test_a_fast_core_waits_and_the_host_may_use_either_side_meanwhile(device):
    @offload(target=0, timeout=PATIENCE)
    def greedy(inbox, outbox, go):
        for _ in range(3):
            outbox.put(inbox.get())
        go.get()
        for value in inbox:
            outbox.put(value)

    inbox, outbox, go = holding(*range(20)), Channel(6), Channel()
    running = greedy.submit(inbox, outbox, go)
    until(lambda: outbox.qsize() == 3)
    outbox.put(-inbox.get_nowait())
    go.put(None)
    until(lambda: outbox.full() and inbox.qsize() == 13)
    time.sleep(0.05)
    running.stop()
    concurrent.futures.wait([running])
    assert left_in(outbox) == [0, 1, 2, -3, 4, 5] and left_in(inbox) == list(range(7, 20))


def test_a_fault_wakes_the_host_and_what_was_not_taken_stays(device):
    @offload(target=3)
    def invert(inbox, outbox):
        for n in inbox:
            outbox.put(60 // n)

    inbox, outbox = holding(1, 2, 3, 4, 0, 5, 6), Channel()
    invert.submit(inbox, outbox)
    assert [outbox.get(timeout=PATIENCE) for _ in range(4)] == [60, 30, 20, 15]
    with pytest.raises(ZeroDivisionError, match="On core 3"):
        outbox.get(timeout=PATIENCE)
    with pytest.raises(ZeroDivisionError):
        for n in range(7, 20):
            inbox.put(n, timeout=PATIENCE)
    running = invert.submit(inbox, outbox)
    assert [outbox.get(timeout=PATIENCE) for _ in range(7)] == [60 // n for n in range(5, 12)]
    running.stop()
    with pytest.raises(concurrent.futures.CancelledError, match="for n in inbox"):
        outbox.get()


@pytest.mark.parametrize("length", [1500, 3000], ids=["lent", "asked for"])
def test_a_value_that_a_core_has_no_room_for_stays(reused_device, length):
    @offload(target=0, device=reused_device)
    def hoard(inbox, counts):
        kept = []
        while True:
            kept.append(inbox.get())
            counts.put(len(kept))

    inbox, counts = holding(*(np.full(length, n) for n in range(8))), Channel()
    with pytest.raises(MemoryError):
        hoard(inbox, counts)
    assert [block[0] for block in left_in(inbox)] == list(range(counts.qsize(), 8))


def test_waiting_for_the_host_is_no_deadlock_but_hides_none(device):
    @offload(target=range(3), timeout=PATIENCE)
    def relay(inbox, is_stuck):
        if coreid() == 0:
            send(inbox.get(), 1)
        elif coreid() == 1:
            return recv(2 if is_stuck else 0)

    running = relay.submit(inbox := Channel(), False)
    time.sleep(0.2)
    inbox.put(5)
    assert running.result() == [None, 5, None]
    with pytest.raises(epy.DeadlockError, match=r"core 1, waiting in recv\(\) for core 2"):
        relay(inbox, True)


def test_a_channel_joins_two_launches(device):
    first, middle, last = Channel(), Channel(2), Channel(40)
    echo.on(1).submit(first, middle)
    gain.on(2).submit(middle, last)
    feed(first, range(30))
    assert list(last) == list(range(0, 60, 2))


def test_errors_in_a_kernel(device):
    def closed():
        (channel := Channel()).close()
        return channel

    cases = [
        (lambda c: c.get(timeout=0.01), Channel(), queue.Empty, "empty"),
        (lambda c: c.put(1, False), holding(0), queue.Full, "full"),
        (lambda c: c.get(), closed(), EOFError, "no more"),
        (lambda c: c.put(1), closed(), ValueError, "closed"),
        (lambda c: c, Channel(), TypeError, "cannot return a channel"),
        (lambda c: c.put(1), 5, AttributeError, "put"),
        (lambda c: c.put([c]), Channel(), epy.CompileError, "cannot carry"),
        (
            lambda c: [x for x in (c if coreid() else [1])],
            Channel(),
            epy.CompileError,
            "a channel or a sequence",
        ),
    ]
    for function, channel, error, words in cases:
        with pytest.raises(error, match=words):
            offload(function, target=0)(channel)
    with pytest.raises(TimeoutError, match=r"c\.get\(\)"):
        offload(lambda c: c.get(), timeout=0.05)(Channel())
    with pytest.raises(TypeError, match="cannot keep a channel"):
        epy.define_on_device("kept", [Channel()])


def test_writes_to_a_shared_array_go_ahead_of_a_value(device):
    @offload(target=range(2), timeout=PATIENCE)
    def hand_over(table, ready):
        if coreid():
            return [table[i] for i in ready]
        for i in range(len(table)):
            table[i] = i + 1
            ready.put(i)
        time.sleep(1e-3)
        ready.close()

    assert hand_over(epy.shared(np.zeros(12, np.int32)), Channel(like=[0]))[1] == list(range(1, 13))


def test_the_calls_of_a_map_each_put_once(device):
    seen = Channel(100)
    assert list(offload(lambda n, seen: seen.put(n)).map(range(60), seen=seen)) == [None] * 60
    assert sorted(left_in(seen)) == list(range(60))


def test_a_kernel_can_catch_what_a_channel_raises(device):
    @offload(target=0, timeout=PATIENCE)
    def careful(inbox, outbox):
        seen = []
        for _ in range(9):
            try:
                outbox.put(inbox.get(timeout=0.01), timeout=0.01)
            except queue.Full:
                seen.append("full")
            except queue.Empty:
                seen.append("empty")
                inbox.close()
            except EOFError:
                return seen

    outbox = Channel(4)
    assert careful(holding(*range(6)), outbox) == [["full", "full", "empty"]]
    assert left_in(outbox) == [0, 1, 2, 3]


def test_an_example_stands_for_every_dict_of_its_types(device):
    values = [{"b": 1, "c": 0}, {}, *({"d": n} for n in range(4))]
    inbox, outbox = Channel(like=[{"a": 0}]), Channel()
    echo.submit(inbox, outbox)
    with pytest.raises(TypeError, match=r"not dict\(keys: list\[str\], values: list\[float\]\)"):
        inbox.put({"e": 0.5})
    feed(inbox, values)
    assert list(outbox) == values
