"""What a profile can know of a board."""

import json

import pytest
from profiler.kernels import uneven

import epy

pytestmark = pytest.mark.slow


def test_a_board_gives_cycles_work_and_memory_and_says_what_it_cannot(board, tmp_path):
    with epy.Device("sim"), epy.profile() as simulated:
        uneven.on(3)(5000)
    with epy.Device("board") as device:
        with epy.profile() as profile:
            row = epy.define_on_device("row", [0] * 10)
            uneven.on(3)(5000)
            epy.offload(lambda: row.extend([1] * 500), target=3)()
        variables = device.memory(3).variables
    profile.save(tmp_path / "p.json")
    core = json.loads((tmp_path / "p.json").read_text())["cores"][3]
    launches = [item for item in core["work"] if item["kind"] == "launch"]
    assert abs(launches[0]["cycles"] - simulated.cycles[3]) < 200  # the host's interrupts take a few
    assert sum(item["cycles"] for item in launches) == profile.cycles[3]
    assert core["memory"][0]["variables"]["row"] < core["memory"][-1]["variables"]["row"] == variables["row"]
    assert profile.waiting is profile.dram is profile.peak_memory is core["peak"] is None
    assert (
        profile.lines == []
        and "need the simulator" in " ".join(str(profile).split())
        and "simulated" not in str(profile)
    )
