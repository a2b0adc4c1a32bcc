"""`kernel.map(items, team=n)`."""

import concurrent.futures
import random

import numpy as np
import pytest

import epy
from epy import coreid, numcores, offload, physical_coreid, recv, reduce


@offload
def dot(piece, weights):
    return reduce(piece @ weights, "sum"), coreid(), physical_coreid()


@pytest.mark.parametrize("team, target, used", [(4, None, 16), (5, None, 15), (2, [3, 8, 9], 2), (1, 6, 1)])
def test_each_item_goes_to_cores_that_exchange_messages(device, team, target, used):
    rows, weights = np.arange(200).reshape(20, 10), np.arange(10)
    results = dot.on(target).map(map(epy.split, rows), team=team, weights=epy.split(weights))
    expected, weights[:] = rows @ weights, 0
    results = np.array(list(results))
    assert results[:, :, :2].tolist() == [[[total, rank] for rank in range(team)] for total in expected]
    teams = set(map(tuple, results[:, :, 2]))
    assert len(set().union(*teams)) == team * len(teams) <= used


def test_teams_work_side_by_side_on_items_too_large_for_one_core(device):
    @offload(timeout=30)
    def total(piece, arrived, go):
        if coreid() == 0:
            arrived.put(physical_coreid())
            go.get()
        return reduce(sum(piece), "sum")

    arrived, go = epy.Channel(), epy.Channel()
    results = total.map([epy.split(np.ones(12_000, np.int32))] * 4, team=4, arrived=arrived, go=go)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        taken = pool.submit(list, results)
        assert {arrived.get(timeout=30) for _ in range(4)} == {0, 4, 8, 12}
        for _ in range(4):
            go.put(None)
        assert taken.result() == [[12_000] * 4] * 4


def test_a_team_that_fails_can_be_skipped(device):
    @offload
    def awkward(n):
        return recv(1) if n == 1 and coreid() == 0 else numcores() // (n - 2 * coreid())

    failures = []
    results = awkward.map([3, 1, 2, 4], team=2, on_error=lambda *failure: failures.append(failure))
    assert list(results) == [[0, 2], [0, 1]]
    assert [(index, type(error).__name__) for index, error in failures] == [
        (1, "DeadlockError"),
        (2, "ZeroDivisionError"),
    ]


def test_each_core_of_each_call_draws_its_own_numbers(device):
    drawn = np.array(list(offload(lambda _: random.random()).map(range(6), team=3)))
    assert len(set(drawn.flat)) == 18


def test_a_kernel_that_keeps_state_runs_on_one_team(device):
    epy.define_on_device("level", 0)

    @offload
    def running(n):
        global level
        level += n * coreid()
        return reduce(level, "sum")

    assert list(running.map(range(10), team=3)) == [[3 * total] * 3 for total in np.cumsum(range(10))]


@pytest.mark.parametrize("team, error", [(0, ValueError), (5, ValueError), (2.0, TypeError)])
def test_a_bad_size_is_refused(team, error):
    with pytest.raises(error, match="team"):
        dot.on(range(4)).map([1], team=team, weights=1)
