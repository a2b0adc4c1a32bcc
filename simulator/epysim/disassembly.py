"""Instructions as text, in the syntax of GNU objdump."""

import functools

from epysim.isa import CONDITION_NAMES, LR, SP, DecodedInstruction, Mnemonic, OperandForm, decode
from epysim.memory_map import IS_SPECIAL, SpecialRegister

_REGISTER_NAMES = {11: "fp", SP: "sp", LR: "lr"}
_WIDTH_SUFFIXES = {1: "b", 2: "h", 4: "", 8: "d"}


@functools.lru_cache(maxsize=1 << 16)
def disassemble(word: int, pc: int = 0) -> str:
    """The instruction that starts in the low half of a 32-bit word, were it at address `pc`."""
    instruction = DecodedInstruction()
    decode(word, instruction)
    op = Mnemonic(instruction.op)
    if op == Mnemonic.UNKNOWN:
        return f".short {word & 0xFFFF:#06x}" if instruction.size == 2 else f".word {word:#010x}"
    name = op.name.lower().removesuffix("_if") + CONDITION_NAMES[instruction.condition]
    if op in (Mnemonic.LDR, Mnemonic.STR, Mnemonic.TESTSET):
        name += _WIDTH_SUFFIXES[instruction.width]
    return f"{name} {','.join(_operands(instruction, pc))}".rstrip()


def _operands(instruction: DecodedInstruction, pc: int) -> list[str]:
    rd, rn, rm = (_REGISTER_NAMES.get(r, f"r{r}") for r in (instruction.rd, instruction.rn, instruction.rm))
    constant = instruction.constant
    match instruction.form:
        case OperandForm.BARE:
            return []
        case OperandForm.NUMBER:
            return [f"{constant:#x}"]
        case OperandForm.BRANCH:
            return [f"{(pc + constant) & 0xFFFFFFFF:#x}"]
        case OperandForm.JUMP:
            return [rn]
        case OperandForm.TWO_REGISTERS | OperandForm.CONDITIONAL:
            return [rd, rn]
        case OperandForm.THREE_REGISTERS:
            return [rd, rn, rm]
        case OperandForm.CONSTANT:
            return [rd, f"{constant:#x}"]
        case OperandForm.ADD_CONSTANT:
            return [rd, rn, str(constant)]
        case OperandForm.SHIFT:
            return [rd, rn, f"{constant:#x}"]
        case OperandForm.SPECIAL:
            special = SpecialRegister(constant).name.lower() if IS_SPECIAL[constant] else "???"
            return [special, rd] if instruction.op == Mnemonic.MOVTS else [rd, special]
    offset = f"{constant // instruction.width:#x}" if instruction.form == OperandForm.DISPLACED else rm
    offset = f"-{offset}" if instruction.sign < 0 else offset
    return [rd, f"[{rn}]", offset] if instruction.post_modify else [rd, f"[{rn},{offset}]"]
