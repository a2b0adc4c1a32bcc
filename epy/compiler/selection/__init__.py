"""Chooses the bytecode for typed IR: the narrowest instruction that the types allow."""

from collections.abc import Callable

from epy.compiler import ir
from epy.compiler.inference import Instance
from epy.compiler.ir import Constant
from epy.compiler.rules import literal_int
from epy.compiler.selection import arithmetic, containers
from epy.compiler.selection.output import Chosen, Invocation, Output, Selected
from epy.compiler.types import FLOAT, INT_ATOMS, NONE, UINT, ZERO, may_be_reference, tags_of
from epy.machine.faults import Fault
from epy.machine.opcodes import OPCODES, Role
from epy.machine.protocol import Collective
from epy.machine.values import Tag, tag_set

_PLAIN_INT = frozenset([Tag.INT, ZERO])


def _direct(out: Output, op: ir.Op, *more: object, name: str = "") -> None:
    """An operation that is one instruction, with the same operands."""
    opcode = OPCODES[name or op.name]
    dest = [op.dest or ir.Variable()] if opcode.roles[0] is Role.OUT else []
    out.emit(opcode.name, *dest, *op.args, *more, subject=op.name)


def _move(out: Output, op: ir.Op) -> None:
    if op.dest is not op.args[0]:
        out.emit("move", op.dest, *op.args)


def _require(out: Output, op: ir.Op) -> None:
    found, requirement = out.fact.types[0], op.detail
    if found != out.fact.result or not found:
        out.emit(
            "check_tag",
            *op.args,
            tag_set(*requirement.tags),
            requirement.fault.code,
            subject=requirement.subject,
        )
    if Tag.UNBOUND in found and isinstance(op.args[0], ir.Variable) and not op.args[0].shared:
        out.maybe_unbound.append(op.args[0])


def _forget(out: Output, op: ir.Op) -> None:
    if may_be_reference(out.fact.types[0]):
        out.emit("clear", *op.args, 1)


def _conversion(already: frozenset[object], *, wraps: bool = False) -> Callable[[Output, ir.Op], None]:
    def select(out: Output, op: ir.Op) -> None:
        if out.fact.types[0] <= already:
            _move(out, op)
        elif op.name == "to_float" and out.fact.types[0] <= INT_ATOMS:
            _direct(out, op, name="int_to_float")
        else:
            _direct(out, op, *[int(out.wraps)] if wraps else [])

    return select


def _image_writer(out: Output) -> str | int:
    return "write_image" if may_be_reference(out.fact.types[0] | out.fact.result) else 0


def _reduce(out: Output, op: ir.Op) -> None:
    code = literal_int(op.args[1])
    is_extreme = code in (Collective.MIN, Collective.MAX)
    combiner = "combine_any" if code is None else "combine_extreme" if is_extreme else "combine_arithmetic"
    _direct(out, op, combiner, int(Collective.WRAPPING) if out.wraps else 0)


_OPS: dict[str, Callable[[Output, ir.Op], None]] = {
    "move": _move,
    "require": _require,
    "forget": _forget,
    "unbind": lambda out, op: out.emit("clear", op.dest, 1),
    "fail": lambda out, op: out.fail(*op.detail),
    **dict.fromkeys(["binary", "update"], arithmetic.binary),
    **dict.fromkeys(["negate", "positive", "absolute", "invert"], arithmetic.unary),
    "to_index": _conversion(_PLAIN_INT),
    "to_int": _conversion(_PLAIN_INT, wraps=True),
    "to_uint": _conversion(UINT, wraps=True),
    "to_float": _conversion(FLOAT),
    "math1": lambda out, op: _direct(out, op, op.detail[0], op.detail[1].code),
    **dict.fromkeys(
        ["math2", "to_whole", "convert", "check_length"], lambda out, op: _direct(out, op, op.detail)
    ),
    **dict.fromkeys(["apply1", "apply2"], lambda out, op: _direct(out, op, op.detail)),
    "cell_offset": lambda out, op: out.emit("cell_offset", op.dest, op.args[0], op.args[1:]),
    "get": containers.get,
    "set": containers.set_,
    "set_cell": lambda out, op: out.emit("set_cell", *op.args, changes=out.fact.types[1]),
    "append": lambda out, op: out.emit("append", *op.args, subject="append", changes=out.fact.types[0]),
    "truncate": lambda out, op: out.emit("truncate", *op.args, changes=out.fact.types[0]),
    "build": lambda out, op: out.emit("build", op.dest, int(op.detail), op.args),
    "range": lambda out, op: _direct(out, op, name="make_range"),
    "new_array": lambda out, op: out.emit("new_array", op.dest, *op.args[:2], op.args[2:]),
    "host": lambda out, op: out.emit("ask_host", op.dest, op.args, request=op.detail),
    **dict.fromkeys(["send", "exchange", "broadcast"], lambda out, op: _direct(out, op, _image_writer(out))),
    # A resident variable must keep its value if the launch is stopped before the message is all there.
    "receive": lambda out, op: _direct(out, op, int(not (op.dest and op.dest.shared))),
    "reduce": _reduce,
}


