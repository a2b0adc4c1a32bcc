"""DMA, driven by the host through the mapped registers. Only the interrupt tests need code on a core."""

import struct

import epysim
import numpy as np
import pytest
from epysim import DRAM_BASE, core_address
from epysim.memory_map import SpecialRegister, special_address

DESCRIPTOR, SOURCE, TARGET = 0x100, 0x2000, 0x4000
ENABLED, CHAIN, STARTUP, INTERRUPT, MESSAGE = 3, 4, 8, 16, 1024
DATA = bytes(range(256))


def descriptor(source, target, count, width=8, mode=0, rows=1, strides=None, row_strides=(0, 0), following=0):
    config = ENABLED | mode | (width.bit_length() - 1) << 5
    fields = (config, following, *(strides or (width, width)), count, rows, *row_strides, source, target)
    return struct.pack("<2H2h2H2h2I", *fields)


def start(chip, descriptors, channel=0, at=DESCRIPTOR):
    chip.write(core_address(0, at), descriptors)
    register = special_address(SpecialRegister.DMA1CONFIG if channel else SpecialRegister.DMA0CONFIG)
    chip.write(core_address(0, register), struct.pack("<I", at << 16 | STARTUP))


def on_chip(address):
    return core_address(0, address) if address < 0x8000 else address


def chip_with_data(source=SOURCE):
    chip = epysim.Chip()
    chip.write(on_chip(source), DATA)
    return chip


@pytest.mark.parametrize("width", [1, 2, 4, 8])
@pytest.mark.parametrize("source", [SOURCE, core_address(6, SOURCE), DRAM_BASE])
@pytest.mark.parametrize("target", [TARGET, core_address(15, TARGET), DRAM_BASE + 1024])
def test_copies_between_any_two_places(source, target, width):
    chip = chip_with_data(source)
    start(chip, descriptor(source, target, 128 // width, width), channel=width == 2)
    assert not chip.run(10**6)
    assert chip.read(on_chip(target), 136) == DATA[:128] + bytes(8)


def test_row_strides_replace_the_inner_ones_so_a_matrix_can_be_transposed():
    chip = chip_with_data()
    start(chip, descriptor(SOURCE, TARGET, 4, 4, rows=16, strides=(4, 64), row_strides=(4, 4 - 3 * 64)))
    chip.run(10**6)
    assert chip.read(core_address(0, TARGET), 256) == np.frombuffer(DATA, "u4").reshape(16, 4).T.tobytes()


def test_a_chain_runs_in_order_and_interrupts_at_its_end():
    chip = chip_with_data()
    first = descriptor(SOURCE, TARGET, 32, mode=CHAIN, following=DESCRIPTOR + 24)
    start(chip, first + descriptor(TARGET + 255, TARGET + 256, 256, 1, INTERRUPT, strides=(-1, 1)), channel=1)
    chip.write(core_address(0, special_address(SpecialRegister.IMASK)), b"\xff\xff\0\0")
    chip.run(200)
    assert chip.registers(0)["ilat"] == 0
    chip.run(10**6)
    assert chip.read(core_address(0, TARGET), 512) == DATA + DATA[::-1]
    assert chip.registers(0)["ilat"] == 1 << 7


def test_both_channels_run_at_once():
    chip = chip_with_data(DRAM_BASE)
    start(chip, descriptor(DRAM_BASE, TARGET, 32))
    start(chip, descriptor(DRAM_BASE, TARGET + 256, 32), channel=1, at=DESCRIPTOR + 24)
    chip.run(1000)
    assert chip.registers(0)["dma0status"] & 15 and chip.registers(0)["dma1status"] & 15
    chip.run(10**6)
    assert chip.read(core_address(0, TARGET), 512) == 2 * DATA


@pytest.mark.parametrize("mode, has_arrived", [(0, False), (MESSAGE, True)])
def test_idle_means_arrived_only_in_message_mode(mode, has_arrived):
    chip = chip_with_data(DRAM_BASE)
    start(chip, descriptor(DRAM_BASE, TARGET, 32, mode=mode))
    while chip.registers(0)["dma0status"] & 15:
        chip.run(20)
    assert (chip.read(core_address(0, TARGET), 256) == DATA) == has_arrived


def test_a_write_in_message_mode_interrupts_its_receiver():
    chip = chip_with_data()
    chip.write(core_address(9, special_address(SpecialRegister.IMASK)), b"\xff\xff\0\0")
    start(chip, descriptor(SOURCE, core_address(9, TARGET), 4, mode=MESSAGE))
    chip.run(10**6)
    assert (chip.registers(9)["ilat"], chip.registers(0)["ilat"]) == (1 << 5, 0)


def test_clearing_the_config_register_abandons_a_transfer():
    chip = chip_with_data()
    start(chip, descriptor(SOURCE, TARGET, 256, 1))
    chip.run(100)
    chip.write(core_address(0, special_address(SpecialRegister.DMA0CONFIG)), bytes(4))
    assert not chip.run(10**6)
    assert 0 < len(chip.read(core_address(0, TARGET), 256).rstrip(b"\0")) < 100


@pytest.mark.parametrize(
    "bad, message",
    [
        (descriptor(SOURCE + 4, TARGET, 1), "DMA at 0x2004"),
        (descriptor(SOURCE, 0x7FF8, 2), "DMA at 0x8000"),
        (descriptor(0x90000000, TARGET, 1), "DMA at 0x90000000"),
        (descriptor(SOURCE, TARGET, 0), "zero count"),
    ],
)
def test_a_transfer_that_would_hang_a_board_is_a_fault(bad, message):
    chip = epysim.Chip()
    start(chip, bad)
    with pytest.raises(epysim.CoreFault, match=message):
        chip.run(10**6)
