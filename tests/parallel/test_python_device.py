"""Where a test takes `device`, the chip is the reference: both must pass."""

import math
import random
import re
import traceback
import types
from random import seed

import numpy as np
import pytest
from oracle import assert_same

import epy
from epy import coreid, offload, reduce
from epy.cli import main

row = ["the host's own"]
SCALE = 3


@pytest.fixture
def python():
    with epy.Device("python") as opened:
        yield opened


def row_total():
    return sum(row)


def test_a_resident_variable_hides_the_hosts_and_leaves_it_alone(device):
    @offload
    def replace():
        global row
        row = [coreid(), row_total()]
        row.append(row_total())

    before = dict(globals())
    epy.define_on_device("row", [10, 20])
    replace.on([0, 1])()
    assert epy.copy_from_device("row", [0, 1, 2]) == [[0, 30, 30], [1, 30, 31], [10, 20]]
    assert globals() == before and row == ["the host's own"]


def test_every_way_to_a_resident_variable_sees_an_assignment(device):
    handle = epy.define_on_device("row", [0])
    settings = types.SimpleNamespace(inner=types.SimpleNamespace(data=handle))

    def assign():
        global row
        row = [5]

    @offload
    def ways(given):
        assign()
        return given, row_total(), handle[0], settings.inner.data[0]

    assert ways.on(0)(handle) == [([0], 5, 5, 5)]


def test_a_local_does_not_catch_the_global_of_a_function_inside(device):
    @offload
    def both():
        row = 1

        def assign():
            global row
            row = 2
            return [row + k for k in (0,)], (lambda row: row)(3)

        return assign(), row

    epy.define_on_device("row")
    assert both.on(0)() == [(([2], 3), 1)]
    assert epy.copy_from_device("row", 0) == [2]


def test_a_deleted_variable_is_gone_until_it_is_assigned(device):
    @offload
    def delete():
        global row
        del row

    epy.define_on_device("row", [1])
    delete.on(1)()
    for use in (offload(row_total), lambda: epy.copy_from_device("row"), delete):
        with pytest.raises(NameError, match="row") as raised:
            use()
        assert raised.value.core == 1
    epy.copy_to_device("row", epy.split([4, 5]), [0, 1])
    assert offload(row_total).on([0, 1])() == [4, 5]


def test_a_freed_variable_is_unknown(device):
    handle = epy.define_on_device("gone", [0.0] * 100)
    assert 400 < device.memory(0).variables["gone"] < 500
    epy.free_on_device(handle)
    assert device.memory(0).used == 0
    with pytest.raises(NameError, match="define_on_device"):
        offload(lambda: handle)()


def test_each_core_has_its_own_copy_of_the_hosts_data(device):
    captured, given = [0], np.zeros(1, np.int32)
    module = types.ModuleType("module")
    module.table = [0]

    def helper(default=[0]):  # noqa: B006
        default[0] += 1
        return default[0]

    @offload
    def change(given, same):
        captured[0] += 1
        given[0] += 1
        module.table[0] += 1
        epy.sync()
        return captured[0], given[0], module.table[0], helper(), same is captured

    for n in (1, 2):
        assert_same(change.on([0, 1])(given, captured), [(n, n, n, n, True)] * 2)
    assert captured == list(given) == module.table == [2] and helper() == 3


def test_narrow_types_widen(device):
    doubled = offload(lambda items, unsigned, flag: (items[0] * 2, unsigned + 1, flag)).on(0)
    given = np.array([100], np.int8), np.uint16(65535), re.IGNORECASE
    assert_same(doubled(*given), [(200, 65536, 2)])


def test_results_are_copies(device):
    kept = epy.define_on_device("kept", [1])
    offload(lambda: kept).on(0)()[0].append(2)
    epy.copy_from_device(kept, 0)[0].append(3)
    assert epy.copy_from_device(kept, 0) == [[1]]


def test_a_kernel_that_is_called_runs_in_place(device):
    @offload(target=9)
    def inner(n, *, factor=SCALE):
        return coreid() * factor if n == 0 else inner(n - 1)

    @offload
    def outer(function, /, *, x):
        return inner(2), function(x), abs(-x)

    assert outer.on([4, 5])(math.sqrt, x=4.0) == [(0, 2.0, 4.0), (3, 2.0, 4.0)]
    assert outer.on([4, 5])(inner, x=1) == [(0, 0, 1), (3, 3, 1)]


def test_wrapping_is_the_same_as_in_numpy(device):
    def step(state):
        return state * 1103515245 + 12345

    @offload(overflow="wrap")
    def scramble(n):
        state, mixed, items = 1, [0x9E3779B9], [1]
        for _ in range(n):
            state = step(state)
            mixed[0] *= 31
            mixed[0] ^= state >> 3
        items *= 2
        return state, mixed[0], items

    state, mixed = np.array([1], np.int32), np.array([0x9E3779B9]).astype(np.int32)
    for _ in range(20):
        state = step(state)
        mixed = mixed * 31 ^ state >> 3
    assert scramble.on(0)(20) == [(state[0], mixed[0], [1, 1])]


