"""From untyped IR to typed IR."""

import pytest
from typed_ir import lowered_for, shown, unit_of, written_as

import epy
from epy.compiler import ir, pipeline
from epy.compiler.options import Options
from epy.compiler.types import FLOAT, INT

TIDY = [pipeline.remove_proven_checks]


def kernel_of(lowered):
    return lowered.unit.launch.blocks[0].operations[0].callee.value


def test_a_function_has_a_copy_for_each_outline_of_types():
    text = """
        def twice(x):
            return x + x
        def f():
            return twice(1) * twice(0.5) * twice(0)"""
    assert shown(kernel_of(lowered_for(text, ())[0])) == written_as("""
        def f():
          b0:
            %0 = call(twice, [1], [])
            %1 = call(twice, [0.5], [])
            %2 = %0 * %1
            %3 = call(twice, [0], [])
            %4 = %2 * %3
            return %4
          b1:
            return None
        """)
    assert shown(*unit_of(text, passes=TIDY).functions[1:]) == written_as("""
        def f() -> float:
          b0:
            %0: int = call twice#1(1)
            %1: float = call twice#2(0.5)
            %2: float = %0 * %1
            %3: int = call twice#1(0)
            %4: float = %2 * %3
            return %4

        def twice#1(x: int) -> int:
          b0:
            %0: int = x + x
            return %0

        def twice#2(x: float) -> float:
          b0:
            %0: float = x + x
            return %0
        """)


def test_code_that_the_types_rule_out_is_left_out():
    text = """
        def f(x):
            if x is None:
                return "none"
            return x"""
    assert "return <the literal 'none'>" in shown(kernel_of(lowered_for(text, (1,))[0]))
    assert shown(unit_of(text, 1).functions[1]) == "def f(x: int) -> int:\n  b0:\n    return x\n"


def test_a_variable_has_the_type_that_holds_at_each_mention():
    text = """
        def f(n):
            x = 1
            while n:
                x = x / 2
            return x"""
    kernel = unit_of(text, 3).functions[1]
    assert [node.dest.type for node in kernel.nodes if node.dest and node.dest.name == "x"] == [INT, FLOAT]
    assert kernel.result == INT | FLOAT


def test_a_call_through_a_value_tests_for_each_callee():
    text = """
        def up(x):
            return x + 1
        def down(x):
            return x - 0.5
        def f(n):
            return (up if n else down)(n)"""
    assert shown(unit_of(text, 1, passes=TIDY).functions[1]).endswith("""
  b3:
    if %0 is up: b4, else b5
  b4:
    %1: int = call up(n)
    jump b8
  b5:
    if %0 is down: b6, else b7
  b6:
    %1: float = call down(n)
    jump b8
  b7:
    require(%0, Never, NOT_CALLABLE)
    fail(UNREACHABLE)
  b8:
    return %1
""")


def test_a_direct_call_with_the_wrong_arguments_is_refused():
    with pytest.raises(epy.CompileError, match="missing the argument 'x'"):
        unit_of("def g(x): pass\ndef f(): g()")


def test_specialising_leaves_the_untyped_unit_for_other_types():
    lowered, inputs = lowered_for("def f(x): return x / 4 + x % 2", (1,))
    before = shown(kernel_of(lowered))
    pipeline.typed_ir(lowered, inputs, Options())
    assert shown(kernel_of(lowered)) == before


def test_a_handler_sees_every_type_that_its_block_may_fault_with():
    text = """
        def f(x):
            x = 1 / x
            return x + 1"""
    lowered, inputs = lowered_for(text, (1,))
    kernel, handler = kernel_of(lowered), ir.BasicBlock()
    handler.terminator = ir.Return(kernel.parameters[0].variable).at(kernel.place)
    kernel.blocks[0].handler = handler
    kernel.blocks.append(handler)

    typed = pipeline.typed_ir(lowered, inputs, Options()).functions[1]
    assert shown(typed) == written_as("""
        def f(x: int) -> float | int:
          b0:  # faults go to b1
            %0: float = to_float(x)
            x: float = 1.0 / %0
            %1: float = x + 1.0
            return %1
          b1:
            return x
        """)
    assert typed.blocks[1].terminator.value.type == INT | FLOAT
