"""Places a linked program's machine code in the free memory below its slots."""

import functools
import struct
from collections.abc import Container, Iterable

from epy.compiler.bytecode.program import Addresses
from epy.compiler.native import planner
from epy.compiler.native.codegen.assembly import AsmLabel, Line, Register, Resolve, encode, text
from epy.compiler.native.reasons import whereabouts
from epy.compiler.native.region import Region
from epy.compiler.options import Options
from epy.firmware import Firmware, Routine
from epy.firmware.linker import Linked, needed, relocated
from epy.machine.protocol import COMMAND, HEAP, LAUNCH
from epy.machine.record import round_up

_ROOM_FOR_RECURSION = 2048  # between machine code and the slots; deeper recursion evicts the code
_HEAP_OF_TASKS = 2560  # their large arrays lie elsewhere
_LINK = Register(14)


def _further(firmware: Firmware, names: Iterable[str], placed: Container[Routine]) -> list[Routine]:
    return [routine for routine in needed(firmware, sorted(names)) if routine not in placed]


def _size_of(routines: list[Routine]) -> int:
    return sum(round_up(len(routine.data)) for routine in routines)


def _layout(linked: Linked, firmware: Firmware) -> Addresses:
    launch, command = firmware.addresses["launch"], firmware.addresses["command"]
    recurses = any(step.saved for step in linked.program.instructions)
    return Addresses(
        linked.slots,
        -_ROOM_FOR_RECURSION if recurses else 0,
        linked.addresses,
        {
            name: linked.places[routine]
            for name, routine in firmware.routines.items()
            if routine in linked.places
        },
        {
            "heap": firmware.addresses["heap"],
            "core_id": launch + LAUNCH.offsets["rank"],
            "core_count": launch + LAUNCH.offsets["count"],
            "physical_core_id": command + COMMAND.offsets["core"],
        },
        lambda names: _size_of(_further(firmware, names, linked.places)),
    )


def _switch(changes: dict[int, int]) -> list[Line]:
    """The function that flips those bits in the half words at those addresses."""
    place, handler, change = map(Register, range(3))
    lines = []
    for address, bits in changes.items():
        lines += [
            ("mov", (place, address)),
            ("ldrh", (handler, place, 0, False)),
            ("mov", (change, bits)),
            ("eor", (handler, handler, change)),
            ("strh", (handler, place, 0, False)),
        ]
    lines.append(("jr", (_LINK,)))
    if len(lines) % 2:  # regions start on double words
        lines.append(lines[-1])
    return [Line(op, operands, 0) for op, operands in lines]


