import os
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from board.waiting import needs
from toolchain import ROOT

import epy
from epy import offload

distributed = pytest.importorskip("distributed")

import dask.array  # noqa: E402
import dask.bag  # noqa: E402

import epy.dask  # noqa: E402

pytestmark = pytest.mark.slow

bias = None  # resident


def triple(n):
    return 3 * n


@offload
def score(n):
    return triple(n) + bias


@pytest.fixture(scope="module")
def client():
    """Nothing here can be imported by its workers, so the kernels' own pickles must do."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    plugin = epy.dask.DevicePlugin({0: "sim", 1: "python"}, lambda: epy.define_on_device("bias", 1))
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.register_plugin(plugin)
        yield client


def test_each_worker_has_its_own_device(client):
    names = client.run(lambda: epy.device.choose_device(None).name)
    assert sorted(names.values()) == ["python", "sim"]
    assert client.submit(score.on(0), 5).result() == [16]


def test_a_jit_function_runs_on_either_kind_of_worker(client):
    total = epy.jit(lambda a: triple(a).sum())
    futures = [client.submit(total, np.arange(999), workers=[name], pure=False) for name in (0, 1)]
    assert client.gather(futures) == [3 * 999 * 998 // 2] * 2


def test_arrays(client):
    data = np.arange(600).reshape(100, 6)
    ends = epy.dask.map(
        offload(lambda row, k: [row[0], row[-1] * k]), dask.array.from_array(data, (30, 4)), shape=(2,), k=2
    )
    np.testing.assert_array_equal(ends.compute(), data[:, [0, -1]] * [1, 2])
    sums = epy.dask.map(offload(lambda row: sum(row)), dask.array.from_array(data, 30), dtype=np.int32)
    assert (sums.shape, sums.dtype, sums.sum().compute()) == ((100,), np.int32, data.sum())
    assert epy.dask.map(score, dask.array.arange(9, chunks=4)).compute().tolist() == list(range(1, 28, 3))


@pytest.mark.parametrize(
    "function, options, kind, message",
    [
        (lambda n: 1 // (n - 6), {}, ZeroDivisionError, "item 6 of the whole array"),
        (lambda n: [n, n], {}, ValueError, r"the shape \(2,\)"),
        (lambda n: n + 0.5, {"dtype": int}, ValueError, "does not fit int"),
        (lambda n: None, {}, TypeError, "not made of numbers"),
    ],
)
def test_errors_come_back(client, function, options, kind, message):
    with pytest.raises(kind, match=message):
        epy.dask.map(offload(function), dask.array.arange(9, chunks=4), **options).compute()


def test_no_result_is_lost_when_a_worker_is_killed(client, tmp_path):
    def held_up(n):
        """In the middle of a partition, tells the test which process this is, and waits to be killed."""
        if n == 450 and not (tmp_path / "victim").exists():
            (tmp_path / "pid").write_text(str(os.getpid()))
            (tmp_path / "pid").rename(tmp_path / "victim")
            time.sleep(60)
        return n

    workers = set(client.run(os.getpid).values())
    future = client.compute(epy.dask.map(score, dask.bag.range(800, 8), load=held_up, prefetch=16))
    while not (tmp_path / "victim").exists():
        assert not future.done(), future.result()
        time.sleep(0.01)
    victim = int((tmp_path / "victim").read_text())
    assert victim in workers and len(workers) == 2
    os.kill(victim, signal.SIGKILL)
    assert future.result(90) == [3 * n + 1 for n in range(800)]
    client.wait_for_workers(2, 60)
    assert list(client.run(score.on(0), 1).values()) == [[4], [4]]


def test_each_mpi_rank_takes_a_device():
    pytest.importorskip("mpi4py")
    needs(shutil.which("mpirun"), "the package openmpi-bin")

    def mpirun(*arguments):
        command = [
            "mpirun",
            "-n",
            "2",
            "--oversubscribe",
            sys.executable,
            ROOT / "examples/mpi_sweep.py",
            *arguments,
        ]
        as_root = {
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_btl": "self,vader",
        }
        return subprocess.run(command, env=os.environ | as_root, capture_output=True, text=True, timeout=100)

    done = mpirun("--start", "288", "sim", "sim")
    assert done.returncode == 0, done.stderr
    even, odd = map(int, re.findall(r"rank \d reached (\d+)", done.stdout))
    assert (even % 2, odd % 2, abs(even - odd)) == (0, 1, 1)
    assert f"that fit have {max(even, odd)} floats" in done.stdout

    failed = mpirun("--start", "400", "sim", "none")
    assert failed.returncode and "there is no device 'none'" in failed.stderr


def test_results_are_never_stored_as_infinity_and_a_shape_may_be_an_int(device):
    pair = epy.offload(lambda n: [n, 40_000 * n])
    mapped = epy.dask.map(pair, dask.array.arange(3, chunks=1), dtype=np.float16, shape=2, progress=False)
    assert mapped[:2].compute(scheduler="sync").tolist() == [[0, 0], [1, 40_000]]
    with pytest.raises(ValueError, match=r"item 2 gave \[2, 80000\], which does not fit float16"):
        mapped.compute(scheduler="sync")


def test_workers_that_share_a_seed_get_their_own_by_name(client):
    def seed_if_alone(dask_worker):
        """As on a machine of its own, where nothing else tells a worker from the others."""
        import multiprocessing
        from unittest import mock

        from epy import seeds

        with (
            mock.patch.dict(os.environ, EPY_SEED="3"),
            mock.patch.object(multiprocessing.current_process(), "_identity", ()),
        ):
            seeds.begin_run()
            plugin = epy.dask.DevicePlugin("python")
            plugin.setup(dask_worker)
            plugin.teardown(dask_worker)
            return plugin._device.seed

    first = client.run(seed_if_alone)
    assert len(set(first.values())) == 2
    assert client.run(seed_if_alone) == first
