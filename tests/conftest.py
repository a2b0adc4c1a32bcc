import contextlib
import os
import signal
import sys

import pytest
from bytecode import proven_without_machine_code
from hypothesis import HealthCheck, settings

import epy
from epy.device import is_board

os.environ.setdefault("EPY_VERIFY_IR", "1")

pytest_plugins = ["pytest_epy", "pytester"]
pytest.register_assert_rewrite("oracle")

# A shell's background job ignores Ctrl-C, and so would every process that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("soak", settings.get_profile("quick"), derandomize=False, max_examples=5000)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--bytecode", action="store_true", help="give no kernel in this process any machine code"
    )


@pytest.fixture(scope="session", autouse=True)
def _bytecode_if_asked(request):
    with proven_without_machine_code() if request.config.getoption("bytecode") else contextlib.nullcontext():
        yield


@pytest.fixture(autouse=True)
def _same_main_afterwards(monkeypatch):
    """A command that runs a script in this process makes it the main module, which spawned processes import."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(sys, "argv", list(sys.argv))


@pytest.fixture(scope="session")
def _kept_open():
    """Holds the reused device, while there is one."""
    kept = []
    yield kept
    for opened in kept:
        opened.close()


def _free_the_chip(config, kept_open):
    if kept_open and is_board(config.getoption("epy_device")):
        kept_open.pop().close()  # a board has only one


@pytest.fixture(scope="session")
def open_device(request, _kept_open):
    def open_another():
        _free_the_chip(request.config, _kept_open)
        return epy.Device(request.config.getoption("epy_device"), chaos=request.config.getoption("epy_chaos"))

    return open_another


@pytest.fixture
def device(request, open_device, _kept_open):
    """The plugin's clean chip. Asking for `open_device` is what marks a test as one that uses the chip."""
    _free_the_chip(request.config, _kept_open)
    return request.getfixturevalue("epy_device")


@pytest.fixture
def reused_device(open_device, _kept_open):
    """For tests that leave nothing on it."""
    if not _kept_open:
        _kept_open.append(open_device())
    return _kept_open[0]


@pytest.fixture(scope="module")
def python_device():
    opened = epy.Device("python")
    yield opened
    opened.close()


def pytest_sessionfinish(session):
    """CI installs everything, so there a skipped test is one that has quietly stopped running."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("CI"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
