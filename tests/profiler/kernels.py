import numpy as np

from epy import bcast, coreid, numcores, offload, recv, reduce, send, sendrecv, sync


@offload
def uneven(n):
    total = 0
    for i in range(n * (coreid() + 1)):
        total ^= i
    if total < 0:
        total = -total
    sync()
    return total


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@offload(spill=True)
def everything(n):
    rows = [[0.5] * (n + k) for k in range(20)]
    big = [1] * 7000
    if coreid() % 2:
        got = recv(coreid() - 1)
    else:
        got = rows[3]
        send(got, coreid() + 1)
    got = sendrecv(got, numcores() - 1 - coreid())
    if coreid() == 1:
        print(len(got))
    return reduce(fibonacci(8) + bcast(big[n], 0) + sum(sorted(got)), "sum")


@offload
def ring(laps):
    row = np.zeros(100, np.float32)
    for _ in range(laps):
        row = sendrecv(row, (coreid() + 1) % numcores(), source=(coreid() - 1) % numcores())


@offload
def nothing():
    pass


def line_with(profile, words):
    (line,) = [line for line in profile.lines if words in line.text]
    return line
