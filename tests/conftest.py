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
def open_device(request):
    return lambda: epy.Device(
        request.config.getoption("epy_device"), chaos=request.config.getoption("epy_chaos")
    )


@pytest.fixture
def device(open_device):
    """A clean chip, current for the test."""
    with open_device() as opened:
        yield opened


@pytest.fixture(scope="session")
def shared_device(open_device):
    """For tests that leave nothing on it."""
    opened = open_device()
    yield opened
    opened.close()
