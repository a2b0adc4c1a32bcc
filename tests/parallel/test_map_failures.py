"""Maps that fail, load their items, or are left early."""

import concurrent.futures
import contextlib
import gc
import itertools
import math
import multiprocessing
import re
import signal
import sys
import threading
import time
import traceback

import numpy as np
import pytest
from parallel.map_kernels import (
    double,
    forever,
    inverse,
    leftovers,
    until_it_fails,
)

import epy
import epy.testing
from epy import define_on_device, offload
from epy.runtime.launch import Preload
from epy.runtime.work import WorkQueue

# Errors


@pytest.mark.parametrize("ordered", [True, False])
def test_a_fault_comes_with_its_index_after_the_results_before_it(device, ordered):
    items = [*range(1, 501), 0, 1, 0]
    delivered, error = until_it_fails(inverse.map(items, ordered=ordered), ZeroDivisionError)
    expected = [720 // x for x in items[:500]]
    assert (
        delivered == expected
        if ordered
        else sorted(delivered) in (sorted(expected), sorted([*expected, 720]))
    )
    assert isinstance(error, epy.DeviceError) and error.index == 500
    assert "item 500" in str(error) and "720 // x" in str(error) and str(error).count("File") == 1
    assert double.on(0)(1) == [2]


def breaks_at_300():
    yield from range(300)
    raise OSError(5, "the disk has gone")


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_an_error_that_ends_the_source_is_never_skipped(device, on_error):
    delivered, error = until_it_fails(double.map(breaks_at_300(), on_error=on_error), OSError)
    assert delivered == list(range(0, 600, 2))
    assert (error.index, error.errno, error.__notes__) == (300, 5, ["At item 300."])


def test_a_source_that_goes_on_after_an_error_stays_in_step(device):
    skipped = []
    results = offload(lambda a, b: (a, b)).map(
        map(int, "0x2yz5"), itertools.count(), on_error=lambda index, error: skipped.append(index)
    )
    assert list(results) == [(0, 0), (2, 2), (5, 5)]
    assert skipped == [1, 3, 4]


def test_an_error_in_the_loader(device):
    delivered, error = until_it_fails(double.map([*"123", "x", "5"], load=int), ValueError)
    assert (delivered, error.index) == ([2, 4, 6], 3)
    assert "item 3" in str(error)


def test_a_loader_that_raises_stop_iteration_does_not_seem_to_end_the_data(device):
    delivered, error = until_it_fails(double.map([[1], [], [3]], load=lambda x: next(iter(x))), RuntimeError)
    assert (delivered, error.index, type(error.__cause__)) == ([2], 1, StopIteration)


def test_an_error_that_is_raised_again_names_only_its_latest_item(device):
    messages = []
    for again in ValueError("no model"), OSError(2, "no model"):

        def load(n, again=again):
            raise again

        def note(index, error):
            messages.append("".join(traceback.format_exception_only(error)))

        assert list(double.map(range(3), load=load, on_error=note)) == []
    assert [re.findall(r"item \d", message) for message in messages] == [[f"item {n}"] for n in range(3)] * 2


def test_an_option_that_a_parameter_of_the_kernel_was_meant_to_get_is_refused(device):
    scaled = offload(lambda x, progress=1: x * progress)
    assert list(scaled.map([3])) == [3]
    assert list(scaled.map([3], [2], progress=False)) == [6]
    with pytest.raises(TypeError, match=r"progress= is an option of map\(\).*Rename"):
        scaled.map([3], progress=2)
    windows = offload(lambda piece, overlap=0: len(piece) - overlap)
    assert list(windows.stream(range(10), 1, chunk=4, overlap=1)) == [3, 3, 3]
    with pytest.raises(TypeError, match=r"overlap= is an option of stream\(\).*by position"):
        windows.stream(range(10), overlap=1)


@pytest.mark.parametrize(
    "item, kind", [(slice(1), TypeError), (2**40, OverflowError), ([1e300], OverflowError)]
)
def test_an_item_that_no_core_takes(device, item, kind):
    delivered, error = until_it_fails(double.map([1, item, 3]), kind)
    assert (delivered, error.index) == ([2], 1)
    assert "argument 'x'" in str(error)


def test_an_item_too_big_for_a_core_names_its_index_and_size_and_points_to_stream(device):
    delivered, error = until_it_fails(offload(lambda a: len(a)).map([[1], np.zeros(10**6)]), MemoryError)
    assert (delivered, error.index) == ([1], 1)
    assert all(part in str(error) for part in ("item 1", "4,000,0", "kernel.stream()"))


def test_so_does_one_that_is_too_big_beside_the_resident_data(simulator):
    define_on_device("weights", np.zeros(4000))
    _, error = until_it_fails(offload(lambda a: len(a)).map([[1], np.zeros(3000)]), MemoryError)
    assert all(part in str(error) for part in ("item 1", "12,0", "kernel.stream()"))


def test_a_kernel_that_may_spill_takes_big_items(device):
    assert list(offload(lambda a: a[-1], spill=True).map([np.arange(20_000)])) == [19_999]


def test_errors_can_be_skipped_and_reported(device):
    reports = []
    items = ["1", "0", "x", "2", str(2**40), "3"]
    results = inverse.map(
        items, load=int, on_error=lambda *given: reports.append((*given, threading.get_ident()))
    )
    assert list(results) == [720, 360, 240]
    assert [index for index, _, _ in reports] == [1, 2, 4]
    assert all(
        map(isinstance, [error for _, error, _ in reports], [ZeroDivisionError, ValueError, OverflowError])
    )
    assert {thread for _, _, thread in reports} == {threading.get_ident()}
    assert (results.report.results, results.report.skipped) == (3, 3)
    with pytest.warns(epy.KernelWarning, match=r"(?s)skipped after ZeroDivisionError.*item 1"):
        assert list(inverse.map([1, 0, 2], on_error="skip")) == [720, 360]


def test_a_timeout_is_one_items_error(device):
    skipped = []
    items = [0] * 200 + [1] + [0] * 20
    results = forever.on(timeout=0.25).map(items, on_error=lambda *report: skipped.append(report))
    assert len(list(results)) == 220
    assert [(index, type(error)) for index, error in skipped] == [(200, TimeoutError)]


def test_a_kernel_that_does_not_compile_is_never_skipped(device):
    with pytest.raises(epy.CompileError):
        next(offload(lambda x: eval(x)).map(itertools.count(), on_error="skip"))


@pytest.mark.parametrize(
    "options, kind, message",
    [
        ({"prefetch": 0}, ValueError, "prefetch must be at least 1"),
        ({"prefetch": 1.5}, TypeError, "prefetch must be an int"),
        ({"workers": 2}, ValueError, "load="),
        ({"load": 3}, TypeError, "load must be a function"),
        ({"load": abs, "workers": 0}, ValueError, "workers must be at least 1"),
        ({"load": abs, "executor": 4}, TypeError, "must be a concurrent.futures.Executor"),
        ({"on_error": "ignore"}, ValueError, "on_error must be"),
        ({"prefech": 4}, TypeError, "unexpected keyword argument 'prefech'"),
    ],
)
def test_bad_options_are_refused_before_anything_is_read(options, kind, message):
    with epy.Device("python"), pytest.raises(kind, match=message):
        double.map(range(3), **options)


# Loading


def test_each_item_is_loaded_once_on_the_pools_threads(device):
    loaded, together = [], threading.Barrier(3, timeout=30)

    def load(n):
        loaded.append((n, threading.get_ident()))
        if n < 3:
            together.wait()
        return -n

    assert list(double.map(range(400), load=load, workers=3)) == list(range(0, -800, -2))
    assert sorted(n for n, _ in loaded) == list(range(400))
    assert threading.get_ident() not in {thread for _, thread in loaded}


def test_a_loader_of_several_iterables_gives_several_arguments(device):
    minus = offload(lambda a, b: a - b)
    assert list(minus.map("57", "12", load=lambda a, b: (int(a), int(b)))) == [4, 5]
    with pytest.raises(TypeError, match="load must return a tuple of as many"):
        next(minus.map("57", "12", load=lambda a, b: a + b))


def test_loading_in_processes_and_a_worker_that_is_killed(device):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert list(double.map(range(50), load=math.isqrt, executor=pool)) == [
            2 * math.isqrt(n) for n in range(50)
        ]
        signals = itertools.chain([signal.SIGCONT] * 3, itertools.repeat(signal.SIGKILL))
        results = offload(lambda x: x).map(signals, load=signal.raise_signal, executor=pool, on_error="skip")
        delivered, error = until_it_fails(results, concurrent.futures.BrokenExecutor)
    assert delivered == [None] * error.index and error.index <= 3


def test_a_loader_that_exits_is_an_error_and_not_a_hang(device):
    def load(n):
        raise SystemExit(3)

    assert until_it_fails(double.map(range(9), load=load, on_error="skip"), SystemExit)[1].code == 3


# Leaving early


@pytest.fixture
def leaves_nothing(device):
    assert double.on(0)(1) == [2]
    gc.collect()
    threads, descriptors, children = leftovers()
    gc.disable()
    yield
    gc.enable()
    after = leftovers()
    assert after[0] <= threads and after[1] <= descriptors and set(after[2]) <= set(children)
    assert double(1) == [2] * 16


def from_an_open_file():
    with open(__file__):
        yield 0
        yield from itertools.repeat(1)


def test_breaking_out_stops_the_cores_and_leaves_nothing(leaves_nothing):
    for result in forever.map(from_an_open_file(), load=abs):
        assert result == 0
        break
    else:
        pytest.fail("the map gave nothing")


def test_an_error_leaves_nothing_even_while_its_traceback_is_kept(leaves_nothing):
    before = leftovers()[1]
    with pytest.raises(ZeroDivisionError) as kept:
        list(inverse.map(from_an_open_file(), load=abs))
    assert kept.value.index == 0 and leftovers()[1] <= before


def test_a_map_that_is_left_but_kept_lets_its_threads_go(device):
    loaders = set()
    results = double.map(itertools.count(), load=lambda n: loaders.add(threading.current_thread()) or n)
    assert next(results) == 0
    assert loaders
    for thread in list(loaders):
        thread.join(30)
        assert not thread.is_alive()
    assert list(itertools.islice(results, 200)) == list(range(2, 402, 2))
    results.close()
    assert list(results) == []


def test_leaving_early_cancels_the_loads_but_leaves_the_executor_open(device):
    loaded = []

    def load(n):
        time.sleep(0.01)
        loaded.append(n)
        return n

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with double.map(range(1000), load=load, executor=pool) as results:
            assert next(results) == 0
        so_far = len(loaded)
        assert pool.submit(abs, -1).result() == 1
    assert len(loaded) == so_far


def test_ctrl_c_leaves_nothing(device_name, start_script):
    script = """
        import itertools, os, signal, threading
        import epy

        @epy.offload
        def forever(x):
            while x:
                pass

        def held():
            return [t.name for t in threading.enumerate() if "core" not in t.name], len(os.listdir("/proc/self/fd"))

        signal.signal(signal.SIGINT, signal.default_int_handler)
        forever(0)
        before = held()
        try:
            for _ in forever.map(itertools.count(), load=abs):
                print("running", flush=True)
        except KeyboardInterrupt:
            pass
        print(held() == before, len(forever(0)))
    """
    process = start_script(script, device_name)
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60) == ("True 16\n", "")


