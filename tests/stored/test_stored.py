"""Files that a release wrote must open in every later one. Those in `0.1.0/` came from it, and are never remade."""

import json
import pickle
from pathlib import Path

import pytest

import epy
from epy.compiler.options import Options
from epy.profiling.files import save
from epython.cli import main

RELEASE = Path(__file__).parent / "0.1.0"


def test_pickled_kernels_run_with_all_that_they_name():
    everything, text = pickle.loads((RELEASE / "kernels.pickle").read_bytes())
    with epy.Device("sim"):
        epy.define_on_device("state", 7)
        # A helper's parity, a wrapping kernel's square, 3 * [10, 20][rank] + 2, a root + 0.5, and a handle's value.
        assert everything(9) == [(False, 10**10 % 2**32, own, 3.5, 7) for own in (32, 62)]
        assert text(40) == [40, 41]
    assert (everything.__name__, everything._spec.timeout) == ("everything", 60)
    assert everything._spec.options == Options(spill=True, fastmath=True)


def test_a_saved_epython_program_runs_with_its_module(capsys):
    assert main(["-l", str(RELEASE / "program.epython"), "-d", "2"]) == 0
    assert sorted(capsys.readouterr().out.splitlines()) == ["[device 0] 42", "[device 1] 43"]


def shape(value, path=""):
    """Each place in a JSON document, with the type of what is there."""
    if isinstance(value, dict) and not path.endswith(("variables", "locals")):  # whose keys are the user's
        return {pair for key, part in value.items() for pair in shape(part, f"{path}.{key}")}
    if isinstance(value, list):
        return {pair for part in value for pair in shape(part, f"{path}[]")}
    return {(path, type(value))}


@pytest.fixture
def profiles(tmp_path):
    """The release's, and today's of the same work."""

    @epy.offload(target=[0, 1])
    def trade(n):
        row = [epy.coreid()] * n
        return epy.sendrecv(row, 1 - epy.coreid())

    with epy.Device("sim"), epy.profile() as profile:
        epy.define_on_device("kept", [1.5])
        trade(10)
    profile.save(tmp_path / "profile.json")
    return [json.loads((folder / "profile.json").read_text()) for folder in (RELEASE, tmp_path)]


def test_a_script_that_reads_stored_profiles_can_read_new_ones(profiles):
    stored, new = profiles
    assert (new["format"], new["version"]) == (stored["format"], stored["version"])
    assert (".cores[].messages[].peers[]", int) in shape(stored) <= shape(new)


def test_a_stored_profile_can_be_shown_in_every_form(profiles, tmp_path):
    for name in ("page.html", "tables.txt", "trace.json"):
        save(profiles[0], tmp_path / name)
        assert "trade" in (tmp_path / name).read_text()
