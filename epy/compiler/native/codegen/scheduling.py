"""Orders the operations of each block in a loop, so that fewer wait for results and more issue in pairs."""

import itertools

from epy.compiler.native.mir.aliasing import may_alias
from epy.compiler.native.mir.ssa import FLOAT_OPS, GUARDS, INCREMENT, LOGIC_OPS, MachineBlock, Value

_ON_FPU = FLOAT_OPS | {"mul"}
# Cycles from an instruction to one that uses its result. The FPU waits one more for the others' results.
_FPU_LATENCY, _LOAD_LATENCY = 5, 2
_LENGTHS = {"upper": 0, "block": 14, "select": 2, "guard": 2, "poll": 2, "guard_product": 5}
_COMPARING = ("select", "guard", "branch")

_Dependences = dict[Value, dict[Value, int]]  # what each must follow, and by how many cycles


def _latency(producer: Value, consumer: Value) -> int:
    if consumer.op == "upper":
        return 0
    if producer.op in _ON_FPU:
        return _FPU_LATENCY - (consumer.op == "store" and consumer.args[0] is not producer)
    return (_LOAD_LATENCY if producer.op in ("load", "upper") else _LENGTHS.get(producer.op, 1)) + (
        consumer.op in _ON_FPU
    )


def _dependences(
    values: list[Value], replaced: dict[Value, Value], own_arrays: frozenset[object]
) -> _Dependences:
    dependences: _Dependences = {}
    readers: dict[object, list[Value]] = {}
    guard, stores, loads = None, list[Value](), list[Value]()
    for value in values:
        before = []
        if value.op in GUARDS:
            before = [guard, *stores]
        elif value.op == "store":
            before = [guard, *(other for other in [*stores, *loads] if may_alias(other, value, own_arrays))]
        elif value.op == "load":
            before = [store for store in stores if may_alias(store, value, own_arrays)]
            before.append(None if value.detail.is_safe else guard)
        # A new value that comes after the last use of the old one can have its register.
        old = value.args[0] if value.detail is INCREMENT else replaced.get(value)
        inputs = value.inputs()
        own = dict.fromkeys(
            (other for other in [*before, *readers.get(old, ()), *inputs] if other in dependences), 0
        )
        for arg in value.args:
            if isinstance(arg, Value) and arg in dependences:
                own[arg] = _latency(arg, value)
        dependences[value] = own
        for used in inputs:
            readers.setdefault(used, []).append(value)
        guard = value if value.op in GUARDS else guard
        if value.op in ("load", "store"):
            (stores if value.op == "store" else loads).append(value)
    return dependences


def _ordered(values: list[Value], dependences: _Dependences) -> list[Value]:
    heights, dependents = dict.fromkeys(values, 0), {value: list[tuple[Value, int]]() for value in values}
    for value in reversed(values):
        for other, cycles in dependences[value].items():
            heights[other] = max(heights[other], heights[value] + cycles)
            dependents[other].append((value, cycles))
    places = {value: place for place, value in enumerate(values)}
    unmet, earliest = {value: len(own) for value, own in dependences.items()}, dict.fromkeys(values, 0)
    ready, ordered = [value for value in values if not unmet[value]], list[Value]()
    free = [0, 0]  # the next cycle of the integer unit, and of the FPU
    now = 0
    while ready:
        now, _, _, value = min(
            (max(earliest[v], free[v.op in _ON_FPU], now), -heights[v], places[v], v) for v in ready
        )
        ready.remove(value)
        ordered.insert(ordered.index(value.inputs()[0]) + 1 if value.op == "upper" else len(ordered), value)
        free[value.op in _ON_FPU] = now + _LENGTHS.get(value.op, 1)
        for dependent, cycles in dependents[value]:
            earliest[dependent] = max(earliest[dependent], now + cycles)
            unmet[dependent] -= 1
            if not unmet[dependent]:
                ready.append(dependent)
    return ordered


def _keep_flags(block: MachineBlock) -> None:
    """A comparison with 0 is free just after the operation that makes its operand."""
    values = block.without_phis()
    for test in [value for value in values if value.op in _COMPARING and value.args[1] == 0]:
        made = test.args[0]
        if isinstance(made, Value) and made.op in LOGIC_OPS and made in values:
            start, end = values.index(made), values.index(test)
            if not any(made in value.inputs() for value in values[start:end]):
                values.insert(end - 1, values.pop(start))
    block.values = values[:-1]


def schedule(blocks: list[MachineBlock], own_arrays: frozenset[object]) -> None:
    replaced = {
        arg: phi for block in blocks for phi in block.phis for arg in phi.args[1:] if isinstance(arg, Value)
    }
    for block in blocks:
        if block.depth:
            runs = [list(run) for _, run in itertools.groupby(block.values, lambda value: value.op == "call")]
            block.values = [
                value
                for run in runs
                for value in (
                    run
                    if run[0].op == "call" or len(run) < 3
                    else _ordered(run, _dependences(run, replaced, own_arrays))
                )
            ]
            _keep_flags(block)
