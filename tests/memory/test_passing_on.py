"""What several cores need crosses the link once, and they pass it on."""

import time
from concurrent.futures import CancelledError

import numpy as np
import pytest
from heap_check import check_heap

import epy
from epy import coreid, offload
from epy.backends import simulated
from epy.errors import ChipFailure

TABLE = np.random.default_rng(0).integers(-1000, 1000, 4000, np.int32)


@offload
def weighted(table):
    total = 0
    for i in range(len(table)):
        total += table[i] * (i & 63)
    return total


def works(cores=range(16)):
    return weighted.on(cores)(TABLE[:999]) == [weighted.py_func(TABLE[:999])] * len(cores)


@pytest.fixture
def simulator(request):
    if request.config.getoption("epy_device") != "sim":
        pytest.skip("needs the simulator")
    with epy.Device("sim", chaos=request.config.getoption("epy_chaos")) as opened:
        yield opened


@pytest.mark.parametrize("cores", [[3, 12], [0, 5, 6], range(2, 9), range(16)])
def test_every_core_gets_all_of_an_argument_wherever_its_heap_ends(device, cores):
    epy.define_on_device("uneven", epy.split([[0] * 9 * core for core in range(16)]))
    for size in (1, 33, 127, 129, 1024, 4001):
        data = np.random.default_rng(size).integers(0, 256, size, np.uint8)
        np.testing.assert_array_equal(offload(lambda a: a).on(cores)(data), [data] * len(cores))


def test_pieces_and_common_values_may_refer_to_one_object(device):
    row = list(range(200))
    common, rows = [row, "text" * 50, (row, 2.5)], [[n] if n % 3 else row for n in range(20)]

    @offload(target=range(7))
    def echo(first, whole, second):
        return first, whole, second, [own is whole[0] for own in first]

    numbers = np.arange(17)
    results = echo(epy.split(rows), common, epy.split(numbers))
    assert [own for result in results for own in result[0]] == rows
    assert [result[1] for result in results] == [common] * 7
    np.testing.assert_array_equal(np.concatenate([result[2] for result in results]), numbers)
    assert [same for result in results for same in result[3]] == [own is row for own in rows]


def test_a_copy_to_several_cores_replaces_only_their_values(device):
    epy.define_on_device("table", TABLE)
    epy.copy_to_device("table", TABLE[::-1], target=[1, 2, 14])
    expected = [TABLE[::-1] if core in (1, 2, 14) else TABLE for core in range(16)]
    np.testing.assert_array_equal(epy.copy_from_device("table"), expected)


def test_only_some_of_the_cores_may_have_the_code_or_room_for_its_machine_code(device):
    assert works([4, 5])
    epy.define_on_device("ballast", None)
    epy.copy_to_device("ballast", bytes(device.memory(9).free - 400), target=9)
    for _ in range(2):
        assert weighted(TABLE[:40]) == [weighted.py_func(TABLE[:40])] * 16
    assert epy.copy_from_device("ballast", target=9)[0].count(0) > 20_000


def test_cores_that_spill_and_cores_that_do_not_get_the_same_values(device):
    epy.define_on_device("ballast", None)
    epy.copy_to_device("ballast", TABLE, target=[1, 2])
    assert offload(lambda a: sum(a), spill=True, target=range(4))(TABLE) == [TABLE.sum()] * 4


@pytest.mark.parametrize("full", [0, 11])
def test_a_core_without_room_fails_the_call_and_leaves_the_others_sound(device, full):
    epy.define_on_device("kept", [1.5, 2.5])
    epy.copy_to_device("kept", TABLE, target=full)
    free = [memory.free for memory in device.memory()]
    with pytest.raises(MemoryError, match=f"core {full} needs"):
        weighted(TABLE)
    with pytest.raises(MemoryError, match=f"core {full} needs"):
        epy.define_on_device("more", TABLE)
    assert works()
    assert [memory.free for memory in device.memory()] == free
    assert [len(value) for value in epy.copy_from_device("kept")] == [
        4000 if n == full else 2 for n in range(16)
    ]


