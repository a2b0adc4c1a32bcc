"""The instruction for each kind of node, and their order in a function."""

from epy.compiler import ir
from epy.compiler.bytecode.program import Label
from epy.compiler.bytecode.selection import arithmetic, containers, messages, records
from epy.compiler.bytecode.selection.chosen import Chosen, Selected, choose
from epy.compiler.inference.arrays import broadcast_ndim
from epy.compiler.types import INT_ATOMS, NONE, UINT, dtypes_in, tags_of
from epy.machine.dtypes import FLOAT64
from epy.machine.opcodes import OPCODES, Role
from epy.machine.values import Tag, tag_set


def _operation(node: ir.Operation, wraps: bool) -> Chosen:
    match node:
        case ir.BinaryOp():
            return arithmetic.binary(node, wraps)
        case ir.UnaryOp():
            return arithmetic.unary(node, wraps)
        case ir.Convert():
            return arithmetic.conversion(node, wraps)
        case ir.MathCall():
            return arithmetic.math_call(node)
        case ir.GetItem():
            return containers.get_item(node)
        case ir.SetItem():
            return containers.set_item(node)
        case ir.NewArray(dtype, _, lengths, is_filled=False):
            return choose(node, "new_unfilled", dtype, lengths)
        case ir.Slice():
            return containers.slice_(node)
        case ir.Subscript():
            return containers.subscript(node)
        case ir.Send() | ir.Receive() | ir.SendReceive() | ir.Broadcast():
            return messages.message(node)
        case ir.Reduce() | ir.ReduceList() | ir.ReduceArray() | ir.GatherArrays():
            return messages.collective(node, wraps)
        case ir.PartOf(value, part):
            of_array = "view_wide_parts" if FLOAT64 in dtypes_in(node.result) else "view_parts"
            opcode = of_array if Tag.VIEW in tags_of(node.result) else "part"
            return choose(node, opcode, value, ir.PARTS.index(part))
        case ir.WideCall(high, "ulong_modular_power", words):
            return choose(node, "modular_power", high, words)
        case ir.WideCall(high, routine, words):
            name = "wide_checked" if routine.startswith("checked_") else "wide"
            return choose(node, name, high, *words, *[ir.Constant(0)] * (4 - len(words)), routine)
        case ir.NewRecord() | ir.GetField() | ir.SetField():
            return records.operation(node)
        case ir.Require(value, _, fault, subject):
            return choose(node, node.opcode, value, records.tag_mask(node), fault.code, subject=subject)
    return choose(node, node.opcode, *_operands(node))


def _finder(array: ir.Operand) -> str:
    return "strided_offset" if Tag.VIEW in tags_of(array.type) else "item_offset"


def _operands(node: ir.Operation) -> list[object]:
    """For a node that is always one instruction. Most take just the node's own operands, in order."""
    match node:
        case ir.Unbind() | ir.Release():
            return [*node.operands, 1]
        case ir.Round(routine, value):
            return [value, routine]
        case ir.CheckLength(sequence, count):
            return [sequence, count]
        case ir.Build(tag, items):
            return [int(tag), items]
        case ir.Copy(source, tag):
            return [source, int(tag or 0)]
        case ir.NewArray(dtype, fill, dimensions):
            return [dtype, fill, dimensions]
        case ir.Rearrange(opcode, array, arguments) if OPCODES[opcode].roles[-1] is Role.INS:
            return [array, arguments]
        case ir.NewBroadcast(dtype, arrays):
            return [dtype, broadcast_ndim([array.type for array in arrays]), arrays]
        case ir.CommonShape(arrays):
            return [broadcast_ndim([array.type for array in arrays]), arrays]
        case ir.StartChunks(like, pairs, stores):
            return [like, int(stores), pairs]
        case ir.TeamStep(opcode, numbers, arguments):
            return [*numbers, *([arguments] if OPCODES[opcode].roles[-1] is Role.INS else arguments)]
        case ir.MakeComplex(real, imag, marked):
            return [marked, real, imag]
        case ir.GetPart(array, indexes, part) | ir.SetPart(_, array, indexes, part):
            return [*node.operands[: -len(indexes)], ir.PARTS.index(part), _finder(array), indexes]
        case ir.GetWords(_, array, indexes) | ir.SetWords(_, _, array, indexes):
            return [*node.operands[: -len(indexes)], _finder(array), node.part, indexes]
        case ir.BoxComplex(words):
            return [words]
        case ir.WordOf(value, position):
            return [value, position]
        case ir.Retag(value, tag):
            return [value, int(tag)]
        case ir.Narrow(low, high, tag, fault):
            return [low, high, int(tag), fault.code]
        case ir.Box():
            return [*node.operands, tag_set(*node.tags)]
        case ir.CellOffset(shape, indexes):
            return [shape, indexes]
        case ir.Catch(_, raised):
            return [raised, "unwind"]
        case ir.AskHost(_, arguments):
            return [arguments]
    return [*node.operands]


