# The kernels here are in ePython's dialect, whose names linters cannot know.
# ruff: noqa: F821, F841

import subprocess
import sys
import textwrap

import numpy as np
import pytest
from toolchain import ROOT

import epy
import epython
from epython import (
    copy_from_device,
    copy_to_device,
    define_on_device,
    offload,
    offload_multiple,
    offload_single,
    waitAll,
)

pytestmark = pytest.mark.usefixtures("device")


@offload
def echo(x):
    return x


@offload
def where():
    return [coreid(), numcores()]


def test_kernels_see_seventeen_cores_and_give_results_in_order_of_core():
    assert where() == [[core, 17] for core in range(16)]
    assert where(target=[9, 2]) == [[2, 17], [9, 17]]
    assert where(target=5, auto=2) == [[0, 17], [1, 17]]
    assert (epython.coreid(), epython.numcores(), epython.ishost(), epython.isdevice()) == (
        16,
        17,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("sent", "back"),
    [
        (2**32 + 5, 5),
        (0.1, 0.1),
        (1.2e-7, 1.2e-7),
        (True, True),
        (False, False),
        ([7], [7]),
        ((1, 2.5), [1, 2.5]),
        (None, []),
        (np.eye(2), [1.0, 0.0, 0.0, 1.0]),
    ],
)
def test_values_arrive_whole(sent, back):
    assert repr(echo(sent, target=0)) == repr([back])


def test_kernels_share_their_imports_and_call_each_other():
    @offload
    def importer():
        from util import range

        return range(2)

    @offload(target=0)
    def user(n):
        m = array(2, 2)
        m[1][1] = len(range(n)) + 7 / 2 + len(importer())
        return m

    assert user(3) == [[0, 0, 0, 10]]


def test_a_list_of_mixed_types_comes_back_from_either_memory():
    @offload(target=0)
    def mixed(n):
        a = [1] * n
        a[1] = 2.5
        a[2] = true
        return a

    for n in (3, 5000):
        assert repr(mixed(n)) == repr([[1, 2.5, True, *[1] * (n - 3)]])


def test_handles():
    @offload_multiple(cores=3)
    def slow_on_one(n):
        if coreid() == 1:
            recv(16)
        return coreid() + n

    @offload_single
    def negated(n):
        return -n

    first, second = slow_on_one(10), negated(4)
    assert [first.wait_any(), first.wait_any()] in ([{0: 10}, {2: 12}], [{2: 12}, {0: 10}])
    assert (first.test(), first.number_running(), first.number_outstanding(), first.getRunningCoreIds()) == (
        False,
        1,
        1,
        [1],
    )
    assert second.wait() == second.wait() == [-4]
    epython.send(0, 1)
    assert waitAll(first, second) == [[11], [-4]] and first.test()
    later = [echo(n, target=3, async_=True) for n in range(3)]
    assert (
        later[2].wait() == [2]
        and epython.waitForKernelCompletion(3) == 2
        and epython.testKernelCompletion(later[0])
    )


def test_a_launch_on_idle_cores_can_be_found_by_its_cores():
    @offload_multiple(cores=2)
    def doubled():
        return 2 * recv(16)

    echo(1, target=0)
    assert doubled().getRunningCoreIds() == [0, 1]
    epython.send(4, 0)
    assert epython.waitForKernelCompletion(0) == 8 and not epython.testKernelCompletion(1)
    epython.send(5, 1)
    assert epython.waitForKernelCompletion(1) == 10


def test_variables_on_the_device():
    Total = 23
    grid = None
    define_on_device(Total)
    define_on_device(grid)

    @offload
    def change():
        total += coreid()
        grid = array(2, 2)

    @offload(target=1)
    def corner():
        return grid[1][0]

    assert copy_from_device("grid", target=0) == [None]
    assert change() == [[]] * 16
    assert copy_from_device("Total", target=[7, 8]) == [30, 31]
    assert copy_to_device("grid", [1.0, 2.0, 3.5, 4.0], target=[1, 2]) == [[], []]
    assert corner() == [3.5]
    copied = copy_to_device("Total", list(range(9000)), target=4, async_=True)
    assert waitAll(copied, copy_from_device("total", target=4, async_=True)) == [[[]], [list(range(9000))]]
    with pytest.raises(NameError, match="define_on_device"):
        copy_to_device("other", 1)
    with pytest.raises(TypeError, match="a variable by itself"):
        define_on_device([1])


def test_messages_with_the_host_and_between_launches():
    @offload(async_=True)
    def pass_on(source, target):
        send(recv(source, 2), target, 2)
        return sendrecv(coreid(), 16)

    handles = [pass_on(16, 5, target=0), pass_on(0, 16, target=5)]
    assert not epython.probe(5)
    epython.send([1.5, True], 0)
    assert epython.recv(5, 2) == [1.5, True]
    assert [epython.sendrecv(-core, core) for core in (0, 5)] == [0, 5]
    assert waitAll(*handles) == [[0], [-5]]


