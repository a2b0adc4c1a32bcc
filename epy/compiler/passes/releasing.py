"""Says which tasks may hold their arrays on the chip, and sends those back before other code needs them."""

from epy.compiler import ir
from epy.compiler.ir.calls import reached_from, with_callees
from epy.compiler.ir.loops import Loop, loops_of
from epy.compiler.touching import is_fork, may_be_far, touched_by
from epy.compiler.types import reachable, sites_of, tags_of
from epy.machine.values import ARRAYS, Fork

_ALL = ir.Constant(None)


def _is_direct(nodes: list[ir.Node]) -> bool:
    return any(map(touched_by, with_callees(nodes)))


def _not_in_bands(call: ir.Invoke) -> list[ir.Operand]:
    if not (call.fork or 0) & Fork.BANDS:
        return call.arguments
    arrays = [own for own in call.arguments if tags_of(own.type) <= ARRAYS]
    banded = arrays[(call.fork or 0) // Fork.COPIES :]
    return [own for own in call.arguments if own not in banded]


def _needed_by(node: ir.Node) -> list[ir.Operand]:
    """The arrays that must be in DRAM before it, or `_ALL`. A function that forks sees to its own."""
    needed = touched_by(node)
    if isinstance(node, ir.Invoke):
        inner = list(with_callees(node.function.nodes))
        if not any(map(touched_by, inner)) or (any(map(is_fork, inner)) and not is_fork(node)):
            return []
        named = (
            own for each in inner for own in each.operands if isinstance(own, ir.Variable) and own.is_global
        )
        needed = [*_not_in_bands(node), *{own.home: own for own in named}.values()]
    needed = [own for own in needed if may_be_far(reachable(own.type))]
    return [_ALL] if any(any(sites_of(own.type)) for own in needed) else needed


def _release_in(function: ir.Function) -> None:
    """Ahead of a loop without forks, so that its machine code stays whole."""
    plain: dict[ir.BasicBlock, Loop] = {}  # the outermost such loop around each
    for loop in loops_of(function):
        if loop.header not in plain and not any(
            map(is_fork, with_callees(n for b in loop.blocks for n in b.nodes))
        ):
            plain |= dict.fromkeys(loop.blocks, loop)

    def releases(arrays: list[ir.Operand], node: ir.Node) -> list[ir.Operation]:
        each = {getattr(own, "home", None): own for own in ([_ALL] if _ALL in arrays else arrays)}
        return [ir.intrinsic("release", own).at(node.place) for own in each.values()]

    for block in function.blocks:
        if block not in plain:
            end = block.terminator
            block.operations = [own for n in block.operations for own in (*releases(_needed_by(n), n), n)]
            block.operations += releases(_needed_by(end), end)
    for loop in dict.fromkeys(plain.values()):
        nodes, known = [node for block in loop.blocks for node in block.nodes], loop.header.types or {}
        steady = known.keys() - {node.dest.home for node in nodes if node.dest}
        arrays = [
            own.typed(known[own.home]) if isinstance(own, ir.Variable) and own.home in steady else _ALL
            for node in nodes
            for own in _needed_by(node)
        ]
        for block in function.predecessors()[loop.header]:
            if block not in loop.blocks:
                block.operations += releases(arrays, block.terminator)


def release_held_arrays(unit: ir.TypedUnit) -> None:
    if not unit.launch.spreads:
        return
    in_loops = [node for f in unit.functions for loop in loops_of(f) for b in loop.blocks for node in b.nodes]
    repeated = [*in_loops, *(node for function in reached_from(in_loops) for node in function.nodes)]
    holding = [
        node
        for node in repeated
        if isinstance(node, ir.Invoke)
        and node.fork is not None
        and (node.fork & Fork.BANDS or not _is_direct([node]))
    ]
    for fork in holding:
        fork.fork = (fork.fork or 0) | Fork.HOLDS
    holding += [
        node
        for function in unit.functions
        for node in function.nodes
        if isinstance(node, ir.Invoke) and (node.fork or 0) >= Fork.COPIES
    ]
    for function in unit.functions if holding else ():
        if any(map(is_fork, with_callees(function.nodes))):
            _release_in(function)
    for block in unit.launch.blocks if holding else ():
        if isinstance(block.terminator, ir.Return):
            block.operations.append(ir.intrinsic("release", _ALL).at(block.terminator.place))
