"""Whatever the host does with a shared array acts as in NumPy, or raises and changes nothing."""

import collections
import copy
import random
import warnings

import numpy as np
import pytest

import epy

SHAPES = [(6,), (1,), (4, 4), (5, 3), (3, 1), (2, 3, 2)]
DTYPES = ["bool", "uint8", "int32", "uint32", "float32"]
INDEXES = [
    *"0 -1 1 np.int64(1) : 1: :-1 2:1 ::2 ::-1 ... None True [0,0] [1,0] () mask".split(),
    *("0, 0", "1, :2", ":, 0", "::-1, 0", "1:, :", "..., -1", "0, ...", "[0, 1], [1, 0]", "9"),
]
# Each gives something to be written to, which in NumPy is a view or a copy.
DERIVED = [
    *(f"{{}}[{index}]" for index in INDEXES),
    *(
        f"{function}({{}})"
        for function in "copy.copy copy.deepcopy np.array np.asarray np.asanyarray np.ascontiguousarray np.copy "
        "np.ravel np.transpose np.squeeze np.flip np.real np.atleast_2d np.sort np.abs rng.permutation".split()
    ),
    *("np.reshape({}, -1)", "np.asarray({}, a.dtype)", "np.asarray({}, float)", "np.array_split({}, 2)[0]"),
    *("np.swapaxes({}, 0, -1)", "np.einsum('...->...', {})", "np.concatenate([{}, a])", "next(iter({}))"),
    "np.broadcast_arrays({}, a)[0]",
]
# `x` is something derived from `a`.
USES = [
    *(
        "x[I] = 1",
        "x[I] = a[I]",
        "x[I] = x[J]",
        "x[I] += x[I]",
        "x[0], x[-1] = x[-1], x[0]",
        "x[...] = a[::-1]",
    ),
    *("x += x", "x *= a", "x.flat = 1", "a.real = 1", "a.shape = -1", "x.fill(1)", "x.sort()", "del x[0]"),
    *("rng.shuffle(x)", "random.Random(1).shuffle(x)", "np.random.RandomState(1).shuffle(x)"),
    *("rng.permuted(x, out=x)", "np.copyto(x, a[::-1])", "np.put(x, 0, 1)", "np.putmask(x, x > 1, 1)"),
    *("np.fill_diagonal(x, 1)", "np.place(x, x > 1, [1])", "np.add.at(a, [0, 0], x[0])"),
    *("seen = np.add(x, x, out=x) is x", "np.add(x, x, out=x, where=x > 1)", "np.add(a, a, out=a, where=x)"),
    *(
        "seen = np.divmod(a, 3, out=(x, None))[0] is x",
        "np.cumsum(x, axis=0, out=x)",
        "np.clip(a, 1, 5, out=x)",
    ),
    *("np.mean([a, a + a], axis=0, out=x)", "np.mean([a, a + a], 0, None, x)", "np.std(a, axis=0, out=x)"),
    *("np.sum(a, axis=0, out=x)", "np.take(a, [1, 0], axis=0, out=x)", "np.nan_to_num(x, copy=False)"),
    *("seen = 1 in x", "seen = np.shares_memory(a, x)", "seen = np.shape(x), np.size(x), np.ndim(x), len(x)"),
    *("seen = list(reversed(x))", "for row in x: row += row", "for i, v in enumerate(x[:-1]): x[i + 1] += v"),
]


def contents(value):
    if isinstance(value, list | tuple):
        return list(map(contents, value))
    return np.asarray(value).dtype, np.shape(value), np.asarray(value).tobytes()


def outcome(program, a, mask):
    """What can be seen afterwards, or None if the program raises."""
    names = {"np": np, "copy": copy, "random": random, "rng": np.random.default_rng(0), "a": a, "mask": mask}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exec(program, names)
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, StopIteration):
        return None
    return contents([a, names.get("seen", 0)])


def compare(program, data, device):
    """Whether it ran."""
    handle, before = epy.shared(data, device=device), contents(data)
    expected = outcome(program, data.copy(), data > 3)
    got = outcome(program, handle, data > 3)
    if got is not None:
        assert got == expected, (program, data)
    elif expected is not None:
        assert contents(handle) == before, (program, data)
    return got is not None


def test_generated_programs_act_as_in_numpy_or_raise():
    choose, ran = random.Random(0), collections.Counter()
    with epy.Device("python") as device:
        for use in USES:
            for _ in range(150):
                shape, dtype = choose.choice(SHAPES), choose.choice(DTYPES)
                data = np.random.default_rng(choose.getrandbits(32)).integers(0, 9, shape).astype(dtype)
                x = "a"
                for _ in range(choose.choice([0, 1, 1, 2])):
                    x = choose.choice(DERIVED).format(x)
                filled = use.replace("I", choose.choice(INDEXES)).replace("J", choose.choice(INDEXES))
                ran[use] += compare(f"x = {x}\n{filled}", data, device)
    assert sum(ran.values()) > 150 * len(USES) / 5


TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.mark.parametrize(
    "program",
    [
        "copy.copy(a)[0] = 7; copy.deepcopy(a)[1] = 7; np.array(a)[2] = 7",
        "b = copy.copy(a); a[0] = 7; seen = b",
        "a[:] = rng.permutation(a)",
        "a[[0, 1]] = a[[1, 0]]",
        "rng.shuffle(a[0]); seen = rng.permutation(a[1])",
        "a[0] = a[1]; a[2] += a[3]; row = a[1]; a[1] = a[2]; seen = row",
        "rows = list(a); a[3] = rows[2]",
        "np.mean(a[1:], axis=0, out=a[0])",
        "for i, item in enumerate(a[1, :-1]): a[1, i + 1] += item",
        "seen = 4 in a, 40 in a",
    ],
)
def test_these_act_as_in_numpy(reused_device, program):
    assert compare(program, TABLE, reused_device)


@pytest.mark.parametrize(
    "program, error, message",
    [
        ("a[::-1, 2][0] = 7", ValueError, "read-only"),
        ("np.ravel(a)[0] = 7", ValueError, "read-only"),
        ("np.asarray(a)[0] = 7", ValueError, "read-only"),
        ("np.random.default_rng(0).shuffle(a)", ValueError, "would duplicate"),
        ("a.shape = (400, 3)", AttributeError, "cannot be set"),
    ],
)
@pytest.mark.filterwarnings("ignore:you are shuffling")
def test_these_raise_and_change_nothing(reused_device, program, error, message):
    a = epy.shared(TABLE, device=reused_device)
    with pytest.raises(error, match=message):
        exec(program, {"np": np, "a": a})
    assert contents(a) == contents(TABLE)


def test_a_loop_sees_what_a_kernel_writes_ahead_of_it(reused_device):
    def double_next(a, i):
        a[i + 1] = 2 * a[i]

    a, seen = epy.shared([1, 0, 0, 0], device=reused_device), []
    for i, item in enumerate(a[:3]):
        epy.offload(double_next, target=0, device=reused_device)(a, i)
        seen.append(item)
    assert seen == [1, 2, 4]


def test_a_long_loop_gives_every_item(reused_device):
    assert list(epy.shared(np.arange(10_000), device=reused_device)) == list(range(10_000))
