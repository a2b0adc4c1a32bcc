"""Calls that depend on what earlier ones left run in order on one core, and all others are spread."""

import textwrap
import threading

import numpy as np
import pytest

import epy
from epy import copy_from_device, define_on_device, offload

ITEMS = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]
level = None  # resident
HELPERS = """
def bump(cells, i): cells[i] += 1
def peek(cells): return cells[0]
"""


def state():
    deep = [0]
    for _ in range(12):  # beyond what the host describes to the compiler
        deep = [deep]
    return {"n": 0, "last": None, "log": [], "row": [0] * 10, "table": np.zeros((2, 10), np.int32), "deep": deep,
            "weights": np.arange(10, dtype=np.int32)}  # fmt: skip


def text_of(body):
    return f"{HELPERS}def f(x):\n    global n, last\n{textwrap.indent(body, '    ')}"


def in_cpython(body):
    names = state()
    exec(text_of(body), names)
    return [names["f"](x) for x in ITEMS]


def on_the_device(body):
    for name, value in state().items():
        define_on_device(name, value)
    return offload(text_of(body))


@pytest.mark.parametrize(
    "body",
    [
        "n += x; return n",
        "old = n; n = x; return old",
        "log.append(x); return len(log)",
        "log.append(x); return sum(log)",
        "bump(row, 0); return peek(row)",
        "view = table[1]; view[x] += 1; return table[1, x]",
        "n += 1\nif n % 2: return 1\nreturn 0",
        "n += 1; y = 0\nif n > 3: y = x\nreturn y",
        "n += 1; y = 0\nfor _ in range(n): y += 1\nreturn y",
        "n += 1; out = [0]\nif n > 3: bump(out, 0)\nreturn out",
        "n += 1; out = [0, 0]; out[n % 2] = 1; return out",
        "row[x] = 1; y = 0\nwhile row[y % 10] and y < 30: y += 1\nreturn [cell for cell in row], y",
        "y = x if last is None else x - last[0]; last = [x]; return y",
        "cell = deep\nfor _ in range(12): cell = cell[0]\ncell[0] += x; return cell[0]",
    ],
)
def test_results_that_depend_on_earlier_calls_are_those_of_a_plain_loop(device, body):
    assert list(on_the_device(body).map(ITEMS)) == in_cpython(body)


@pytest.mark.parametrize(
    "body",
    [
        "n += x; y = x",
        "table[0, x] += 1; y = len(table) + table.shape[1]",
        "bump(row, x); y = len(row)",
        "log.append(x); y = x",
        "table[0, x] += weights[x]; y = weights[x]",
        "if x > n: n = x\ny = x",
        "assert n < 1000; n += 1; y = x",
        "if n > 1000: raise ValueError(n)\nn += 1; y = x",
        "i = 0\nwhile row[i] and i < 9: i += 1\nrow[i] = x; y = x",
    ],
)
def test_a_kernel_that_only_accumulates_stays_spread(device, body):
    results = on_the_device(body + "\nfor _ in range(20_000): pass\nreturn y, physical_coreid()").map(ITEMS)
    values, cores = zip(*results, strict=True)
    assert list(values) == in_cpython(body + "\nreturn y") and len(set(cores)) > 1


@offload
def smooth(piece):
    global level
    for x in piece:
        level += (x - level) / 2
    return level


def test_a_streamed_filter_goes_on_from_piece_to_piece_and_from_stream_to_stream(device):
    define_on_device("level", 0.0)
    found = [y for _ in range(2) for y in smooth.on([5, 3, 9]).stream(np.ones(8), chunk=4)]
    assert found == [1 - 2.0**-count for count in (4, 8, 12, 16)]
    assert copy_from_device("level", [3, 5]) == [found[-1], 0.0]


def test_the_calls_are_in_order_although_their_loads_are_not(device):
    last_is_loaded = threading.Event()

    def load(x):
        last_is_loaded.set() if x == 32 else x == 8 and last_is_loaded.wait(30)
        return [x]

    define_on_device("level", 0.0)
    assert sorted(smooth.map([8, 16, 32], load=load, ordered=False)) == [4, 10, 21]


def test_what_is_printed_or_put_in_a_shared_array_is_a_result_too(device, capsys):
    running_totals = np.cumsum(ITEMS).tolist()
    list(on_the_device("n += x; print(n)").map(ITEMS))
    assert capsys.readouterr().out.split() == list(map(str, running_totals))

    @offload
    def note(i, x, out):
        global level
        level += x
        out[i] = level

    define_on_device("level", 0)
    out = epy.shared(np.zeros(len(ITEMS), int))
    list(note.map(range(len(ITEMS)), ITEMS, out=out))
    assert np.asarray(out).tolist() == running_totals


def test_a_shared_array_is_state_only_if_every_call_gets_it(device):
    @offload
    def add(x, cell):
        old = cell[0]
        for _ in range(20_000):
            pass
        cell[0] = old + x
        return cell[0], epy.physical_coreid()

    assert list(add.map(ITEMS, cell=epy.shared([0]))) == [(total, 0) for total in np.cumsum(ITEMS)]
    values, cores = zip(*add.map(ITEMS, epy.shared(np.zeros((len(ITEMS), 1), int))), strict=True)
    assert list(values) == ITEMS and len(set(cores)) > 1


def test_a_dependence_that_only_a_later_items_type_reveals_is_an_error(device):
    kernel = on_the_device("if isinstance(x, str): return n\nn += x")
    with pytest.raises(ValueError, match=r"depends on what earlier calls left.*f\.on\(0\)"):
        list(kernel.map([*ITEMS, "total"]))
    define_on_device("n", 0)
    assert list(kernel.on(0).map([*ITEMS, "total"]))[-1] == sum(ITEMS)
