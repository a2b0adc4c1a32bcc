import runpy

from toolchain import ROOT

from epy.firmware import shipped
from epy.firmware.sharing import SUFFIX
from epy.firmware.spreading import HOLDING_SUFFIX
from epy.machine.opcodes import OPCODES
from epy.machine.protocol import CORE_BYTES, PROGRAM_RESERVE

RESIDENT_BUDGET = 6016  # vectors, C stack, code and variables


def test_the_firmware_was_built_from_todays_sources():
    digest = runpy.run_path(ROOT / "device_runtime/generate.py")["digest"]()
    assert shipped().source_digest == digest, "the sources have changed: run `make firmware`"


def test_the_handlers_are_exactly_the_opcodes():
    handlers = {
        name
        for name in shipped().routines
        if name.startswith("op_") and not name.endswith((SUFFIX, HOLDING_SUFFIX))
    }
    assert handlers == {opcode.handler for opcode in OPCODES.values()}


def test_the_resident_vm_keeps_to_its_budget(device):
    assert shipped().addresses["heap_start"] <= RESIDENT_BUDGET
    assert device.memory(0).free >= CORE_BYTES - RESIDENT_BUDGET - PROGRAM_RESERVE - 128
