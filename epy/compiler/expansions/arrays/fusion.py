"""Joins ufuncs into trees, so that only what is kept needs an array, and calls a nest of loops for each tree."""

from collections import Counter
from collections.abc import Hashable

from epy.compiler import ir
from epy.compiler.expansions.arrays.cases import case_of, form_of, refusal
from epy.compiler.expansions.arrays.chunks import (
    spread_assignment,
    spread_expression,
    spread_reduction,
    spread_reductions_of,
)
from epy.compiler.expansions.arrays.loops import LoopWriter, Tree, known_form, reductions_of
from epy.compiler.expansions.calls import generated_call
from epy.compiler.numpy_rules.forms import Form, forms_of
from epy.compiler.passes.checks import remove_proven_requirements
from epy.compiler.passes.rewriting import Inserter, rewrite
from epy.compiler.types import NONE, NOTHING, arrays_of
from epy.machine.dtypes import BOOL_, COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, DType
from epy.machine.faults import Fault
from epy.machine.opcodes import Effect

MOST_LEAVES = 16  # more would not fit the registers


def _may_change_data(node: ir.Node, entered: set[ir.Function]) -> bool:
    if isinstance(node, ir.Invoke) and node.function not in entered:
        entered.add(node.function)
        return any(
            _may_change_data(own, entered) or (own.dest and own.dest.is_global) for own in node.function.nodes
        )
    return (
        isinstance(node, ir.Call)
        or bool(node.written)
        or bool((Effect.COMMUNICATES | Effect.CLOCK) & node.effects)
    )


def _count_mentions(function: ir.Function) -> Counter[ir.Variable]:
    mentions = (mention for node in function.nodes for mention in (node.dest, *node.operands))
    return Counter(mention.home for mention in mentions if isinstance(mention, ir.Variable))


def _is_passing(variable: ir.Variable, mentions: Counter[ir.Variable]) -> bool:
    """Whether it is a temporary that one node makes for one other."""
    return not variable.name and not variable.is_global and mentions[variable.home] == 2


def _kind(dtype: DType) -> int:
    """NumPy's rule "same_kind" lets a value go only to its own kind, or a later one. Unsigned integers are 1."""
    return {BOOL_: 0, FLOAT32: 3, FLOAT64: 3, COMPLEX64: 4, COMPLEX128: 4}.get(dtype, 1 + dtype.is_signed)


def _as_tree(array: ir.Operand) -> Tree | None:
    form, *others = forms_of(array.type) or [None]
    return (
        Tree(ir.Elementwise("positive", [array]), [array]) if form and form.is_array and not others else None
    )


def _reduced_by(call: ir.Invoke, waiting: dict[ir.Variable, Tree], spreads: bool) -> Tree | None:
    """The tree, if the call takes the whole of one to a number. To be spread, an array by itself needs one too."""
    if not call.function.hidden or not call.arguments:
        return None
    array, *options = call.arguments
    tree = waiting.get(array.home) if isinstance(array, ir.Variable) else None
    tree = tree or (_as_tree(array) if spreads else None)
    is_known = tree and call.function.name in (spread_reductions_of if spreads else reductions_of)(
        tree.loop.result
    )
    return tree if is_known and all(option.type == NONE for option in options) else None


