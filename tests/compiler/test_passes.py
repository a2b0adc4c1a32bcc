"""Each pass, as the IR before it and after it."""

import numpy as np
import pytest
from typed_ir import shown, unit_of, written_as

import epy
from epy.compiler import pipeline
from epy.compiler.pipeline import PASSES

MATRIX = np.zeros((2, 2), np.float32)


def assert_rewrites(run, text, arguments, table):
    """The table has the kernel's IR before the pass on the left, and after it on the right."""
    position = PASSES.index(run)
    rows = [row.split("│") for row in written_as(table).rstrip().splitlines()]
    for side, passes in enumerate([PASSES[:position], PASSES[: position + 1]]):
        expected = [f"  {line}" for row in rows if (line := row[side][side:].rstrip())]
        assert shown(unit_of(text, *arguments, passes=passes).functions[1]).splitlines()[1:] == expected


def test_every_pass_has_a_test():
    tests = [name for name in globals() if name.startswith("test_")]
    assert [
        run.__name__
        for run in (*PASSES, *pipeline.UNIT_PASSES)
        if not any(run.__name__ in name for name in tests)
    ] == []


def test_remove_proven_checks():
    text = """
        import math
        def f(items, x):
            items.append(math.fabs(x))"""
    table = """
        b0:                                                 │ b0:
          require(items, not unbound, UNBOUND_LOCAL, items) │
          jump b1                                           │   jump b1
        b1:                                                 │ b1:
          require(items, list, NO_ATTRIBUTE, append)        │
          require(x, not unbound, UNBOUND_LOCAL, x)         │
          %0: float = to_float(x)                           │   %0: float = x
          %1: float = abs(%0)                               │   %1: float = abs(%0)
          append(items, %1)                                 │   append(items, %1)
          %2: None = None                                   │   %2: None = None
          jump b2                                           │   jump b2
        b2:                                                 │ b2:
          return None                                       │   return None"""
    assert_rewrites(pipeline.remove_proven_checks, text, ([1.0], 2.0), table)


def test_skip_temporaries():
    text = """
        from epy import reduce
        def f(x):
            x = reduce(x, "sum")
            return x"""
    table = """
        b0:                        │ b0:
          %0: float = reduce(x, 2) │   x: float = reduce(x, 2)
          %1: float = %0           │
          x: float = %1            │
          return x                 │   return x"""
    assert_rewrites(pipeline.skip_temporaries, text, (2.0,), table)


def test_merge_blocks():
    text = """
        def f(x):
            if isinstance(x, float):
                x = -x
            return x"""
    table = """
        b0:             │ b0:
          jump b1       │
        b1:             │
          x: float = -x │   x: float = -x
          jump b2       │
        b2:             │
          jump b3       │
        b3:             │
          return x      │   return x"""
    assert_rewrites(pipeline.merge_blocks, text, (1.0,), table)


def test_skip_empty_blocks():
    text = """
        def f(n):
            for i in range(n):
                n -= 1
            return n"""
    table = """
        b0:                                       │ b0:
          %0: int = n                             │   %0: int = n
          if 0 < %0: b1, else b4                  │   if 0 < %0: b1, else b3
        b1:                                       │ b1:
          i: int = 0                              │   i: int = 0
          jump b2                                 │   jump b2
        b2:  # loop header, depth 1               │ b2:  # loop header, depth 1
          n: int = n - 1                          │   n: int = n - 1
          if next_in_range(i, %0, 1): b2, else b3 │   if next_in_range(i, %0, 1): b2, else b3
        b3:                                       │
          jump b4                                 │
        b4:                                       │ b3:
          return n                                │   return n"""
    assert_rewrites(pipeline.skip_empty_blocks, text, (3,), table)


def test_unbind_locals():
    text = """
        def f(c):
            if c:
                x = 1
            return x"""
    table = """
        b0:                                         │ b0:
                                                    │   x: unbound = unbind()
          if truth(c): b1, else b2                  │   if truth(c): b1, else b2
        b1:                                         │ b1:
          x: int = 1                                │   x: int = 1
          jump b2                                   │   jump b2
        b2:                                         │ b2:
          require(x, not unbound, UNBOUND_LOCAL, x) │   require(x, not unbound, UNBOUND_LOCAL, x)
          return x                                  │   return x"""
    assert_rewrites(pipeline.unbind_locals, text, (True,), table)


def test_format_on_host_for_a_str():
    table = """
        b0:               │ b0:
          %0: str = x % 2 │   %0: str = ask_host(value, [x, 2])
          return %0       │   return %0"""
    assert_rewrites(pipeline.format_on_host, "def f(x): return x % 2", ("%d",), table)


def test_format_on_host_for_what_may_be_a_number():
    table = """
        b0:                      │ b0:
          %0: int | str = x[0]   │   %0: int | str = x[0]
                                 │   if has_tag(%0, str): b1, else b2
                                 │ b1:
                                 │   %1: str = ask_host(value, [%0, 2])
                                 │   jump b3
                                 │ b2:
          %1: int | str = %0 % 2 │   %1: int = %0 % 2
                                 │   jump b3
                                 │ b3:
          return %1              │   return %1"""
    assert_rewrites(pipeline.format_on_host, "def f(x): return x[0] % 2", (["%d", 3],), table)


