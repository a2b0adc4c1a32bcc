"""Works out what fills a core, from a snapshot of its memory."""

from epy.compiler.bytecode.program import Frame, Label, Slot
from epy.firmware.linker import Linked
from epy.machine.protocol import CORE_BYTES, PROGRAM_RESERVE
from epy.profiling.occupancy import Occupancy, largest
from epy.runtime.reports import call_stack, users_frames
from epy.runtime.snapshot import Snapshot, Value


def _frames(snapshot: Snapshot, linked: Linked, pc: int) -> list[Frame]:
    """The frames that are running, or the kernel's once it has returned, whose slots still hold its variables."""
    program = linked.program
    if steps := users_frames(call_stack(snapshot, linked, pc)):
        return list(dict.fromkeys(step.frame for step in steps))
    called = next(
        (step.fields[0] for step in program.instructions if step.opcode.name.startswith("call")), None
    )
    return [program.instructions[program.labels[called]].frame] if isinstance(called, Label) else []


def _named_slots(snapshot: Snapshot, linked: Linked, pc: int) -> dict[Slot, str]:
    named = {slot: name for slot, name in linked.program.global_names.items() if name and " " not in name}
    for frame in _frames(snapshot, linked, pc):
        named |= {} if frame.hidden else frame.names
    return named


def occupancy(
    snapshot: Snapshot, names: dict[int, str], linked: Linked | None = None, pc: int = 0
) -> Occupancy:
    """`names` are the resident variables' by id. What two variables share counts towards the first."""
    seen: set[int] = set()

    def claim(*values: Value) -> int:
        return sum(block.size for block in snapshot.reached(values, seen))

    variables, own = {}, snapshot.variables()
    seen.update(block.address for block, _ in own.values())  # or each would lead on to the next
    for id_, (block, value) in sorted(own.items()):
        variables[names.get(id_, f"variable {id_}")] = block.size + claim(value)
    locals_: dict[str, int] = {}
    recursion = temporaries = 0
    if linked and snapshot.roots_end == linked.code:
        recursion = linked.slots - snapshot.stack
        held = snapshot.references()
        for slot, name in _named_slots(snapshot, linked, pc).items() if held else []:
            if linked.address_of(slot) in held:
                locals_[name] = locals_.get(name, 0) + claim(held[linked.address_of(slot)])
        if (
            linked.instruction_before(pc) is linked.program.instructions[1]
        ):  # just after it has taken its inputs
            locals_["arguments"] = claim(*held.values())
        temporaries = claim(*held.values())
    at = snapshot.addresses
    stack = at["stack_top"] - at["stack_bottom"]
    named_locals, other_locals = largest(locals_)
    # Recursion may use what the code leaves of its reserve, and so may a few bytes of the arguments.
    code = max(linked.size if linked else 0, PROGRAM_RESERVE - recursion)
    data = recursion + sum(variables.values()) + sum(locals_.values()) + temporaries
    code = min(code, CORE_BYTES - snapshot.start - data)
    return Occupancy(
        snapshot.start - stack,
        code,
        stack,
        recursion,
        *largest(variables),
        named_locals,
        other_locals + temporaries,
    )
