"""The five loops of loops.py as top-level code in ePython's dialect: simulated cycles for one pass."""

import epy
from epython.cli import main

_DATA = "a=[0.5]*130\nb=[0.25]*130\n"
# Each loop's start and body, and the instructions that ePython 2.0 (6a5afb1) takes for one pass.
LOOPS = {
    "count": ("", [], 1824),
    "dot": (_DATA + "s=0.0\n", ["s=s+a[i]*b[i]"], 4771),
    "stencil": (_DATA, ["b[i]=0.5*(a[i-1]+a[i+1])"], 5758),
    "call": ("def f(x, y):\n  return x+y\ns=0\n", ["s=f(s, i)"], 4176),
    "mandelbrot": (
        "cr=-0.1\nci=0.2\nzr=0.0\nzi=0.0\n",
        ["if zr*zr+zi*zi > 4.0: i=n", "t=zr*zr-zi*zi+cr", "zi=2.0*zr*zi+ci", "zr=t"],
        9951,
    ),
}


def cycles_per_pass(start, body):
    """The difference between 120 passes and 20."""
    totals = []
    for passes in (20, 120):
        program = f"{start}n={passes + 1}\ni=1\nwhile i<n:\n" + "".join(
            f"  {line}\n" for line in [*body, "i+=1"]
        )
        with epy.profile() as counted:
            if main(["-d", "1", "-pipein", program]):
                raise SystemExit("the loop failed")
        totals.append(counted.cycles[0])
    return (totals[1] - totals[0]) / 100


if __name__ == "__main__":
    print(f"{'loop':<12}{'epy, simulated cycles':>23}{'ePython, instructions':>24}{'ratio':>8}")
    for name, (start, body, theirs) in LOOPS.items():
        ours = cycles_per_pass(start, body)
        print(f"{name:<12}{ours:>23.1f}{theirs:>24,}{theirs / ours:>8.1f}")