def _branch(node: ir.Branch, when: bool, target: Label) -> Chosen:
    """Goes to the target if the test's outcome is `when`."""
    match node:
        case ir.Compare():
            return arithmetic.compare(node, when, target)
        case ir.Is(left, right):
            return choose(node, "jump_is" if when else "jump_is_not", target, left, right)
        case ir.HasTag(value):
            return choose(node, "jump_tag", target, value, records.tag_mask(node, when))
        case ir.HasForm(value, ndim, dtype):
            return choose(
                node, "jump_form", target, value, when << 15 | (ndim or 0) << 8 | (dtype.item if dtype else 0)
            )
        case ir.Truth(value) if value.type <= INT_ATOMS | UINT | NONE:
            return choose(node, "jump_ne_int" if when else "jump_eq_int", target, value, ir.Constant(0))
        case ir.Truth(value):
            return choose(node, "jump_truth", target, value, int(when))
        case ir.NextItem():
            return containers.next_item(node, target)
        case ir.NextInRange(counter, stop, step) if ir.literal_int(step) == 1:
            return choose(node, "loop_up", target, counter, stop)
    return choose(node, node.opcode, target, *node.operands)


def _terminator(
    node: ir.Terminator, labels: dict[ir.BasicBlock, Label], following: Label | None
) -> list[Chosen]:
    targets = [labels[target] for target in node.targets]
    match node:
        case ir.Return(value):
            return [choose(node, "return", value, None)]  # `frames` knows where the link is
        case ir.Fail(fault, subject):
            return [choose(node, "fail", fault.code, subject=subject)]
        case ir.Compare() | ir.Is() | ir.HasTag() | ir.HasForm() | ir.Truth() if targets[0] is following:
            return [_branch(node, False, targets[1])]
        case ir.HasLayout():
            return [
                *records.layout_test(node, targets[0]),
                choose(ir.Jump().at(node.place), "jump", targets[1]),
            ]
        case ir.Branch():
            return [_branch(node, True, targets[0]), choose(ir.Jump().at(node.place), "jump", targets[1])]
    return [choose(node, "jump", *targets)]


def _without_idle_jumps(items: list[Selected]) -> list[Selected]:
    kept: list[Selected] = []
    next_labels: set[Label] = set()
    for item in reversed(items):
        if isinstance(item, Label):
            next_labels.add(item)
        elif isinstance(item, Chosen) and item.opcode.name == "jump" and item.operands[0] in next_labels:
            continue
        else:
            next_labels = set()
        kept.append(item)
    return kept[::-1]


def select(function: ir.Function, labels: dict[ir.BasicBlock, Label]) -> list[Selected]:
    """Each block starts with its label."""
    items: list[Selected] = []
    order = [labels[block] for block in function.blocks]
    for block, following in zip(function.blocks, [*order[1:], None], strict=True):
        items.append(labels[block])
        items += (
            node if isinstance(node, ir.Invoke) else _operation(node, function.wraps)
            for node in block.operations
        )
        items += _terminator(block.terminator, labels, following)
    return _without_idle_jumps(items)
