"""Turns what a core reports into an exception that explains itself."""

from collections.abc import Iterable, Mapping, Sequence

from epy.compiler.bytecode.program import Instruction
from epy.compiler.place import Place
from epy.errors import ChipFailure, DeviceError, add_to_message, original_of, raised_on_core
from epy.firmware.linker import Linked
from epy.machine.dtypes import DTYPES
from epy.machine.faults import FAULTS_BY_CODE, MESSAGES_AT_64_BITS, Fault
from epy.machine.opcodes import Effect
from epy.machine.protocol import HEAP_END
from epy.machine.values import ARRAYS, TYPE_NAMES, VALUE, Tag, as_int32
from epy.runtime.blocks import damaged
from epy.runtime.deadlock import core_list
from epy.runtime.encoding import SIZE_BEYOND_ANY_CORE
from epy.runtime.mailbox import Received
from epy.runtime.snapshot import Snapshot

MOST_FRAMES_SHOWN = 8
_MOST_VARIABLES_SHOWN = 5
_ABOUT_ARRAYS = {Fault.OPERANDS: Fault.WHOLE_ARRAY, Fault.UNORDERED: Fault.ARRAY_TRUTH}
_COMPUTED_WITH = ARRAYS | {Tag.BOOL, Tag.INT, Tag.UINT, Tag.FLOAT}


def call_stack(snapshot: Snapshot, linked: Linked, pc: int) -> list[Instruction]:
    """The instruction that each running function is at, outermost first."""
    stack: list[Instruction] = []
    saved = snapshot.stack
    current = linked.instruction_before(pc)
    link = linked.address_of(current.frame.link) if current else 0
    while current and len(stack) < HEAP_END // VALUE.size:
        stack.append(current)
        if current.frame is linked.program.instructions[0].frame:
            break
        current = linked.instruction_before(snapshot.slot(link)[0])
        # A core that was stopped amid a recursive call's steps has a stack that is one step out.
        if (
            current is None
            or not current.opcode.name.startswith("call")
            or (current.saved and saved >= linked.slots)
        ):
            break
        link = saved if current.saved else linked.address_of(current.frame.link)
        saved += VALUE.size * current.saved
    return stack[::-1]


def users_frames(stack: Iterable[Instruction]) -> list[Instruction]:
    return [instruction for instruction in stack if not instruction.frame.hidden]


def file_and_line(instruction: Instruction) -> str:
    place = instruction.place
    return f'File "{place.source.filename}", line {place.lineno}, in {instruction.frame.name}'


def on_core(
    error: Exception, core: int, stack: Sequence[Instruction], otherwise: Place | None
) -> DeviceError:
    """The error with the core's own traceback. `otherwise` is the place to blame if no kernel code ran."""
    frames = users_frames(stack)
    lines = [f"  {file_and_line(frame)}\n    {frame.place.text.strip()}" for frame in frames]
    if len(lines) > MOST_FRAMES_SHOWN:
        half = MOST_FRAMES_SHOWN // 2
        lines[half:-half] = [f"  [{len(lines) - MOST_FRAMES_SHOWN} more calls]"]
    place = frames[-1].place if frames else otherwise
    if place and not frames:
        lines = [f'  File "{place.source.filename}", line {place.lineno}\n    {place.text.strip()}']
    where = "\n".join(["", f"On core {core}:", *lines]) if lines else ""
    filename, lineno = (place.source.filename, place.lineno) if place else (None, None)
    return raised_on_core(error, where, core, filename, lineno)


def _other_failures(errors: Mapping[int, BaseException]) -> str:
    """Lines on the cores that failed in another way than the first."""
    ways: dict[str, list[int]] = {}
    for core, error in sorted(errors.items()):
        where = f" at line {error.lineno}" if isinstance(error, DeviceError) and error.lineno else ""
        ways.setdefault(f"{type(error).__name__}{where}", []).append(core)
    if len(ways) < 2:
        return ""
    return "\n".join(
        f"{core_list(cores).capitalize()} raised {way}: {original_of(errors[cores[0]])!s:.200}"
        for way, cores in ways.items()
    )


def with_other_failures(error: BaseException, errors: Mapping[int, BaseException]) -> BaseException:
    """The error, which is one of the `errors`, made to tell of them all."""
    if isinstance(error, DeviceError):
        error.cores = tuple(sorted(errors))
    if others := _other_failures(errors):
        add_to_message(error, others)
    return error


