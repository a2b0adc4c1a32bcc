import math
import random

import numpy as np
import pytest
from oracle import assert_same

import epy
from epy import allgather, bcast, coreid, numcores, offload, recv, reduce, send, sendrecv, split, sync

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


@offload(keep_dtypes=True)
def by_name(own, name):
    return reduce(own, name)


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint32", "int16", "uint8", "bool"])
def test_long_arrays_are_reduced_in_pieces(device, dtype):
    rng = np.random.default_rng(2)
    for count, length in [(16, 601), (7, 333), (2, 1000)]:
        data = rng.choice(
            [1, 1, 1, 1, 1, 1, 1, 0, 2, -1 if np.dtype(dtype).kind in "fi" else 1], (count, length)
        )
        data = data.astype(dtype)
        for name, operation in NUMPY.items():
            got = by_name.on(range(count))(split(data.ravel()), name)
            assert_same(got, [operation(data, axis=0).astype(dtype)] * count, 0)


def test_numbers_lists_and_arrays_are_all_added_in_the_documented_order(simulator):
    @offload
    def three_ways(own):
        return reduce(own, "sum"), np.array(reduce(list(own), "sum")), reduce(own[-1], "sum")

    def in_pairs(rows):
        spare = len(rows) - 2 ** int(math.log2(len(rows)))
        rows = [rows[2 * i] + rows[2 * i + 1] for i in range(spare)] + rows[2 * spare :]
        while len(rows) > 1:
            rows = [a + b for a, b in zip(rows[::2], rows[1::2], strict=True)]
        return rows[0]

    data = np.random.default_rng(3).standard_normal((16, 250), np.float32)
    for count in (3, 6, 11, 16):
        total = in_pairs(list(data[:count]))
        for array, listed, last in three_ways.on(range(count))(split(data[:count].ravel())):
            assert array.tobytes() == listed.tobytes() == total.tobytes() and np.float32(last) == total[-1]


def test_extremes_of_floats_in_arrays(device):
    specials = np.array([-np.inf, -2, -1, -0.0, 0.0, 1e-37, 1.1e-37, 3, np.inf, np.nan], np.float32)
    pairs = np.array(np.meshgrid(specials, specials)).reshape(2, -1)
    for name in ("min", "max"):
        np.testing.assert_array_equal(
            by_name.on([0, 1])(split(pairs.ravel()), name), [NUMPY[name](pairs, 0)] * 2
        )


def test_complex_numbers_in_every_collective(device):
    @offload
    def together(own):
        last = sendrecv(own[1:], 0, out=np.zeros(len(own) - 1, np.complex64)) if numcores() == 1 else own[1:]
        whole, total = allgather(last), reduce((own[0], 1), "sum")[0]
        return reduce(own, "sum"), reduce(own, "prod"), bcast(own, 0), whole, total, allgather(own[0])

    parts = np.random.default_rng(5).integers(-3, 4, (2, 5, 51))
    for data in ((parts[0] + 1j * parts[1]).astype(np.complex64)[:count] for count in (1, 5)):
        expected = data.sum(0), data.prod(0), data[0], data[:, 1:].ravel(), data[:, 0].sum(), data[:, 0]
        for got in together.on(range(len(data)))(split(data.ravel())):
            for own, wanted in zip(got, expected, strict=True):
                np.testing.assert_array_equal(own, wanted)
    with pytest.raises(TypeError, match="a real number is required, not 'complex'"):
        by_name.on([0, 1])(data[0], "max")


def test_lists_may_hold_any_numbers(device):
    @offload
    def mixed(n):
        sums, flags = [0] * n, [coreid() == 1] * 2
        if coreid():
            sums[coreid()] += 0.5
        total = reduce(sums, "sum")
        total.append(1.5)
        return total, reduce(flags, "sum"), reduce(flags, "max"), reduce(sums[:0], "min")

    expected = [0, 0.5, 0.5, *[0] * 97, 1.5], [1, 1], [True, True], []
    assert repr(mixed.on(range(3))(100)) == repr([expected] * 3)