def test_refuse_array_conditions():
    text, earlier = "def f(a):\n if a < 1: return 1", PASSES[: PASSES.index(pipeline.refuse_array_conditions)]
    assert "if a < 1: b1, else b2" in shown(*unit_of(text, MATRIX, passes=earlier).functions)
    with pytest.raises(epy.CompileError, match="truth value of an array"):
        unit_of(text, MATRIX, passes=[*earlier, pipeline.refuse_array_conditions])


def test_split_indexes_of_lists_but_not_of_arrays():
    table = """
        b0:                   │ b0:
          %0: float = m[1][0] │   %0: float = m[1][0]
                              │   %1: list[float] = rows[0]
          rows[0][1] = %0     │   %1[1] = %0
          return None         │   return None"""
    assert_rewrites(pipeline.split_indexes, "def f(rows, m): rows[0][1] = m[1][0]", ([[1.0]], MATRIX), table)


def test_split_indexes_rules_out_none_once():
    table = """
        b0:                               │ b0:
          %0: None | float32[:, :] = x[0] │   %0: None | float32[:, :] = x[0]
                                          │   require(%0, numpy.ndarray, NOT_A_SEQUENCE)
          %1: float = %0[0, 1]            │   %1: float = %0[0, 1]
          return %1                       │   return %1"""
    assert_rewrites(pipeline.split_indexes, "def f(x): return x[0][0, 1]", ([None, MATRIX],), table)


def test_promote_operands():
    text = """
        def f(a, i, u, x):
            a[u] = i
            if x < 1:
                return x * 2 + i / 3"""
    table = """
        b0:                     │ b0:
                                │   %0: int = to_index(u)
                                │   %1: float = to_float(i)
          a[u] = i              │   a[%0] = %1
          if x < 1: b1, else b2 │   if x < 1.0: b1, else b2
        b1:                     │ b1:
          %0: float = x * 2     │   %2: float = x * 2.0
                                │   %3: float = to_float(i)
          %1: float = i / 3     │   %4: float = %3 / 3.0
          %2: float = %0 + %1   │   %5: float = %2 + %4
          return %2             │   return %5
        b2:                     │ b2:
          return None           │   return None"""
    assert_rewrites(pipeline.promote_operands, text, (MATRIX[0], 1, np.uint32(1), 0.5), table)


def test_reduce_strength():
    table = """
        b0:                       │ b0:
          %0: float = x / 4.0     │   %0: float = x * 0.25
          %1: float = %0 / 3.0    │   %1: float = %0 / 3.0
          %2: int = n // 8        │   %2: int = n >> 3
          %3: int = %2 % 8        │   %3: int = %2 & 7
          %4: int = %3 % 6        │   %4: int = %3 % 6
          %5: int = %4 ** 2       │   %5: int = %4 * %4
          if %1 < %5: b1, else b2 │   if %1 < %5: b1, else b2
        b1:                       │ b1:
          return x                │   return x
        b2:                       │ b2:
          return None             │   return None"""
    text = """
        def f(x, n):
            if x / 4 / 3 < (n // 8 % 8 % 6) ** 2:
                return x"""
    assert_rewrites(pipeline.reduce_strength, text, (1.0, 2), table)


def after_unit_passes(text, *arguments):
    return [shown(function) for function in pipeline.optimised(unit_of(text, *arguments)).functions[1:]]


def test_inline_library():
    text = """
        import math
        def f(x):
            def own(y):
                return y
            return own(math.degrees(x)), math.gcd(4, 6), math.gcd(6, 9)"""
    kernel, *others = after_unit_passes(text, 1.0)
    assert "* 57.29" in kernel
    assert sorted(other.partition("(")[0] for other in others) == ["def gcd", "def own"]


def test_unbox_complexes():
    text = """
        def f(z):
            for _ in range(3):
                z = -z
            return z.imag"""
    (kernel,) = after_unit_passes(text, 1j)
    assert "complex" not in kernel and kernel.startswith("def f(%0: float, %1: float) -> float")


def team_steps(text):
    """What the first core does for the others, in the order of the code."""
    kernel = pipeline.optimised(unit_of(text, MATRIX, spread=True)).functions[1]
    wanted = ("fork", "join", "join_later", "catch_up", "release")
    return [node.opcode for node in kernel.nodes if node.opcode in wanted]


def test_fork_tasks():
    assert team_steps("def f(a): return a + 1") == ["fork", "join"]


def test_defer_joins_until_the_elements_are_needed():
    steps = team_steps("def f(a):\n for _ in range(9): b = a + 1\n return 1")
    assert steps[:3] == ["fork", "join_later", "catch_up"]


def test_release_held_arrays_before_an_element_is_read():
    steps = team_steps("def f(a):\n for _ in range(9): x = (a + 1)[0, 0]\n return 1")
    assert steps[:4] == ["fork", "join_later", "catch_up", "release"]
