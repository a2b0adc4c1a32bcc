"""Whichever stage of the pipeline reads the FPU's mode, no change of it comes near enough to matter.

The firmware and generated machine code are both read as binutils disassembles them.
"""

import itertools
import random
import re
import subprocess
from collections import defaultdict

from firmware.test_machine_code import functions
from machine_code.test_generated_loops import Interrupted, Maker, Plain, on_core
from toolchain import tool

import epy
from epy.commands.doctor_kernels import SELF_TESTS
from epy.firmware import PATH

FPU = re.compile(r"[fi](add|sub|mul|madd|msub)(\.\w)? |float|fix|fabs")
CHANGE = re.compile(r"movts(\.\w)? config")
BEFORE, AFTER = 4, 1  # instructions
# What the firmware and machine code may count on from each other.
SINCE_FPU_AT_HANDLER, SINCE_FPU_AT_ROUTINE, SINCE_FPU_AT_RETURN = 4, 2, 1


def disassembled(*arguments):
    listing = subprocess.run([tool("objdump"), "-D", *arguments], capture_output=True, text=True, check=True)
    rows = (line.split("\t") for line in listing.stdout.splitlines() if line.count("\t") == 2)
    return {int(address.strip(" :"), 16): text.strip() for address, _, text in rows}


def ways_on(code):
    """Where each instruction may lead. A call leads to its routine, and a return nowhere."""
    ways, loop = defaultdict(list), {}
    addresses = list(code)
    for before, address, following in zip(
        [None, *addresses], addresses, [*addresses[1:], None], strict=False
    ):
        name, _, operands = code[address].partition(" ")
        name = name.split(".")[0]
        if name.startswith("b") and name not in ("bitr", "bkpt"):
            ways[address].append(int(operands.split()[0], 16))
        if name not in ("b", "bl", "jr", "jalr", "rts", "rti") and following:
            ways[address].append(following)
        if name == "movts" and operands[:2] in ("ls", "le"):
            loop[operands[:2]] = int(code[before].split(",")[1], 0)
            if operands[:2] == "le":
                ways[loop["le"]].append(loop["ls"])
    return ways


def too_near(code, entries):
    """`entries` have the number of instructions that are known to have run since the FPU's latest."""
    ways, addresses = ways_on(code), list(code)
    pending = [(way, 0) for address, text in code.items() if FPU.match(text) for way in ways[address]]
    pending += entries
    pending += [
        (following, SINCE_FPU_AT_RETURN)
        for address, following in itertools.pairwise(addresses)
        if re.match(r"(bl|jalr)(\.\w)? ", code[address])
    ]
    found = []
    for address, since in pending:
        text = code.get(address, "")
        leaves = text.startswith("jr") and since + 1 < SINCE_FPU_AT_HANDLER
        if since < BEFORE and (CHANGE.match(text) or leaves):
            found.append(address)
        elif since + 1 < BEFORE:
            pending += [(way, since + 1) for way in ways[address]]
    changes = [address for address, text in code.items() if CHANGE.match(text)]
    found += [address for address in changes for way in ways[address] if FPU.match(code[way])]
    return found, len(changes)


def test_the_firmware_keeps_the_spacing():
    starts = {function.address: name for name, function in functions().items()}
    code = disassembled("-j.resident", "-j.library", PATH)
    routines = [
        at
        for at, name in starts.items()
        if re.match("math_|float_|uint_|random_|double_|u?long_|checked_", name)
    ]
    found, changes = too_near(code, [(at, SINCE_FPU_AT_ROUTINE) for at in routines])
    assert changes > 40
    assert not {starts[max(start for start in starts if start <= address)] for address in found}


def test_so_does_machine_code(device, tmp_path):
    epy.define_on_device("seen", None)
    epy.define_on_device("tally", 0)
    with epy.profile() as profile:
        for seed in range(9):
            maker = [Maker, Plain, Interrupted][seed % 3](random.Random(seed))
            on_core(maker.source(), maker.arguments(), **maker.options)
        for name, kernel, arguments, *_ in SELF_TESTS:
            if "FPU" in name:
                kernel.on(0)(*arguments)
    changes = 0
    for linked in profile._tally.programs:
        start, _, end = linked.machine_code_span
        (path := tmp_path / "code").write_bytes(linked.data[len(linked.data) - (end - start) :])
        code = disassembled("-bbinary", "-mepiphany32", f"--adjust-vma={start}", path) if start else {}
        code = {at: text for at, text in code.items() if at & ~3 in linked.machine_code}
        found, count = too_near(code, [])
        assert not found
        changes += count
    assert changes > 20