def test_tuples_are_reduced_part_by_part(device):
    @offload
    def parts(given):
        count, mean, row = reduce((1, 0.5 * coreid(), np.arange(3)), "sum")
        return count, mean, row, reduce(given, "sum"), reduce((), "max")

    expected = 5, 5.0, np.array([0, 5, 10], np.int32), (10, 7.5, [5]), ()
    assert_same(parts.on(range(5))((2, 1.5, [1])), [expected] * 5, 0)


def test_allgather_joins_arrays_of_any_lengths(device):
    joined = offload(lambda own: allgather(own))
    for cores in GROUPS[::3]:
        for whole in (np.arange(13, dtype=np.uint8), np.arange(203 * 3, dtype=np.float32).reshape(-1, 3)):
            assert_same(joined.on(cores)(split(whole)), [whole] * len(cores), 0)


@pytest.mark.parametrize(
    "values", [[0.5 * i for i in range(16)], [0, 1.5, None, True] * 4, [None, "a", [1, 2], (3.5,)] * 4]
)
def test_allgather_lists_other_values_by_rank(device, values):
    listed = offload(lambda values: allgather(values[coreid()]))
    for count in (1, 6, 16):
        assert repr(listed.on(range(count))(values)) == repr([values[:count]] * count)


def test_what_cannot_be_gathered_is_an_error(device):
    gather = offload(lambda values: allgather(values[coreid()])).on([0, 1])
    with pytest.raises(
        ValueError, match=r"allgather\(\) got the shape \(1,3\) on this core and \(2,2\) on another"
    ):
        gather([np.ones((2, 2)), np.ones((1, 3))])
    with pytest.raises(TypeError, match="got the dtype int32 on this core and float32 on another"):
        gather([np.ones(2), np.ones(2, int)])
    with pytest.raises(
        epy.DeadlockError, match=r"allgather\(\), but the cores disagree on whether the data is an array"
    ):
        gather([np.ones(2), 1])


def test_a_long_array_is_broadcast_in_pieces(device):
    @offload
    def from_each(own):
        return [
            int(bcast(own if coreid() == root else None, root) @ np.arange(len(own)))
            for root in range(numcores())
        ]

    data = np.random.default_rng(4).integers(0, 100, (16, 1101)).astype(np.int32)
    for count in (1, 3, 13, 16):
        got = from_each.on(range(count))(split(data[:count].ravel()))
        assert got == [list(data[:count] @ np.arange(1101))] * count


def test_a_reduction_leaves_its_operand_alone(device):
    @offload
    def both(items):
        return reduce(items, "sum"), items

    assert both.on([0, 1, 2])([1, 2]) == [([3, 6], [1, 2])] * 3


def test_the_operator_may_be_a_variable(device):
    named = offload(lambda name: (reduce(coreid() + 1, name), reduce([coreid() + 1], name))).on(range(5))
    for name, operation in NUMPY.items():
        assert named(name) == [(operation([1, 2, 3, 4, 5]), [operation([1, 2, 3, 4, 5])])] * 5
    for wrong in ("mean", "sums", "mi", "product", "sum" + " " * 256):
        with pytest.raises(ValueError, match=f"not '{wrong}'"):
            named(wrong)
    with pytest.raises(epy.CompileError, match="takes one of"):
        offload(lambda: reduce(1, "mean"))()


@pytest.mark.parametrize(
    "values, error, message",
    [
        ([[1], [1, 2]], ValueError, "1 items on this core and 2 on another"),
        ([[[1]], [[2]]], TypeError, "flat list"),
        (["a", "b"], TypeError, "number is required"),
        ([np.ones(2, np.int32), np.full(2, 0.5, np.float32)], TypeError, "float32 on this core and int32"),
        (
            [np.ones((2, 3)), np.ones((3, 2))],
            ValueError,
            r"shape \(3,2\) on this core and \(2,3\) on another",
        ),
        ([(1,), (1, 2)], ValueError, "1 items on this core and 2 on another"),
        ([((1,),)] * 2, TypeError, "number is required, not 'tuple'"),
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
    with pytest.raises(OverflowError):
        every_reduction.on(range(3))(np.array([values] * 200, np.int32).T)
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
