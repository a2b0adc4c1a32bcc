"""Who sent what to whom, who was waited for, and what limited a kernel."""

from collections import Counter

import numpy as np
import pytest
from epysim import timing
from profiler.kernels import everything, line_with, ring, uneven

import epy
from epy import bcast, coreid, offload, recv, reduce, send, sync
from epy.profiling import tally
from epy.runtime import path_recording


@pytest.fixture
def profiled(saved):
    def run(kernel, *arguments):
        with epy.profile() as profile:
            kernel(*arguments)
        return saved(profile)

    return run


def pairs(document, key):
    """The bytes from each core to each other, as those that `sent` or `received` them tell it."""
    sums = Counter()
    for core in document["cores"]:
        for peer, size, *_ in (entry for call in core["messages"] for entry in call[key]):
            sums[(core["core"], peer) if key == "sent" else (peer, core["core"])] += size
    return dict(sums)


def test_each_call_is_one_entry_with_its_directions(profiled):
    for core in profiled(ring.on([4, 5, 6, 7]), 500)["cores"][5:7]:
        calls = core["messages"]
        assert [call["count"] for call in calls] == [1] * 500
        assert all(call["sent"] == [[core["core"] + 1, 400]] for call in calls)
        assert all([entry[:2] for entry in call["received"]] == [[core["core"] - 1, 400]] for call in calls)


def test_neighbouring_calls_stay_apart(profiled):
    @offload(target=[0, 1])
    def thrice():
        sync(), sync(), sync()

    assert [call["count"] for call in profiled(thrice)["cores"][0]["messages"]] == [1, 1, 1]


@offload(target=[2, 13])
def pass_on(value):
    if coreid() == 0:
        send(value, 1)
    else:
        recv(0)


@pytest.mark.parametrize(
    "array", [np.ones(100, np.float32), np.ones((3, 5), np.int32), np.ones(7, np.uint8), np.ones(0, np.int32)]
)
def test_both_ends_give_the_size_of_an_arrays_items(profiled, array):
    document = profiled(pass_on, array)
    assert pairs(document, "sent") == pairs(document, "received") == {(2, 13): array.nbytes}
    (sending,), (receiving,) = (document["cores"][core]["messages"] for core in (2, 13))
    assert sending["start"] < receiving["received"][0][2] < sending["end"]


@pytest.mark.parametrize("value, size", [(1.5, 4), (None, 0), ([[1, 2], [3]], 2 * 4 + 3 * 4)])
def test_other_values_have_the_size_that_they_take_in_a_core(profiled, value, size):
    assert pairs(profiled(pass_on, value), "received") == {(2, 13): size}


@pytest.mark.parametrize("chaos", [None, 3])
def test_all_that_is_sent_is_received_in_collectives_too(profiled, chaos):
    @offload(target=[0, 1, 2, 7, 9])
    def together():
        return reduce(bcast(np.ones(50, np.float32), 3), "sum"), reduce(1, "max")

    with epy.Device("sim", chaos=chaos):
        for document in (profiled(together), profiled(everything.on([0, 1, 6, 7]), 3)):
            assert pairs(document, "sent") == pairs(document, "received") != {}
            for core in document["cores"]:
                assert sum(wait["cycles"] for wait in core["waits"]) == core["waiting"]
                assert all(wait["waited_for"] for wait in core["waits"])


def test_a_collective_counts_the_items_that_cross(profiled):
    @offload(target=[0, 1])
    def halves(x):
        reduce(x, "sum"), bcast(x[:10], 0), epy.allgather(x[:3])

    document = profiled(halves, np.ones(1000, np.float32))
    assert [(call["name"], call["sent"]) for call in document["cores"][0]["messages"]] == [
        ("reduce", [[1, 4000]]),
        ("bcast", [[1, 40]]),
        ("allgather", [[1, 12]]),
    ]
    assert pairs(document, "received") == {(0, 1): 4052, (1, 0): 4012}


def test_joining_loses_no_bytes(profiled, monkeypatch):
    monkeypatch.setattr(tally, "MOST_EXCHANGES", 20)
    document = profiled(ring.on([0, 1]), 2500)
    assert max(call["count"] for call in document["cores"][0]["messages"]) > 1
    assert pairs(document, "sent") == pairs(document, "received") == {(0, 1): 10**6, (1, 0): 10**6}


def test_a_wait_names_the_core_and_the_line_that_it_was_for(saved):
    @offload(target=[3, 8, 12])
    def late(n):
        if coreid() == 0:
            return recv(2)
        total = 0
        for i in range(n * coreid()):
            total ^= i
        if coreid() == 2:
            send(total, 0)

    with epy.profile() as profile:
        late(50_000)
    core = saved(profile)["cores"][3]
    waiting, sending = (
        f"test_communication.py:{line_with(profile, call).lineno}" for call in ("recv(", "send(")
    )
    cause = {"core": 12, "place": sending}
    assert core["waits"] == [{"place": waiting, "waited_for": cause, "cycles": profile.waiting[3]}]
    assert core["messages"][0]["waited_for"] == cause
    assert f"core 12 at {sending}" in str(profile)


