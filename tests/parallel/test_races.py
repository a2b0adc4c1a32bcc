"""The simulator's search for races on shared arrays."""

import warnings

import numpy as np
import pytest

import epy
from epy import coreid, lock, offload, recv, send, sync


@pytest.fixture(params=[None, 1], ids=["orderly", "chaos"])
def chip(request):
    with epy.Device("sim", chaos=request.param) as opened:
        yield opened


def zeros(*shape, dtype=np.int32):
    return epy.shared(np.zeros(shape, dtype))


def count(c):
    for _ in range(100):
        c[0] += 1


@pytest.mark.parametrize("native", [True, False])
def test_a_lost_update_names_the_element_and_both_lines(chip, native):
    @offload(target=[2, 9], native=native)
    def both(table):
        if coreid():
            for _ in range(2_000):  # so that the other core has long finished
                table[0, 0] = 1
            table[1, 2] -= 1
        else:
            table[1, 2] = 2 * table[1, 2] + 1

    with pytest.raises(epy.DeviceError) as raised:
        both(zeros(2, 3))
    lines = str(raised.value).splitlines()
    assert lines[0].startswith("cores 2 and 9 both update element [1, 2] of argument 'table' without meeting")
    assert [lines[2].strip(), lines[4].strip()] == ["table[1, 2] = 2 * table[1, 2] + 1", "table[1, 2] -= 1"]
    assert (raised.value.core, raised.value.lineno) == (9, both.py_func.__code__.co_firstlineno + 5)
    with pytest.raises(epy.DeviceError, match=r"element \[0\] of argument 'c'"):
        offload(count, native=native)(zeros(1))
    assert offload(lambda: 1)() == [1] * 16


def whole(a):
    a += 1


def through_out(a):
    np.maximum(a, 1, out=a)


def streamed(a):
    for i in range(300 * coreid(), 300 * coreid() + 301):
        a[i] ^= 1


def scattered(a):
    for i in range(20):
        a[(i * 97 + coreid() * 97 * 19) % len(a)] += 1


def then_meeting(a):
    sync()
    a[5] += 1
    sync()


def under_two_locks(a):
    with lock(coreid()):
        for i in range(100):
            a[i % 2] += 1


def endless(a):
    while True:
        a[7] += 0


@pytest.mark.parametrize(
    "function", [whole, through_out, streamed, scattered, then_meeting, under_two_locks, endless]
)
def test_each_way_to_update_is_seen(simulator, function):
    for dtype in np.int32, np.uint8:
        with pytest.raises(
            epy.DeviceError, match=r"both update element \[(300)?" + "\\]" * (function is streamed)
        ):
            offload(function, target=[0, 1], timeout=30)(zeros(1000, dtype=dtype))


def test_the_calls_of_a_map_race_too(simulator):
    def tally(n, c):
        while True:
            c[0] ^= n

    with pytest.raises(epy.DeviceError, match="both update"):
        list(offload(tally, timeout=30).map([1, 2], on_error="skip", c=zeros(1)))


def test_cores_that_meet_or_keep_apart_do_not_race(chip):
    @offload(target=range(4))
    def orderly(c, small, turns):
        me = coreid()
        for turn in range(4):
            if turn == me:
                c[0] += 1
            sync()
        if me:
            recv(me - 1)
        c[1] += 1
        if me < 3:
            send(None, me + 1)
        for _ in range(5):
            with lock(0):
                c[2] += 1
            epy.atomic_add(c, 3, 1)
            small[me] += 1
        token = turns.get()
        c[4] += 1
        turns.put(token)

    c, small, turns = zeros(5), zeros(4, dtype=np.uint8), epy.Channel()
    turns.put(None)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        orderly(c, small, turns)
        offload(count, target=7)(c)
        offload(count, target=8)(c)
    assert list(c) == [204, 4, 20, 20, 4] and list(small) == [5] * 4


@offload(target=range(3))
def last_wins(c):
    c[1 + coreid()] += 1
    c[0] = coreid()


def test_plain_writes_run_on_and_chaos_reports_them(chip):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        last_wins(c := zeros(4))
    assert c[0] in range(3) and list(c[1:]) == [1, 1, 1]
    assert [warning.category for warning in caught] == [epy.KernelWarning] * (
        chip._identity.chaos is not None
    )
    for warning in caught:
        assert "both write element [0]" in str(warning.message)
        assert str(warning.message).count("c[0] = coreid()") == 2


def test_the_search_changes_no_cycle_and_works_in_a_profile(simulator, monkeypatch):
    def cycles():
        with epy.Device("sim"), epy.profiling.count_cycles() as counted:
            offload(whole)(epy.split(zeros(20_000)))
        return counted.cycles

    with pytest.raises(epy.DeviceError, match="both update"), epy.profile():
        offload(count)(zeros(1))
    watched = cycles()
    monkeypatch.setattr("epy.runtime.launch.ChipLaunch._watch_for_races", lambda _: None)
    assert cycles() == watched


@pytest.mark.parametrize("seed", [2, 4, 5])
def test_loading_a_program_is_no_store(seed):
    def overwrite(table):
        for _ in range(100):
            table[0] = 7

    def fill(rows):
        rows[0][0] = sum(i & 1 for i in range(200))

    with epy.Device("sim", chaos=seed):
        first, second = zeros(1), zeros(3)
        for core in range(4):
            offload(overwrite, target=core)(first)
            offload(fill, target=core + 4)([[0]])
            offload(fill, target=core + 4)([second[1:]])
        assert list(second) == [0, 100, 0]
