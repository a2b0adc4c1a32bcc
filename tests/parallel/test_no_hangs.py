"""Every way in which a wait ends. After each, the device must work as before."""

import inspect
import itertools
import re
import signal

import pytest

import epy
from epy import bcast, coreid, numcores, offload, probe, recv, reduce, send, sendrecv, sync

LONG_ENOUGH = 60  # seconds; only a failing test waits this long


@offload
def everything():
    right, left = (coreid() + 1) % numcores(), (coreid() - 1) % numcores()
    is_quiet = not any(probe(peer) for peer in range(numcores()))
    sync()
    return is_quiet, sendrecv([coreid()], right, source=left), reduce(1, "sum"), bcast([coreid()], 3)


@pytest.fixture
def survivor(device):
    kept = epy.define_on_device("kept", [1.5, 2.5])
    yield device
    assert everything() == [(True, [(rank - 1) % 16], 16, [3]) for rank in range(16)]
    assert epy.copy_from_device(kept) == [[1.5, 2.5]] * 16


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if text in line)


def report(error):
    """Each entry's cores and what they were doing, with its line."""
    return {what: int(line) for what, line in re.findall(r'  (core.*?): File ".*", line (\d+)', str(error))}


def in_sync():
    sync()


def in_recv():
    recv(5)


def in_send():
    send([1, 2], 5)


def in_sendrecv():
    sendrecv(1, 5)


def in_bcast():
    bcast([1], 5)


def in_reduce():
    reduce(1, "sum")


def in_array_reduce():
    reduce([1], "sum")


def in_a_loop():
    while not probe(5):
        pass


WAITS = [in_sync, in_recv, in_send, in_sendrecv, in_bcast, in_reduce, in_array_reduce]


@pytest.mark.parametrize("waiting", [*WAITS, in_a_loop])
def test_one_fault_releases_the_cores_that_wait(survivor, waiting):
    @offload
    def fails_on_one(items):
        if coreid() == 5:
            return items[coreid()]
        waiting()

    with pytest.raises(IndexError) as raised:
        fails_on_one.on(range(2, 16))([1])
    assert isinstance(raised.value, epy.DeviceError)
    assert (raised.value.core, raised.value.lineno) == (7, line_of(fails_on_one, "items[coreid()]"))


def test_a_fault_stops_cores_that_would_never_end(survivor):
    @offload
    def fails_on_the_last():
        while coreid() < 3:
            pass
        raise ValueError("no")

    with pytest.raises(ValueError, match="no") as raised:
        fails_on_the_last.on(range(4))()
    assert raised.value.core == 3


def test_a_fault_amid_heavy_traffic(survivor):
    @offload
    def traffic(last_step):
        for step in range(1000):
            sendrecv([step] * 200, (coreid() + 1) % numcores(), source=(coreid() - 1) % numcores())
            assert coreid() != 9 or step < last_step

    for last_step in range(4):
        with pytest.raises(AssertionError) as raised:
            traffic(last_step)
        assert raised.value.core == 9


