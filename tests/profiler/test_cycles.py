"""Where a profile says that the cycles went."""

import contextlib
import math

import numpy as np
import pytest
from epysim import timing
from profiler.kernels import everything, line_with, nothing, uneven

import epy
from epy import coreid, offload, recv, send
from epy.profiling import count_cycles


def by_core(profile, kind):
    return np.sum([getattr(line, kind) for line in profile.lines], axis=0).tolist()


@pytest.mark.parametrize("chaos", [None, 5])
def test_profiling_changes_nothing_on_the_chip(chaos):
    def run(context):
        with epy.Device("sim", chaos=chaos) as device:
            with count_cycles() as counted, context:
                epy.define_on_device("kept", [1.0] * 50)
                results = everything.on([0, 1, 6, 7])(9), uneven(40), epy.copy_from_device("kept")
            chip = device._engine.thread.mailbox.backend.chip
            return results, counted.cycles, chip.cycle, [chip.counters(core) for core in range(16)]

    assert run(epy.profile()) == run(contextlib.nullcontext())


def test_lines_and_kinds_add_up_to_what_the_cores_own_timers_counted():
    with epy.profile() as profile:
        everything(5)
        uneven.on([3, 9])(100)
    assert by_core(profile, "cycles") == profile.cycles
    for kind in ("computing", "waiting", "dram"):
        assert by_core(profile, kind) == getattr(profile, kind)
        assert min(getattr(profile, kind)) > 0


def test_a_line_that_never_ran_has_no_cycles_and_the_loop_is_the_costliest():
    with epy.profile() as profile:
        uneven.on(0)(2000)
    assert not [line for line in profile.lines if "-total" in line.text]
    assert {line.text.strip()[:5] for line in profile.lines[:2]} == {"for i", "total"}
    line = line_with(profile, "^= i")
    assert (line.filename, line.function) == (uneven.py_func.__code__.co_filename, "uneven")
    assert line.lineno == uneven.py_func.__code__.co_firstlineno + 4


def test_a_lines_cycles_follow_the_work_that_it_does():
    with epy.profile() as profile:
        uneven(4000)
    cycles = line_with(profile, "^= i").cycles
    assert cycles == pytest.approx([cycles[0] * (core + 1) for core in range(16)], rel=0.02)


def test_waiting_is_the_time_by_which_a_core_is_early():
    with epy.profile() as profile:
        uneven.on([0, 1])(100_000)
    assert profile.waiting[0] == pytest.approx(profile.computing[1] - profile.computing[0], rel=0.1)
    assert profile.waiting[1] < 500 and profile.dram[:2] == [0, 0]
    assert line_with(profile, "sync()").waiting == profile.waiting


def test_each_read_of_dram_stalls_for_about_its_latency():
    table = epy.define_on_device("table", np.ones(500, np.float32), memory="shared")

    @offload(target=0, native=False)
    def add_up():
        total = 0.0
        for i in range(500):
            value = table[i]
            total += value
        return total

    with epy.profile() as profile:
        add_up()
    assert profile.dram[0] == line_with(profile, "table[i]").dram[0]
    assert profile.dram[0] == pytest.approx(500 * timing.DRAM_READ_LATENCY, rel=0.06)


def test_transfer_grows_with_the_arguments_and_is_not_in_the_kernels_cycles(saved):
    length = offload(lambda values: len(values), target=0)
    length([1.0])
    with epy.profile() as small:
        length([1.0] * 2)
    with epy.profile() as large:
        length([1.0] * 4002)
    assert large.cycles == small.cycles
    assert large.transfer[0] - small.transfer[0] == pytest.approx(2000 * timing.SLOW_LINK.dma_read, rel=0.02)
    assert saved(large)["totals"][0]["bytes"] - saved(small)["totals"][0]["bytes"] == 16_000


def test_the_duration_is_the_chips_own_time_and_the_hosts_copies_stand_apart(sim, saved):
    twice, values = offload(lambda a: 2 * a, target=0), np.ones(2000, np.float32)
    twice(values)
    chip = sim._engine.thread.mailbox.backend.chip
    began = chip.cycle
    with epy.profile() as profile:
        twice(values), twice(values)
    assert profile.duration == pytest.approx(chip.cycle - began, rel=0.01)
    assert profile.duration > 2 * 1000 * (timing.SLOW_LINK.read + timing.SLOW_LINK.burst_write)
    seconds = 2 * values.nbytes / 2**20 * (1 / 100.71 + 1 / 135.42)
    assert profile.host_copies == pytest.approx(seconds * 600e6, rel=0.02)
    assert [saved(profile)[key] for key in ("duration", "host_copies")] == [
        profile.duration,
        profile.host_copies,
    ]
    assert str(profile).startswith(f"{profile.duration:,} simulated cycles")


