"""The compiler, in order.

    source ─ front end ─► IR ─ specialise ─► typed IR ─ PASSES, UNIT_PASSES ─ assemble ─► bytecode
                          ▲                     │
                          └───── EXPANSIONS ────┘

A front end runs once for what a kernel's names mean, and the rest once for each set of input types. The linker then
gives the bytecode addresses, and `native` makes machine code for its loops.

With EPY_VERIFY_IR=1 in the environment, as in the tests, the verifier checks what each step has made.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from epy.compiler import ir
from epy.compiler.analysis.carried_state import carried_state
from epy.compiler.analysis.channel_items import computes_with_unknown_arrays
from epy.compiler.analysis.footprint import footprint_of
from epy.compiler.analysis.generator_guards import guard_generators
from epy.compiler.analysis.shared_writes import shared_updates, writes_shared_arrays
from epy.compiler.analysis.spreading import catches_from_tasks, plan_of, refuse_what_is_for_one_core
from epy.compiler.analysis.unseen_writes import refuse_unseen_writes
from epy.compiler.bytecode.frames import assemble
from epy.compiler.bytecode.program import Bytecode
from epy.compiler.descriptions import Inputs, Passing
from epy.compiler.expansions.arrays import expand_arrays
from epy.compiler.expansions.channels import expand_channel_loops
from epy.compiler.expansions.complexes import expand_complexes
from epy.compiler.expansions.roundings import round_exactly
from epy.compiler.expansions.scalars import follow_numpy_scalars
from epy.compiler.expansions.spreading import spread_loops
from epy.compiler.frontend.lowered import Lowered, depth_refused
from epy.compiler.ir.printer import ir_text
from epy.compiler.ir.verifier import InvalidIR, verify
from epy.compiler.options import Options
from epy.compiler.passes.arrays import refuse_array_conditions
from epy.compiler.passes.blocks import merge_blocks, skip_empty_blocks
from epy.compiler.passes.checks import remove_proven_checks, unbind_locals
from epy.compiler.passes.forking import begin_alone, fork_tasks
from epy.compiler.passes.formatting import format_on_host
from epy.compiler.passes.handlers import drop_idle_handlers
from epy.compiler.passes.indexing import split_indexes
from epy.compiler.passes.inlining import inline_library
from epy.compiler.passes.joining import defer_joins
from epy.compiler.passes.moves import skip_temporaries
from epy.compiler.passes.promotion import promote_operands
from epy.compiler.passes.provenance import forget_provenance
from epy.compiler.passes.releasing import release_held_arrays
from epy.compiler.passes.specialise import specialise, without_types
from epy.compiler.passes.strength import reduce_strength
from epy.compiler.passes.unboxing import unbox_complexes
from epy.compiler.summary import Summary
from epy.compiler.types import dtypes_in
from epy.compiler.wide.cases import expand_wide, refuse_unsupported
from epy.compiler.wide.inputs import refuse_complex_residents
from epy.compiler.wide.splitting import split_wide_numbers
from epy.compiler.width import at_width
from epy.machine.dtypes import COMPLEX128

Pass = Callable[[ir.Function], None]
UnitPass = Callable[[ir.TypedUnit], None]
Expansion = Callable[[ir.Function], bool]

EXPANSIONS: Sequence[Expansion] = (
    expand_arrays,
    expand_complexes,
    follow_numpy_scalars,
    round_exactly,
    expand_channel_loops,
)
# A double rounds as CPython's does, so it needs no help with that.
WIDE_EXPANSIONS = [expand for expand in EXPANSIONS if expand is not round_exactly]

PASSES: Sequence[Pass] = (
    remove_proven_checks,
    merge_blocks,
    skip_empty_blocks,
    unbind_locals,
    format_on_host,
    refuse_array_conditions,
    split_indexes,
    promote_operands,
    reduce_strength,
    skip_temporaries,
)
# These change calls too. They follow the analyses, which tell a user's code from the library's.
UNIT_PASSES: Sequence[UnitPass] = (
    inline_library,
    unbox_complexes,
    release_held_arrays,
    fork_tasks,
    defer_joins,
)


def _verify_after(step: str, unit: ir.TypedUnit) -> None:
    if os.environ.get("EPY_VERIFY_IR"):
        try:
            verify(unit)
        except InvalidIR as invalid:
            raise InvalidIR(f"after {step}: {invalid}") from None


def _expanded(unit: ir.Unit, inputs: Inputs, options: Options, *stages: Sequence[Expansion]) -> ir.TypedUnit:
    """A stage runs only once those before it have nothing left to do.

    So loops are spread while their subscripts are still as they were written.
    """
    typed = specialise(unit, inputs, options)
    while guard_generators(typed):
        typed = specialise(unit, inputs, options)
    _verify_after("specialise", typed)
    while any([own for own in typed.functions for expand in stage if expand(own)] for stage in stages):
        typed = specialise(without_types(typed), inputs, options)
        _verify_after("the expansions", typed)
    return typed


def _from_64_bits(unit: ir.Unit, inputs: Inputs, options: Options) -> ir.TypedUnit:
    with at_width(64):
        wide = _expanded(
            unit, inputs, options, [refuse_unsupported], [spread_loops], WIDE_EXPANSIONS, [expand_wide]
        )
        refuse_complex_residents(wide)
        unbox_complexes(wide)
    split = _expanded(split_wide_numbers(wide), inputs, options)
    split.residents_after, split.residents_after_success = wide.residents_after, wide.residents_after_success
    return split


def typed_ir(
    lowered: Lowered, inputs: Inputs, options: Options, passes: Sequence[Pass] = PASSES
) -> ir.TypedUnit:
    with depth_refused(lowered.unit.launch.place):
        if options.bits == 64:
            unit = _from_64_bits(lowered.unit, inputs, options)
        else:
            unit = _expanded(lowered.unit, inputs, options, [spread_loops], EXPANSIONS)
    if len(unit.captures) + len(unit.residents) != lowered.unit.hosts_variables:
        raise lowered.unit.outdated()
    drop_idle_handlers(unit)
    forget_provenance(unit)
    _verify_after("forget_provenance", unit)
    for run in passes:
        for function in unit.functions:
            run(function)
        _verify_after(run.__name__, unit)
    return unit


def computes_with_items(lowered: Lowered, inputs: Inputs) -> bool:
    """Whether the kernel does more with what channels bring than to pass it on."""
    with depth_refused(lowered.unit.launch.place):
        return computes_with_unknown_arrays(specialise(lowered.unit, inputs, Options()))


def optimised(unit: ir.TypedUnit, passes: Sequence[UnitPass] = UNIT_PASSES) -> ir.TypedUnit:
    for run in passes:
        run(unit)
        _verify_after(run.__name__, unit)
    return unit


def compile_unit(lowered: Lowered, inputs: Inputs, options: Options) -> Bytecode:
    unit = typed_ir(lowered, inputs, options)
    if options.spread:
        refuse_what_is_for_one_core(unit)
        if catches_from_tasks(unit):  # one core could not leave a task for its handler while the others go on
            return compile_unit(
                lowered, inputs, replace(options, alone="the function may catch its exceptions")
            )
        if not options.alone and any(COMPLEX128 in dtypes_in(o.type) for n in unit.nodes for o in n.operands):
            return compile_unit(lowered, inputs, replace(options, alone="it has arrays of complex128"))
    footprint = footprint_of(unit, lowered.argument_names)
    if inputs.passing is Passing.ITEM:
        refuse_unseen_writes(unit, lowered.argument_names, footprint.written_inputs)
    summary = Summary(
        footprint,
        carried_state(unit, lowered.argument_names),
        unit.residents_after,
        unit.residents_after_success,
        sends_changes_back=inputs.passing in (Passing.BY_RESULT, Passing.IN_PLACE)
        and bool(footprint.written_inputs),
        bits=options.bits,
        narrowings=tuple(lowered.unit.narrowings),
        # Made again if it is wanted, so that a kernel does not keep it.
        ir_text=lambda: ir_text(optimised(typed_ir(lowered, inputs, options)).functions, with_source=True),
        writes_shared_arrays=writes_shared_arrays(unit),
        shared_updates=shared_updates(unit),
        plan=plan_of(unit, options.alone) if options.spread else None,
    )
    unit = optimised(unit)
    if options.spread and not summary.forks:
        begin_alone(unit)
    return assemble(unit, summary)