def test_ctrl_c_as_a_lock_is_taken_does_not_leave_it_locked(leaves_nothing):
    """A signal's handler may run after any call of a built-in, so this interrupts those that take a lock."""

    def interrupt(frame, event, function):
        # Newer Pythons report a `with` statement's own call too, which is the interpreter's to make safe.
        if event == "c_return" and function.__name__ == frame.f_code.co_name == "__enter__":
            user = frame.f_back.f_globals["__name__"]
            if user != "threading":  # which starts threads by a lock that nothing else needs
                raise KeyboardInterrupt

    for options in {}, {"load": abs}:
        sys.setprofile(interrupt)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                list(double.map(range(50), **options))
        finally:
            sys.setprofile(None)
        assert double.submit(1).result(30) == [2] * 16


@pytest.mark.parametrize("issue", [forever, forever.submit, lambda x: next(forever.map([x]))])
def test_ctrl_c_just_as_the_work_is_queued_stops_it(device, monkeypatch, issue):
    put, issued = WorkQueue.put, []

    def interrupted(queue, work):
        put(queue, work)
        if isinstance(work, Preload):
            return  # it ends by itself
        issued.append(work.future)
        while not work.future.running():
            time.sleep(0.001)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="interrupted"):
        patch.setattr(WorkQueue, "put", interrupted)
        issue(1)
    assert isinstance(issued[0].exception(30), KeyboardInterrupt)
