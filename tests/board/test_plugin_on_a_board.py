import pytest
from toolchain import ROOT

from epy.cache import cache_folder

pytestmark = pytest.mark.slow


def test_xdist_workers_take_turns_on_the_one_chip(board, request, monkeypatch):
    monkeypatch.setenv("EPY_CACHE_DIR", str(cache_folder()))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    pytester = request.getfixturevalue("pytester")
    pytester.makepyfile("""
        import time
        import pytest
        from epy.backends.agent import SECONDS_FOR_LOCK

        @pytest.mark.epy_board
        @pytest.mark.parametrize("worker", range(2))
        def test_holds_the_chip(epy_device, worker):
            time.sleep(SECONDS_FOR_LOCK + 1)
            assert epy_device.name == "board" and epy_device.memory(0).used == 0
    """)
    flags = ["-p", "pytest_epy", "-p", "xdist.plugin", "-n2", "--epy-device=board"]
    pytester.runpytest_subprocess(*flags, timeout=100).assert_outcomes(passed=2)
