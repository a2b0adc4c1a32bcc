"""List scheduling of basic blocks, so that fewer operations stall and more issue in pairs."""

import itertools

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.aliasing import may_alias
from epy.compiler.native.mir.ssa import INCREMENT, MachineBlock, Value

_LONGEST_RUN, _PIECE = 128, 48  # operations
_Dependences = dict[Value, dict[Value, int]]  # what each must follow, and by how many cycles


def _latency(producer: Value, consumer: Value) -> int:
    """The FPU waits a cycle more for other units' results, and a store a cycle less for a word from the FPU."""
    if consumer.op is ops.UPPER:
        return 0
    latency = producer.op.latency
    if producer.op.on_fpu:
        is_stored = consumer.op is ops.STORE and consumer.args[0] is not producer
        return latency - 1 if is_stored else latency
    return latency + 1 if consumer.op.on_fpu else latency


def _dependences(
    values: list[Value], replaced: dict[Value, Value], own_arrays: frozenset[object]
) -> _Dependences:
    dependences: _Dependences = {}
    readers: dict[object, list[Value]] = {}
    guard, stores, loads = None, list[Value](), list[Value]()
    for value in values:
        before = []
        if value.op.is_guard:
            before = [guard, *stores]
        elif value.op is ops.STORE:
            before = [guard, *(other for other in [*stores, *loads] if may_alias(other, value, own_arrays))]
        elif value.op is ops.LOAD:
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
        guard = value if value.op.is_guard else guard
        if value.op.accesses_memory:
            (stores if value.op is ops.STORE else loads).append(value)
    return dependences


def _list_schedule(values: list[Value], dependences: _Dependences) -> list[Value]:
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
            (max(earliest[v], free[v.op.on_fpu], now), -heights[v], places[v], v) for v in ready
        )
        ready.remove(value)
        ordered.insert(ordered.index(value.inputs()[0]) + 1 if value.op is ops.UPPER else len(ordered), value)
        free[value.op.on_fpu] = now + value.op.cycles
        for dependent, cycles in dependents[value]:
            earliest[dependent] = max(earliest[dependent], now + cycles)
            unmet[dependent] -= 1
            if not unmet[dependent]:
                ready.append(dependent)
    return ordered


def _reuse_flags(block: MachineBlock) -> None:
    """A comparison with 0 is free just after the operation that makes its operand."""
    values = block.without_phis()
    for test in [value for value in values if value.op.compares and value.args[1] == 0]:
        made = test.args[0]
        if isinstance(made, Value) and made.op.is_logic and made in values:
            start, end = values.index(made), values.index(test)
            if not any(made in value.inputs() for value in values[start:end]):
                values.insert(end - 1, values.pop(start))
    block.values = values[:-1]


def _runs(values: list[Value]) -> list[list[Value]]:
    """The calls, and what lies between them. A long run is cut up, or its guards would sink and take every register."""
    runs: list[list[Value]] = []
    for _, group in itertools.groupby(values, lambda value: value.op is ops.CALL):
        run = list(group)
        most = len(run) if len(run) <= _LONGEST_RUN else _PIECE
        runs.append([])
        for value in run:
            if len(runs[-1]) >= most and value.op is not ops.UPPER:
                runs.append([])
            runs[-1].append(value)
    return runs


def schedule(blocks: list[MachineBlock], own_arrays: frozenset[object], outside_loops: bool) -> None:
    replaced = {
        arg: phi for block in blocks for phi in block.phis for arg in phi.args[1:] if isinstance(arg, Value)
    }
    for block in blocks:
        if block.depth or outside_loops:
            block.values = [
                value
                for run in _runs(block.values)
                for value in (
                    run
                    if run[0].op is ops.CALL or len(run) < 3
                    else _list_schedule(run, _dependences(run, replaced, own_arrays))
                )
            ]
            _reuse_flags(block)