def _branch(out: Output, branch: ir.Branch) -> None:
    first, args, target, when = out.fact.types[0], branch.args, branch.target, branch.when
    if not out.fact.jumps:
        return
    if not out.fact.continues:
        return out.emit("jump", target)
    match branch.test:
        case "compare":
            arithmetic.compare(out, branch)
        case "next":
            containers.next_item(out, branch)
        case "is":
            out.emit("jump_is" if when else "jump_is_not", target, *args)
        case "tag":
            out.emit(
                "jump_tag",
                target,
                *args,
                tag_set(*(branch.detail if when else tags_of(first) - branch.detail)),
            )
        case "truth" if first <= INT_ATOMS | UINT | NONE:
            out.emit("jump_ne_int" if when else "jump_eq_int", target, *args, Constant(0))
        case "truth":
            out.emit("jump_truth", target, *args, int(when))
        case "count" if literal_int(args[2]) == 1:
            out.emit("loop_up", target, *args[:2])
        case "count":
            out.emit("loop_step", target, *args)
        case "range_empty":
            out.emit("jump_range_empty", target, *args)


def _call(out: Output, call: ir.Call) -> None:
    callee, end = out.fact.types[0], ir.Label()
    is_certain = len(callee) == 1 and isinstance(next(iter(callee)), ir.Function)
    for target in out.fact.targets:
        other = ir.Label()
        if not is_certain:
            out.emit("jump_is_not", other, call.callee, Constant(target.function))
        if target.instance:
            gives_reference = may_be_reference(target.instance.result)
            out.items.append(
                Invocation(call.dest, target.instance, target.operands, out.place, gives_reference)
            )
        elif target.mismatch and isinstance(call.callee, Constant):
            raise out.place.error(target.mismatch)
        else:
            out.fail(Fault.BAD_CALL if target.mismatch else Fault.UNREACHABLE, target.mismatch)
        if not is_certain:
            out.emit("jump", end)
            out.items.append(other)
    if not is_certain:
        out.emit("check_tag", call.callee, 0, Fault.NOT_CALLABLE.code)
        out.items.append(end)


def select(instance: Instance) -> Output:
    out = Output(instance)
    for position, out.fact in sorted(instance.facts.items()):
        instruction = instance.function.body[position]
        if isinstance(instruction, ir.Label):
            out.items.append(instruction)
            out.known[instruction] = instance.entries[position]
            continue
        out.place = instruction.place
        match instruction:
            case ir.Jump(target):
                out.emit("jump", target)
            case ir.Return(value):
                out.emit("return", value, None)  # `frames` knows where the link is
            case ir.Branch():
                _branch(out, instruction)
            case ir.Call():
                _call(out, instruction)
            case ir.Op(name):
                _OPS.get(name, _direct)(out, instruction)
        last = out.items[-1] if out.items else None
        if not out.fact.continues and not (isinstance(last, Chosen) and not last.opcode.continues):
            out.fail(Fault.UNREACHABLE)
    out.items = _without_idle_jumps(out.items)
    return out


def _without_idle_jumps(items: list[Selected]) -> list[Selected]:
    kept: list[Selected] = []
    next_labels: set[ir.Label] = set()
    for item in reversed(items):
        if isinstance(item, ir.Label):
            next_labels.add(item)
        elif isinstance(item, Chosen) and item.opcode.name == "jump" and item.operands[0] in next_labels:
            continue
        else:
            next_labels = set()
        kept.append(item)
    return kept[::-1]