class _Placement:
    """Gives addresses to machine code, from the top down."""

    def __init__(self, linked: Linked, firmware: Firmware, layout: Addresses, spilled: int) -> None:
        """The top `spilled` bytes are for values that have no registers."""
        self._end = linked.slots + layout.spare
        self._tiers: list[int] = []
        self.start = self._end - spilled
        self.lines: dict[int, Line] = {}
        self.switches: dict[int, Line] = {}
        self._linked, self._firmware, self._layout = linked, firmware, layout
        self._labels: dict[AsmLabel, int] = {}
        self._handlers: dict[int, int] = {}  # by position, where they are no longer the bytecode's own

    def resolve(self, target: AsmLabel | str) -> int:
        if isinstance(target, AsmLabel):
            return self._labels[target]
        return self._linked.places[self._firmware.routines[target]]

    def add_tier(self, regions: list[Region]) -> None:
        """Below what is there: the routines that are new, the regions, and the function that switches them in."""
        places = self._linked.places
        for routine in _further(self._firmware, {name for own in regions for name in own.routines}, places):
            places[routine] = self.start = self.start - _size_of([routine])
        for region in reversed(regions):
            at = self.start = self.start - region.size
            for item in region.code:
                if isinstance(item, AsmLabel):
                    self._labels[item] = at
                else:
                    self.lines[at], at = item, at + 4
        start, end = (
            self._layout.words["heap"] + HEAP.offsets[name] for name in ("machine_code", "machine_code_end")
        )
        changes = self._enter(regions) | {start: 0} | ({} if self._tiers else {end: self._end})
        self.start -= 4 * len(_switch(changes))
        switch = _switch(changes | {start: self.start ^ (self._tiers[-1] if self._tiers else 0)})
        self._tiers.append(self.start)
        self.switches |= {self.start + 4 * number: line for number, line in enumerate(switch)}

    def _enter(self, regions: list[Region]) -> dict[int, int]:
        """The bits that change in the handler at each address."""
        linked, routines = self._linked, self._layout.routines
        # A pair would run on past the entry that is its second half, so it comes apart meanwhile.
        firsts = [
            own.entry - 1 for own in regions if own.entry - 1 in linked.pairs.keys() - self._handlers.keys()
        ]
        wanted = {first: routines[linked.program.instructions[first].opcode.handler] for first in firsts}
        wanted |= {region.entry: self._labels[region.start] for region in regions}
        changes = {
            linked.addresses[at]: own ^ self._handlers.get(at, routines[linked.handler_at(at)])
            for at, own in wanted.items()
        }
        self._handlers |= wanted
        return changes

    @property
    def span(self) -> tuple[int, int, int]:
        return self.start, self._tiers[0], self._end

    def data(self) -> bytes:
        data = bytearray(self._end - self.start)
        for at, line in (self.lines | self.switches).items():
            struct.pack_into("<I", data, at - self.start, encode(line, at, self.resolve))
        for routine, at in self._linked.places.items():
            if at < self._end:
                own = relocated(routine, self._linked.places)
                data[at - self.start : at - self.start + len(own)] = own
        return bytes(data)


def _listing(plan: planner.Plan, linked: Linked, resolve: Resolve) -> dict[int, list[str]]:
    shown = {
        position: [f"This loop stays in bytecode because of {reason}."]
        for position, reason in plan.reasons.items()
    }
    for regions, name in (
        (plan.regions + plan.in_loops, "Machine code"),
        (plan.for_spilled, "For data in DRAM, machine code"),
    ):
        for region in regions:
            own = shown.setdefault(region.shown_at, [])
            own.append(f"{name} takes over at @{region.entry} ({region.size:,} bytes):")
            own += [f"It hands back to bytecode for {reason}." for reason in region.hands_back]
            for number, line in enumerate(item for item in region.code if isinstance(item, Line)):
                where = whereabouts(linked.program.instructions[line.origin])
                own.append(
                    f"  {resolve(region.start) + 4 * number:#06x}  {text(line, resolve):<30} ; {where}"
                )
    return shown


def add_machine_code(linked: Linked, firmware: Firmware, options: Options) -> None:
    program, layout = linked.program, _layout(linked, firmware)
    end = linked.slots + layout.spare
    free = end - firmware.addresses["heap_start"]
    room = 0 if linked.pages else free - _HEAP_OF_TASKS if program.summary.forks else free * 2 // 3
    plan = planner.plan(program, layout, room, options)
    lower = plan.for_spilled + plan.in_loops  # these give way first
    spilled = round_up(4 * max((region.spilled for region in plan.regions + lower), default=0))
    placement = _Placement(linked, firmware, layout, spilled)
    linked.machine_listing = functools.partial(_listing, plan, linked, placement.resolve)
    if not plan.regions and not lower:
        return
    for regions in filter(None, (plan.regions, lower)):
        placement.add_tier(regions)
    linked.machine_code = {at: program.instructions[line.origin] for at, line in placement.lines.items()}
    linked.machine_code_span = placement.span
    for region in plan.regions + lower:
        linked.called_at.setdefault(region.entry, set()).update(region.routines)
    linked.bytecode_for_dram = plan.only_near
    linked.reaches_spilled_data = bool(plan.for_spilled)
    linked.data += placement.data()
