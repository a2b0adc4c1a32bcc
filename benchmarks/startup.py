"""Wall time of a first-ever run, of a warm hello world, of an empty launch and of compiling a kernel."""

import os
import subprocess
import sys
import tempfile
import time
import timeit

import epy

HELLO = """
from epy import offload, coreid

@offload
def hello():
    print("hello from core", coreid())

hello()
"""
STEP = """
    for i in range(1, len(a) - 1):
        t = 0.5 * (a[i - 1] + a[i + 1]) - {n}
        if abs(t - a[i]) > worst:
            worst = abs(t - a[i])
        a[i] = t"""


def process_seconds(environment):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", HELLO], env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def compile_seconds(variant):
    text = (
        "def f(a):\n    worst = 0.0"
        + "".join(STEP.format(n=variant + n) for n in range(10))
        + "\n    return worst"
    )
    start = time.perf_counter()
    epy.offload(text, target=0)([1.0, 2.0, 3.0])
    return time.perf_counter() - start


def branchy_seconds(count, variant):
    """A loop with so many `if`s."""
    tests = "".join(f"        if a[i] > {n + variant}:\n            total += {n}\n" for n in range(count))
    start = time.perf_counter()
    epy.offload(f"def f(a):\n    total = 0\n    for i in range(len(a)):\n{tests}    return total", target=0)(
        [1]
    )
    return time.perf_counter() - start


@epy.offload
def empty():
    pass


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        own_cache = os.environ | {"EPY_CACHE_DIR": folder, "EPY_DEVICE": "sim"}
        print(f"first-ever run, whole process     {process_seconds(own_cache):8.2f} s")
        print(f"warm hello world, whole process   {min(process_seconds(own_cache) for _ in range(5)):8.2f} s")
    with epy.Device("sim"):
        empty()
        print(
            f"empty 16-core launch              {min(timeit.repeat(empty, number=200, repeat=10)) * 5:8.2f} ms"
        )
        print(f"first call of a 53-line kernel    {min(map(compile_seconds, range(5))) * 1000:8.2f} ms")
        for count in (15, 150):
            seconds = min(branchy_seconds(count, variant) for variant in range(5))
            print(f"first call, a loop of {count:3} ifs     {seconds * 1000:8.2f} ms")
