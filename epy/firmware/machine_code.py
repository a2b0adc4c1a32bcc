"""Places a linked program's machine code in the free memory below its slots."""

import functools
import struct

from epy.compiler.bytecode.program import Addresses
from epy.compiler.native import planner
from epy.compiler.native.codegen.assembly import AsmLabel, Line, Register, Resolve, encode, text
from epy.compiler.native.reasons import whereabouts
from epy.compiler.options import Options
from epy.firmware import Firmware
from epy.firmware.linker import Linked
from epy.machine.protocol import COMMAND, LAUNCH
from epy.machine.record import round_up

_ROOM_FOR_RECURSION = 2048  # between machine code and the slots; deeper recursion evicts the code
_LINK = Register(14)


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
    )


def _switch(entries: dict[int, int], linked: Linked, layout: Addresses) -> list[Line]:
    """The function that swaps each region's address with the handler in its first instruction."""
    place, handler, change = map(Register, range(3))
    lines = []
    # A pair would run on past the entry that is its second half, so it comes apart meanwhile.
    firsts = [entry - 1 for entry in entries if entry - 1 in linked.pairs]
    apart = {first: layout.routines[linked.program.instructions[first].opcode.handler] for first in firsts}
    for position, start in (apart | entries).items():
        own = layout.routines[linked.handler_at(position)]
        lines += [
            ("mov", (place, linked.addresses[position])),
            ("ldrh", (handler, place, 0, False)),
            ("mov", (change, own ^ start)),
            ("eor", (handler, handler, change)),
            ("strh", (handler, place, 0, False)),
        ]
    lines.append(("jr", (_LINK,)))
    if len(lines) % 2:  # regions start on double words
        lines.append(lines[-1])
    return [Line(op, operands, 0) for op, operands in lines]


def _listing(
    plan: planner.Plan, starts: dict[int, int], linked: Linked, resolve: Resolve
) -> dict[int, list[str]]:
    shown = {
        position: [f"This loop stays in bytecode because of {reason}."]
        for position, reason in plan.reasons.items()
    }
    for region in plan.regions:
        own = shown.setdefault(region.shown_at, [])
        own.append(f"Machine code takes over at @{region.entry} ({region.size:,} bytes):")
        own += [f"It hands back to bytecode for {reason}." for reason in region.hands_back]
        for number, line in enumerate(item for item in region.code if isinstance(item, Line)):
            where = whereabouts(linked.program.instructions[line.origin])
            own.append(f"  {starts[region.entry] + 4 * number:#06x}  {text(line, resolve):<30} ; {where}")
    return shown


def add_machine_code(linked: Linked, firmware: Firmware, options: Options) -> None:
    program, layout = linked.program, _layout(linked, firmware)
    end = linked.slots + layout.spare
    plan = planner.plan(
        program, layout, 0 if linked.pages else (end - firmware.addresses["heap_start"]) // 2, options
    )
    starts = {region.entry: 0 for region in plan.regions}
    spilled = round_up(4 * max((region.spilled for region in plan.regions), default=0))
    address = end - spilled - sum(region.size for region in plan.regions)
    start = address - 4 * len(_switch(starts, linked, layout))
    lines, labels = dict[int, Line](), dict[AsmLabel, int]()
    for region in plan.regions:
        starts[region.entry] = at = address
        for item in region.code:
            if isinstance(item, AsmLabel):
                labels[item] = at
            else:
                lines[at], at = item, at + 4
        address += region.size

    def resolve(target: AsmLabel | str) -> int:
        return labels[target] if isinstance(target, AsmLabel) else layout.routines[target]

    linked.machine_listing = functools.partial(_listing, plan, starts, linked, resolve)
    if not plan.regions:
        return
    linked.machine_code = {at: program.instructions[line.origin] for at, line in lines.items()}
    linked.machine_code_span = start, end
    lines |= {start + 4 * number: line for number, line in enumerate(_switch(starts, linked, layout))}
    words = [encode(lines[at], at, resolve) if at in lines else 0 for at in range(start, end, 4)]
    linked.data += struct.pack(f"<{len(words)}I", *words)