class _Fuser:
    def __init__(self, function: ir.Function) -> None:
        self._function = function
        self._mentions = _count_mentions(function)
        self._branches: dict[ir.Operation, list[Tree | ir.Operand]] = {}
        self._absorbed: set[ir.Operation] = set()
        for block in function.blocks:
            self._plant(block)

    def _plant(self, block: ir.BasicBlock) -> None:
        waiting: dict[ir.Variable, Tree] = {}  # for the one use of their result, with their leaves unchanged

        def branches(operands: list[ir.Operand], ndim: int) -> list[Tree | ir.Operand]:
            found: list[Tree | ir.Operand] = []
            room = MOST_LEAVES - len(operands)
            for operand in operands:
                tree = waiting.get(operand.home) if isinstance(operand, ir.Variable) else None
                # One of fewer dimensions would be worked out again for each row.
                if tree and tree.ndim == ndim and (more := len(list(tree.leaves)) - 1) <= room:
                    self._absorbed.add(tree.node)
                    room -= more
                found.append(tree if tree and tree.node in self._absorbed else operand)
            return found

        for node in block.operations:
            if isinstance(node, ir.Elementwise):
                self._branches[node] = branches(node.arguments, Tree(node, []).ndim)
            elif isinstance(node, ir.AssignArray):
                target, *others = forms_of(node.target.type)
                own = branches([node.value, *node.mask], target.ndim if target and not others else -1)
                is_clear = target and not others and len(forms_of(node.value.type)) == 1
                is_spread = (
                    is_clear
                    and self._function.spreads
                    and (form := form_of(node.value))
                    and not form.is_listed
                )
                if case_of(node) is not None or isinstance(own[0], Tree) or is_spread:
                    self._branches[node] = own
            elif isinstance(node, ir.Invoke) and (tree := _reduced_by(node, waiting, self._function.spreads)):
                (own_branch,) = branches(node.arguments[:1], tree.ndim)
                self._branches[node] = [
                    own_branch if isinstance(own_branch, Tree) else _as_tree(own_branch) or own_branch
                ]
            if waiting and _may_change_data(node, set()):
                waiting.clear()
            if dest := node.dest:
                for home, tree in list(waiting.items()):
                    if any(isinstance(leaf, ir.Variable) and leaf.home is dest.home for leaf in tree.leaves):
                        del waiting[home]
                if (
                    isinstance(node, ir.Elementwise)
                    and _is_passing(dest, self._mentions)
                    and Tree(node, []).ndim
                ):
                    waiting[dest.home] = Tree(node, self._branches[node])

    def _assignment(self, node: ir.AssignArray, target: Form, before: Inserter) -> ir.Operation:
        value, *mask = self._branches[node]
        if node.casting == "same_kind" and _kind(source := known_form(node.value).dtype) > _kind(
            target.dtype
        ):
            message = f"cannot cast the result from {source.name} to {target.dtype.name} with casting rule 'same_kind'"
            return refusal(node.target, Fault.BAD_CALL, message)
        if (
            (form := form_of(node.value))
            and form.dtype.is_complex
            and target.dtype not in (COMPLEX64, COMPLEX128, BOOL_)
        ):
            message = (
                f"complex numbers would lose their imaginary parts as {target.dtype.name}; take .real first"
            )
            return refusal(node.target, Fault.BAD_CALL, message)
        if self._function.spreads:
            return spread_assignment(self._function, node.target, value, mask[0] if mask else None, before)
        writer = LoopWriter(target.ndim)
        text = writer.assigning(target, value, mask[0] if mask else None)
        return generated_call(self._function, text, node.target, *writer.arguments.values())

    def expanded(self, node: ir.Operation, before: Inserter) -> ir.Operation | None:
        if node in self._absorbed:
            return None
        if isinstance(node, ir.AssignArray) and node in self._branches:
            return self._assignment(node, known_form(node.target), before)
        if isinstance(node, ir.Invoke) and isinstance(reduced := self._branches.get(node, [None])[0], Tree):
            if self._function.spreads:
                return spread_reduction(self._function, reduced, node.function.name, before)
            text = (writer := LoopWriter(reduced.ndim)).reducing(reduced, node.function.name)
            call = generated_call(self._function, text, *writer.arguments.values())
            return ir.NumpyScalar(before.value(call, NOTHING), [])
        if not isinstance(node, ir.Elementwise):
            return node
        tree = Tree(node, self._branches[node])
        if self._function.spreads and tree.ndim:
            return spread_expression(self._function, tree, before)
        text = (writer := LoopWriter(tree.ndim)).giving(tree)
        call = generated_call(self._function, text, ir.Constant(tree.loop.result), *writer.arguments.values())
        return call if tree.ndim else ir.NumpyScalar(before.value(call, NOTHING), [], tree.loop.result)


def _share_views(function: ir.Function) -> None:
    """An expression that names one slice twice gets one view. It lasts until any variable is assigned."""
    mentions = _count_mentions(function)
    for block in function.blocks:
        users = {
            o.home: node for node in block.operations for o in node.operands if isinstance(o, ir.Variable)
        }
        made: dict[Hashable, ir.Variable] = {}
        for node in list(block.operations):
            dest = node.dest
            if isinstance(node, ir.Invoke | ir.Call) or (dest and not _is_passing(dest, mentions)):
                made.clear()
            elif (
                isinstance(node, ir.Subscript)
                and dest
                and isinstance(user := users.get(dest.home), ir.Elementwise)
            ):
                operands = (o.home if isinstance(o, ir.Variable) else repr(o.value) for o in node.operands)
                first = made.setdefault((*node.parts, *operands), dest)
                if first is not dest:
                    user.arguments = [
                        first if getattr(a, "home", None) is dest.home else a for a in user.arguments
                    ]
                    block.operations.remove(node)


def _absorb_parts(function: ir.Function) -> None:
    """`z.real` needs no view if only a ufunc reads it, at once."""
    mentions = _count_mentions(function)
    for block in function.blocks:
        waiting: dict[ir.Variable, tuple[int, ir.PartOf]] = {}
        for position, node in enumerate(block.operations):
            for argument in node.arguments if isinstance(node, ir.Elementwise) else ():
                if isinstance(argument, ir.Variable) and argument.home in waiting:
                    at, view = waiting.pop(argument.home)
                    block.operations[at] = ir.Elementwise(view.part, [view.value]).at(view.place, view.dest)
            if _may_change_data(node, set()):
                waiting.clear()
            is_view = isinstance(node, ir.PartOf) and any(arrays_of(node.value.type))
            if is_view and isinstance(node, ir.PartOf) and node.dest and _is_passing(node.dest, mentions):
                waiting[node.dest.home] = position, node


def fuse(function: ir.Function) -> bool:
    if function.spreads:
        rewrite(
            function,
            ir.Copy,
            lambda node, _: tree.node if (tree := _as_tree(node.source)) and not node.tag else node,
        )
    elif not any(isinstance(node, ir.Elementwise | ir.AssignArray) for node in function.nodes):
        return False
    remove_proven_requirements(function)
    _share_views(function)
    _absorb_parts(function)
    return rewrite(function, ir.Operation, _Fuser(function).expanded)
