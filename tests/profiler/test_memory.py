"""Peak memory, and the map of it over time."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from profiler.kernels import nothing

import epy
from epy import offload

HEADERS = 200  # more than a few blocks' headers take


def peak_of(kernel, *arguments):
    with epy.profile() as profile:
        kernel.on(0)(*arguments)
    return profile.peak_data[0]


def test_the_peak_has_a_list_that_was_gone_by_the_end():
    @offload
    def brief(n):
        scratch = [0.0] * n
        scratch = [0.0]
        return len(scratch)

    assert 12_000 < peak_of(brief, 3000) < 12_000 + HEADERS


@pytest.mark.parametrize(
    "made",
    [
        "a * 2",
        "a + a",
        "list(range(1000))",
        "[i for i in range(1000)]",
        "np.zeros(1000)",
        "tuple(a + a)",
        "bcast(a + a, 0)",
    ],
)
def test_however_it_was_made(made):
    text = f"import numpy as np\nfrom epy import *\ndef f(a):\n    b = {made}\n    b = None"
    assert 5800 < peak_of(offload(text), [1] * 500) < 11_000


def test_garbage_does_not_count():
    @offload
    def churn():
        for _ in range(500):
            scratch = [0.0] * 250
        return len(scratch)

    assert 1000 < peak_of(churn) < 1000 + HEADERS


@offload
def spike(when, size):
    for i in range(1500):
        a, b, c = [i], [i] * 2, [i] * 3
        scratch = [0] * (size if i == when else 4)
    return a, b, c, len(scratch)


@given(st.integers(0, 1499), st.integers(100, 4000))
@settings(max_examples=40)
def test_one_large_list_among_many_small_ones_is_seen(when, size):
    assert 4 * size < peak_of(spike, when, size) < 4 * size + 2 * HEADERS


def test_data_that_grows_by_small_steps_is_seen_to_within_a_sixteenth(sim):
    epy.define_on_device("rows")

    @offload
    def gather(n, keep):
        global rows
        rows = [[0] * 10] * n
        for i in range(n):
            rows[i] = [0] * 10
        if not keep:
            rows = None

    peak = peak_of(gather, 200, False)
    gather(200, True)
    assert sim.memory(0).used * 15 / 16 < peak <= sim.memory(0).used


def test_arguments_count_even_if_they_are_dropped_at_once(saved):
    @offload
    def drop(values):
        values = 0
        return values

    with epy.profile() as profile:
        drop.on(0)([1] * 2000)
    assert (
        8000
        < profile.peak_data[0]
        == saved(profile)["cores"][0]["peak"]["locals"]["arguments"]
        < 8000 + HEADERS
    )


def test_the_deepest_recursion_is_seen():
    def depth(n):
        return n and 1 + depth(n - 1)

    shallow, middling, deep = (peak_of(offload(depth), n) for n in (100, 200, 700))
    assert deep - shallow == 6 * (middling - shallow) > 0
    with epy.profile() as profile, pytest.raises(RecursionError):
        offload(depth, target=0)(100_000)
    assert 32768 - HEADERS < profile.peak_memory[0] <= 32768


def test_the_peak_leaves_what_the_device_says_is_free(sim):
    with epy.profile() as profile:
        epy.define_on_device("row", [0.5] * 3000)
        nothing()
    report = sim.memory(4)
    assert profile.peak_data[4] == report.used
    assert 0 <= 32768 - profile.peak_memory[4] - report.free < HEADERS


def test_a_leak_is_a_steady_climb_in_one_named_variable(sim, saved):
    steady, leak = epy.define_on_device("steady", [0] * 100), epy.define_on_device("leak", [])

    @offload(target=7)
    def step():
        scratch = [0.0] * 300
        leak.append([steady[0]] * 50)
        return len(scratch)

    with epy.profile() as profile:
        for _ in range(20):
            step()
    core = saved(profile)["cores"][7]
    sizes = [sample["variables"]["leak"] for sample in core["memory"]]
    assert sizes == sorted(sizes) and len(set(sizes)) >= 20
    assert core["memory"][-1]["variables"] == sim.memory(7).variables
    assert core["memory"][-1]["locals"] == {}
    assert core["peak"]["locals"]["scratch"] == pytest.approx(1200, abs=HEADERS)
    for sample in core["memory"]:
        parts = [size for name, size in sample.items() if name != "time"]
        assert sum(sum(part.values()) if isinstance(part, dict) else part for part in parts) == 32768


def test_freeing_shows(saved):
    with epy.profile() as profile:
        epy.free_on_device(epy.define_on_device("row", [0] * 1000))
    *_, defined, freed = saved(profile)["cores"][0]["memory"]
    assert list(defined["variables"]) == ["row"] and freed["variables"] == {}
    assert freed["free"] - defined["free"] == defined["variables"]["row"]


def test_a_report_draws_itself_in_a_terminal(sim):
    epy.define_on_device("half", [0] * 4096)
    report = sim.memory(3)
    drawing = repr(report)
    assert drawing == str(report) and f"half {report.variables['half']:,}" in drawing
    (row,) = [line for line in drawing.splitlines() if f"{report.used:,}" in line and "··" in line]
    assert row.count("█") == pytest.approx(len(row.split()[-1]) / 2, abs=1)


def test_without_a_core_the_report_is_of_all_sixteen(sim):
    epy.define_on_device("piece", epy.split(list(range(1000))))
    chip = sim.memory()
    assert list(chip) == [sim.memory(core) for core in range(16)]
    assert sum("··" in line for line in repr(chip).splitlines()) == 16
