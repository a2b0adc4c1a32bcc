"""Random numbers differ between runs, devices and processes, unless a seed repeats them."""

import os
import random
import subprocess
import sys

import pytest

import epy
from epy import offload


@pytest.fixture(params=["chip", "python"])
def name(request):
    return request.config.getoption("epy_device") if request.param == "chip" else "python"


@offload
def draw(item=0, seeds=False):
    if seeds:
        random.seed(7)
    return random.getrandbits(30), random.getrandbits(30)


def drawn(name, **options):
    with epy.Device(name, **options) as device:
        return device.seed, draw() + draw() + list(draw.map(range(40))) + list(draw.map(range(40)))


def test_without_a_seed_no_two_devices_cores_or_calls_draw_alike(name, monkeypatch):
    monkeypatch.delenv("EPY_SEED")
    (seed, first), (_, second) = drawn(name), drawn(name)
    assert len({*first, *second}) == 2 * len(first)
    assert drawn(name, seed=seed) == (seed, first)


def test_the_environment_seeds_the_first_device_and_the_rest_get_their_own(name, monkeypatch):
    monkeypatch.setenv("EPY_SEED", "5")
    first, second = drawn(name), drawn(name)
    assert first == drawn(name, seed=5)
    assert set(first[1]).isdisjoint(second[1])


def test_a_seed_must_be_an_int(monkeypatch):
    with pytest.raises(TypeError, match="seed must be an int"):
        epy.Device("python", seed=1.5)
    monkeypatch.setenv("EPY_SEED", "five")
    with pytest.raises(ValueError, match="EPY_SEED must be a whole number"):
        epy.Device("python")


def test_a_maps_numbers_do_not_depend_on_the_cores_or_on_other_calls(name):
    def mapped(cores, seeding):
        with epy.Device(name, seed=1):
            return list(draw.on(cores).map(range(60), [item in seeding for item in range(60)]))

    seeding = range(0, 60, 3)
    plain, mixed = mapped(None, ()), mapped(None, seeding)
    with epy.Device(name):
        (seeded,) = draw.on(9)(seeds=True)
    assert mixed == mapped([3, 12], seeding) == [seeded if i in seeding else plain[i] for i in range(60)]


def test_each_piece_of_a_stream_has_its_own_numbers(name):
    def streamed(cores):
        with epy.Device(name, seed=1):
            return list(draw.on(cores).stream([bytes(20), bytes(20)], chunk=2))

    assert len(set(streamed(None))) == 20
    assert streamed(None) == streamed([1, 2])


def test_a_map_leaves_the_cores_own_streams_alone(name):
    def launches(items):
        with epy.Device(name, seed=1):
            results = []
            for seeds in (False, False, True, False):
                list(draw.map(items, seeds=True))
                results.append(draw(seeds=seeds))
            return results

    assert launches(range(40)) == launches([])


def test_a_map_on_one_core_goes_on_with_its_stream(name):
    with epy.Device(name):
        one = draw.on(4)
        called = one(seeds=True) + one() + one()
        assert one(seeds=True) + list(one.map(range(2))) == called


def test_a_restarted_chip_does_not_draw_the_same_numbers_again(monkeypatch):
    def fail(*_):
        raise epy.errors.ChipFailure("a core stopped answering")

    def around_a_restart():
        with epy.Device("sim", seed=1) as device:
            before = draw()
            with monkeypatch.context() as patch, pytest.raises(epy.DeviceError, match="restarted"):
                patch.setattr(device._engine.thread.mailbox, "receive", fail)
                draw()
            return before + draw()

    numbers = around_a_restart()
    assert len(set(numbers)) == 32
    assert around_a_restart() == numbers


def output(*arguments, **settings):
    environment = {name: value for name, value in os.environ.items() if name != "EPY_SEED"} | settings
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True).splitlines()


@pytest.mark.parametrize(
    "command, program",
    [
        ("epy run --target 0", "import random\nprint(random.getrandbits(30))"),
        ("epython -c 0", "from random import randrange\nprint randrange(1000000000)"),
    ],
)
@pytest.mark.slow
def test_commands_follow_the_environment(tmp_path, command, program):
    (tmp_path / "program.py").write_text(program)
    arguments = "-m", *command.split(), tmp_path / "program.py"
    assert output(*arguments) != output(*arguments)
    assert output(*arguments, EPY_SEED="3") == output(*arguments, EPY_SEED="3")


PROCESSES = """
import multiprocessing, os, random, epy

def show():
    print(epy.offload(lambda: random.getrandbits(30), target=0, device="python")(), flush=True)

if __name__ == "__main__":
    show()
    for _ in range(2):
        if not os.fork():
            show()
            os._exit(0)
        os.wait()
    for method in ("fork", "fork", "spawn", "spawn"):
        child = multiprocessing.get_context(method).Process(target=show, name="alike")
        child.start()
        child.join()
"""


@pytest.mark.slow
def test_child_processes_and_mpi_ranks_differ_and_repeat(tmp_path):
    (script := tmp_path / "script.py").write_text(PROCESSES)
    first, other_rank = output(script, EPY_SEED="3"), output(script, EPY_SEED="3", PMI_RANK="1")
    assert len({*first, *other_rank}) == 14
    assert output(script, EPY_SEED="3") == first