@pytest.mark.parametrize(
    "cycles", [10, 3_000, 9_000, 17_000, 24_000, 50_000, 92_000, 101_000, 130_000, 200_000]
)
def test_a_timeout_amid_the_transfers_leaves_the_cores_sound(simulator, monkeypatch, cycles):
    @offload(timeout=1e-9)
    def endless(table, piece):
        total = 0
        while table[0] < 5000:
            for x in table:
                total ^= x
        return total

    epy.define_on_device("kept", epy.split(TABLE))
    free = [memory.free for memory in simulator.memory()]
    with monkeypatch.context() as patch, pytest.raises(TimeoutError):
        patch.setattr(simulated, "POLL_CYCLES", cycles)  # after which the host first looks at its clock
        patch.setattr(simulated, "POLLS_PER_WAIT", 1)
        endless(TABLE, epy.split(TABLE))
    assert endless.on(timeout=60)(TABLE + 9000, TABLE[:9]) == [0] * 16
    assert works()
    assert [memory.free for memory in simulator.memory()] == free
    np.testing.assert_array_equal(np.concatenate(epy.copy_from_device("kept")), TABLE)
    check_heap(simulator, 7)


def test_a_fault_while_others_send_their_results_holds_none_of_them_up(device):
    @offload
    def results(faulty):
        return np.arange(1000) + 1 // (coreid() - faulty)

    for faulty in (0, 9):
        with pytest.raises(ZeroDivisionError):
            results(faulty)
    np.testing.assert_array_equal(results(-2), [np.arange(1000)] * 16)


@pytest.mark.parametrize("cycles", [60_000, 100_000, 200_000])
def test_a_timeout_while_cores_take_turns_with_their_results(simulator, monkeypatch, cycles):
    @offload(timeout=1e-9)
    def results(late):
        while coreid() == late:
            pass
        return np.arange(2000)

    with monkeypatch.context() as patch, pytest.raises(TimeoutError, match="core 3"):
        patch.setattr(simulated, "POLL_CYCLES", cycles)
        patch.setattr(simulated, "POLLS_PER_WAIT", 1)
        results(3)
    np.testing.assert_array_equal(results.on(timeout=60)(-1), [np.arange(2000)] * 16)


def test_a_stop_straight_after_the_start_leaves_the_cores_sound(device):
    @offload
    def endless(table, piece):
        while len(table):
            pass

    epy.define_on_device("kept", epy.split(TABLE[:160]))
    for _ in range(3):
        future = endless.submit(TABLE, epy.split(TABLE))
        while not future.running():
            time.sleep(0)
        future.stop()
        assert isinstance(future.exception(30), CancelledError)
        assert works()
    np.testing.assert_array_equal(np.concatenate(epy.copy_from_device("kept")), TABLE[:160])


@pytest.mark.parametrize("has_the_turn", [False, True])
def test_no_core_waits_for_ever_for_a_dead_ones_share_or_turn(
    open_device, simulator, monkeypatch, has_the_turn
):
    monkeypatch.setattr("epy.runtime.mailbox._CYCLES_BETWEEN_PULSES", 200_000)
    with open_device() as device:
        mailbox = device._engine.thread.mailbox
        mailbox.write_symbol(0, "turns", int(has_the_turn).to_bytes(4, "little"))
        mailbox.write_core(6, 0xF0448, (1).to_bytes(4, "little"))  # DEBUGCMD halts it
        with pytest.raises(ChipFailure, match="core 6 stopped answering"):
            weighted(TABLE)
        assert works()


def test_groups_on_different_cores_share_the_link(device):
    echo = offload(lambda whole, piece: (whole, piece))
    groups = [range(0, 3), range(3, 4), range(4, 9), range(9, 16)] * 2
    futures = [
        echo.on(cores).submit(TABLE[n:][:900], epy.split(TABLE[:2000])) for n, cores in enumerate(groups)
    ]
    for n, future in enumerate(futures):
        wholes, pieces = zip(*future.result(), strict=True)
        np.testing.assert_array_equal(wholes, [TABLE[n:][:900]] * len(groups[n]))
        np.testing.assert_array_equal(np.concatenate(pieces), TABLE[:2000])
