"""What profiling costs the host, and how large a profile of 100,000 launches is."""

import contextlib
import tempfile
import time
from pathlib import Path

import epy
from epy import offload, reduce

LAUNCHES = 100_000


@offload
def computing(n):
    total = 0.0
    for i in range(n):
        x = i * 0.5
        total += x * x
    return total


@offload
def messaging(n):
    for i in range(n):
        reduce(i, "sum")


@offload
def allocating(n):
    for i in range(n):
        row = [i] * 20
    return len(row)


WORK = {
    "Arithmetic on 16 cores": lambda: computing(100_000),
    "5,000 reductions on 16 cores": lambda: messaging(5000),
    "20,000 short-lived lists on each of 16 cores": lambda: allocating(20_000),
    "300 tiny launches on 16 cores": lambda: [computing(1) for _ in range(300)],
}


def seconds(work, context):
    start = time.process_time()
    with context():
        work()
    return time.process_time() - start


def main():
    for name, work in WORK.items():
        plain, profiled = (
            min(seconds(work, c) for _ in range(3)) for c in (contextlib.nullcontext, epy.profile)
        )
        print(f"{name}: {plain:.2f} s, and {profiled / plain:.1f} times that when profiled")
    on_core = [messaging.on(core) for core in range(16)]
    with epy.profile() as profile:
        for launch in range(LAUNCHES):
            on_core[launch % 16](1)
    with tempfile.TemporaryDirectory() as folder:
        for path in (Path(folder, name) for name in ("p.html", "p.json", "p.trace.json")):
            profile.save(path)
            print(f"{LAUNCHES:,} launches as {path.name}: {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    with epy.Device("sim"):
        main()
