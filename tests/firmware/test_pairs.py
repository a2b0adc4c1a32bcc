"""Two instructions that share a handler do just what they do apart."""

import itertools
import math

import numpy as np
import pytest

import epy
from epy.firmware import linker, shipped
from epy.firmware.sharing import SUFFIX
from epy.machine.pairs import PAIRS
from epy.machine.protocol import PROGRAM_RESERVE
from epy.profiling import count_cycles

# Each opcode's statement, and its operands A, B and C unless they are passed on.
STATEMENTS = {
    "add_int": ("{} = {} + {}", "k i j"),
    "sub_int": ("{} = {} - {}", "k i j"),
    "mul_int": ("{} = {} * {}", "k i j"),
    "and_bits": ("{} = {} & {}", "k i j"),
    "add_float": ("{} = {} + {}", "z x y"),
    "sub_float": ("{} = {} - {}", "z x y"),
    "mul_float": ("{} = {} * {}", "z x y"),
    "get_byte": ("{} = {}[{}]", "k data i"),
    "get_word": ("{} = {}[{}]", "item row i"),
    "set_word": ("{1}[{2}] = {0}", "item row j"),
    "get_2d": ("{} = {}[{}, column]", "z grid i"),
    "set_2d": ("{1}[{2}, column] = {0}", "z grid j"),
    "jump_lt_int": ("if not {1} < {2}: count += 1", "- i j"),
    "jump_le_int": ("if not {1} <= {2}: count += 1", "- i j"),
    "jump_eq_int": ("if {1} != {2}: count += 1", "- i j"),
    "jump_ne_int": ("if {2} == {1}: count += 1", "- i j"),
    "jump_lt_float": ("if not {1} < {2}: count += 1", "- x y"),
    "jump_not_lt_float": ("if {1} < {2}: count += 1", "- x y"),
    "move": ("{} = {}", "k i -"),
    "call": ("count = one()", "- - -"),
    "return": ("return {}", "k - -"),
    "loop_up": ("pass", "- - -"),
}
KERNEL = """
def one():
    return 1

def both(i, j, x, y, row, grid, data):
    k, z, item, count, column, out = 1, 0.5, row[0], 0, j, None
    for _ in range(2):
        {}
        {}
    return k, z, item, count, out, row, grid

def kernel(i, j, x, y, row, grid, data):
    for _ in range(2):
        result = both(i, j, x, y, row, grid, data)
    return result
"""
INTS = [
    (1, 1),
    (2, 1),
    (0, 2),
    (-1, 0),
    (1, -2),
    (3, 0),
    (0, 3),
    (2**31 - 1, 1),
    (-(2**31), 1),
    (1 << 16, 1 << 15),
]
FLOATS = [
    (1.5, 2.25),
    (-1.5, -2.25),
    (-3.0, 1.0),
    (0.0, -0.0),
    (math.nan, 1.0),
    (math.inf, -math.inf),
    (2.0, -0.5),
]


def source_of(pair):
    """Also whether its row holds floats."""
    has_floats = "float" in pair.first + pair.second
    (first, given), (second, taken) = STATEMENTS[pair.first], STATEMENTS[pair.second]
    given, taken = given.split(), taken.split()
    if second.startswith("{} ="):
        taken[0] = "out"
    if pair.passed != "none":
        taken["abc".index(pair.passed)] = given[0]
    elif (pair.first, pair.second) == ("get_word", "set_word"):
        given[0] = "out"
    elif pair.second == "get_2d" and "int" in pair.first:
        given[0] = "column"
    return KERNEL.format(first.format(*given), second.format(*taken)), has_floats


def outcomes(source, has_floats):
    kernel = epy.offload(source, target=0, native=False)
    row = np.array([2, -1, 1], np.float32 if has_floats else np.int32)
    grid = np.arange(9, dtype=np.float32).reshape(3, 3)
    found = []
    for ints, floats in [*zip(INTS, itertools.cycle(FLOATS)), *zip(itertools.repeat((1, 1)), FLOATS)]:
        try:
            found.append(repr(kernel(*ints, *floats, row, grid, b"\0\1\2")))
        except (IndexError, OverflowError) as error:
            found.append((type(error), str(error).splitlines()[0], error.lineno))
    return found


@pytest.fixture
def linked(reused_device):
    with count_cycles() as counted:
        yield counted._tally.programs


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.handler)
def test_a_pair_gives_the_results_and_faults_of_its_halves(pair, linked, monkeypatch):
    together = outcomes(*source_of(pair))
    assert pair.handler in list(linked)[-1].pairs.values()
    monkeypatch.setattr(linker, "paired", lambda *_: {})
    assert outcomes(*source_of(pair)) == together
    assert not list(linked)[-1].pairs


def test_no_half_has_other_ways_with_shared_arrays():
    assert not {opcode.handler + SUFFIX for pair in PAIRS for opcode in pair.opcodes} & set(
        shipped().routines
    )


def test_pairs_take_no_memory_from_data(linked, monkeypatch):
    def build(lines):
        text = "def f(x, y):\n  for _ in range(2):\n    x = x * y - y\n" + "    y = x * y + x\n" * lines
        epy.offload(text + "  return x", target=0, native=False)(0.5, 0.25)
        return list(linked)[-1]

    built = {lines: build(lines) for lines in range(205, 230, 3)}
    assert {len(set(own.pairs.values())) for own in built.values()} == {0, 1, 2}
    assert all(own.size <= PROGRAM_RESERVE for own in built.values() if own.pairs)


def test_machine_code_is_entered_again_at_the_second_half_of_a_pair(linked):
    def count(n):
        i, kept = 0, None
        while i < n:
            if i == 1:
                kept = [i]
            i += 1
        return kept

    def cycles(native):
        with count_cycles() as counted:
            assert epy.offload(count, target=0, native=native)(5000) == [[1]]
        return counted.cycles[0]

    assert cycles(True) < cycles(False) / 2
    assert "pair_add_int_jump_lt_int_b" in next(iter(linked)).pairs.values()