def test_a_collective_waits_for_the_latest_core_and_not_for_a_partner(profiled):
    cores = profiled(uneven.on([0, 1, 2, 3]), 100_000)["cores"]
    assert cores[0]["messages"][0]["waited_for"]["core"] == 3  # whose partners are 1 and 2


def test_a_deadlock_waits_for_nobody(saved):
    @offload(target=[0, 1])
    def stuck():
        sync()
        recv(1 - coreid())

    with epy.profile() as profile, pytest.raises(epy.DeadlockError):
        stuck()
    assert saved(profile)["cores"][0]["waits"][0]["waited_for"] is None


def test_the_critical_path_follows_a_relay(profiled):
    @offload(target=[0, 1, 2, 3])
    def relay(n):
        rank, total = coreid(), 0
        if rank in (0, 2):
            total = recv(3 if rank == 0 else 0)
        for i in range(n if rank != 1 else n // 2):
            total ^= i
        if rank in (3, 0):
            send(total, 0 if rank == 3 else 2)

    document = profiled(relay, 200_000)
    cores, (path,) = document["cores"], document["critical_paths"]
    stretches = [(part["start"], core["core"]) for core in cores for part in core["critical_path"]]
    assert list(dict.fromkeys(core for _, core in sorted(stretches))) == [3, 0, 2]
    assert path["arithmetic"] == pytest.approx(sum(cores[core]["computing"] for core in (3, 0, 2)), rel=0.01)
    assert sum(cycles for kind, cycles in path.items() if kind != "name") == document["duration"]
    assert path["host"] == path["dram"] == 0


def test_summing_up_a_long_path_on_the_way_changes_nothing(profiled, monkeypatch):
    @offload(target=[0, 1, 5])
    def relay(laps):
        """Only the core that has the baton works, so the path must follow that."""
        rank, baton = coreid(), 0
        for lap in range(laps):
            baton = recv((rank - 1) % 3) if rank or lap else baton
            for i in range(500):
                baton ^= i
            if rank < 2 or lap < laps - 1:
                send(baton, (rank + 1) % 3)

    def run():
        with epy.Device("sim"):
            return profiled(relay, 100)

    whole = run()
    monkeypatch.setattr(path_recording, "_MOST_HOPS", 5)
    monkeypatch.setattr(path_recording, "_RECENT_HOPS", 2)
    assert run() == whole and sum(len(core["critical_path"]) for core in whole["cores"]) > 20


def test_a_message_that_came_early_is_not_on_the_critical_path(profiled):
    @offload(target=[0, 1])
    def early(n):
        total = 0
        for i in range(n * coreid()):
            total ^= i
        return epy.sendrecv(total, 1 - coreid())

    assert profiled(early, 200_000)["critical_paths"][0]["messages"] < 1000


def test_the_sentence_names_what_limited_the_kernel(profiled):
    def said(kernel, *arguments):
        kernel(*arguments)  # which leaves its code on the cores
        sentence = profiled(kernel, *arguments)["limit"]
        return sentence.split(", at ")[0], sentence.split("; ")[1]

    # One core has half of the other's work.
    assert said(uneven.on([0, 1]), 500_000) == (
        "uneven was limited by arithmetic",
        "its cores did arithmetic for 75% of the time.",
    )
    assert said(ring.on([0, 1]), 100)[0] == "ring was limited by messages"

    @offload
    def length(values):
        return len(values)

    what, how_near = said(length, np.ones(4000, np.float32))
    assert what == "length was limited by the link to DRAM"
    assert how_near.startswith("the link was busy for ") and int(how_near.split()[5].rstrip("%")) > 80


def test_a_message_loads_the_links_along_its_row_and_then_its_column(profiled):
    pieces = epy.split(np.ones(2000, np.float32))
    pass_on(pieces)  # so that the cores have no code to pass on either
    core = profiled(pass_on, pieces)["cores"][2]
    loads = {(link["source"], link["target"]): link["bytes"] for link in core["mesh_links"]}
    rows = {link: size for link, size in loads.items() if size > 50}  # the others carry only handshakes
    assert rows == pytest.approx(dict.fromkeys([(2, 1), (1, 5), (5, 9), (9, 13)], 4050), abs=50)


def test_a_long_print_is_no_part_of_the_next_message(profiled):
    @offload(target=[2, 13])
    def announce(rows):
        print(rows)
        epy.sendrecv([rows, rows[:5]], 1 - coreid())

    sent = pairs(profiled(announce, [1.5] * 200), "sent")
    assert sent == dict.fromkeys([(2, 13), (13, 2)], 4 * (2 + 200 + 5))


def test_the_link_to_dram_is_held_for_each_double_word_that_is_read(profiled):
    length = offload(lambda values: len(values), target=0)
    length([1.0])
    small, large = (profiled(length, [1.0] * n)["cores"][0]["dram_link"] for n in (2, 4002))
    assert large["read"] - small["read"] == 16_000 and large["written"] == small["written"]
    assert large["cycles"] - small["cycles"] == 2000 * timing.SLOW_LINK.read