def test_each_core_has_its_own_random_numbers(device):
    @offload
    def draw(start):
        import random as inside

        if start is not None:
            seed(start)
        return random.random(), inside.randrange(10**9)

    hosts = random.getstate()
    first, second, seeded = draw(None), draw(None), draw(1)
    assert len({*first, *second, *seeded, *draw(2)}) == 64
    assert draw(1) == seeded and draw.on([8, 9])(1) == seeded[:2]
    assert random.getstate() == hosts


def test_an_error_has_its_core_and_line(device):
    def helper(items):
        return items[coreid()]

    with pytest.raises(IndexError, match=r"(?s)On core 7:.*in <lambda>.*return items") as raised:
        offload(lambda: helper([1])).on([3, 7])()
    error = raised.value
    assert isinstance(error, epy.DeviceError)
    assert (error.core, error.filename, error.lineno) == (7, __file__, helper.__code__.co_firstlineno + 1)


def test_what_a_chip_refuses_is_refused(device):
    with pytest.raises(epy.CompileError, match="eval"):
        offload(lambda: eval("1"))()
    with pytest.raises(TypeError, match="argument 'x' is a slice"):
        offload(lambda x: x)(slice(1))
    with pytest.raises(TypeError, match="the value for 'x' is a slice"):
        epy.define_on_device("x", slice(1))
    with pytest.raises(TypeError, match="a function cannot leave"):
        offload(lambda: row_total if coreid() > 99 else math.sqrt)()


def test_a_whole_program_runs(device_name, tmp_path, capsys):
    program = tmp_path / "program.py"
    program.write_text(
        "from epy import *\nfrom random import *\n"
        "def bump():\n    global count\n    count += coreid()\n"
        "count = 1\nbump()\nseed(1)\nx = random()\n"
        "total, differ = reduce(count, 'sum'), reduce(x, 'min') < reduce(x, 'max')\n"
        "if __name__ == '__main__' and coreid() == 0:\n    print(total, differ)\n"
        "if coreid() == 1:\n    recv(0)\n"
    )
    assert main(["run", str(program), "--device", device_name, "--target", "1,2,3"]) == 1
    output, errors = capsys.readouterr()
    assert output == "6 True\n"
    assert "core 2, waiting in recv() for core 1, which has returned" in errors and "line 14" in errors


def test_there_are_no_limits_of_width_or_memory(python):
    kept = epy.define_on_device("kept", list(range(20_000)))

    @offload
    def large():
        kept.append(2**100)
        return reduce(sum(kept), "sum"), 0.1 + 0.2, len([0] * 1_000_000)

    assert large.on([0, 1])() == [(2 * (sum(range(20_000)) + 2**100), 0.1 + 0.2, 1_000_000)] * 2
    assert python.memory(0).free == 0 and python.memory(0).used > 80_000


def test_a_traceback_ends_in_the_kernels_own_frame(python):
    @offload
    def fails(x):
        doubled = 2 * x
        return doubled // 0

    with pytest.raises(ZeroDivisionError) as raised:
        fails(21)
    *_, (frame, _) = traceback.walk_tb(raised.value.__traceback__)
    assert frame.f_locals["doubled"] == 42


DEBUGGED = """
    import epy

    epy.define_on_device("kept", epy.split(list(range(100, 116))))

    @epy.offload(target=[0, 1])
    def kernel(x):
        y = x + epy.coreid()
        breakpoint()
        z = y * 2
        return epy.reduce(z, "sum")

    print("result", kernel(10))
"""


def test_the_debugger_stops_in_each_core_in_turn(start_script):
    script = DEBUGGED.replace("y * 2", "y * 2 + len(kept) - 1")
    commands = "p 'first', y, kept\nuntil 11\np 'then', z\nc\np 'second', epy.coreid(), kept\n!y = 0\nc\n"
    output, errors = start_script(script, "python").communicate(commands, timeout=60)
    for expected in ("('first', 10, [100])", "-> return epy.reduce", "('then', 20)", "('second', 1, [101])"):
        assert expected in output
    assert "result [20, 20]" in output and not errors


def test_quitting_the_debugger_ends_the_launch(start_script):
    process = start_script(DEBUGGED, "python")
    output, errors = process.communicate("q\n", timeout=60)
    assert output.count("(Pdb)") == 1 and "result" not in output and process.returncode == 1, errors


def test_a_core_passes_over_a_breakpoint(simulator):
    assert offload(lambda: breakpoint() or 5).on(0)() == [5]
