"""What becomes of issued work and its callbacks when a device closes, or the process exits."""

import gc
import signal
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import epy
from epy import offload
from epy.runtime.work import MAX_QUEUED

pytestmark = pytest.mark.slow

LONG_ENOUGH = 60  # seconds; only a failing test waits this long
total = 0  # the host's, which a resident variable hides
read_total = offload(lambda: total, target=1)


@offload(target=0)
def spin(is_endless=True):
    while is_endless:
        pass


def test_closing_waits_for_a_long_kernel_and_the_work_behind_it(device_name):
    with epy.Device(device_name):
        long, behind = spin.on(timeout=2.5).submit(), read_total.on(0).submit()
    assert (type(long.exception(0)).__name__, behind.result(0)) == ("TimeoutError", [0])


def test_a_block_that_raises_ends_every_wait(device_name):
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyError), epy.Device(device_name) as device:
            futures = [spin.submit() for _ in range(1 + MAX_QUEUED)]
            futures.append(pool.submit(spin.on(device=device).submit))
            raise KeyError
        for future in futures:
            with pytest.raises(epy.DeviceError, match="closed"):
                future.result(LONG_ENOUGH)


def test_closing_does_not_wait_for_calls_ahead_of_a_maps_results(device_name):
    with epy.Device(device_name):
        results = spin.on([0, 1]).map([False, True], prefetch=2)
        assert next(results) is None
    with pytest.raises(epy.DeviceError, match="closed"):
        next(results)


def test_a_callback_can_use_the_device_of_a_block_that_is_ending(device_name):
    seen = []

    def slow(_):
        time.sleep(0.2)
        seen.append(read_total())

    with epy.Device(device_name):
        epy.define_on_device("total", 100)
        spin.on(timeout=0.2).submit().add_done_callback(slow)
    assert seen == [[100]]


def test_a_callback_may_close_its_own_device(device):
    has_closed = threading.Event()
    spin.on(timeout=0.2).submit().add_done_callback(lambda _: (device.close(), has_closed.set()))
    assert has_closed.wait(LONG_ENOUGH)


def test_a_device_that_was_given_a_copy_still_closes_when_nothing_refers_to_it(device_name):
    device = epy.Device(device_name)
    handle = epy.define_on_device("kept", 1, device=device)
    epy.copy_to_device(handle, 2)
    reference = weakref.ref(device)
    del device
    deadline = time.monotonic() + LONG_ENOUGH
    while reference() and time.monotonic() < deadline:
        gc.collect()
    with pytest.raises(epy.DeviceError, match="closed"):
        epy.copy_from_device(handle)


PRELUDE = """
    import atexit, concurrent.futures, threading, time, epy

    total = 0
    read_total = epy.offload(lambda: total, target=1)

    @epy.offload(target=0)
    def spin():
        while True: pass
"""


@pytest.fixture
def run(start_script, device_name):
    """A script's words on standard output, and its standard error."""

    def run(text):
        output, errors = start_script(PRELUDE + text, device_name).communicate(timeout=LONG_ENOUGH)
        return output.split(), errors

    return run


def test_the_exit_waits_for_a_long_kernel_and_its_callback_sees_the_same_device(run):
    assert run("""
    epy.define_on_device("total", 100)
    spin.on(timeout=2.5).submit().add_done_callback(lambda done: print(type(done.exception()).__name__, read_total()))
    """) == (["TimeoutError", "[100]"], "")


def test_a_callback_at_exit_can_use_another_device_than_its_futures(run):
    assert run("""
    epy.define_on_device("total", 100)
    slow = spin.on(timeout=0.3, device=epy.Device("python"))
    slow.submit().add_done_callback(lambda _: epy.offload(lambda: print(total), target=0).submit())
    """) == (["100"], "")


def test_an_exit_function_sees_the_same_device(run):
    assert run("""
    atexit.register(lambda: print(read_total()))
    epy.define_on_device("total", 100)
    """) == (["[100]"], "")


def test_a_callback_ignores_a_block_that_began_after_it_was_added(run):
    assert run("""
    epy.define_on_device("total", 100)
    is_inside, has_run = threading.Event(), threading.Event()
    spin.on(timeout=0.2).submit().add_done_callback(lambda _: (is_inside.wait(), print(read_total()), has_run.set()))
    with epy.Device("python"):
        is_inside.set()
        has_run.wait()
    """) == (["[100]"], "")


def test_a_callback_that_always_submits_again_lets_the_process_end(run):
    _, errors = run("""
    def again(_):
        spin.on(timeout=0.05).submit().add_done_callback(again)
    again(None)
    """)
    assert errors.endswith("DeviceError: this device is closed\n")


def test_a_script_that_raises_does_not_wait(run):
    output, errors = run("""
    spin.submit().add_done_callback(lambda done: print(type(done.exception()).__name__))
    raise KeyError(7)
    """)
    assert output == ["DeviceError"] and errors.endswith("KeyError: 7\n")


@pytest.mark.parametrize(
    "wait",
    [
        "concurrent.futures.wait([future])",
        "next(concurrent.futures.as_completed([future]))",
        "device.close()",
        "pass  # the exit waits",
    ],
)
def test_ctrl_c_in_any_wait_ends_the_script(start_script, device_name, wait):
    script = f"""
    device = epy.Device()
    future = spin.on(device=device).submit()
    future.add_done_callback(lambda done: print(done.exception()))
    spin.on(1, timeout=0.3, device=device).submit().add_done_callback(lambda _: print("waiting", flush=True))
    {wait}
    """
    process = start_script(PRELUDE + script, device_name)
    assert process.stdout.readline() == "waiting\n"
    process.send_signal(signal.SIGINT)
    assert "the device was closed" in process.communicate(timeout=LONG_ENOUGH)[0]
