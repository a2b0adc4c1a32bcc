"""A `prange` loop whose iterations may share elements runs in order, and notes which iteration has used each."""

from epy.compiler import ir
from epy.compiler.expansions.calls import generated_call
from epy.compiler.expansions.spreading.accesses import Access, Accesses
from epy.compiler.expansions.spreading.body import LoopBody
from epy.compiler.passes.rewriting import Inserter
from epy.compiler.types import NOTHING, NUMBERS, arrays_of
from epy.machine.faults import Fault
from epy.machine.values import Tag

_NEW_USERS = "def users(array):\n return np.zeros(array.shape, np.int32)"


def _noting(count: int, writes: bool) -> str:
    """A function that gives None if the use clashes with an earlier one."""
    indexes = ", ".join(f"i{axis}" for axis in range(count))
    return f"""def note(users, iteration, {indexes}):
 user = teamwork.after_{"writing" if writes else "reading"}(users[{indexes}], iteration)
 if user is not None: users[{indexes}] = user
 return user"""


def _indexes_of_element(access: Access, array: ir.Variable) -> list[ir.Operand] | None:
    node = access.node
    if (
        not isinstance(node, ir.GetItem | ir.SetItem)
        or getattr(node.container, "home", None) is not array.home
    ):
        return None
    is_element = all(own.ndim == len(node.indexes) for own in arrays_of(array.type))
    return node.indexes if is_element and all(index.type <= NUMBERS for index in node.indexes) else None


def watch(body: LoopBody, accesses: Accesses, doubtful: list[ir.Variable]) -> str:
    """Watches each of the arrays that is used only an element at a time. Gives the reason for all this."""
    function, place, iteration = body.function, body.step.place, ir.Variable()
    before, checks = Inserter(body.before.operations, place), dict[ir.Node, list[ir.Operation]]()
    for home in doubtful if not function.hidden else ():
        array, own = accesses.roots[home], accesses.of(home)
        elements = [_indexes_of_element(access, array) for access in own]
        if None in elements:
            continue
        users = before.value(generated_call(function, _NEW_USERS, array), NOTHING)
        for access, indexes in zip(own, filter(None, elements), strict=True):
            check = Inserter(checks.setdefault(access.node, []), access.node.place)
            noting = generated_call(
                function, _noting(len(indexes), access.writes), users, iteration, *indexes
            )
            check.do(
                ir.Require(
                    check.value(noting, NOTHING), frozenset([Tag.INT]), Fault.DEPENDENT_ITERATIONS, home.name
                )
            )
    if checks:
        before.do(ir.Move(ir.Constant(0)), iteration)
        for block in body.blocks:
            block.operations = [own for node in block.operations for own in (*checks.get(node, ()), node)]
        body.top.operations.insert(0, ir.BinaryOp("+", iteration, ir.Constant(1)).at(place, iteration))
    names = " and ".join(f"'{home.name}'" for home in doubtful)
    return f"two iterations may use one element of {names}; index what is written by the loop's own variable"
