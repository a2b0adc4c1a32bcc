"""What inference knows of the heap, of globals and of messages: the places that outlast a call."""

import functools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from epy.compiler.descriptions import (
    ANYTHING,
    MAX_DESCRIBED_DEPTH,
    MAX_DESCRIBED_FIELDS,
    Array,
    ChannelOf,
    Container,
    Description,
    GroupField,
    RecordDescriber,
    RecordGroup,
    Refinement,
    Route,
    TooDeep,
)
from epy.compiler.errors import InputsOutdated
from epy.compiler.layouts import Layout
from epy.compiler.options import Options
from epy.compiler.place import Place
from epy.compiler.types import (
    BOX,
    COMPLEXES,
    LONGS,
    NOTHING,
    UNBOUND,
    WIDE,
    Atom,
    ChannelEnd,
    KnownFunction,
    RecordSite,
    Site,
    Type,
    channels_of,
    reachable,
    records_of,
    sites_of,
    tags_of,
    unforeseeable,
)
from epy.compiler.width import is_64_bit
from epy.machine.values import Tag


def _has_anything(description: Description) -> bool:
    inner = [part.items for part in description if isinstance(part, Container)]
    inner += [part.holds for part in description if isinstance(part, GroupField)]
    return Refinement.ANYTHING in description or any(map(_has_anything, inner))


