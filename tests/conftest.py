import os

import pytest
from hypothesis import HealthCheck, settings

import epy

pytest.register_assert_rewrite("oracle")

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("soak", settings.get_profile("quick"), derandomize=False, max_examples=5000)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--epy-device", default="sim", help="the device that the device tests run on")
    parser.addoption("--epy-chaos", type=int, help="the seed for the simulator's chaos mode")


@pytest.fixture(scope="session")
def _kept_open():
    """Holds the shared device, while there is one."""
    kept = []
    yield kept
    for opened in kept:
        opened.close()


@pytest.fixture(scope="session")
def open_device(request, _kept_open):
    name, chaos = request.config.getoption("epy_device"), request.config.getoption("epy_chaos")

    def open_another():
        if _kept_open and name not in ("sim", "python"):
            _kept_open.pop().close()  # a board has only one chip
        return epy.Device(name, chaos=chaos)

    return open_another


@pytest.fixture
def device(open_device):
    """A clean chip, current for the test."""
    with open_device() as opened:
        yield opened


@pytest.fixture
def shared_device(open_device, _kept_open):
    """For tests that leave nothing on it."""
    if not _kept_open:
        _kept_open.append(open_device())
    return _kept_open[0]


def pytest_sessionfinish(session):
    """CI installs everything, so there a skipped test is one that has quietly stopped running."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("CI"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
