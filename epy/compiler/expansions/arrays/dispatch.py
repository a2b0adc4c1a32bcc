"""Where an operand may have several forms that need different code, tests which it has."""

import itertools
from collections.abc import Hashable

from epy.compiler import ir
from epy.compiler.expansions.arrays.cases import case_of
from epy.compiler.inference.wide import SINGLES
from epy.compiler.numpy_rules.forms import Form, forms_of
from epy.compiler.passes.rewriting import duplicate_under
from epy.compiler.types import DOUBLES, NUMBERS, tags_of
from epy.machine.values import Tag

_MOST_CASES = 4096
_MAY_HAVE_CASES = (
    *(ir.BinaryOp, ir.UnaryOp, ir.GetItem, ir.SetItem, ir.Slice, ir.Shape, ir.Copy, ir.Intrinsic),
    *(ir.Subscript, ir.SetSubscript, ir.AssignArray),
)


def _test_for(variable: ir.Variable) -> ir.Branch:
    """It parts the variable's first form from at least one other."""
    (first, atoms), (second, _), *_ = forms_of(variable.type).items()
    if first and first.is_array and second and second.is_array:
        if first[:2] == second[:2]:
            return ir.HasTag(variable, frozenset([Tag.VIEW]))
        return ir.HasForm(variable, first.ndim, first.dtype)
    if variable.type & DOUBLES and variable.type & SINGLES:
        return ir.IsAmong(variable, DOUBLES)
    return ir.HasTag(variable, frozenset(tags_of(atoms)))


def _deciding(node: ir.Operation) -> ir.Variable | None:
    """An operand whose form makes a difference to the node's code."""
    is_always_special = isinstance(node, ir.Elementwise | ir.AsArray | ir.ResultType | ir.PartOf)
    if not is_always_special and (
        not isinstance(node, _MAY_HAVE_CASES) or all(operand.type <= NUMBERS for operand in node.operands)
    ):
        return None
    variables = {o.home: o for o in node.operands if isinstance(o, ir.Variable)}
    choices = {home: forms for home, v in variables.items() if len(forms := list(forms_of(v.type))) > 1}
    if not choices:
        return None
    fixed = {id(operand): next(iter(forms_of(operand.type)), None) for operand in node.operands}

    def case(chosen: tuple[Form | None, ...]) -> Hashable:
        forms = dict(zip(choices, chosen, strict=True))
        return case_of(
            node, lambda o: forms.get(o.home, fixed[id(o)]) if isinstance(o, ir.Variable) else fixed[id(o)]
        )

    cases = {
        chosen: case(chosen) for chosen in itertools.islice(itertools.product(*choices.values()), _MOST_CASES)
    }
    for position, home in enumerate(choices):
        by_others: dict[Hashable, Hashable] = {}
        for chosen, own in cases.items():
            if by_others.setdefault(chosen[:position] + chosen[position + 1 :], own) != own:
                return variables[home]
    return None


def dispatch_on_forms(function: ir.Function) -> bool:
    """Inference then finds fewer forms in each copy of a node."""
    found = [
        (block, node, v) for block in function.blocks for node in block.operations if (v := _deciding(node))
    ]
    for block, node, variable in reversed(found):
        duplicate_under(_test_for(variable), function, block, node)
    return bool(found)
