"""Moves a loop's body into a function of its own, and forks a task that calls that for each core's iterations."""

from dataclasses import replace

from epy.compiler import ir
from epy.compiler.expansions.calls import library_call
from epy.compiler.expansions.spreading.accesses import Accesses
from epy.compiler.expansions.spreading.bands import Band, bands_of
from epy.compiler.expansions.spreading.body import LoopBody
from epy.compiler.expansions.spreading.evenness import is_even
from epy.compiler.frontend.python.library import generated_function
from epy.compiler.passes.rewriting import Inserter
from epy.compiler.passes.specialise import forget_types
from epy.compiler.stdlib import teamwork
from epy.compiler.types import NOTHING, tags_of
from epy.compiler.width import bits
from epy.machine.values import ARRAYS, Fork, Tag

# What the cores other than the leader start from. For the other ways, a value may count twice.
_IDENTITIES = {"add": 0, "multiply": 1}


def _task(inputs: int, ways: list[str]) -> str:
    given, totals = [f"x{n}" for n in range(inputs)], [f"r{n}" for n in range(len(ways))]
    passed, assigned = ", ".join([*given, *totals]), "".join(f"{total}, " for total in totals)
    lines = [
        f"def prange_loop(verdict, body, start, stop, step, {passed}):",
        *(
            f"{r} = {_IDENTITIES[way]} if core.team_rank() else {r}"
            for r, way in zip(totals, ways, strict=True)
            if way in _IDENTITIES
        ),
        f"{assigned}{'= ' * bool(ways)}body(verdict, start, stop, step, {passed})",
        f"return {''.join(f'teamwork.combined({r}, teamwork.{way}), ' for r, way in zip(totals, ways, strict=True))}",
    ]
    return "\n ".join(lines)


def _sizes(verdict: ir.Operand, bands: list[Band]) -> list[ir.Operand]:
    return [
        verdict,
        *(own for band in bands for own in (band.array, ir.Constant(band.highest - band.lowest))),
    ]


def _use_instead(body: LoopBody, band: Band, copy: ir.Operand) -> None:
    def swapped(operand: ir.Operand) -> ir.Operand:
        return copy if getattr(operand, "home", None) is band.array.home else operand

    for block in body.blocks:
        block.operations = [
            node.with_operands(swapped).at(node.place, node.dest) if node in band.uses else node
            for node in block.operations
        ]


def _in_bands(
    body: LoopBody,
    bands: list[Band],
    verdict: ir.Variable,
    entry: ir.BasicBlock,
    block_end: ir.Variable,
    dealing: ir.BasicBlock,
) -> tuple[ir.BasicBlock, ir.Variable, ir.BasicBlock]:
    """Cuts a block of iterations into pieces whose rows fit. Gives what opens a piece, its end, and what closes it."""
    place, first, end = body.step.place, ir.Variable(), ir.Variable()
    opening, closing = ir.BasicBlock(), ir.BasicBlock()
    once, before, after = (Inserter(own.operations, place) for own in (entry, opening, closing))
    most = once.value(ir.TeamStep("band_limit", [], _sizes(verdict, bands)), NOTHING)
    before.do(ir.Move(body.counter), first)
    before.do(ir.intrinsic("band_end", first, block_end, most), end)
    for band in bands:
        copy = once.value(ir.BandOf(band.array, most, ir.Constant(band.highest - band.lowest)), NOTHING)
        rows = copy, band.array, first, end, ir.Constant(band.lowest), ir.Constant(band.highest)
        before.do(ir.intrinsic("place_band" if band.is_filled else "fetch_band", *rows))
        if band.is_written:
            once.do(ir.intrinsic("note_change", band.array))
            after.do(ir.intrinsic("store_band", *rows))
        _use_instead(body, band, copy)
    after.do(ir.Move(end), body.counter)
    opening.terminator = ir.Jump().at(place).to(body.top)
    closing.terminator = ir.Compare("==", end, block_end).at(place).to(dealing, opening)
    return opening, end, closing


