"""The verifier refuses each kind of mistake that a pass can make."""

import os

import pytest
from typed_ir import unit_of

from epy.compiler import ir
from epy.compiler.ir.loops import loops_of
from epy.compiler.ir.verifier import InvalidIR, verify
from epy.compiler.types import FLOAT, INT

TEXT = """
    def half(x):
        return x / 2
    def f(n):
        total = 0.0
        for i in range(n):
            total += half(i)
        return total"""


def first(function, kind):
    return next(node for node in function.nodes if isinstance(node, kind))


def header(function):
    return loops_of(function)[0].header


def a_wrong_type_at_a_use(f):
    add = first(f, ir.BinaryOp)
    add.left = add.left.typed(INT)


def a_wrong_type_at_a_loop(f):
    add = first(f, ir.BinaryOp)
    add.dest = add.dest.typed(INT | FLOAT)


def a_use_of_nothing(f):
    first(f, ir.BinaryOp).right = ir.Variable().typed(FLOAT)


def a_wrong_argument(f):
    first(f, ir.Invoke).arguments = [ir.Constant(0.5)]


def a_missing_argument(f):
    first(f, ir.Invoke).arguments = []


def a_wrong_result(f):
    f.blocks[-1].terminator.value = ir.Constant(None)


def no_terminator(f):
    del f.blocks[-1].terminator


def a_lost_block(f):
    f.blocks.pop()


def a_dead_block(f):
    f.blocks.append(ir.BasicBlock())
    f.blocks[-1].terminator = ir.Jump().at(f.place).to(f.blocks[1])


def a_branch_with_one_target(f):
    f.blocks[0].terminator.to(f.blocks[1])


def a_loop_without_types(f):
    header(f).types = None


def a_loop_with_two_ways_in(f):
    f.blocks[-1].terminator = ir.Jump().at(f.place).to(header(f))


def no_place(f):
    f.blocks[0].operations.append(ir.intrinsic("random_seed", ir.Constant(1)))


def an_intrinsic_with_too_few_arguments(f):
    f.blocks[0].operations.append(ir.intrinsic("random_seed").at(f.place))


def an_operation_without_effects(f):
    f.blocks[0].operations.append(type("Mystery", (ir.Operation,), {})().at(f.place))


MISTAKES = {
    a_wrong_type_at_a_use: "total may be float, but is declared int",
    a_wrong_type_at_a_loop: r"total may be float \| int, but is declared float",
    a_use_of_nothing: "a temporary may be unbound",
    a_wrong_argument: r"an argument of half\(\) may be float",
    a_missing_argument: r"a call does not suit half\(\)",
    a_wrong_result: "what is returned may be None",
    no_terminator: "a block has no terminator",
    a_lost_block: "out of the function",
    a_dead_block: "a block cannot be reached",
    a_branch_with_one_target: "a Compare has 1 targets",
    a_loop_without_types: "a loop's header declares no types",
    a_loop_with_two_ways_in: "a loop has more than one way in",
    no_place: "has no place in the source",
    an_intrinsic_with_too_few_arguments: "random_seed is no intrinsic of 0 arguments",
    an_operation_without_effects: "Mystery declares no effects",
}


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: mistake.__name__)
def test_a_mistake_is_found(mistake):
    unit = unit_of(TEXT, 3)
    verify(unit)
    mistake(unit.functions[1])
    with pytest.raises(InvalidIR, match=MISTAKES[mistake]):
        verify(unit)


def test_these_tests_verify_after_every_pass():
    def careless(function):
        function.result = INT

    assert os.environ["EPY_VERIFY_IR"]
    with pytest.raises(InvalidIR, match="after careless: "):
        unit_of(TEXT, 3, passes=[careless])
