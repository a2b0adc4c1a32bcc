import ast
import sys

import pytest
from syntax.oracle import parse

from epy.compiler.errors import CompileError
from epy.compiler.syntax import limits


def blocks(depth):
    return "".join(" " * level + "if a:\n" for level in range(depth)) + " " * depth + "pass"


def nested_fstrings(depth):
    return "f'{" * depth + "a" + "}'" * depth


# Each makes a text of the given size. A statement and its innermost name are two levels of the tree.
SHAPES = {
    "characters": (limits.MAX_CHARACTERS, lambda n: "#" * n),
    "statements": (limits.MAX_STATEMENTS, lambda n: "a; b\n" * (n // 2) + "c" * (n % 2)),
    "digits": (limits.MAX_NUMBER_LENGTH, lambda n: "1" * n),
    "parentheses": (limits.MAX_BRACKET_DEPTH, lambda n: "(" * n + "a" + ")" * n),
    "targets": (limits.MAX_BRACKET_DEPTH, lambda n: "[" * n + "a" + "]" * n + " = b"),
    "f-strings": (limits.MAX_BRACKET_DEPTH, nested_fstrings),
    "blocks": (limits.MAX_BLOCK_DEPTH, blocks),
    "sum": (limits.MAX_TREE_DEPTH, lambda n: "a" + " + a" * (n - 2)),
    "power": (limits.MAX_TREE_DEPTH, lambda n: "a" + " ** a" * (n - 2)),
    "signs": (limits.MAX_TREE_DEPTH, lambda n: "-" * (n - 2) + "a"),
    "attributes": (limits.MAX_TREE_DEPTH, lambda n: "a" + ".a" * (n - 2)),
    "lambdas": (limits.MAX_TREE_DEPTH, lambda n: "lambda: " * (n - 2) + "a"),
    "elif": (limits.MAX_TREE_DEPTH, lambda n: "if a: pass\n" + "elif a: pass\n" * (n - 2)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_limit_can_be_reached_but_not_passed(shape):
    limit, make = SHAPES[shape]
    parse(make(limit))
    with pytest.raises(CompileError, match=f"(more than|the limit is) {limit:,}"):
        parse(make(limit + 1))


@pytest.mark.parametrize("shape", sorted(SHAPES.keys() - {"characters", "statements"}))
def test_far_past_a_limit_is_still_a_compile_error(shape):
    with pytest.raises(CompileError):
        parse(SHAPES[shape][1](3000))


def test_long_flat_code_is_not_deep():
    [statement] = parse("[" + "a or b, " * 1000 + "]").body
    assert len(statement.value.elts) == 1000


def test_a_pass_of_four_frames_a_level_fits_the_default_recursion_limit():
    def visit(node, spare_frames=3):
        if spare_frames:
            return visit(node, spare_frames - 1)
        return 1 + visit(node.left) if isinstance(node, ast.BinOp) else 1

    limit, make = SHAPES["sum"]
    [statement] = parse(make(limit)).body
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    try:
        assert visit(statement.value) == limit - 1
    finally:
        sys.setrecursionlimit(before)
