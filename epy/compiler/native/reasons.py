"""Says where and why something stays in bytecode, for `epy dis`."""

from epy.compiler.bytecode.program import Bytecode, Instruction
from epy.compiler.native.analysis.graph import Step, Unsupported


def whereabouts(instruction: Instruction) -> str:
    frame = instruction.frame
    return f"in epy's own {frame.name}()" if frame.hidden else f"line {instruction.place.lineno}"


def explain(refusal: Unsupported, program: Bytecode) -> str:
    step: Step | None = refusal.step
    if step is None:
        return str(refusal)
    # For epy's own functions, the line that calls them.
    chain = [program.instructions[position] for position in (*step.calls, step.position)]
    shown = next((instruction for instruction in reversed(chain) if not instruction.frame.hidden), chain[0])
    return f"{refusal} ({whereabouts(shown)})"
