import itertools
import operator
import random
import threading
import time
import types

import numpy as np
import pytest
from parallel.map_kernels import (
    ENOUGH_TO_BATCH,
    counted,
    double,
    forever,
    spin,
)

import epy
import epy.testing
from epy import copy_from_device, define_on_device, offload, physical_coreid

TABLE = [0, 0, 0]
seen = weights = None  # resident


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
    assert 1024 < furthest_ahead(double, range(30_000)) <= 16_384
    assert furthest_ahead(offload(lambda text: len(text)), [1100] * 1500, load=bytes) <= 1024
    assert furthest_ahead(offload(lambda text: len(text)), ["x" * 1000] * 1200) <= 1024
    assert furthest_ahead(offload(lambda n: "x" * n), [1100] * 2500) <= 1024


def test_small_loaded_items_are_read_far_ahead_but_few_wait_to_be_loaded(simulator):
    read, loaded, waiting = [], [], []

    def load(n):
        waiting.append(len(read) - len(loaded))
        loaded.append(n)
        return n

    results = double.map(counted(range(20_000), read), load=load)
    assert max(len(read) - delivered for delivered, _ in enumerate(results)) > 1024
    assert max(waiting) <= 1024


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
