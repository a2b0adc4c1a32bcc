"""`.ci/if-changed` must leave out only what has passed on the same files."""

import os
import subprocess
import sys

import pytest
from toolchain import ROOT

COMMAND = "import os, sys; print('ran', *sys.argv[1:]); sys.exit(int(os.environ['STATUS']))"


@pytest.fixture
def commit(tmp_path, monkeypatch):
    """Changes files in a repository, which is the current folder."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("EVERYTHING", raising=False)
    subprocess.run(["git", "init", "-q", tmp_path / "clone"], check=True)
    monkeypatch.chdir(tmp_path / "clone")

    def commit(*names):
        for name in names:
            with open(name, "a") as file:
                file.write("more\n")
        who = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", "add", "."], check=True)
        subprocess.run(["git", *who, "commit", "-qm", "Change"], check=True)

    commit("code.py", "notes.md", "kept.md", "test_a.py", "test_b.py")
    return commit


def ran(*more, status=0, expected_status=0, tests=".", **variables):
    """The command's arguments, or None if it did not run."""
    options = ["--ignore", "*.md", "--keep", "kept.md", *(["--tests", tests] if tests else [])]
    command = [sys.executable, "-c", COMMAND, *more, *["{tests}"] * bool(tests)]
    done = subprocess.run(
        [sys.executable, ROOT / ".ci/if-changed", *options, "--", *command],
        env=os.environ | variables | {"STATUS": str(status)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == expected_status, done.stderr
    return next((line.split()[1:] for line in done.stdout.splitlines() if line.startswith("ran")), None)


BOTH = ["test_a.py", "test_b.py"]


@pytest.mark.parametrize(
    "changed, due",
    [("notes.md", None), ("kept.md", BOTH), ("code.py", BOTH), ("new.c", BOTH), ("test_b.py", ["test_b.py"])],
)
def test_what_a_change_runs_again(commit, changed, due):
    assert ran() == BOTH
    commit(changed)
    assert ran() == due
    assert ran() is None


def test_a_command_that_takes_no_tests(commit):
    assert [ran(tests=None), ran(tests=None)] == [[], None]
    commit("code.py")
    assert ran(tests=None) == []


def test_a_pass_holds_in_another_clone_but_not_for_another_command(commit, monkeypatch):
    ran()
    subprocess.run(["git", "clone", "-q", ".", "../other"], check=True)
    monkeypatch.chdir("../other")
    assert ran() is None
    assert ran("--more") == ["--more", *BOTH]


def test_a_failure_is_no_pass(commit):
    assert ran(status=1, expected_status=1) == ran() == BOTH
    assert ran(status=1, expected_status=1, EVERYTHING="1") == ran() == BOTH


def test_only_some_files_may_have_no_test_to_run(commit):
    assert ran(status=5, expected_status=5) == ran() == BOTH
    commit("test_b.py")
    assert ran(status=5) == ["test_b.py"]
    assert ran(tests="moved", expected_status=1) is None


def test_a_pass_with_uncommitted_changes_is_not_kept(commit):
    ran()
    os.remove("code.py")
    assert ran() == ran() == BOTH


def test_everything_runs_when_asked_and_after_a_week(commit, tmp_path):
    assert ran() == ran(EVERYTHING="1") == BOTH
    for stamp in (tmp_path / "cache/epy/ci").iterdir():
        os.utime(stamp, (0, stamp.stat().st_mtime - 8 * 24 * 3600))
    assert ran() == BOTH