class HeapModel:
    """Types here only grow. `changed` says that one has, and so that inference must go round again."""

    def __init__(self, options: Options, computes_with_items: bool = False) -> None:
        self._computes_with_items = computes_with_items
        self._boxed = NOTHING if is_64_bit() else WIDE | COMPLEXES if options.bits == 64 else WIDE
        self.spreads = options.spread and not options.alone
        self._lists_are_near = not options.spill
        self.near = not (options.spill or options.spread)  # new arrays are certainly in core memory
        self.changed = False
        self._sites: dict[Hashable, Site] = {}
        self._records: dict[Hashable, RecordSite] = {}
        self.outdated: InputsOutdated | None = None
        self._pools: dict[Hashable, Type] = {}
        # Containers that nothing is known about. Whatever is put in one may come out of any.
        self._unknown = (Site(Tag.LIST, False), Site(Tag.TUPLE, False))
        plain = {tag for tag in Tag if Tag.NONE <= tag <= Tag.STR and tag is not Tag.OBJECT}
        self.anything: Type = frozenset([*plain, *self._unknown, Array(None, None, False)])
        for site in self._unknown:
            site.items = self.anything
        self._escaped: set[Site] = set()
        self._stored_blindly = NOTHING
        self.escaped_functions: set[KnownFunction] = set()

    def site(
        self, key: Hashable, tag: Tag, items: Type, place: Place, fields: list[Type] | None = None
    ) -> Site:
        """The containers made at `key`, which may hold the items."""
        if (key, tag) not in self._sites:
            self._sites[key, tag] = Site(
                tag, self._lists_are_near, fields=None if fields is None else [NOTHING] * len(fields)
            )
        site = self._sites[key, tag]
        self.store(site, items, place)
        if (
            fields
            and site.fields
            and (grown := [a | b for a, b in zip(site.fields, fields, strict=True)]) != site.fields
        ):
            site.fields, self.changed = grown, True
        return site

    @property
    def sites(self) -> list[Site]:
        return [*self._sites.values(), *self._records.values(), *self._unknown]

    @property
    def has_records(self) -> bool:
        return bool(self._records)

    def record(
        self, key: Hashable, layout: Layout, certain: frozenset[str] | None, size: int | None = None
    ) -> RecordSite:
        site = self._records.setdefault(
            (key, layout), RecordSite(Tag.OBJECT, True, layout=layout, certain=certain, size=size)
        )
        if certain is not None and (site.certain is None or not site.certain <= certain):
            site.certain, self.changed = certain if site.certain is None else site.certain & certain, True
        return site

    def field(self, record: RecordSite, name: str, place: Place, added: Type = NOTHING) -> Type:
        """Everything that it is ever given."""
        self.changed |= name not in record.layout.offsets
        if record.layout.offset_of(name) >= (record.size or record.layout.size):
            message = f"this {record.layout} was made without an attribute '{name}'; give it one in __init__"
            self.outdated = InputsOutdated(*place.error(message).args)
        known = record.attributes.get(name, NOTHING)
        if not added <= known:
            self.store(record, added - UNBOUND, place)
            record.attributes[name], self.changed = (known := known | added), True
        return known if record.certain is None or name in record.certain else known | UNBOUND

    def store(self, site: Site, items: Type, place: Place) -> None:
        self.refuse_closures(items, place)
        if site in self._unknown:
            if kind := unforeseeable(items):
                raise place.error(f"a list whose items' types are not known cannot keep {kind}")
            self.changed |= not items <= self._stored_blindly
            self._stored_blindly |= items
        elif not items <= site.items:
            site.items |= items
            self.changed = True

    def pool(self, key: Hashable, added: Type = NOTHING) -> Type:
        """Everything that a global, or a kind of message, is ever given."""
        known = self._pools.get(key, NOTHING)
        if not added <= known:
            known = self._pools[key] = known | added
            self.changed = True
        return known

    @staticmethod
    def refuse_closures(type_: Type, place: Place, of: KnownFunction | None = None) -> None:
        for atom in type_:
            if isinstance(atom, KnownFunction) and atom.outer and of in (None, atom.outer):
                error = place.error(
                    f"{atom.name} uses variables of {atom.outer.name}(), which defines a class, so in a kernel it "
                    "can be called or passed but not stored or returned; define the class outside"
                )
                if atom.outer.keep_cells:
                    atom.outer.keep_cells()
                    raise InputsOutdated(*error.args)
                raise error

    def settle_escapes(self, place: Place) -> None:
        """A list that was put in an unknown container gets whatever is stored into any unknown one."""
        for atom in reachable(self._stored_blindly):
            if isinstance(atom, KnownFunction) and atom not in self.escaped_functions:
                self.escaped_functions.add(atom)
                self.changed = True
            elif isinstance(atom, Site):
                self._escaped.add(atom)
                if atom.tag is Tag.LIST:
                    self.store(atom, self._stored_blindly, place)

    def refuse_shared_arrays(self, resident: Type, name: str, place: Place) -> None:
        """The host frees one with its handle, so no core may keep it past the launch."""
        held = set(reachable(resident))
        if held.intersection(self._unknown):
            held.update(reachable(self._stored_blindly))
        if channels_of(frozenset(held)):
            raise place.error(f"the resident variable '{name}' cannot keep a channel; pass it to each launch")
        if any(isinstance(atom, Array) and atom.shared for atom in held):
            raise place.error(
                f"the resident variable '{name}' cannot keep a shared array or a view of one; "
                "pass the array to each launch, or keep a .copy()"
            )

    @staticmethod
    def refuse_views(resident: Type, name: str, place: Place) -> None:
        """A later kernel may know nothing of the variable's type, and then has no instructions for one."""
        if Tag.VIEW in tags_of(reachable(resident)):
            raise place.error(
                f"the resident variable '{name}' cannot keep a strided view, such as a.T; keep a .copy()"
            )

    @staticmethod
    def refuse_private_records(resident: Type, name: str, place: Place) -> None:
        for record in records_of(reachable(resident)):
            if not record.layout.outlasts_its_kernel:
                raise place.error(
                    f"the resident variable '{name}' cannot keep a {record.layout}, whose code ends with this kernel"
                )

    def from_description(self, description: Description, key: Hashable, origin: object, place: Place) -> Type:
        """Containers that have the same key and description share a site, so they may be aliases."""
        atoms: set[Atom] = set()
        for part in description:
            if part is Refinement.ANYTHING:
                atoms |= self.anything
            elif isinstance(part, Container):
                fields = (
                    None
                    if part.fields is None
                    else [self.from_description(f, key, origin, place) for f in part.fields]
                )
                items = self.from_description(part.items, key, origin, place)
                site = self.site((key, part), part.tag, items, place, fields)
                site.near &= part.near
                atoms.add(site)
            elif isinstance(part, RecordGroup):
                atoms.add(self.record((key, part), part.layout, None, part.size))
            elif isinstance(part, GroupField):
                record = self.record((key, part.group), part.group.layout, None, part.group.size)
                self.field(record, part.name, place, self.from_description(part.holds, key, origin, place))
            elif isinstance(part, Array):
                atoms.add(replace(part, origin=origin, near=part.near and self.near))
            elif isinstance(part, ChannelOf):
                items = self.from_description(part.items(self._computes_with_items), (key, part), None, place)
                atoms.add(ChannelEnd(items))
            elif part in self._boxed:
                atoms |= {BOX, Tag.INT} if part in LONGS else {BOX}
            else:
                atoms.add(part)
        return frozenset(atoms)

    def describe_apart(self, types: Mapping[str, Type], place: Place) -> dict[str, Description]:
        """For later launches, which take each variable's containers to be its own."""
        seen: set[Site] = set()
        vague = self._escaped | set(self._unknown)
        for type_ in types.values():
            own = set(sites_of(reachable(type_)))
            vague |= own & seen
            seen |= own
        described = {name: self._describe_whole(type_, vague) for name, type_ in types.items()}
        for name, type_ in types.items():
            if (kind := unforeseeable(type_)) and _has_anything(described[name]):
                raise place.error(
                    f"the resident variable '{name}' cannot keep {kind} in lists that another variable may share, "
                    f"or that are nested more than {MAX_DESCRIBED_DEPTH} deep"
                )
        return described

    def _describe_whole(self, type_: Type, vague: set[Site]) -> Description:
        self._describer, self._routes = RecordDescriber(), dict[Site, Route]()
        try:
            return self._describe(type_, vague, 0) | self._describer.fields()
        except TooDeep:
            return ANYTHING | {Tag.UNBOUND} if Tag.UNBOUND in type_ else ANYTHING

    def _describe(
        self, atoms: Iterable[Atom], vague: set[Site], depth: int, route: Route = ()
    ) -> Description:
        parts: list[Description] = []
        for atom in atoms:
            if isinstance(atom, Site) and atom in vague:
                parts.append(ANYTHING)
            elif isinstance(atom, RecordSite):
                field = functools.partial(self._describe_field, atom, vague)
                parts.append(
                    self._describer.group(atom, atom.layout, atom.size or atom.layout.size, route, field)
                )
            elif isinstance(atom, Site):
                if depth == MAX_DESCRIBED_DEPTH:
                    raise TooDeep
                own = self._routes.setdefault(atom, route)
                is_short = atom.fields is not None and len(atom.fields) <= MAX_DESCRIBED_FIELDS
                fields = (
                    tuple(self._describe(f, vague, depth + 1, own) for f in atom.fields or ())
                    if is_short
                    else None
                )
                items = self._describe(atom.items, vague, depth + 1, own)
                parts.append(frozenset([Container(atom.tag, items, fields, atom.near, own)]))
            elif isinstance(atom, Array):
                parts.append(frozenset([replace(atom, origin=None)]))
            else:
                parts.append(
                    frozenset([Tag.FUNCTION if isinstance(atom, KnownFunction | ChannelEnd) else atom])
                )
        return frozenset().union(*parts)

    def _describe_field(self, record: RecordSite, vague: set[Site], name: str, route: Route) -> Description:
        # A launch that fails may leave a field unset that is certain otherwise, but then nothing refers to the record.
        is_set = name in record.attributes and (record.certain is None or name in record.certain)
        return self._describe(
            record.attributes.get(name, NOTHING) | (NOTHING if is_set else UNBOUND), vague, 0, route
        )
