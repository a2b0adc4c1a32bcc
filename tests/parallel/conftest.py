import os
import subprocess
import sys
import textwrap

import pytest

import epy


@pytest.fixture(params=["chip", "python"])
def device_name(request):
    """The device of --epy-device, and then the python device, which must behave the same."""
    chosen = request.config.getoption("epy_device")
    if request.param == "chip" and chosen == "python":
        pytest.skip("needs a chip")
    return chosen if request.param == "chip" else "python"


@pytest.fixture
def device(device_name, open_device):
    with epy.Device("python") if device_name == "python" else open_device() as opened:
        yield opened
        opened._stop()  # a test that failed may have left an endless kernel


@pytest.fixture
def simulator(request):
    """For simulated cycles, which chaos would change."""
    if request.config.getoption("epy_device") != "sim":
        pytest.skip("needs the simulator")
    with epy.Device("sim") as opened:
        yield opened


@pytest.fixture
def start_script(tmp_path):
    """Starts a Python process with pipes. Whatever is still running at the end of the test is killed."""
    started = []

    def start(text, device_name, command=()):
        path = tmp_path / f"script{len(started)}.py"
        path.write_text(textwrap.dedent(text))
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        environment = os.environ | {"EPY_DEVICE": device_name}
        started.append(
            subprocess.Popen([sys.executable, *command, path], env=environment, text=True, **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
