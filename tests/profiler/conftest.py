import json

import pytest

import epy


@pytest.fixture(autouse=True)
def sim(monkeypatch):
    """These tests are about what the simulator can see, whatever device the others run on."""
    monkeypatch.delenv("EPY_DEVICE", raising=False)
    with epy.Device("sim") as device:
        yield device


@pytest.fixture
def saved(tmp_path):
    """A profile's JSON, by way of a file."""

    def load(profile, name="profile.json"):
        profile.save(tmp_path / name)
        return json.loads((tmp_path / name).read_text())

    return load
