"""Which elements of the arrays from outside it each iteration of a `prange` loop may touch."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from epy.compiler import ir
from epy.compiler.analysis.footprint import identity
from epy.compiler.expansions.arrays.cases import ABOUT_SHAPES
from epy.compiler.expansions.spreading.body import LoopBody, Serial, variables_in
from epy.compiler.ir.calls import with_callees
from epy.compiler.types import NUMBERS, Type, arrays_of, reachable, tags_of, union, with_tags
from epy.machine.values import ARRAYS, RECORDS, Tag

_HOLDERS = RECORDS | {Tag.LIST}
_MUTABLE = ARRAYS | _HOLDERS
_ONLY_PASSING = (
    ir.Move,
    ir.Require,
    ir.Release,
    ir.Shape,
    ir.ResultType,
    ir.HasTag,
    ir.HasForm,
    ir.Is,
    ir.PartOf,
)
_GIVING_NEW = (ir.Elementwise, ir.UnaryOp, ir.NewArray, ir.Shape, ir.ResultType, ir.NewBroadcast)


class Index(NamedTuple):
    """`scale * counter + offset`, plus or minus some variables that the loop does not change."""

    scale: int
    offset: int
    others: frozenset[tuple[ir.Variable, int]] = frozenset()


class Region(NamedTuple):
    """A part of an array from outside, by its first few indexes. None is for one that may be anything."""

    array: ir.Variable
    indexes: tuple[Index | None, ...] = ()
    is_open: bool = True  # its further axes are still the array's


class Access(NamedTuple):
    region: Region
    node: ir.Node
    writes: bool


def _mutables(type_: Type) -> Type:
    return with_tags(reachable(type_), _MUTABLE)


class Accesses:
    def __init__(self, body: LoopBody) -> None:
        self._body = body
        counts = Counter(node.dest.home for node in body.nodes if node.dest)
        self._definitions = {
            node.dest.home: node for node in body.nodes if node.dest and counts[node.dest.home] == 1
        }
        self.roots = {home: own for home, own in body.inputs.items() if _mutables(own.type)}
        self._regions = defaultdict[ir.Variable, set[Region]](
            set, {home: {Region(home)} for home in self.roots}
        )
        known = -1
        while known < (known := sum(map(len, self._regions.values()))):
            self.found = [access for node in body.nodes for access in self._follow(node)]
        self.written = list(dict.fromkeys(access.region.array for access in self.found if access.writes))
        self._refuse_hidden_ways()

    def _index(self, operand: ir.Operand, depth: int = 8) -> Index | None:
        if isinstance(operand, ir.Constant):
            return Index(0, operand.value) if type(operand.value) is int else None
        if not operand.type <= NUMBERS or not depth:
            return None
        if operand.home is self._body.counter:
            return Index(1, 0)
        if operand.home not in self._body.assigned:
            return Index(0, 0, frozenset([(operand.home, 1)]))
        match self._definitions.get(operand.home):
            case ir.Move(source) | ir.Convert("index", source) if not self._is_a_counter(operand):
                return self._index(source, depth - 1)
            case ir.BinaryOp("+" | "-" | "*" as symbol, left, right) if not self._is_a_counter(operand):
                a, b = self._index(left, depth - 1), self._index(right, depth - 1)
                return _applied(symbol, a, b) if a and b else None
        return None

    def _is_a_counter(self, variable: ir.Variable) -> bool:
        return any(
            isinstance(node, ir.NextInRange) and node.counter.home is variable.home
            for node in self._body.nodes
        )

    def selected(self, node: ir.Node) -> tuple[ir.Operand, Sequence[Index | None], bool] | None:
        """What it takes a part of, the indexes, and whether they leave the later axes as they are."""
        match node:
            case ir.GetItem(container, indexes) | ir.SetItem(_, container, indexes):
                are_ints = all(index.type <= NUMBERS for index in indexes)
                return (
                    container,
                    [self._index(index) for index in (indexes if are_ints else indexes[:1])],
                    are_ints,
                )
            case ir.Subscript(array, parts, bounds) | ir.SetSubscript(_, array, parts, bounds):
                found: list[Index | None] = []
                for part, own in zip(parts, ir.bounds_by_part(parts, bounds), strict=True):
                    if part == "..." or (part == "index" and not own[0].type <= NUMBERS):
                        break
                    found += [] if part == "new" else [self._index(own[0]) if part == "index" else None]
                return array, found, False
        return None

    def _follow(self, node: ir.Node) -> list[Access]:
        """Notes what its result may be a part of, and gives what it touches."""
        regions = {own.home: set(self._regions[own.home]) for own in variables_in(node.operands)}
        through = self.selected(node)
        if through and isinstance(through[0], ir.Variable) and not _is_also_stored(node, through[0]):
            _, indexes, is_open = through
            regions[through[0].home] = {
                Region(own.array, (*own.indexes, *indexes), is_open)
                if own.is_open and len(own.indexes) < 8
                else own
                for own in regions[through[0].home]
            }
        everything = set().union(*regions.values())
        is_view = isinstance(
            node, ir.GetItem | ir.Subscript | ir.Slice | ir.Rearrange | ir.Flatten | ir.NextItem
        )
        gives_part = bool(node.dest and _mutables(node.dest.type)) and not _is_new(node)
        if node.dest and gives_part:
            keeps_axes = isinstance(node, ir.Move) or bool(through)
            self._regions[node.dest.home] |= {
                own._replace(is_open=own.is_open and keeps_axes) for own in everything
            }
        for own in variables_in(node.operands):  # a list of the loop's own leads to what is put in it
            if _HOLDERS & tags_of(own.type) and own.home not in self.roots and self._writes(node, own):
                self._regions[own.home] |= {region._replace(is_open=False) for region in everything}
        is_idle = isinstance(node, _ONLY_PASSING) or (
            isinstance(node, ir.Intrinsic) and node.opcode in ABOUT_SHAPES
        )
        if is_idle or (is_view and gives_part and through and node.dest and _is_only_view(node)):
            return []
        return [
            Access(region, node, self._writes(node, own))
            for own in variables_in(node.operands)
            for region in regions[own.home]
        ]

    @staticmethod
    def _writes(node: ir.Node, operand: ir.Variable) -> bool:
        if isinstance(node, ir.Invoke):
            return _may_meet(union(own.written for own in with_callees([node])), operand.type)
        target = next(
            (getattr(node, name) for name in ("container", "array", "target", "left") if hasattr(node, name)),
            None,
        )
        is_target = not isinstance(target, ir.Variable) or target.home is operand.home
        return is_target and _may_meet(node.written, operand.type)

    def _refuse_hidden_ways(self) -> None:
        """To what is written: by a list, or by a name that only a callee uses."""
        inner = [node for node in with_callees(self._body.nodes) if node not in self._body.nodes]
        named = {own.home: own for node in inner for own in variables_in(node.operands) if own.is_global}
        changed = union(node.written for node in inner) | union(
            self.roots[home].type for home in self.written
        )
        for own in named.values():
            if _may_meet(changed, own.type):
                raise Serial(f"a function that it calls uses '{own.name}', which may be written")
        arrays = frozenset(arrays_of(union(self.roots[home].type for home in self.written)))
        for home, own in self.roots.items():
            if not tags_of(own.type) <= ARRAYS and (home in self.written or _may_meet(arrays, own.type)):
                raise Serial(f"it may write to '{own.name}', which is no array, or to something in it")

    def of(self, array: ir.Variable) -> list[Access]:
        return [access for access in self.found if access.region.array is array]

    def dividing(self, array: ir.Variable) -> tuple[int, int] | None:
        """An axis on which different iterations have different indexes, and how far apart those of neighbours are."""
        step = abs(ir.literal_int(self._body.step.step) or 1)
        for axis, indexes in enumerate(
            zip(*(access.region.indexes for access in self.of(array)), strict=False)
        ):
            known = [index for index in indexes if index and index.scale]
            if len(known) == len(indexes) and len({(index.scale, index.others) for index in known}) == 1:
                offsets = [index.offset for index in known]
                if max(offsets) - min(offsets) < abs(known[0].scale) * step:
                    return axis, known[0].scale
        return None

    def may_count_from_the_end(self, array: ir.Variable) -> bool:
        """Along its dividing axis."""
        (axis, scale), start = self.dividing(array) or (0, 0), self._body.start
        if start is None or scale < 0 or (ir.literal_int(self._body.step.step) or 0) <= 0:
            return True
        indexes = (access.region.indexes[axis] for access in self.of(array))
        return any(not own or own.others or scale * start + own.offset < 0 for own in indexes)

    def is_only_read(self, variable: ir.Variable) -> bool:
        """Whether it is an array whose elements the loop reads, and does not write."""
        is_array = variable in self.roots and tags_of(self.roots[variable].type) <= ARRAYS
        return is_array and variable not in self.written and bool(self.of(variable))

    def doubtful(self) -> list[ir.Variable]:
        """The written arrays that iterations may share. It raises if they certainly do."""
        found = [array for array in self.written if not self.dividing(array)]
        for array in found if not self._body.function.hidden else ():
            certain = [access for access in self.of(array) if self._body.always_runs(access.node)]
            for store, other in itertools.product((access for access in certain if access.writes), certain):
                if self._clash(store.region, other.region):
                    raise self._body.dependence(array.name, store.node)
        return found

    def _clash(self, a: Region, b: Region) -> bool:
        """Whether one iteration's `a` is certainly another's `b`, in a loop that is long enough."""
        step = ir.literal_int(self._body.step.step)
        distances: set[Hashable] = set()
        for own, other in itertools.zip_longest(a.indexes, b.indexes):
            if not own or not other or not step or (own.scale, own.others) != (other.scale, other.others):
                return False
            gap = own.offset - other.offset
            if gap % (own.scale * step) if own.scale else gap:
                return False
            distances |= {gap // (own.scale * step)} if own.scale else set()
        return bool(a.indexes) and len(distances) <= 1 and distances != {0}


def _applied(symbol: str, a: Index, b: Index) -> Index | None:
    if symbol == "*":
        factor, other = (a, b) if not (a.scale or a.others) else (b, a)
        if factor.scale or factor.others:
            return None
        others = frozenset((variable, count * factor.offset) for variable, count in other.others)
        return Index(other.scale * factor.offset, other.offset * factor.offset, others)
    sign, counts = 1 if symbol == "+" else -1, Counter(dict(a.others))
    counts.update({variable: sign * count for variable, count in b.others})
    return Index(a.scale + sign * b.scale, a.offset + sign * b.offset, frozenset(counts.items()))


def _is_also_stored(node: ir.Node, container: ir.Variable) -> bool:
    return sum(own.home is container.home for own in variables_in(node.operands)) > 1


def _is_new(node: ir.Node) -> bool:
    """Whether its result shares nothing with its operands."""
    has_no_lists = all(_HOLDERS.isdisjoint(tags_of(operand.type)) for operand in node.operands)
    match node:
        case ir.BinaryOp(in_place=False) | ir.Copy():
            return has_no_lists and not any(Tag.TUPLE in tags_of(operand.type) for operand in node.operands)
        case ir.AsArray(copy=is_copy):
            return is_copy
    return isinstance(node, _GIVING_NEW)


def _is_only_view(node: ir.Node) -> bool:
    """Of a subscript: it reads no element."""
    assert node.dest
    by_numbers = all(
        not any(arrays_of(own.type)) and Tag.LIST not in tags_of(own.type) for own in node.operands[1:]
    )
    return by_numbers and tags_of(node.dest.type) <= ARRAYS


def _may_meet(written: Type, given: Type) -> bool:
    """Arrays of different origins may still overlap, but that is tested as the loop starts."""
    return not set(map(identity, _mutables(written))).isdisjoint(map(identity, _mutables(given)))