def test_when_all_fail_the_first_is_reported(survivor):
    with pytest.raises(ZeroDivisionError) as raised:
        offload(lambda: 1 // reduce(0, "sum")).on(range(3, 14))()
    assert raised.value.core == 3


@pytest.mark.parametrize("waiting", WAITS)
def test_waiting_for_a_core_that_has_returned(survivor, waiting):
    @offload
    def one_leaves():
        if coreid() != 5:
            waiting()

    with pytest.raises(epy.DeadlockError) as raised:
        one_leaves.on(range(1, 9))()
    call, line = waiting.__name__.rpartition("_")[2], waiting.__code__.co_firstlineno + 1
    assert report(raised.value) == {
        f"cores 1-5, 7, 8, waiting in {call}() for core 6, which has returned": line
    }
    assert (raised.value.core, raised.value.filename, raised.value.lineno) == (1, __file__, line)


def test_a_core_that_has_returned_is_named_even_if_others_are_missing_too(survivor):
    with pytest.raises(epy.DeadlockError, match=r"(?s)sync\(\) for cores 0, 2.*core 2 has returned$"):
        offload(lambda: recv(1) if coreid() == 0 else coreid() == 1 and sync()).on(range(3))()


def test_sends_wait_for_the_receiver(survivor):
    @offload
    def both_send_first():
        send(1, 1 - coreid())
        return recv(1 - coreid())

    with pytest.raises(epy.DeadlockError) as raised:
        both_send_first.on([4, 9])()
    line = line_of(both_send_first, "send(1")
    assert report(raised.value) == {
        "core 4, waiting in send() for core 9": line,
        "core 9, waiting in send() for core 4": line,
    }


def test_a_core_that_waits_for_itself(survivor):
    with pytest.raises(epy.DeadlockError, match=r"core 2, waiting in recv\(\) for core 2"):
        offload(lambda: recv(0)).on(2)()


def test_a_cycle_is_found_while_other_cores_run(survivor):
    @offload
    def ring():
        while coreid() == 3:
            pass
        recv((coreid() + 1) % 3)

    with pytest.raises(epy.DeadlockError) as raised:
        ring.on(range(4))()
    cycle = [f"core {core}, waiting in recv() for core {(core + 1) % 3}" for core in range(3)]
    assert list(report(raised.value)) == [*cycle, "core 3, still running"]


def test_a_deadlock_is_found_in_a_millisecond_of_chip_time(simulator):
    with epy.profile() as counted, pytest.raises(epy.DeadlockError):
        offload(lambda: recv((coreid() + 1) % numcores()))()
    assert 0 < counted.seconds < 0.001


def test_a_long_wait_is_no_deadlock(survivor):
    @offload
    def slow_first():
        if coreid() == 0:
            for _ in range(200_000):
                pass
        else:
            recv(coreid() - 1)
        if coreid() < 15:
            send(None, coreid() + 1)
        return reduce(1, "sum")

    assert slow_first() == [16] * 16


@pytest.mark.parametrize("count", [2, 7, 16])
@pytest.mark.parametrize("other", [in_bcast, in_reduce, in_array_reduce])
def test_different_collectives_never_meet(survivor, count, other):
    @offload
    def disagree():
        if coreid() == 0:
            sync()
        elif numcores() > 5:
            other()
        else:
            reduce(1, "max")

    with pytest.raises(epy.DeadlockError) as raised:
        disagree.on(range(count))()
    rest = "core 1" if count == 2 else f"cores 1-{count - 1}"
    call = "bcast" if other is in_bcast and count > 5 else "reduce"
    assert list(report(raised.value)) == [
        f"core 0, waiting in sync() for {rest}",
        f"{rest}, waiting in {call}() for core 0",
    ]


@pytest.mark.parametrize(
    "function, about",
    [
        (lambda: bcast(1, coreid() // 4), "the source"),
        (lambda: reduce(1, "sum" if coreid() else "max"), "the operator"),
        (lambda: reduce([1], "sum" if coreid() else "max"), "the operator"),
        (lambda: reduce(1 if coreid() else [1], "sum"), "a number, a list"),
    ],
)
def test_collectives_with_different_arguments_never_meet(survivor, function, about):
    with pytest.raises(epy.DeadlockError, match=f"cores 0-4, waiting in .* disagree on .*{about}"):
        offload(function).on(range(5))()


def test_a_deadlock_leaves_other_launches_alone(survivor):
    @offload
    def patient():
        return sum(reduce(1, "sum") for _ in range(2000))

    running = patient.on([2, 3]).submit()
    with pytest.raises(epy.DeadlockError):
        offload(lambda: recv(1 - coreid())).on([0, 1])()
    assert running.result() == [4000] * 2


def test_a_timeout_says_where_each_core_was_and_keeps_resident_data(survivor):
    progress = epy.define_on_device("progress", [0])

    def spin():
        while True: pass  # fmt: skip  # noqa: E701

    @offload(timeout=0.2)
    def endless():
        global progress
        progress = [coreid(), 7]
        if coreid() < 2:
            spin()
        if coreid() == 2:
            recv(0)

    with pytest.raises(TimeoutError, match=r"after 0\.2 s") as raised:
        endless.on(range(4))()
    assert report(raised.value) == {"cores 0, 1": line_of(spin, "while"), "core 2": line_of(endless, "recv")}
    assert epy.copy_from_device(progress, range(5)) == [[0, 7], [1, 7], [2, 7], [3, 7], [0]]


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def chatter():
    while True:
        print("again")


def conversation():
    while True:
        reduce(sendrecv([1.0] * 50, 1 - coreid()), "max")


@pytest.mark.parametrize(
    "function",
    [chatter, conversation, lambda: fibonacci(45), lambda: any(i < j for i in range(10**9) for j in (0, -1))],
)
def test_a_timeout_stops_any_kind_of_work(survivor, function):
    with pytest.raises(TimeoutError, match="still running after"):
        offload(function, timeout=0.05).on([0, 1])()


def test_time_in_the_queue_does_not_count(survivor):
    first = offload(lambda: fibonacci(45)).on(0, timeout=0.6).submit()
    assert offload(lambda: fibonacci(13)).on(0, timeout=0.5)() == [233]
    assert isinstance(first.exception(), TimeoutError)


@pytest.mark.parametrize(
    "options, error",
    [
        ({"target": 16}, ValueError), ({"target": -1}, ValueError), ({"target": []}, ValueError),
        ({"target": [1, 1]}, ValueError), ({"target": "3"}, TypeError), ({"target": 1.0}, TypeError),
        ({"target": True}, TypeError), ({"auto": 0}, ValueError), ({"auto": 17}, ValueError),
        ({"auto": 2.0}, TypeError), ({"auto": 2, "target": 1}, ValueError), ({"timeout": 0}, ValueError),
        ({"timeout": float("nan")}, ValueError),
    ],
    ids=str,
)  # fmt: skip
def test_a_bad_placement_is_refused_at_once(options, error):
    with pytest.raises(error):
        everything.on(**options)


def test_a_closed_device_refuses_work(device):
    epy.define_on_device("x", 1)
    device.close()
    for use in (everything, everything.submit, lambda: epy.copy_from_device("x"), lambda: device.memory(0)):
        with pytest.raises(epy.DeviceError, match="closed"):
            use()


ENDLESS = """
    import os, signal, sys, epy

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a test run in the background inherits none
    epy.define_on_device("kept", [1, 2])

    @epy.offload(target=[0, 1])
    def endless():
        kept[0] = 5
        if epy.coreid() == 1:
            epy.send(None, 0)
            epy.recv(0)
        epy.recv(1)
        for _ in range(100_000): pass
        print("started")
        while True: pass
"""


def test_ctrl_c_stops_the_kernel_and_the_program_can_go_on(start_script, device_name):
    script = """
    try:
        endless()
    except KeyboardInterrupt as interrupt:
        print(interrupt)
    print(epy.copy_from_device("kept", [0, 2]), flush=True)
    endless()
    """
    process = start_script(ENDLESS + script, device_name)
    lines = []
    for _ in range(2):
        lines += itertools.takewhile(lambda line: line != "started\n", process.stdout)
        process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=LONG_ENOUGH)[1]
    for text in ("".join(lines), errors):
        assert report(text)["core 1"] == 12 and report(text)["core 0"] in (15, 16)
    assert lines[-1] == "[[5, 2], [1, 2]]\n"
    assert process.returncode == -signal.SIGINT


def test_a_forked_child_gets_its_own_device_and_both_exit(start_script, device_name):
    script = """
    with epy.Device() as device:
        epy.define_on_device("kept", [1, 2])
        future = endless.on(timeout=0.5).submit()
        if os.fork() == 0:
            for use in (future.result, endless.on(device=device)):
                try:
                    use()
                except epy.DeviceError as error:
                    print("parent process" in str(error), file=sys.stderr)
            name = "python" if device.name == "python" else "sim"
            print(epy.offload("def own(): return 7", target=0, device=name)(), file=sys.stderr)
            sys.exit(3)
        print(os.waitstatus_to_exitcode(os.wait()[1]), type(future.exception()).__name__, file=sys.stderr)
    """
    process = start_script(ENDLESS.replace("epy.define_on_device", "") + script, device_name, ["-Wignore"])
    assert process.communicate(timeout=LONG_ENOUGH)[1].split() == ["True", "True", "[7]", "3", "TimeoutError"]
    assert process.returncode == 0
