"""Time in kernels."""

import time

import numpy as np
import pytest

import epy
from epy import coreid, offload, sync
from epy.machine.protocol import CLOCK_HZ


@offload(target=5)
def timed(n):
    start, total = epy.cycles(), 0
    for i in range(n):
        total ^= i
    return epy.cycles() - start, time.perf_counter(), total


def test_the_clocks_agree_with_the_profile(simulator):
    with epy.profile() as profile:
        ((cycles, seconds, _),) = timed(100_000)
    assert type(cycles) is np.uint32 and profile.cycles[5] - 500 < cycles < profile.cycles[5]
    assert seconds * CLOCK_HZ == pytest.approx(profile.cycles[5], abs=500)


def test_array_work_stays_between_two_readings(simulator):
    @offload(target=0)
    def add(a):
        start = epy.cycles()
        b = a + 1
        spent = epy.cycles() - start
        return (b * 2)[0], spent

    assert add(np.ones(1000, np.float32))[0][1] > 1000


@offload
def nap(seconds):
    start, first = time.perf_counter(), epy.cycles()
    time.sleep(seconds)
    return time.perf_counter() - start, epy.cycles() - first


def test_a_sleep_is_at_least_as_long_as_asked(device):
    for seconds, cycles in nap.on([0, 9])(0.01):
        assert seconds >= 0.00999 and cycles >= 0.00999 * CLOCK_HZ


@pytest.mark.parametrize("seconds", [0, 1e-6, 0.0025, 0.75, 8])
def test_on_the_chip_it_is_hardly_longer_even_when_the_timer_wraps(simulator, seconds):
    ((measured, cycles),) = nap.on(0)(seconds)
    assert measured == pytest.approx(seconds, abs=2e-6)
    assert 0 <= (int(cycles) - round(seconds * CLOCK_HZ) + 50) % 2**32 < 400


def test_waiting_for_a_sleeper_is_no_deadlock(device):
    @offload(target=[0, 1])
    def late():
        from time import sleep

        sleep(0.002 * coreid())
        sync()
        return coreid()

    assert late() == [0, 1]


def test_a_timeout_ends_a_sleep(device):
    with pytest.raises(TimeoutError, match=r"time\.sleep"):
        nap.on(range(3), timeout=0.1)(10**6)
    assert len(nap.on(range(3))(0)) == 3


@pytest.mark.parametrize("seconds, error", [(-1, ValueError), (float("nan"), ValueError), ("1", TypeError)])
def test_what_is_no_length_of_time_is_an_error(device, seconds, error):
    with pytest.raises(error, match=r"non-negative|number is required"):
        nap.on(0)(seconds)
