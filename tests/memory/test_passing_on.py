"""What several cores need crosses the link once, and they pass it on."""

import numpy as np
import pytest
from epysim import core_address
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


@pytest.mark.parametrize("cycles", [10, 3_000, 9_000, 17_000, 24_000, 50_000, 92_000, 101_000, 150_000])
def test_a_timeout_amid_the_transfers_leaves_the_cores_sound(simulator, monkeypatch, cycles):
    @offload(timeout=1e-9)
    def endless(table):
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
        endless(TABLE)
    assert endless.on(timeout=60)(TABLE + 9000) == [0] * 16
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


def test_no_core_waits_for_ever_for_a_dead_ones_share(simulator):
    chip = simulator._engine.thread.mailbox.backend.chip
    chip.write(core_address(6, 0xF0448), (1).to_bytes(4, "little"))  # DEBUGCMD halts it
    with pytest.raises(ChipFailure, match="core 6 stopped answering"):
        weighted(TABLE)
    assert works()
