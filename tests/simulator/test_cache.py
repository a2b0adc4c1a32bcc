"""The cache of the compiled engine."""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import epysim
import pytest
from epysim.native.loader import PACKAGE, cache_path, cached_object

from epy.cache import cache_folder


def must_not_build():
    raise AssertionError("the cache was missed")


def test_only_the_first_run_compiles_and_it_says_so(tmp_path, capsys):
    assert cached_object(tmp_path / "new" / "entry", lambda: b"code") == b"code"
    assert "compiling" in capsys.readouterr().err
    assert cached_object(tmp_path / "new" / "entry", must_not_build) == b"code"
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:12] + b"!" + data[13:]]
)
def test_a_damaged_entry_is_replaced(tmp_path, damage):
    path = tmp_path / "entry"
    cached_object(path, lambda: b"old code")
    path.write_bytes(damage(path.read_bytes()))
    assert cached_object(path, lambda: b"new code") == cached_object(path, must_not_build) == b"new code"


def test_first_runs_at_the_same_time_all_get_whole_code(tmp_path):
    code = bytes(range(256)) * 4000
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: cached_object(tmp_path / "entry", lambda: code), range(32))) == {code}
    assert [path.name for path in tmp_path.iterdir()] == ["entry"]


def test_first_runs_at_the_same_time_compile_once(tmp_path):
    builds = []

    def build():
        builds.append(time.sleep(0.2))
        return b"code"

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: cached_object(tmp_path / "entry", build), range(4))) == {b"code"}
    assert len(builds) == 1


def test_a_suspended_first_run_does_not_hold_up_another_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr("epysim.native.loader.SECONDS_FOR_ANOTHERS_BUILD", 0.1)
    assert (
        cached_object(tmp_path / "entry", lambda: cached_object(tmp_path / "entry", lambda: b"code"))
        == b"code"
    )


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert cached_object(tmp_path / "file" / "entry", lambda: b"code") == b"code"
    assert "EPY_CACHE_DIR" in capsys.readouterr().err


def test_the_entry_depends_on_the_sources_and_not_on_where_they_are(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "epysim")
    assert cache_path(copy) == cache_path()
    with (copy / "engine" / "alu.py").open("a") as source:
        source.write("\n")
    assert cache_path(copy) != cache_path()


def test_the_cache_lies_in_the_users_folders(tmp_path, monkeypatch):
    monkeypatch.delenv("EPY_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_path().parent.parent == cache_folder() == tmp_path / "epy"
    monkeypatch.setenv("EPY_CACHE_DIR", str(tmp_path / "own"))
    assert cache_path().parent.parent == cache_folder() == tmp_path / "own"


def test_a_warm_start_needs_no_numba_and_an_import_needs_no_llvm():
    epysim.Chip()
    script = """
import sys, epysim
assert "llvmlite" not in sys.modules
epysim.Chip().run(1)
assert "numba" not in sys.modules"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
