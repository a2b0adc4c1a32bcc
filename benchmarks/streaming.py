"""Host memory, descriptors, time and the cores' load in maps and streams. Linux only.

Each measurement runs in a new process, so that none inherits another's peak.
"""

import argparse
import functools
import itertools
import multiprocessing
import os
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import epy
from epy import offload
from epy.machine.protocol import CLOCK_HZ, CORES

MB = 1e6
SHORT_ITEMS = [{}, {"load": abs}, {"prefetch": 1024}]


@offload
def double(x):
    return 2 * x


@offload
def ends(piece):
    return piece[0], piece[-1]


@offload
def collatz(first, count):
    longest = 0
    for n in range(first, first + count):
        steps = 0
        while n > 1:
            n = 3 * n + 1 if n & 1 else n >> 1
            steps += 1
        longest = max(longest, steps)
    return longest


def status(field):
    """In bytes."""
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


class Peaks:
    """Samples the process every 20 ms. RssAnon leaves out the pages of a mapped file, which the system can drop."""

    def __enter__(self):
        self.private = self.descriptors = 0
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._sample)
        self._thread.start()
        return self

    def _sample(self):
        while True:
            self.private = max(self.private, status("RssAnon"))
            self.descriptors = max(self.descriptors, len(os.listdir("/proc/self/fd")))
            if self._is_over.wait(0.02):
                return

    def __exit__(self, *_):
        self._is_over.set()
        self._thread.join()


def many_items(count, load):
    """The producer is a counter, so it could outrun any device."""
    with epy.Device("sim"):
        sum(double.map(range(2000)))  # compiles
        with Peaks() as peaks:
            began, processor = time.perf_counter(), time.process_time()
            total = sum(double.map(itertools.islice(itertools.count(), count), load=load))
            seconds, processor = time.perf_counter() - began, time.process_time() - processor
    assert total == count * (count - 1)
    return status("VmHWM"), peaks.descriptors, seconds, processor


def mapped_file(path):
    """Each int of the file is its own index, so the ends of each piece show that nothing is lost or repeated."""
    with epy.Device("sim") as device:
        device.memory(0)
        before, covered = status("RssAnon"), 0
        data = np.memmap(path, np.int32, "r")
        with Peaks() as peaks:
            began = time.perf_counter()
            for _, start, (first, last) in ends.stream(data, positions=True):
                assert start == first == covered
                covered = last + 1
    assert covered == len(data)
    return peaks.private - before, time.perf_counter() - began


def busy_share(items, count, **options):
    """The profile's cycles in the kernel, over all that the 16 cores had from the map's start to its end."""
    with epy.Device("sim") as device, epy.profile() as profile:
        clock = device._engine.thread.queue
        device.memory(0)
        began = clock.now
        results = collatz.map(range(1, items * count, count), count=count, **options)
        longest = max(results)
        device.memory(0)
        cycles = (clock.now - began) * CLOCK_HZ
    assert longest == collatz.py_func(1, items * count)
    return sum(profile.cycles) / (CORES * cycles), sum(profile.cycles) / items, results.report.launches


def apart(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the counts and of the file's size")
    scale = parser.parse_args().scale

    print("| Items | `load=` | Peak memory | Descriptors | Time | Processor time an item |")
    for load, count in itertools.product([None, abs], [100_000, 300_000, 1_000_000]):
        count = round(count * scale)
        memory, descriptors, seconds, processor = apart(many_items, count, load)
        print(
            f"| {count:,} | {'4 threads' if load else 'None'} | {memory / MB:.1f} MB | {descriptors} "
            f"| {seconds:.1f} s | {processor / count * 1e6:.1f} µs |",
            flush=True,
        )

    print("\n| Items | Mean cycles an item | Option | Launches | Cores busy |")
    for items, count, options in (2000, 50, {}), *((100_000, 1, options) for options in SHORT_ITEMS):
        items = round(items * scale)
        share, cycles, launches = apart(functools.partial(busy_share, **options), items, count)
        print(f"| {items:,} | {cycles:,.0f} | {options} | {launches:,} | {share:.1%} |", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        path, size, block = Path(folder, "data"), round(2**30 * scale) // 4, 2**20
        with path.open("wb") as file:
            for start in range(0, size, block):
                np.arange(start, min(start + block, size), dtype=np.int32).tofile(file)
        extra, seconds = apart(mapped_file, path)
    print(
        f"\nA file of {4 * size:,} bytes streams in {extra / MB:.1f} MB more private memory, in {seconds:.0f} s."
    )


if __name__ == "__main__":
    main()
