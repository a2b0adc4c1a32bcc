"""An endless launch can be ended, and holds up only what needs its cores or its shared arrays."""

import sys
import threading
import time
from concurrent.futures import CancelledError, Future

import numpy as np
import pytest

import epy
from epy import offload

laps = None  # resident


@offload(target=[2, 3])
def endless(table):
    while True:
        table[0] = 7


def begun(future):
    while not future.running():
        time.sleep(0.001)
    return future


def test_stop_ends_a_launch_and_keeps_the_resident_data(device):
    @offload
    def count(table):
        global laps
        while True:
            laps = laps % 1000 + 1

    epy.define_on_device("laps", 1)
    epy.define_on_device("kept", list(range(500)))
    running, waiting = begun(count.submit(np.ones(3000))), count.submit(0)
    waiting.stop()
    running.stop()
    with pytest.raises(CancelledError, match=r"stopped\n  cores? 0"):
        running.result(30)
    assert waiting.cancelled()
    assert epy.copy_from_device("kept") == [list(range(500))] * 16
    assert all(1 <= value <= 1000 for value in epy.copy_from_device("laps"))


def test_stop_after_the_end_changes_nothing(device):
    same = offload(lambda n: n, target=0)
    future = same.submit(4)
    future.result()
    future.stop()
    assert future.result() == [4] and same(5) == [5]


def test_reading_a_shared_array_waits_only_for_the_launches_that_were_given_it(device):
    @offload(target=5)
    def slow_fill(rows):
        rows[0][0] = sum(i & 1 for i in range(20_000))

    held, other = epy.shared([0]), epy.shared([1, 2, 3])
    running = begun(endless.submit(held))
    busy = slow_fill.submit([[0]])
    slow_fill.submit([other[1:]])  # has not started when the host reads
    assert list(other) == [1, 10_000, 3] and busy.done() and not running.done()
    threading.Timer(0.2, running.stop).start()
    assert held[0] == 7 and running.done()


@pytest.mark.parametrize("wait", ["call", "auto", "behind other work", "read"])
def test_ctrl_c_names_the_launch_that_is_in_the_way(device, monkeypatch, wait):
    def interrupted(future, timeout=None):
        raise KeyboardInterrupt

    same, held = offload(lambda n: n), epy.shared([0])
    other = begun(offload(endless.py_func, target=9).submit([0]))
    running = begun(endless.submit(held))
    if wait == "behind other work":
        same.on([3, 4]).submit(1)
    actions = {
        "call": lambda: same.on(3)(1),
        "auto": lambda: same.on(auto=14)(1),
        "behind other work": lambda: same.on(4)(1),
        "read": lambda: held[0],
    }
    cores = "core 9" if wait == "auto" else "cores 2, 3"
    with (
        monkeypatch.context() as patch,
        pytest.raises(KeyboardInterrupt, match=rf"'endless' on {cores}\. .*stop\(\)"),
    ):
        patch.setattr(Future, "exception", interrupted)
        actions[wait]()
    assert running.running() and other.running()


def test_the_current_device_is_the_innermost(device):
    with epy.Device("python") as inner:
        assert epy.current_device() is inner
    assert epy.current_device() is device


@pytest.mark.parametrize("name", ["sim", "python"])
def test_ctrl_c_at_any_line_of_opening_a_device_leaks_no_thread(name):
    def interrupt(frame, event, argument):
        nonlocal lines
        code = frame.f_code
        is_ours = code.co_filename.startswith(epy.__path__[0])
        if event == "line" and code.co_name in ("__init__", "open", "start") and is_ours:
            lines -= code.co_name != "__init__" or code.co_filename.endswith(
                ("device.py", "engine.py", "thread.py")
            )
            if lines < 0:
                raise KeyboardInterrupt
        return interrupt

    before, tracer, errors = set(threading.enumerate()), sys.gettrace(), []
    for moment in range(1000):
        lines = moment
        sys.settrace(interrupt)
        try:
            opened = epy.Device(name)
            break
        except KeyboardInterrupt as error:
            errors.append(error)  # as IPython keeps the last, with its frames
        finally:
            sys.settrace(tracer)
    opened.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive(), thread.name
    assert len(errors) > 10
