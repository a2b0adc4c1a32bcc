"""Simulated cycles for one pass of five small loops, beside ePython's instruction counts for the same."""

import runpy
from pathlib import Path
from statistics import geometric_mean

from epy import offload
from epy.profiling import count_cycles
from epython.cli import main

KERNELS = runpy.run_path(str(Path(__file__).parent / "against_c" / "kernels.py"))
DATA = [0.25 * i for i in range(130)]
ARGUMENTS = {"dot": (DATA, DATA[::-1]), "stencil": (DATA, DATA[::-1]), "mandelbrot": (-0.1, 0.2)}
# The instructions that ePython 2.0 (6a5afb1) takes for one pass.
EPYTHON = {"count": 1824, "dot": 4771, "stencil": 5758, "call": 4176, "mandelbrot": 9951}

_LISTS = "a=[0.5]*130\nb=[0.25]*130\n"
# Each loop's start and body, as top-level code in ePython's dialect.
DIALECT = {
    "count": ("", []),
    "dot": (_LISTS + "s=0.0\n", ["s=s+a[i]*b[i]"]),
    "stencil": (_LISTS, ["b[i]=0.5*(a[i-1]+a[i+1])"]),
    "call": ("def f(x, y):\n  return x+y\ns=0\n", ["s=f(s, i)"]),
    "mandelbrot": (
        "cr=-0.1\nci=0.2\nzr=0.0\nzi=0.0\n",
        ["if zr*zr+zi*zi > 4.0: i=n", "t=zr*zr-zi*zi+cr", "zi=2.0*zr*zi+ci", "zr=t"],
    ),
}


def _per_pass(run):
    """The difference between 120 passes and 20."""
    totals = []
    for passes in (20, 120):
        with count_cycles() as counted:
            run(passes)
        totals.append(counted.cycles[0])
    return (totals[1] - totals[0]) / 100


def offloaded(name, native):
    kernel = offload(KERNELS[name], target=0, native=native)
    return _per_pass(lambda passes: kernel(passes, *ARGUMENTS.get(name, ())))


def in_dialect(name):
    start, body = DIALECT[name]
    lines = "".join(f"  {line}\n" for line in [*body, "i+=1"])
    lines += "kept=[s]\n" * ("s=" in start)  # a sum that nothing uses would not be worked out

    def run(passes):
        if main(["-d", "1", "-pipein", f"{start}n={passes + 1}\ni=1\nwhile i<n:\n{lines}"]):
            raise SystemExit("the loop failed")

    return _per_pass(run)


def times_faster(cycles):
    """Than ePython, in geometric mean. `cycles` are by name."""
    return geometric_mean(EPYTHON[name] / own for name, own in cycles.items())


if __name__ == "__main__":
    columns = [
        {name: offloaded(name, True) for name in EPYTHON},
        {name: offloaded(name, False) for name in EPYTHON},
        {name: in_dialect(name) for name in EPYTHON},
    ]
    print(
        "| Loop | ePython | Machine code | Bytecode | ePython's dialect on epy |\n| --- | --- | --- | --- | --- |"
    )
    for name, theirs in EPYTHON.items():
        print(f"| `{name}` | {theirs:,} | {' | '.join(f'{column[name]:.1f}' for column in columns)} |")
    print(f"| Times faster, geometric mean | | {' | '.join(f'**{times_faster(c):.0f}**' for c in columns)} |")