def _message(
    fault: Fault, a: int, b: int, subject: str, objects: str, snapshot: Snapshot, is_wide: bool
) -> str:
    has_array = fault in _ABOUT_ARRAYS and not ARRAYS.isdisjoint((a, b)) and {a, b} <= _COMPUTED_WITH
    template = (_ABOUT_ARRAYS[fault] if has_array else fault).message
    template = MESSAGES_AT_64_BITS.get(fault, template) if is_wide else template
    if fault.exception is MemoryError and a >= SIZE_BEYOND_ANY_CORE:  # sizes are cut off there, or above
        template = template.replace("{a:,}", f"at least {SIZE_BEYOND_ANY_CORE:,}")
    names: Mapping[int, str] = {int(tag): name for tag, name in TYPE_NAMES.items()}
    if objects or is_wide:
        names = {**names, Tag.OBJECT: objects or "complex or 64-bit number"}
    shapes = {
        name: str(snapshot.block_at(address).lengths).replace(" ", "")
        for name, address in (("shape_a", a), ("shape_b", b))
        if name in template
    }
    dtypes = {name: DTYPES[item].name for name, item in (("dtype_a", a), ("dtype_b", b)) if name in template}
    return template.format(
        a=a, b=b, type_a=names.get(a), type_b=names.get(b), subject=subject, **shapes, **dtypes
    )


def _largest(
    snapshot: Snapshot, linked: Linked | None, stack: Sequence[Instruction], names: dict[int, str]
) -> str:
    sizes = snapshot.variable_sizes(names)
    if linked and stack:
        slots = {slot: name for slot, name in linked.program.global_names.items() if " " not in name}
        for instruction in users_frames(stack):
            slots |= instruction.frame.names
        sizes = {
            name: snapshot.size_of(snapshot.slot(linked.address_of(slot))) for slot, name in slots.items()
        } | sizes
    ranked = sorted((pair for pair in sizes.items() if pair[1]), key=lambda pair: -pair[1])
    listed = ", ".join(f"{name} ({size:,} bytes)" for name, size in ranked[:_MOST_VARIABLES_SHOWN])
    return f" Its largest variables: {listed}." if listed else ""


def _replaces_resident(instruction: Instruction, linked: Linked) -> bool:
    """Whether the old value's room was on offer already, so that `del` would not help."""
    return (
        Effect.REPLACES in instruction.opcode.effects and instruction.fields[0] in linked.program.global_names
    )


def fault_error(
    reply: Received,
    snapshot: Snapshot,
    linked: Linked | None,
    names: dict[int, str],
    purpose: str,
    stack: list[Instruction],
) -> DeviceError:
    """`names` are the resident variables' by id, and `purpose` says what the host's image held."""
    fault = FAULTS_BY_CODE.get(reply.fault)
    if fault is None:
        raise damaged(f"the fault code {reply.fault}")
    a, b = as_int32(reply.a), as_int32(reply.b)
    if fault is Fault.MEMORY and linked and not stack:
        a, b = a + linked.beyond_reserve, b + linked.beyond_reserve
    is_wide = linked is not None and linked.program.summary.bits == 64
    subject, objects = (stack[-1].subject, stack[-1].objects) if stack else (purpose, "")
    message = _message(fault, a, b, subject, objects, snapshot, is_wide)
    if fault is Fault.CRASH:
        raise ChipFailure(f"core {reply.core}: {message}")
    if fault.exception is MemoryError:
        message = f"core {reply.core} {message}{'' if stack else f', for {purpose}'}."
    if fault is Fault.MEMORY:
        message += _largest(snapshot, linked, stack, names)
        if linked and stack and not _replaces_resident(stack[-1], linked):
            message += " If this replaces a value, `del` the old one first."
        if linked and linked.program.summary.is_spread:
            message += (
                f" The function's code takes {linked.size:,} bytes of each core; split it into smaller ones."
            )
        elif stack:
            message += " @offload(spill=True) lets data go to DRAM."
        elif linked:
            message += (
                " epy.split() gives each core its own piece, kernel.stream() sends a piece at a time, "
                "epy.shared() passes an array by reference, and @offload(spill=True) lets data go to DRAM."
            )
        else:
            message += ' epy.split() gives each core its own piece, and memory="shared" puts data in DRAM.'
    entry = linked.program.instructions[0].place if linked else None
    return on_core(fault.exception(message), reply.core, stack, entry)
