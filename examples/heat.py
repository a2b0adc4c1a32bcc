"""Heat spreading along a rod, written with three faults for `epy profile` to find.

The cores' shares are uneven, the table of conductivities is read from DRAM, and `history` is never emptied.
"""

import numpy as np

import epy
from epy import coreid, numcores, offload, reduce, sendrecv

SHARES = [120 + 20 * core for core in range(16)]

rod = epy.define_on_device("rod")
history = epy.define_on_device("history", [])
rates = epy.define_on_device("rates", np.full(100, 0.25, np.float32), memory="shared")


@offload
def spread(steps):
    for step in range(steps):
        rate = rates[step]
        if coreid() > 0:
            rod[0] = sendrecv(rod[1], coreid() - 1)
        if coreid() < numcores() - 1:
            rod[-1] = sendrecv(rod[-2], coreid() + 1)
        old = rod.copy()
        for i in range(1, len(rod) - 1):
            rod[i] += rate * (old[i - 1] - 2 * old[i] + old[i + 1])
    history.append(old[:120].copy())
    return reduce(sum(rod[1:-1]), "sum")


for core, share in enumerate(SHARES):
    epy.copy_to_device(rod, np.full(share + 2, 100.0 * (core == 8), np.float32), target=core)
for _ in range(8):
    heat = spread(100)[0]
print(f"total heat: {heat:,.0f}")
