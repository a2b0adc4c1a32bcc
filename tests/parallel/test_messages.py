import numpy as np
import pytest
from oracle import assert_same

import epy
from epy import coreid, numcores, offload, physical_coreid, probe, recv, send, sendrecv, sync

VALUES = [
    None, True, -7, 0, 2.5, np.uint32(4_000_000_000), "", "grüße ✓", b"\x00\xff", range(3, 40, 5),
    [], [1, 2, 3], [0.5] * 101, [0, 1.5, 0], [1, 2.5, None, "x"], [[1, 2], [], [3.5, [4, (5, "six")]]], (1, [2.0]),
    np.arange(1001, dtype=np.float32), np.arange(13, dtype=np.uint8), np.array([True, False]),
    np.arange(24, dtype=np.int32).reshape(2, 3, 4), np.zeros(0, np.float32), [np.ones(3, np.uint32), 1],
]  # fmt: skip


@offload
def relay(value):
    """There and back again, by way of every core."""
    if coreid() > 0:
        send(recv(coreid() - 1), (coreid() + 1) % numcores())
        return None
    send(value, 1)
    return recv(numcores() - 1)


def test_any_value_arrives_whole(device):
    for value in VALUES:
        assert_same(relay.on([0, 6, 15])(value)[0], value, 0)


def test_any_value_can_be_exchanged(device):
    @offload
    def swap(values):
        return [sendrecv(values[i] if coreid() else values[~i], 1 - coreid()) for i in range(len(values))]

    assert_same(swap.on([2, 3])(VALUES), [VALUES, VALUES[::-1]], 0)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_rows_and_slices_arrive_from_any_alignment(device, dtype):
    @offload
    def views(grid):
        rows = [sendrecv(row, 0) for row in grid]
        return rows, [sendrecv(grid[0][i:-i], 0) for i in range(1, 10)], sendrecv(grid[1:3], 0)

    grid = (np.arange(9 * 83) % 251).astype(dtype).reshape(9, 83)
    assert_same(views.on(5)(grid), [(list(grid), [grid[0][i:-i] for i in range(1, 10)], grid[1:3])], 0)


def test_a_message_is_a_copy_that_keeps_what_its_parts_share(device):
    @offload
    def change_the_copy():
        row = [1, 2]
        received = sendrecv([row, row], coreid())
        received[0].append(3)
        return row, received

    assert change_the_copy.on(0)() == [([1, 2], [[1, 2, 3], [1, 2, 3]])]


def test_a_list_that_has_grown_arrives_and_can_grow_again(device):
    @offload
    def grow():
        items = []
        for i in range(40):
            items.append(i + coreid())
        items = sendrecv(items, 1 - coreid())
        items.append(0.5)
        return items

    assert grow.on([0, 1])() == [[*range(1, 41), 0.5], [*range(40), 0.5]]


@pytest.mark.parametrize("cores", [[9], [3, 12], [1, 2, 4, 8, 15], range(16)], ids=len)
def test_ranks_count_within_the_launch(device, cores):
    @offload
    def shift():
        right, left = (coreid() + 1) % numcores(), (coreid() - 1) % numcores()
        return sendrecv(physical_coreid(), right, source=left), sendrecv([coreid()] * 3, left, source=right)

    expected = [(cores[rank - 1], [(rank + 1) % len(cores)] * 3) for rank in range(len(cores))]
    assert shift.on(cores)() == expected


@pytest.mark.parametrize("value", [1.5, [1, 2]])
def test_sendrecv_pairs_with_send_and_recv_in_either_order(device, value):
    @offload
    def mixed(value):
        if coreid() == 0:
            return sendrecv(value, 1), sendrecv(value, 1)
        first = recv(0)
        send("a", 0)
        send("b", 0)
        return first, recv(0)

    assert mixed.on([0, 1])(value) == [("a", "b"), (value, value)]


def test_messages_from_each_core_keep_their_order_among_many(device):
    @offload
    def gather(rounds):
        if coreid() > 0:
            for i in range(rounds):
                send([coreid()] * i if i % 2 else i, 0)
            return None
        seen = [[] for _ in range(numcores())]
        while sum(len(own) for own in seen) < rounds * (numcores() - 1):
            for peer in range(1, numcores()):
                if probe(peer):
                    seen[peer].append(recv(peer))
        return seen[1:]

    assert gather(6)[0] == [[[peer] * i if i % 2 else i for i in range(6)] for peer in range(1, 16)]


