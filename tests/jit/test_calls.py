"""A function under `@epy.jit` is called as the plain one is, and works with the rest of epy."""

import pickle
from concurrent.futures import CancelledError

import numpy as np
import pytest
from jit.plainly import check, floats

import epy
from epy import cli


def scale(a, factor=2.0):
    a *= factor
    return a


def test_an_argument_that_is_returned_is_the_callers_own(reused_device, python_device):
    for device in (reused_device, python_device):
        a = np.arange(700.0)
        assert epy.jit(scale, device=device)(a, factor=3.0) is a
        np.testing.assert_array_equal(a, np.arange(700.0) * 3)


def test_the_python_device_runs_it_once(python_device):
    def noisy(a):
        print("once")
        for i in epy.prange(len(a)):
            a[i] += 1
        return a.sum()

    assert not check(python_device, noisy, floats(20))


def test_submit(reused_device):
    a, b = floats(2, 700)
    expected = 2 * a, 2 * b
    futures = [epy.jit(scale, device=reused_device).submit(own) for own in (a, b)]
    np.testing.assert_array_equal([future.result() for future in futures], expected)


def endless(a):
    while True:
        a += 1


def test_a_timeout_and_a_stop_leave_the_device_usable(reused_device):
    a = floats(3000)
    with pytest.raises(TimeoutError):
        epy.jit(endless, device=reused_device, timeout=0.2)(a)
    future = epy.jit(endless, device=reused_device).submit(a)
    future.stop()
    with pytest.raises(CancelledError):
        future.result()
    np.testing.assert_array_equal(a, floats(3000))
    assert not check(reused_device, scale, a)


@pytest.mark.slow
def test_a_timeout_may_come_at_any_step_of_a_task(reused_device):
    for attempt in range(100):
        with pytest.raises(TimeoutError):
            epy.jit(endless, device=reused_device, timeout=0.01 + attempt / 5000)(floats(3000))


def test_a_shared_array_is_worked_on_where_it_lies(device):
    table, doubling = epy.shared(floats(2001)), epy.jit(lambda a: scale(a).max())
    assert [doubling(table), doubling(table)] == [2 * floats(2001).max(), 4 * floats(2001).max()]
    np.testing.assert_array_equal(table, 4 * floats(2001))


def test_resident_variables_outlast_it(device):
    kept = epy.define_on_device("kept", epy.split(np.arange(1600)))
    assert not check(device, lambda a: [scale(a).sum() for _ in range(3)], floats(9000))
    np.testing.assert_array_equal(np.concatenate(epy.copy_from_device(kept)), np.arange(1600))


def test_a_new_size_compiles_nothing(reused_device):
    jitted = epy.jit(scale, device=reused_device)
    for size in (3, 300, 3000):
        np.testing.assert_array_equal(jitted(floats(size)), 2 * floats(size))
    assert jitted._spec.code.compilations == 1


def test_data_beyond_the_dram_is_refused_with_the_sizes(reused_device):
    with pytest.raises(MemoryError, match=r"40,000,000 bytes.* \d\d,\d{3},\d{3}"):
        epy.jit(scale, device=reused_device)(np.ones(10_000_000, np.float32))


@pytest.mark.parametrize("function", [lambda: epy.coreid(), lambda: epy.reduce(1, "sum")])
def test_it_has_no_cores_or_messages(reused_device, function):
    with pytest.raises(epy.CompileError, match="use @offload"):
        epy.jit(function, device=reused_device)()


def test_a_pickle_keeps_the_kind_of_each_function(device):
    inner = epy.offload(scale)
    outer = pickle.loads(pickle.dumps(epy.jit(lambda a: inner(a).max(), target=range(4))))
    assert isinstance(outer, epy.JitFunction) and outer(floats(900)) == 2 * floats(900).max()
    assert isinstance(outer.py_func.__globals__["inner"], epy.Kernel)


def test_results_are_the_same_under_every_chaos_seed():
    @epy.jit
    def total(a):
        for _ in range(3):
            a[1:] += a[:-1] * 0.1
        return (a * a).sum()

    found = set()
    for seed in (None, 1, 2):
        with epy.Device("sim", chaos=seed):
            found.add(total(floats(3001)))
    assert len(found) == 1


def test_explain_says_where_arrays_live_and_who_runs_each_line(reused_device):
    def step(big, small):
        for _ in range(9):
            big[1:] += small[0]
        big[0] = 1

    lines = epy.jit(step, device=reused_device).explain(floats(6000), floats(4)).splitlines()
    first = step.__code__.co_firstlineno
    assert "big: 6000 float32, 24,000 bytes, in DRAM" in lines[2] and "in the first core" in lines[3]
    assert any(
        "all cores" in line for line in lines[lines.index(f"  {first + 2}: big[1:] += small[0]") :][:3]
    )
    assert "one core" in lines[lines.index(f"  {first + 3}: big[0] = 1") + 1]


def test_a_profile_has_the_plan_and_what_each_line_moved():
    with epy.Device("sim"), epy.profile() as profile:
        epy.jit(scale)(a := floats(4000))
    line = next(line for line in profile.lines if "a *= factor" in line.text)
    assert sum(line.dram_bytes) == pytest.approx(2 * a.nbytes, rel=0.05)
    assert all(line.cycles)
    assert "a: 4000 float32" in str(profile) and f"{sum(line.dram_bytes):,}" in str(profile)


def test_epy_dis_takes_a_script_that_has_only_jit_functions(tmp_path, capsys):
    (script := tmp_path / "script.py").write_text("import epy\n@epy.jit\ndef f(n):\n    return n + 1\nf(1)\n")
    assert cli.main(["dis", str(script)]) == 0 and "add_int" in capsys.readouterr().out


class Plate:
    def __init__(self, cells):
        self.cells, self.seen = cells, {}

    @epy.jit
    def step(self, gain):
        cells = self.cells
        cells *= gain
        for i in epy.prange(len(cells)):
            try:
                cells[i] = self.seen.get(i, cells[i]) + 1 // (i % 7)
            except ZeroDivisionError:
                continue
        for i in epy.prange(20):
            self.seen[i] = 0.5
        return cells.sum()


def test_a_method_with_a_dict_and_handlers(device):
    own, theirs = Plate(floats(700)), Plate(floats(700))
    for _ in range(2):
        assert own.step(2.0) == pytest.approx(Plate.step.py_func(theirs, 2.0))
    np.testing.assert_allclose(own.cells, theirs.cells)
    assert own.seen == theirs.seen and "which is no array" in own.step.explain(2.0)


def test_an_error_in_an_array_statement_can_be_caught(reused_device):
    def guarded(a, b):
        try:
            a += b
        except ValueError:
            a *= 2

    assert not check(reused_device, guarded, floats(700), floats(701))
    assert "may catch" in epy.jit(guarded, device=reused_device).explain(floats(700), floats(701))
