import concurrent.futures
import contextlib
import gc
import itertools
import math
import multiprocessing
import operator
import os
import random
import re
import signal
import sys
import threading
import time
import traceback
import types

import numpy as np
import pytest

import epy
import epy.testing
from epy import copy_from_device, define_on_device, offload, physical_coreid
from epy.runtime.work import WorkQueue

ENOUGH_TO_BATCH = 700
TABLE = [0, 0, 0]
seen = weights = None  # resident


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


def test_results_come_in_order(device):
    assert list(double.map(range(ENOUGH_TO_BATCH))) == [2 * x for x in range(ENOUGH_TO_BATCH)]
    assert list(double.map([])) == []


def test_items_keep_their_own_types(device):
    items = [1, 2.5, True, "ab", [1, 2.0], (3,), b"x", np.uint32(7), 0] * 40
    assert list(map(repr, double.map(items))) == [repr(2 * item) for item in items]


def test_several_iterables_give_several_arguments_and_keywords_go_to_every_call(device):
    def mix(a, b, scale=1, *, shift=0, sign=-1):
        return sign * (a * scale + b + shift)

    results = offload(mix).map(itertools.count(), range(5, 400), shift=3)
    assert list(results) == [mix(a, a + 5, shift=3) for a in range(395)]


def test_unordered_results_do_not_wait_for_a_slow_item(device):
    with forever.map([1, *[0] * 100], ordered=False) as results:
        assert list(itertools.islice(results, 100)) == [0] * 100


def test_calls_run_on_every_core_of_the_target_and_on_no_other(device):
    @offload
    def where(n):
        return spin(n) and (physical_coreid(), epy.numcores())

    assert set(where.on([3, 9]).map([60_000] * 6)) <= {(3, 1), (9, 1)}
    assert set(where.on(auto=2).map([60_000] * 6)) <= {(0, 1), (1, 1)}


def test_a_core_that_is_busy_with_other_work_holds_nothing_up(device):
    busy = forever.on(0).submit(1)
    assert list(double.map(range(100))) == list(range(0, 200, 2))
    assert not busy.done()
    busy._control.stop(TimeoutError, "the test is over")


@pytest.mark.parametrize("options", [{}, {"ordered": False}, {"load": abs}])
@pytest.mark.parametrize("prefetch", [1, 100])
def test_no_more_than_prefetch_items_are_read_ahead(device, prefetch, options):
    read = []
    results = double.map(counted(itertools.count(), read), prefetch=prefetch, **options)
    assert read == []
    ahead = [len(read) - delivered for delivered, _ in enumerate(itertools.islice(results, 150))]
    assert prefetch // 2 < max(ahead) <= prefetch


def furthest_ahead(kernel, items, **options):
    read = []
    results = kernel.map(counted(items, read), **options)
    return max(len(read) - delivered for delivered, _ in enumerate(results))


def test_without_prefetch_only_small_items_with_small_results_are_read_far_ahead(simulator):
    assert 4096 < furthest_ahead(double, range(30_000)) <= 16_384
    assert furthest_ahead(double, range(5000), load=abs) <= 1024
    assert furthest_ahead(offload(lambda text: len(text)), ["x" * 1000] * 1200) <= 1024
    assert furthest_ahead(offload(lambda n: "x" * n), [1100] * 2500) <= 1024


def test_results_may_turn_large_after_many_items_have_been_read(simulator):
    sizes = [0] * 12_000 + [1100] * 1500
    assert list(map(len, offload(lambda n: "x" * n).map(sizes))) == sizes


def test_a_source_may_reuse_its_buffer(device):
    def filled():
        buffer = np.zeros(4, np.int32)
        for n in range(300):
            buffer[:] = n
            yield buffer

    assert list(offload(lambda a: sum(a)).map(filled())) == [4 * n for n in range(300)]


class Frame:
    number = 0