def test_built_in_functions_count_towards_the_line_that_called_them():
    @offload(target=0)
    def middle(values):
        values.sort()
        return values[len(values) // 2]

    with epy.profile() as profile:
        middle([7919 * n % 500 for n in range(500)])
    assert {line.filename for line in profile.lines} == {__file__}
    assert line_with(profile, "sort").cycles[0] > 0.99 * profile.cycles[0]


def test_messages_have_their_peers_sizes_and_order(saved):
    @offload(target=[2, 13])
    def pass_on():
        if coreid() == 0:
            send([0.5] * 1000, 1)
        else:
            recv(0)

    with epy.profile() as profile:
        pass_on()
    cores = saved(profile)["cores"]
    (sent,), (received,), (launch,) = cores[2]["messages"], cores[13]["messages"], cores[2]["work"]
    assert (sent["name"], sent["peers"], received["name"], received["peers"]) == ("send", [13], "recv", [2])
    assert 4000 < sent["bytes"] < 4100
    assert sent["place"] == f"test_cycles.py:{line_with(profile, 'send(').lineno}"
    assert (
        launch["start"]
        < launch["kernel"][0]
        < sent["start"]
        < sent["end"]
        < launch["kernel"][1]
        < launch["end"]
    )
    assert launch["kernel"][1] - launch["kernel"][0] == profile.cycles[2]
    assert sent["start"] + 500 < received["end"]


@pytest.mark.parametrize(
    "body, error, blamed",
    [
        ("n = [1][n]", IndexError, "[1][n]"),
        ("recv(1 - coreid())", epy.DeadlockError, "recv"),
        ("while n: pass", TimeoutError, "while"),
    ],
)
def test_a_launch_that_fails_is_profiled_too(body, error, blamed):
    kernel = offload(f"from epy import *\ndef failing(n):\n    {body}", target=[0, 1], timeout=0.2)
    with epy.profile() as profile, pytest.raises(error):
        kernel(3)
    assert blamed in profile.lines[0].text
    assert by_core(profile, "cycles") == profile.cycles


def test_a_profile_covers_just_the_work_issued_inside_it(saved):
    before = uneven.on(5).submit(20_000)
    with epy.profile() as outer:
        nothing.on(0)()
        with epy.profile() as inner:
            late = uneven.on(5).submit(10)
    before.result(), late.result(), nothing()
    assert [(total["name"], total["count"]) for total in saved(inner)["totals"]] == [("uneven", 1)]
    assert {total["name"] for total in saved(outer)["totals"]} == {"nothing", "uneven"}
    assert 0 < inner.cycles[5] == outer.cycles[5] == by_core(outer, "cycles")[5] < 5000


def test_work_on_two_devices_stays_in_order(saved):
    with epy.Device("sim") as other, epy.profile() as profile:
        uneven.on(1, device=other)(5000)
        for device in (None, other) * 2:
            with epy.Device("sim") if device is None else contextlib.nullcontext():
                uneven.on(0, device=device)(1000)
    work = saved(profile)["cores"][0]["work"]
    times = [time for item in work for time in (item["start"], item["end"])]
    assert len(work) == 4 and times == sorted(times)


def test_maps_and_streams_show_up_under_the_kernels_own_name(saved):
    @offload
    def squares(piece):
        total = 0
        for value in piece:
            total += value * value
        return total

    with epy.profile() as profile:
        assert list(squares.map([[n, 1] for n in range(300)]))[-1] == 299**2 + 1
        assert sum(squares.stream(np.ones(200_000, np.int32))) == 200_000
    assert [total["name"] for total in saved(profile)["totals"]] == ["squares"]
    assert profile.lines[0].function == "squares" and min(line_with(profile, "value * value").cycles) > 0
    assert by_core(profile, "cycles") == profile.cycles


def test_the_hosts_access_to_a_shared_array_counts_as_copies(saved):
    with epy.profile() as profile:
        np.asarray(epy.shared(np.ones(1000, np.float32)))
    totals = {(total["kind"], total["name"]): total["bytes"] for total in saved(profile)["totals"]}
    assert totals == {("copy in", "shared arrays"): 4000, ("copy out", "shared arrays"): 4000}
    assert "shared arrays" in str(profile)


def test_a_launch_whose_arguments_do_not_fit_counts_nothing_twice(saved):
    with epy.profile() as profile, pytest.raises(MemoryError):
        offload(lambda values: len(values), target=0)([0] * 6000)
    (launch,) = saved(profile)["cores"][0]["work"]
    assert by_core(profile, "cycles") == profile.cycles
    assert 0 < profile.cycles[0] + profile.transfer[0] <= launch["end"] - launch["start"]


@pytest.mark.parametrize("native", [False, True])
def test_a_routines_cycles_go_to_the_line_that_called_it(native):
    @offload(target=0, native=native)
    def waves(n):
        total = 0.0
        for i in range(n):
            angle = i * 0.001
            wave = math.sin(angle)
            total += wave
        return total

    with epy.profile() as profile:
        waves(2000)
    assert profile.lines[0] == line_with(profile, "math.sin")
    assert by_core(profile, "cycles") == profile.cycles
    # A pass of such a line is at least one instruction, and in bytecode a dispatch of more than ten cycles too.
    per_pass = line_with(profile, "i * 0.001").cycles[0] / 2000
    assert 0.5 <= per_pass < 20 if native else per_pass > 20


def test_putting_away_the_last_kernels_machine_code_is_not_the_next_ones_time():
    def summing(term):
        return offload(
            f"def f(n):\n    t = 0\n    for i in range(n):\n        t ^= {term}\n    return t", target=0
        )

    with epy.profile() as profile:
        for term in ("i", "(i >> 1) + (i >> 2) - (i & 5) + (i | 9)", "i"):
            summing(term)(100)
    assert by_core(profile, "cycles") == profile.cycles
