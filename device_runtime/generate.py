"""Prints the firmware's generated header, or with --digest a digest of everything it is built from."""

import hashlib
import sys
from enum import IntEnum
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE_PATTERNS = ("Makefile", "*.ld", "*/*.[chS]")


def header() -> str:
    from epy.machine import faults, opcodes, pairs, protocol, record, values

    defines: dict[str, int] = {f"FAULT_{fault.name}": fault.code for fault in faults.Fault}
    structs = []
    for module in (values, protocol):
        for name, fact in vars(module).items():
            if isinstance(fact, int) and name.isupper():
                defines[name] = fact
            elif isinstance(fact, type) and issubclass(fact, IntEnum):
                defines |= {f"{name.upper()}_{member.name}": member.value for member in fact}
            elif isinstance(fact, record.Record):
                defines |= {f"{name}_OFFSET_{field.upper()}": at for field, at in fact.offsets.items()}
                structs.append("typedef struct __attribute__((aligned(8))) {")
                for field in fact.fields:
                    count = f"[{field.count}]" if field.count > 1 else ""
                    structs.append(f"    {record.C_TYPES[field.code]} {field.name}{count};")
                structs.append(f"}} {fact.name};")
                structs.append(f'_Static_assert(sizeof({fact.name}) == {fact.size}, "hidden padding");')
    pair_calls = []
    for pair in pairs.PAIRS:
        halves = ", ".join(f"{opcode.name}, {len(opcode.roles) // 4 + 1}" for opcode in pair.opcodes)
        pair_calls.append(f"X({pair.handler}, {halves}, {pair.passed})")
    lines = [
        "/* Generated from epy/machine. */",
        "#pragma once",
        *(f"#define {name} ({value:#x})" for name, value in defines.items()),
        "#ifndef __ASSEMBLER__",
        "#include <stdint.h>",
        *structs,
        *(f"void {opcode.handler}(uint32_t low, uint32_t high);" for opcode in opcodes.OPCODES.values()),
        "/* The handler, each opcode with its double words, and the operand that is passed on. */",
        " \\\n    ".join(["#define FOR_EACH_PAIR(X)", *pair_calls]),
        "#endif",
    ]
    return "\n".join(lines)


def digest() -> str:
    sources = sorted(path for pattern in SOURCE_PATTERNS for path in HERE.glob(pattern))
    whole = hashlib.sha256(header().encode())
    for path in sources:
        if path.parent.name != "build":
            whole.update(f"\0{path.relative_to(HERE).as_posix()}\0{path.read_text()}".encode())
    return whole.hexdigest()


if __name__ == "__main__":
    print(digest() if sys.argv[1:] == ["--digest"] else header())
