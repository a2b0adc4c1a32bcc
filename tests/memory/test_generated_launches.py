"""Random launches that share resident variables, on a crowded core and under CPython.

Each statement is chosen for the values that CPython has at that point, so containers of every kind get nested,
aliased and retyped from one launch to the next, and few statements fault.
"""

import random

import numpy as np
import pytest
from heap_check import check_heap

import epy

RESIDENT, LOCAL = ["g0", "g1", "g2"], ["a", "b", "c"]
SIMPLE = "0 0 0 1 2 0.5 1.5 0.0 True None 'ab' 'é€' b'xy' range(3) np.uint32(7)".split()
SEQUENCES = list | tuple | np.ndarray | str | bytes | range
MOST_BYTES = 3000
START = """
def either(x, y, n): return either(y, x, n - 1) if n else x
def put(items, x): items[len(items) // 2] = x
def exchange(x):
    global g1
    old, g1 = g1, x
    return old
def main(a, b, c, zero):
    global g0, g1, g2
"""


def kernel_text(lines):
    return START + "".join(f"    {line}\n" for line in [*lines, "return a, b, c"])


def outline(value, seen):
    """Equal for values that have the same types, items and sharing of lists."""
    if isinstance(value, list) and id(value) in seen:
        return seen[id(value)]
    if isinstance(value, list):
        seen[id(value)] = len(seen)
    if isinstance(value, list | tuple):
        return type(value), [outline(item, seen) for item in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tolist()
    is_converted = isinstance(value, np.generic) and not isinstance(value, np.uint32)
    return repr(value.item() if is_converted else value)


def rough_bytes(value, seen):
    if not isinstance(value, SEQUENCES) or id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(value, list | tuple):
        return 24 + sum(8 + rough_bytes(item, seen) for item in value)
    return 64 + 4 * (value.size if isinstance(value, np.ndarray) else len(value))


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.one_of = self.random.choice
        self.values = {}

    def literal(self, depth=2):
        if depth == 0 or self.random.random() < 0.4:
            return self.one_of(SIMPLE)
        items = "".join(f"{self.literal(depth - 1)}, " for _ in range(self.random.randrange(4)))
        repeated = f"([{self.literal(self.one_of([0, 0, depth - 1]))}] * {self.one_of([1, 2, 40])})"
        shape, dtype = self.one_of([3, 30, (2, 3), (2, 2, 5)]), self.one_of(["float32", "int32", "uint8"])
        return self.one_of(
            [f"[{items}]", f"({items})", repeated, repeated, f"np.full({shape}, 1, np.{dtype})"]
        )

    def path(self):
        """A variable or a part of one, and its value."""
        text = self.one_of(RESIDENT + LOCAL)
        value = self.values[text]
        while isinstance(value, SEQUENCES) and len(value) and self.random.random() < 0.55:
            index = self.one_of([0, -1, len(value) // 2])
            text, value = f"{text}[{index}{self.one_of(['', ' + zero'])}]", value[index]
        return text, value

    def expression(self, depth=1):
        x, value = self.path()
        if depth == 0 or self.random.random() < 0.5:
            return self.one_of([x, x, self.literal()])
        p, q = self.expression(depth - 1), self.expression(depth - 1)
        forms = [f"[{p}, {q}]", f"({p}, {q})", f"({p} if zero else {q})", f"either({p}, {q}, 3)"]
        if isinstance(value, np.ndarray):
            forms += [f"{x}[1:]", f"{x}.copy()", f"{x}.shape", f"np.zeros_like({x})", f"list({x})"]
        elif isinstance(value, SEQUENCES):
            forms += [f"{x}[::-2]", f"({x} + {x}[1:])", f"({x} * 2)", f"tuple({x})", f"[v for v in {x}]"]
        else:
            forms += [f"({x} + 0.5)", f"({x} + 0)", f"({x} > 0)"] * 2
        return self.one_of(forms)

    def statement(self):
        (x, value), new, name = self.path(), self.expression(), self.one_of(RESIDENT + LOCAL)
        forms = [f"{name} = {new}", f"{name} = {new}", f"{name} = exchange({new})", "[0] * 1000"]
        if isinstance(value, np.ndarray):
            forms += [f"{x}[-1] = 2", f"{x}.fill(3)", f"{x}[1:] = {x}[:-1]"]
        elif isinstance(value, list):
            forms += [f"{x}.append({new})", f"{x}[0] = {new}", f"put({x}, {new})", f"{x}.extend({new})"] * 2
            forms += [f"{name} = {x}.pop()", f"del {x}[1:]", f"{x}[1:2] = {new}", f"{x}.insert(1, {new})"]
        return self.one_of(["", "", "if zero: ", "if not zero: ", "for _ in range(2): "]) + self.one_of(forms)


def replay(history):
    """Every variable after those steps, each of which is a statement of the host's or a kernel and its arguments."""
    names = {"np": np}
    for step in history:
        if isinstance(step, str):
            exec(step, names)
            continue
        exec(kernel_text(step[0]), names)
        try:
            names.update(zip(LOCAL, names["main"](*eval(step[1]), 0), strict=True), faulted=False)
        except ZeroDivisionError:
            names["faulted"] = True
    return names


def next_launch(writer, history):
    lines, literal = [], writer.literal
    arguments = writer.one_of(
        [f"{literal()}, {literal()}, {literal()}", f"(s := {literal()}), [s, {literal()}], 0"]
    )
    writer.values = replay([*history, (lines, arguments)])
    for _ in range(8):
        line = writer.statement()
        try:
            values = replay([*history, ([*lines, line], arguments)])
        except (TypeError, IndexError, ValueError, AttributeError):
            continue
        if rough_bytes([values[name] for name in RESIDENT + LOCAL], set()) < MOST_BYTES:
            lines, writer.values = [*lines, line], values
    if writer.random.random() < 0.2:
        lines.insert(writer.random.randint(0, len(lines)), "1 // zero")
    return lines, arguments


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("seed", range(6))
def test_resident_variables_match_cpythons_after_every_launch(device, seed):
    writer, history = Writer(seed), []
    epy.define_on_device("ballast", np.zeros(device.memory(0).free - 14_000, np.uint8))
    for name in RESIDENT:
        history.append(f"{name} = {writer.literal()}")
        epy.define_on_device(name, replay(history)[name], memory=writer.one_of(["core", "core", "shared"]))
    for _ in range(6):
        lines, arguments = launch = next_launch(writer, history)
        history.append(launch)
        expected = replay(history)
        kernel = epy.offload(kernel_text(lines), target=0, spill=writer.random.random() < 0.25)
        future = kernel.submit(*eval(arguments), 0)
        if expected["faulted"]:
            assert isinstance(future.exception(), ZeroDivisionError), history
        else:
            assert outline(future.result()[0], {}) == outline(tuple(expected[n] for n in LOCAL), {}), history
        for name in RESIDENT:
            assert outline(epy.copy_from_device(name, 0)[0], {}) == outline(expected[name], {}), history
        check_heap(device, 0)