REFILLED = {
    "array": (lambda: np.zeros(1, int), lambda a, n: a.fill(n), lambda a: a[0]),
    "bytearray": (lambda: bytearray(1), lambda b, n: b.__setitem__(0, n), lambda b: b[0]),
    "memoryview": (lambda: memoryview(bytearray(1)), lambda m, n: m.__setitem__(0, n), lambda m: m[0]),
    "nested": (
        lambda: (threading.Lock(), {"n": [0]}),
        lambda t, n: t[1]["n"].append(n),
        lambda t: t[1]["n"][-1],
    ),
    "object": (Frame, lambda frame, n: setattr(frame, "number", n), lambda frame: frame.number),
}


@pytest.mark.parametrize("make, fill, read", REFILLED.values(), ids=REFILLED)
def test_a_source_may_reuse_what_goes_to_load(device, make, fill, read):
    is_filled = threading.Event()

    def refilled():
        item = make()
        for n in range(20):
            fill(item, n)
            yield item
        is_filled.set()

    def load(item):
        is_filled.wait(30)
        return read(item)

    assert list(double.map(refilled(), load=load)) == list(range(0, 40, 2))


def test_load_gets_the_very_items_of_a_list_and_those_that_cannot_be_copied(device):
    frame, lock = Frame(), threading.Lock()
    with open(__file__) as file:
        given = [frame], itertools.repeat(frame), iter([lock]), iter([file])
        are_same = offload(lambda a, b, c, d: a and b and c and d)
        loaded = are_same.map(
            *given, load=lambda *items: tuple(map(operator.is_, items, (frame, frame, lock, file)))
        )
        assert list(loaded) == [True]


GAIN = 1


@pytest.mark.parametrize(
    "start", [lambda k: k.map([[0]] * 200, prefetch=40), lambda k: k.stream([0] * 200, chunk=1)]
)
def test_host_variables_are_read_once_when_the_map_is_made(device, monkeypatch, start):
    row, settings, wide, default = np.array([10]), types.SimpleNamespace(offset=100), 2**40, [1000]

    def helper(table=default):
        return table[0]

    kernel = offload(lambda piece: piece[0] + GAIN + row[0] + settings.offset + helper() + (piece[0] < wide))
    results, seen = start(kernel), set()
    monkeypatch.setitem(globals(), "GAIN", 2)
    for n in range(200):
        row[0] = settings.offset = default[0] = n
        wide, helper = -(2**40), lambda: 5  # noqa: F811
        seen.add(next(results))
    assert seen == {1112}
    assert set(start(kernel)) == {2 + 199 + 199 + 5}


def test_a_second_map_compiles_nothing(device):
    scale = 2
    kernel = offload(lambda x: x * scale)
    assert list(kernel.map([1])) == [2]
    scale = 3
    assert list(kernel.map([1])) == [3]
    assert kernel._spec.compilations() == 1


def test_a_finished_map_keeps_no_shared_array(device):
    with epy.testing.no_leak():
        results = offload(lambda i, table: table[i]).map(range(3), table=epy.shared(np.arange(3)))
        assert list(results) == [0, 1, 2]


def test_maps_can_be_chained(device):
    assert list(double.map(double.map(range(300)))) == list(range(0, 1200, 4))


def test_a_map_stays_with_the_device_that_was_current_when_it_was_made():
    with epy.Device("python"):
        results = double.map(range(5))
    with pytest.raises(epy.DeviceError, match="closed"):
        next(results)


# Batches


def test_small_items_share_launches(simulator):
    results = double.map(range(5000))
    assert sum(results) == 2 * sum(range(5000))
    assert results.report.launches < 1000


def test_a_kernel_that_reads_resident_data_and_changes_only_its_own_is_batched(simulator):
    @offload
    def weigh(row):
        out = np.zeros(2)
        row.sort()
        out[0] = row[0] * weights[1]
        return out

    define_on_device("weights", np.array([1.0, 3.0]))
    results = weigh.map([n + 1, n] for n in range(2000))
    assert [out[0] for out in results] == [3.0 * n for n in range(2000)]
    assert results.report.launches < 1000


