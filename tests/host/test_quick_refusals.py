"""What is far too large is refused before the work that it would take. The tests count that work, and time nothing."""

import tracemalloc

import numpy as np
import pytest

import epy
from epy import offload
from epy.compiler.inference.dataflow import TypeFlow


@offload
def ignore(data):
    return 1


@offload
def ignore_both(item, data):
    return 1


WAYS = {
    "argument": ignore,
    "split": lambda data: ignore(epy.split(data)),
    "resident": lambda data: epy.define_on_device("data", data),
    "item": lambda data: list(ignore.map([data])),
    "beside an item": lambda data: list(ignore_both.map([1], data=data)),
    "channel": lambda data: epy.Channel().put(data),
}


def peak_of(action, error, words):
    tracemalloc.start()
    try:
        with pytest.raises(error, match=words):
            action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def small_lists():
    return [[i] for i in range(100_000)]


@pytest.mark.parametrize("way", WAYS)
def test_a_huge_value_is_never_copied(device, small_lists, way):
    view = np.broadcast_to(1.5, (10**5, 10**4))
    WAYS[way]([0] * 16)
    assert peak_of(lambda: WAYS[way](view), MemoryError, "at least|needs 250,000,0") < 3e6
    if way != "split":  # whose pieces are too large only by a little
        assert peak_of(lambda: WAYS[way](small_lists), MemoryError, "needs at least") < 3e6
        assert peak_of(lambda: WAYS[way]({"key": small_lists}), MemoryError, "needs at least") < 3e6


def test_nor_is_a_huge_shared_array(reused_device):
    view = np.broadcast_to(1.5, (10**5, 10**4))
    assert peak_of(lambda: epy.shared(view, device=reused_device), MemoryError, "4,000,000,000 bytes") < 3e6


def test_a_huge_source_is_never_parsed(monkeypatch):
    monkeypatch.setattr("lark.Lark.parse_interactive", None)
    monkeypatch.setattr("epy.runtime.text_kernels.compile", None, raising=False)
    with pytest.raises(epy.CompileError, match="more than 5,000 statements"):
        offload("def f():\n" + " x=1\n" * 39_000)


@pytest.mark.parametrize("passed", ["v{}", "v{} + 1", "abs(v{})", "same(v{})"])
def test_a_type_that_moves_up_a_chain_takes_linear_work(reused_device, monkeypatch, passed):
    applied, apply = [], TypeFlow.apply
    monkeypatch.setattr(TypeFlow, "apply", lambda flow, node: applied.append(node) or apply(flow, node))

    def work(lines):
        starts = "".join(f" v{i} = {i}\n" for i in range(lines + 1))
        moves = "".join(f"  v{i} = {passed.format(i + 1)}\n" for i in range(lines))
        text = f"def same(x): return x\ndef f(n):\n{starts} for _ in range(n):\n{moves}  v{lines} = 0.5\n return v0"
        kernel = offload(text, target=0, device=reused_device, native=False)
        applied.clear()
        for n in lines, lines + 1:
            (result,), expected = kernel(n), kernel.py_func(n)
            assert (result, type(result)) == (expected, type(expected))
        return len(applied)

    assert work(60) < 3.5 * work(20)
