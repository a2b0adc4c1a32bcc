"""Stores on their way across the mesh."""

from epysim import core_address
from simulator.baremetal import Run, assemble


def point_at(core):
    return f"mov r2,#0x4000 | movt r2,#{core_address(core) >> 16}"


def arrival(target):
    run = Run(assemble(f"{point_at(target)} | str r2,[r2]")).start()
    while run.chip.read(core_address(target, 0x4000), 4) == bytes(4):
        run.chip.run(1)
    return run.chip.cycle


def test_a_hop_takes_a_cycle_and_a_half():
    assert [arrival(target) - arrival(0) for target in (2, 5, 8, 7, 15)] == [3, 3, 3, 6, 9]


def flood(senders, target):
    """The cycles that it takes for each of `senders` to store 400 times to `target`."""
    return Run(assemble(f"{point_at(target)} | .rept 400 | str r2,[r2] | .endr"), senders).finish().chip.cycle


def test_stores_are_posted_at_one_a_cycle_until_they_share_a_link():
    alone = flood([0], 3)
    assert 400 < alone < 450
    assert abs(flood([0, 1], 3) - alone - 400) < 10
    assert abs(flood([0, 1, 2, 7], 3) - alone - 1200) < 10