def test_each_call_gets_its_own_copy_of_everything(device):
    def in_a_global(n):
        TABLE[0] += n
        return TABLE[0]

    def in_an_argument(n, table):
        table.append(n)
        return sum(table)

    def in_a_default(n, table=np.zeros(1, np.int32)):  # noqa: B008
        row = table[:]
        row[0] += n
        return table[0]

    def in_the_item(item):
        item[0] += 1
        return item[0]

    numbers = list(range(300))
    assert list(offload(in_a_global).map(numbers)) == numbers
    assert list(offload(in_an_argument).map(numbers, table=[0])) == numbers
    assert list(offload(in_a_default).map(numbers)) == numbers
    assert list(offload(in_the_item).map([[0]] * 300)) == [1] * 300
    tables = list(offload(lambda n: TABLE).map(numbers))
    assert tables == [TABLE] * 300 and len(set(map(id, tables))) == 300


def note_in_place(n):
    seen[0] += 1
    return 1 // (n % 50), seen


def note_by_assigning(n):
    global seen
    seen = [seen[0] + 1]
    return 1 // (n % 50), seen


@pytest.mark.parametrize("note", [note_in_place, note_by_assigning])
def test_a_call_that_changes_resident_data_runs_exactly_once_and_in_order(device, note):
    define_on_device("seen", [0])
    results = offload(note).on(2).map(range(200), on_error=lambda index, error: None)
    assert [count for _, (count,) in results] == [n + 1 for n in range(200) if n % 50]
    assert copy_from_device("seen", 2) == [[200]]


def test_a_call_that_prints_runs_exactly_once(device, capsys):
    @offload
    def announce(n):
        print(n)
        return 1 // (n % 50)

    list(announce.map(range(200), on_error=lambda index, error: None))
    assert sorted(map(int, capsys.readouterr().out.split())) == list(range(200))


def test_a_call_that_fails_by_chance_gets_no_second_try(device):
    seed = offload(lambda: random.seed(1), target=0)
    seed()
    (draws,) = offload(lambda: [random.randrange(20) for _ in range(200)], target=0)()
    seed()
    results = offload(lambda _: 720 // random.randrange(20), target=0).map(
        range(200), on_error=lambda *_: None
    )
    assert 0 in draws and list(results) == [720 // draw for draw in draws if draw]


def test_results_that_do_not_fit_together_still_arrive(device):
    sizes = [1] * 400 + [3000] * 40
    assert [len(made) for made in offload(lambda n: [1] * n).map(sizes)] == sizes


def test_a_batch_follows_the_kernels_rule_for_overflow(device):
    assert set(offload(lambda n: n * n, overflow="wrap").map([100_000] * 400)) == {10**10 % 2**32}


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


@pytest.mark.parametrize("item, kind", [({}, TypeError), (2**40, OverflowError), ([1e300], OverflowError)])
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
        next(offload(lambda x: {x: 1}).map(itertools.count(), on_error="skip"))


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
        if event == "c_return" and function.__name__ == "__enter__":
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
        issued.append(work.future)
        while not work.future.running():
            time.sleep(0.001)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="interrupted"):
        patch.setattr(WorkQueue, "put", interrupted)
        issue(1)
    assert isinstance(issued[0].exception(30), KeyboardInterrupt)


# The report


def test_a_compute_bound_map_keeps_the_cores_busy(simulator):
    with epy.profile() as sample:
        spin.on(0)(10_000)
    passes = 10_000 * 3_000_000 // sample.cycles[0]
    with epy.profile() as profile:
        results = spin.map([passes] * 64)
        assert sum(results) == 64 * passes
    assert results.report.limit == "compute"
    assert "The limit was compute" in str(results.report)
    assert min(profile.cycles) > 0.5 * max(profile.cycles)
    assert results.report.busy > 0.9


def test_the_limit_is_transfer_when_the_kernel_hardly_reads_its_items(simulator):
    results = offload(lambda a: a[0]).map(itertools.repeat(np.ones(5000, np.float32), 100))
    assert sum(results) == 100
    assert results.report.limit == "transfer" and results.report.busy < 0.1


def test_the_limit_is_loading_or_the_caller_when_that_is_what_waits(device):
    def slowly(n):
        time.sleep(0.03)
        return n

    for results in double.map(range(8), load=slowly, workers=1), double.map(map(slowly, range(8))):
        assert sum(results) == 56
        assert results.report.limit == "loading"
    results = double.map(range(8))
    assert sum(map(slowly, results)) == 56
    assert results.report.limit == "caller"
