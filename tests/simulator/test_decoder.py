"""The decoder against GNU objdump."""

import random
import re
import struct
import subprocess

from epysim.disassembly import disassemble
from epysim.isa import ENCODINGS, instruction_size
from toolchain import tool

NOP = 0x01A2
# objdump knows these, but the Epiphany-III's manual does not.
NOT_ON_THIS_CHIP = ("fext", "fdep", "lfsr", "frecip", "fsqrt", "unimpl", "snop", "*unknown*")
OLDER_NAMES = {
    "debug": "debugstatus",
    "hstatus": "fstatus",
    "meshmulticast": "multicast",
    "swreset": "resetcore",
}
UNNAMED_BY_OBJDUMP = re.compile(r"debugcmd|[cxr]meshroute")


def objdump(words, folder):
    """The text for each word. Each has eight bytes to itself, so that an unknown one upsets no other."""
    padded = [word if instruction_size(word) == 4 else word | NOP << 16 for word in words]
    (folder / "code").write_bytes(b"".join(struct.pack("<IHH", word, NOP, NOP) for word in padded))
    command = [
        tool("objdump"),
        "-D",
        "-b",
        "binary",
        "-m",
        "epiphany32",
        "--no-show-raw-insn",
        folder / "code",
    ]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lines = dict(re.findall(r"^ *([0-9a-f]*[08]):\t(.*)$", listing, re.MULTILINE))
    return [lines[f"{8 * index:x}"] for index in range(len(words))]


def normalised(text):
    if text.startswith((*NOT_ON_THIS_CHIP, ".short", ".word")):
        return "unknown"
    text = re.sub(r"^(\w+)\.[slb]\b", r"\1", text.strip()).replace("+", "").replace("rts", "jr lr")
    text = re.sub(r"0x[0-9a-f]+", lambda number: hex(int(number[0], 16) % 2**32), text)
    text = re.sub(r"\w+", lambda name: OLDER_NAMES.get(name[0], name[0]), text)
    return UNNAMED_BY_OBJDUMP.sub("???", text.replace(",0x0]", "]").replace("swi 0x0", "swi"))


def disagreements(words, folder):
    ours = [disassemble(word, 8 * index) for index, word in enumerate(words)]
    pairs = zip(words, ours, objdump(words, folder), strict=True)
    return [
        (hex(word), mine, theirs) for word, mine, theirs in pairs if normalised(mine) != normalised(theirs)
    ]


def test_every_short_encoding(tmp_path):
    found = disagreements([word for word in range(1 << 16) if instruction_size(word) == 2], tmp_path)
    # objdump prints the short FABS without filling in its registers.
    assert [entry for entry in found if not (entry[1].startswith("fabs") and entry[2] == "fabs rd,rn")] == []


def test_long_encodings_at_random_and_one_bit_away_from_each_known_one(tmp_path):
    bits = random.Random(1).getrandbits
    words = [bits(32) for _ in range(40_000)]
    for mask, match, _, _, size in ENCODINGS:
        if size == 4:
            words += [bits(32) & ~mask | match for _ in range(500)]
            words += [(bits(32) & ~mask | match) ^ 1 << bit for bit in range(32) for _ in range(10)]
    assert disagreements([word for word in words if instruction_size(word) == 4], tmp_path) == []
