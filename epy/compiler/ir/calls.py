"""What a typed function may call."""

from collections.abc import Iterable, Iterator

from epy.compiler.ir.core import Function, Node
from epy.compiler.ir.operations import Invoke


def reached_from(nodes: Iterable[Node]) -> list[Function]:
    """The functions that may run while the nodes do."""
    found = list(dict.fromkeys(node.function for node in nodes if isinstance(node, Invoke)))
    for function in found:  # grows meanwhile
        called = (node.function for node in function.nodes if isinstance(node, Invoke))
        found += dict.fromkeys(callee for callee in called if callee not in found)
    return found


def with_callees(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes, and all that may run while they do."""
    nodes = list(nodes)
    yield from nodes
    for function in reached_from(nodes):
        yield from function.nodes
