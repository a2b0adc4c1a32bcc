import math
import random

import numpy as np
import pytest
from oracle import assert_same

import epy
from epy import bcast, coreid, numcores, offload, recv, reduce, send, split, sync

GROUPS = [sorted(random.Random(size).sample(range(16), size)) for size in range(1, 17)]
NUMPY = {"sum": np.sum, "min": np.min, "max": np.max, "prod": np.prod}


@offload
def every_reduction(values):
    own = values[coreid()]
    return reduce(own, "sum"), reduce(own, "min"), reduce(own, "max"), reduce(own, "prod")


@pytest.mark.parametrize(
    "values",
    [
        [3, -2, 1, 5, -1, 2, -7, 1, 4, 1, -3, 2, 9, 1, -1, 2],
        [0.1 * i - 0.73 for i in range(16)],
        [2, 0.5, -3, 1.5] * 4,
        [True, True, True, False] * 4,
    ],
    ids=["int", "float", "mixed", "bool"],
)
def test_scalar_reductions_agree_with_python_and_on_every_core(device, values):
    for cores in GROUPS:
        first, *rest = every_reduction.on(cores)(values)
        used = values[: len(cores)]
        assert first == pytest.approx((sum(used), min(used), max(used), math.prod(used)), rel=1e-5, abs=1e-6)
        assert all(repr(other) == repr(first) for other in rest)


def test_unsigned_reductions_wrap_and_order_as_in_numpy(device):
    values = np.array([4_000_000_000, 3, 3_000_000_001, 77, 5], np.uint32)
    expected = values.sum(dtype=np.uint32), values.min(), values.max(), values.prod(dtype=np.uint32)
    assert_same(every_reduction.on(range(5))(list(values)), [expected] * 5)


@pytest.mark.parametrize("nan_at", [0, 2, 4])
def test_nan_spreads_from_any_core(device, nan_at):
    values = [math.nan if rank == nan_at else float(rank) for rank in range(5)]
    assert np.isnan(every_reduction.on(range(5))(values)).all()
    assert np.isnan(every_reduction.on(range(5))([[value] for value in values])).all()


@pytest.mark.parametrize("kind", ["float32", "int32", "list"])
def test_arrays_and_lists_are_reduced_item_by_item(device, kind):
    data = np.random.default_rng(1).uniform(-2.9, 2.9, (16, 2, 3))
    data = data.reshape(16, 6).tolist() if kind == "list" else data.astype(kind)
    for cores in GROUPS:
        first, *rest = every_reduction.on(cores)(data)
        for got, operation in zip(first, NUMPY.values(), strict=True):
            assert type(got) is type(data)
            np.testing.assert_allclose(got, operation(data[: len(cores)], axis=0), rtol=1e-5, atol=1e-5)
        assert all(np.array(other).tobytes() == np.array(first).tobytes() for other in rest)


def test_a_reduction_leaves_its_operand_alone(device):
    @offload
    def both(items):
        return reduce(items, "sum"), items

    assert both.on([0, 1, 2])([1, 2]) == [([3, 6], [1, 2])] * 3


def test_the_operator_may_be_a_variable(device):
    by_name = offload(lambda name: (reduce(coreid() + 1, name), reduce([coreid() + 1], name))).on(range(5))
    for name, operation in NUMPY.items():
        assert by_name(name) == [(operation([1, 2, 3, 4, 5]), [operation([1, 2, 3, 4, 5])])] * 5
    with pytest.raises(ValueError, match="not 'mean'"):
        by_name("mean")
    with pytest.raises(epy.CompileError, match="takes one of"):
        offload(lambda: reduce(1, "mean"))()


@pytest.mark.parametrize(
    "values, error, message",
    [
        ([[1], [1, 2]], ValueError, "1 items on this core and 2 on another"),
        ([[[1]], [[2]]], TypeError, "flat list"),
        (["a", "b"], TypeError, "a number is required"),
        ([np.ones(2, np.int32), np.full(2, 0.5, np.float32)], TypeError, "integers on .* and floats"),
        ([np.full(2, 200, np.uint8)] * 2, OverflowError, "out of bounds"),
    ],
)
def test_what_cannot_be_reduced_is_an_error(device, values, error, message):
    with pytest.raises(error, match=message):
        every_reduction.on([0, 1])(values)


@pytest.mark.parametrize("values", [[2**30, 2**30, 0], [2**16, 2**15, 1]], ids=["sum", "prod"])
def test_int_reductions_overflow_or_wrap_as_the_kernel_says(simulator, values):
    with pytest.raises(OverflowError):
        every_reduction.on(range(3))(values)
    total, _, _, product = offload(every_reduction, overflow="wrap").on(range(3))(values)[0]
    assert (total, product) == (np.sum(values, dtype=np.int32), np.prod(values, dtype=np.int32))


@pytest.mark.parametrize(
    "value", [None, 2.5, [1, [2, "x"]], np.arange(6, dtype=np.int32).reshape(2, 3)], ids=type
)
def test_bcast_reaches_every_core_from_every_root(device, value):
    @offload
    def from_each(value):
        return [bcast(value if coreid() == root else -1, root) for root in range(numcores())]

    for cores in GROUPS:
        assert_same(from_each.on(cores)(value), [[value] * len(cores)] * len(cores))


def test_collectives_and_messages_do_not_mix_when_cores_drift_apart(device):
    @offload
    def drift(delays):
        seen = []
        for step in range(len(delays)):
            for _ in range(delays[step]):
                pass
            if coreid() == 0:
                send([step], numcores() - 1)
            if coreid() == numcores() - 1:
                assert recv(0) == [step]
            root = step % numcores()
            seen.append((reduce(step + coreid(), "max"), bcast([coreid()], root), reduce([step], "sum")))
            sync()
        return seen

    for count in (2, 7, 16):
        delays = np.random.default_rng(count).integers(0, 200, count * 12)
        expected = [(step + count - 1, [step % count], [step * count]) for step in range(12)]
        assert drift.on(range(count))(split(delays)) == [expected] * count


@pytest.mark.parametrize("count", [3, 16])
def test_what_is_printed_before_a_sync_comes_first(device, capsys, count):
    @offload
    def in_turn():
        for turn in reversed(range(numcores())):
            if turn == coreid():
                print("core", coreid())
            sync()
        print("done")

    in_turn.on(range(count))()
    expected = [f"core {rank}" for rank in reversed(range(count))] + ["done"] * count
    assert capsys.readouterr().out.splitlines() == expected


def test_launches_side_by_side_have_their_own_collectives(device):
    @offload
    def total(n):
        return sum(reduce(n, "sum") for _ in range(50))

    evens, odds = total.on(range(0, 16, 2)).submit(1), total.on(range(1, 11, 2)).submit(3)
    assert (evens.result(), odds.result()) == ([400] * 8, [750] * 5)
