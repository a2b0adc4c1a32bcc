"""`epy.lock` and the atomics."""

import numpy as np
import pytest

import epy
from epy import atomic_add, atomic_cas, atomic_max, atomic_min, coreid, lock, offload, sync


def counter(*shape, dtype=np.int32):
    return epy.shared(np.zeros(shape or 1, dtype))


@offload
def count(table, times, number):
    for _ in range(times):
        with lock(number):
            table[0] += 1


def test_no_update_is_lost_under_a_lock(device):
    table = counter()
    count(table, 10, 3)
    assert table[0] == 160


def test_launches_side_by_side_share_the_locks(device):
    table = counter()
    futures = [count.on(cores).submit(table, 30, 0) for cores in ([1, 2], [7], [12, 15])]
    assert [len(future.result()) for future in futures] == [2, 1, 2] and table[0] == 150


def test_every_way_out_gives_the_lock_up(device):
    def first_free(table):
        for i in range(len(table)):
            with lock(1), lock(2):
                if table[i]:
                    continue
                table[i] = coreid() + 1
                return i

    @offload
    def leave(table):
        number = 1
        while True:
            with lock(number):
                number = 5
                for _ in range(3):
                    break
                if number:
                    break
        return first_free(table), first_free(table)

    table = counter(12)
    for rank, places in enumerate(leave.on(range(6))(table)):
        assert [table[place] for place in places] == [rank + 1] * 2


def test_a_fault_or_a_timeout_frees_the_lock(device):
    @offload(target=[4, 5])
    def hold(table, divisor):
        with lock(0):
            table[0] += 1
            while 1 // divisor:
                pass

    table = counter()
    with pytest.raises(ZeroDivisionError):
        hold.on(4)(table, 0)
    with pytest.raises(TimeoutError):
        hold.on([4, 5], timeout=0.2)(table, 1)
    with pytest.raises(IndexError):
        offload(lambda table: atomic_add(table, 1, 1))(table)
    count.on([0, 4], timeout=60)(table, 1, 0)
    assert offload(lambda table: atomic_add(table, 0, 1)).on(3, timeout=60)(table) == [4]


def test_a_deadlock_names_the_holders(device):
    @offload(target=[2, 9])
    def crossed():
        with lock(coreid()):
            sync()
            with lock(1 - coreid()):
                pass

    with pytest.raises(
        epy.DeadlockError, match=r"(?s)core 2, waiting in lock\(\) for core 9.*core 9, waiting"
    ):
        crossed()

    @offload(target=6)
    def twice():
        with lock(1), lock(1):
            pass

    with pytest.raises(epy.DeadlockError, match=r"core 6, waiting in lock\(\) for core 6"):
        twice()


def test_atomics_hand_out_each_old_value_once(device):
    @offload
    def draw(tickets, extremes, owner):
        atomic_min(extremes, (0, 0), 5.5 - coreid())
        atomic_max(extremes.T, (1, 0), coreid())
        with lock(0):
            first = atomic_cas(owner, -1, 0, coreid() + 1) == 0
        return [atomic_add(tickets, 0, 1) for _ in range(5)], first

    tickets, extremes, owner = counter(), counter(2, 2, dtype=np.float32), counter(3, dtype=np.uint8)
    drawn, firsts = zip(*draw(tickets, extremes, owner), strict=True)
    assert sorted(np.ravel(drawn)) == list(range(80)) and tickets[0] == 80
    assert np.array(extremes).tolist() == [[-9.5, 15], [0, 0]]
    assert sum(firsts) == 1 and list(owner) == [0, 0, firsts.index(True) + 1]


def test_the_calls_of_a_map_may_use_atomics(device):
    histogram, items = counter(4), [n * n % 4 for n in range(60)]
    list(offload(lambda item: atomic_add(histogram, item, 1)).map(items))
    assert list(histogram) == list(np.bincount(items, minlength=4))


def test_mistakes_are_errors(device):
    with pytest.raises(ValueError, match="there is no lock 8; the chip has 8"):
        count.on(0)(counter(), 1, 8)
    add = offload(lambda table: atomic_add(table, 0, 1), target=0)
    with pytest.raises(TypeError, match=r"an array from epy.shared\(\)"):
        add(np.zeros(2))
    with pytest.raises(IndexError, match="an int for each dimension"):
        add(counter(2, 2))
    with pytest.raises(epy.CompileError, match="goes in a with statement"):
        offload(lambda: lock(0))()