def _function_of(body: LoopBody, inputs: list[ir.Variable], bands: list[Band]) -> ir.Function:
    """It runs this core's blocks of a range, and gives the reductions."""
    outer, step, place = body.function, body.step, body.step.place
    verdict, start, stop, stride, edge, block_end = (ir.Variable() for _ in range(6))
    function = ir.Function(outer.name, outer.place, outer.wraps, outer.hidden)
    function.parameters = [
        ir.Parameter(own) for own in (verdict, start, stop, stride, *inputs, *body.reductions)
    ]
    entry, dealing, dealt, last = (ir.BasicBlock() for _ in range(4))
    entry.operations, entry.terminator = (
        [ir.Move(ir.Constant(0)).at(place, edge)],
        ir.Jump().at(place).to(dealing),
    )
    lead, offset = (bands[0].array, bands[0].lowest) if bands else (ir.Constant(True), 0)
    way = (lead if is_even(body) else ir.Constant(None)), ir.Constant(offset)
    for variable in (body.counter, block_end):
        dealing.operations += [
            ir.intrinsic("block_edge", edge, start, stop, stride, *way).at(place, variable),
            ir.BinaryOp("+", edge, ir.Constant(1)).at(place, edge),
        ]
    opening, end, closing = (
        _in_bands(body, bands, verdict, entry, block_end, dealing)
        if bands
        else (body.top, block_end, dealing)
    )
    dealing.terminator = ir.Compare("==", body.counter, stop).at(place).to(last, dealt)
    dealt.terminator = ir.Compare("==", body.counter, block_end).at(place).to(dealing, opening)
    known_stride = step.step if isinstance(step.step, ir.Constant) else stride
    body.latch.terminator = ir.NextInRange(step.counter, end, known_stride).at(place).to(body.top, closing)
    totals = (
        Inserter(last.operations, place).value(ir.Build(Tag.TUPLE, [*body.reductions]), NOTHING)
        if body.reductions
        else None
    )
    last.terminator = ir.Return(totals or ir.Constant(None)).at(place)
    for block in body.blocks:  # the loops inside have no cores left to spread over
        if isinstance(inner := block.terminator, ir.NextInRange):
            block.terminator = replace(inner, reductions=None).at(inner.place).to(*inner.targets)
    function.blocks = list(dict.fromkeys([entry, dealing, dealt, opening, *body.blocks, closing, last]))
    forget_types(function)
    return function


def _may_spread(body: LoopBody, accesses: Accesses, before: Inserter) -> ir.Operand:
    """Tests what the types cannot show: that no array which is written is reached in two ways."""
    verdict: ir.Operand = ir.Constant(True)
    others = {home: own for home, own in accesses.roots.items() if tags_of(own.type) <= ARRAYS}
    may_wrap = list(filter(accesses.may_count_from_the_end, accesses.written))
    for home in accesses.written:
        array, (axis, scale) = others.pop(home), accesses.dividing(home) or (0, 0)
        before.do(ir.intrinsic("move_to_dram", array))
        bounds = (ir.Constant(axis), body.step.counter, body.step.stop, ir.Constant(scale))
        tests = []
        if home in may_wrap:
            tests.append(
                before.value(library_call(body.function, teamwork.stays_within, array, *bounds), NOTHING)
            )
        for other in others.values():
            meets = before.value(ir.intrinsic("overlap", array, other), NOTHING)
            tests.append(before.value(ir.BinaryOp("^", meets, ir.Constant(True)), NOTHING))
        for test in tests:
            verdict = (
                test
                if isinstance(verdict, ir.Constant)
                else before.value(ir.BinaryOp("&", verdict, test), NOTHING)
            )
    return verdict


def outline(body: LoopBody, accesses: Accesses) -> None:
    function, step = body.function, body.step
    inputs = [own for own in body.inputs.values() if not own.is_global]
    bands = bands_of(body, accesses)
    banded = {band.array.home for band in bands}
    # What is held on the chip must be written there.
    may_hold = banded >= set(accesses.written)
    copied = [
        own for own in inputs if may_hold and own.home not in banded and accesses.is_only_read(own.home)
    ]
    inputs = copied + [own for own in inputs if own not in copied]
    before = Inserter(body.before.operations, step.place)
    verdict = _may_spread(body, accesses, before)
    if bands:
        before.do(ir.TeamStep("expect_bands", [0], _sizes(verdict, bands)))
    task = generated_function(_task(len(inputs), list(body.reductions.values())), function.wraps, bits())
    arguments = [verdict, ir.Constant(_function_of(body, inputs, bands)), step.counter, step.stop, step.step]
    totals = before.value(
        ir.Call(
            ir.Constant(task),
            [*arguments, *inputs, *body.reductions],
            [],
            Fork.COPIES * len(copied) | Fork.BANDS * may_hold,
        ),
        NOTHING,
    )
    for position, variable in enumerate(body.reductions):
        before.do(ir.GetItem(totals, [ir.Constant(position)]), variable.typed(NOTHING))
    body.before.terminator = ir.Jump().at(step.place).to(body.done)
    function.blocks = [block for block in function.blocks if block not in body.blocks]