def test_sync_waits_for_the_host_and_reduce_does_not():
    @offload(async_=True)
    def together():
        total = reduce(bcast(none, 16), "sum")
        sync()
        return total

    handle = together()
    assert epython.bcast(2, 16) == 2 and not handle.test()
    epython.sync()
    assert handle.wait() == [32] * 16


def test_every_failure_is_an_exception_and_the_device_works_afterwards():
    @offload(target=2)
    def divide(n):
        send(1 / n, 16)

    @offload
    def wait_for(pid):
        nonblocking_send(1, 9)
        return recv(pid)

    @offload
    def unknown():
        return pytest

    with pytest.raises(ZeroDivisionError) as raised:
        divide(0)
    assert (raised.value.core, raised.value.filename) == (2, __file__)
    with pytest.raises(epy.DeadlockError, match="no kernel is running"):
        epython.recv(2)
    divide(0, async_=True)
    with pytest.raises(ZeroDivisionError):
        epython.recv(2)
    with pytest.raises(epy.DeadlockError, match="no kernel is running"):
        epython.recv(2)
    for pid in (16, 9):
        with pytest.raises(epy.DeadlockError, match=rf"core 0, waiting in recv\(\) for core {pid}"):
            wait_for(pid, target=0)
    with pytest.raises(epy.CompileError, match="'pytest' is not defined"):
        unknown()
    with pytest.raises(TypeError, match="argument 1 holds a list"):
        echo([[1]])

    @offload(target=9)
    def has_mail():
        return probe(0)

    assert has_mail() == [False]


def run_script(tmp_path, text, *arguments):
    (tmp_path / "script.py").write_text(textwrap.dedent(text))
    return subprocess.run(
        [sys.executable, "-m", "epython", "script.py", *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )


def test_a_python_2_script_runs_with_its_line_numbers(tmp_path):
    ran = run_script(
        tmp_path,
        """\
        import sys
        from epython import offload

        @offload(async=True, target=[1])
        def half(n):
          /* not
        Python */
          if !n is none: print "half of "+n^1
          return n/2

        print half(7).wait(), half(-7, async=False)
        n = 7
        n /= 2
        print -7 / 2, 7 / 2.0, n, 0.1 + 0.2, "x" + str(1 / 3.0), 10L, 1 <> 2,
        print range(2) + zip("a", xrange(1)) + map(str, [1]), sys.argv[1:]
        try:
        \traise ValueError, "old"
        except ValueError, error:
                print >>sys.stderr, error
        [][0]
        """,
        "word",
    )
    assert ran.stdout.splitlines() == [
        "[device 1] half of 7",
        "[device 1] half of -7",
        "[3] [-3]",
        "-4 3.5 3 0.3 x0.333333333333 10 True [0, 1, ('a', 0), '1'] ['word']",
    ]
    assert (
        ran.returncode == 1 and ran.stderr.startswith("old\n") and 'File "script.py", line 20' in ran.stderr
    )


def test_a_script_waits_for_its_threads_and_kernels_and_reports_what_it_never_met(tmp_path):
    ran = run_script(
        tmp_path,
        '''\
        import sys, threading, time
        from epython import *

        @offload(target=0)
        def listen():
          print "/*"  # /*
          return recv(16)
          /* the end
          */
        """
        @offload
        def unused():
          """
        def later():
          time.sleep(1)
          send(round(2.5), 0)
        thread = threading.Thread(target=later)
        thread.daemon = True
        thread.start()
        print listen(), sys.maxint > 0, time.clock() > 0
        listen(async=True)
        ''',
    )
    assert ran.stdout.splitlines() == ["[device 0] /*", "[3.0] True True", "[device 0] /*"]
    assert ran.returncode == 1 and "never waited for: DeadlockError" in ran.stderr


def test_a_syntax_error_in_a_host_script_has_its_line(tmp_path):
    ran = run_script(tmp_path, "import epython\n\nprint 1 +\n")
    assert ran.returncode == 1 and '"script.py", line 3' in ran.stderr and "Traceback" not in ran.stderr


@pytest.mark.slow
def test_the_sweep_stays_right_across_the_point_where_it_spills():
    command = [
        sys.executable,
        "-m",
        "epython",
        ROOT / "examples/epython/growing_patterns.py",
        "20",
        "400",
        "280",
    ]
    assert subprocess.run(command, capture_output=True, text=True).stdout.splitlines() == [
        f"n = {n}: all 256 patterns are right" for n in (20, 300)
    ]


def test_closing_ends_a_kernel_that_waits_for_the_script(device):
    @offload(async_=True, target=0)
    def listen():
        return recv(16)

    handle = listen()
    device.close()
    with pytest.raises(epy.DeadlockError):
        handle.wait()