def test_recv_any_takes_turns_among_the_senders(device):
    @offload
    def collect(rounds):
        if coreid() > 0:
            for i in range(rounds):
                send([coreid(), i], 0)
            return None
        seen = []
        for left in reversed(range(rounds * (numcores() - 1))):
            while left >= numcores() - 2 and not all(probe(peer) for peer in range(1, numcores())):
                pass
            seen.append(epy.recv_any())
        return seen

    got = collect.on(range(3, 9))(3)[0]
    assert got[:11] == [(peer, [peer, i]) for i in range(3) for peer in range(1, 6)][:11]
    assert sorted(got[11:]) == [(peer, [peer, 2]) for peer in range(2, 6)]


def test_recv_any_waits_for_as_long_as_any_core_could_send(device):
    @offload(target=[0, 1, 2])
    def wait(sends):
        if coreid() == 0:
            return epy.recv_any(out=np.zeros(2, np.int32))[0]
        for _ in range(100_000 * (coreid() - 1)):
            pass
        if coreid() == 2 and sends:
            send(np.ones(2, np.int32), 0)

    assert wait(True)[0] == 2
    with pytest.raises(epy.DeadlockError, match=r"recv_any\(\) for cores 1, 2, which have returned"):
        wait(False)


def test_probe_takes_nothing_and_sees_only_its_own_peer(device):
    @offload
    def look():
        before = probe(1)
        sync()
        if coreid() == 1:
            send(5, 0)
        if coreid() == 0:
            while not probe(1):
                pass
            return before, probe(1), probe(2), recv(1), probe(1)

    assert look.on([0, 1, 2])()[0] == (False, True, False, 5, False)


def test_a_stream_of_blocks_needs_room_for_only_one(device):
    @offload
    def stream(n):
        if coreid() == 0:
            block = np.zeros(n, np.int32)
            for i in range(5):
                block[-1] = i
                send(block, 1)
            return 0
        total = 0
        for _ in range(5):
            block = recv(0)
            total += block[-1]
        return total

    assert stream.on([0, 1])(4500) == [0, 10]


def test_a_count_sends_the_first_items_and_checks_what_arrives(device):
    @offload
    def counted(sent, expected):
        if coreid() == 0:
            return send([1, 2, 3, 4], 1, sent)
        return recv(0, expected)

    pair = counted.on([0, 1])
    assert pair(2, 2) == [None, [1, 2]]
    with pytest.raises(ValueError, match="expected a message of 3 items and got one of 2"):
        pair(2, 3)
    with pytest.raises(ValueError, match="cannot send 5 items"):
        pair(5, 5)


def test_a_count_of_none_means_everything(device):
    @offload
    def swap(n):
        return sendrecv([1, 2], 0, None), sendrecv([1, 2], 0, n, source=None)

    assert swap.on(0)(None) == [([1, 2], [1, 2])]


def test_a_function_that_is_sent_uses_the_receivers_variables(device):
    own = epy.define_on_device("own", epy.split(list(range(16))))

    def first():
        return own[0]

    assert offload(lambda: sendrecv(first, 1 - coreid())()).on([3, 4])() == [3, 4]


@pytest.mark.parametrize("peer, error", [(2, ValueError), (-1, ValueError), (1.0, TypeError)])
def test_a_peer_outside_the_launch_is_an_error(device, peer, error):
    with pytest.raises(error, match=r"there is no core|integer") as raised:
        offload(lambda peer: send(1, peer)).on([4, 5])(peer)
    assert raised.value.core == 4


def test_a_message_that_does_not_fit_is_the_receivers_error(simulator):
    @offload
    def overfill():
        mine = [1] * 4000
        return send(mine, 1) if coreid() == 0 else len(recv(0)) + len(mine)

    with pytest.raises(MemoryError) as raised:
        overfill.on([0, 1])()
    assert raised.value.core == 1
    assert relay.on([0, 1])(7) == [7, None]


def test_data_in_shared_memory_can_be_sent(device):
    far = epy.define_on_device("far", np.arange(500, dtype=np.int32), memory="shared")
    assert offload(lambda: sum(sendrecv(far[1:], 1 - coreid()))).on([0, 1])() == [sum(range(500))] * 2


def test_outside_a_kernel_the_functions_say_what_to_do():
    with pytest.raises(RuntimeError, match="EPY_DEVICE=python"):
        coreid()
