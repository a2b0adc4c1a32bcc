"""Runs the sweep of growing_patterns.py across MPI ranks. Each takes a device, and its share of the lengths.

mpirun -n 2 python examples/mpi_sweep.py
mpirun -n 2 python examples/mpi_sweep.py ssh://parallella@board0 ssh://parallella@board1
"""

import argparse
import itertools
import traceback

from growing_patterns import sweep
from mpi4py import MPI

world = MPI.COMM_WORLD


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("devices", nargs="*", help="one for each rank (default: each rank's default device)")
    parser.add_argument("--start", type=int, default=1, help="the first length (default: 1)")
    options = parser.parse_args()
    if options.devices and len(options.devices) != world.size:
        parser.error(f"{world.size} ranks need as many devices, not {len(options.devices)}")

    lengths = itertools.count(options.start + world.rank, world.size)
    longest = world.gather(sweep(lengths, options.devices[world.rank] if options.devices else None))
    if world.rank == 0:
        for rank, length in enumerate(longest):
            print(f"rank {rank} reached {length}")
        print(f"The longest patterns that fit have {max(longest)} floats.")


if __name__ == "__main__":
    try:
        main()
    except Exception:
        traceback.print_exc()
        world.Abort(1)  # or the other ranks would wait for this one for ever
