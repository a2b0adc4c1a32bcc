"""A live audio filter: four stages, each on its own core, between two channels.

One thread stands for the microphone, and the main one for the loudspeaker. The kernel runs until it is stopped.
"""

import queue
import threading

import numpy as np

import epy
from epy import coreid, offload, recv, send

RATE, BLOCK = 48_000, 256
_TIMES = np.arange(32) - 15.5
_WINDOWED = np.sinc(2 * 4_000 / RATE * _TIMES) * np.hamming(32)
TAPS = (_WINDOWED / _WINDOWED.sum()).astype(np.float32)  # a low-pass at 4 kHz


def remove_offset(block, state):
    before, level = state[0], state[1]
    for i in range(len(block)):
        level = block[i] - before + 0.995 * level
        before, block[i] = block[i], level
    state[0], state[1] = before, level
    return block


def low_pass(block, state):
    kept = len(TAPS) - 1
    state[:kept] = state[BLOCK : BLOCK + kept]
    state[kept : BLOCK + kept] = block
    return np.convolve(state[: BLOCK + kept], TAPS, "valid")


def add_echo(block, state):
    block += 0.3 * state[:BLOCK]
    state[:BLOCK] = block
    return block


def limit(block, state):
    for i in range(len(block)):
        block[i] = max(-1.0, min(1.0, 2 * block[i]))
    return block


STAGES = remove_offset, low_pass, add_echo, limit


def new_state():
    return np.zeros(BLOCK + len(TAPS), np.float32)


@offload(target=range(4))
def pipeline(inbox, outbox):
    me, state, block = coreid(), new_state(), np.zeros(BLOCK, np.float32)
    while me == 0:
        send(remove_offset(inbox.get(), state), 1)
    while True:
        recv(me - 1, out=block)
        if me == 3:
            outbox.put(limit(block, state))
        else:
            send(low_pass(block, state) if me == 1 else add_echo(block, state), me + 1)


def filtered(blocks):
    """Yields each block as soon as it has come through."""
    inbox, outbox = epy.Channel(128, like=[np.zeros(BLOCK, np.float32)]), epy.Channel(128)
    running, another_follows = pipeline.submit(inbox, outbox), queue.SimpleQueue()

    def record():
        try:
            for block in blocks:
                inbox.put(block)
                another_follows.put(True)
        finally:
            another_follows.put(False)

    threading.Thread(target=record, daemon=True).start()
    try:
        while another_follows.get():
            yield outbox.get()
    finally:
        running.stop()
        running.exception()  # waits for it


def microphone(count):
    """A 375 Hz tone, with an offset and a 12 kHz whistle."""
    for start in range(0, count * BLOCK, BLOCK):
        phase = 2 * np.pi * np.arange(start, start + BLOCK) / RATE
        yield (0.1 + 0.2 * np.sin(375 * phase) + 0.2 * np.sin(12_000 * phase)).astype(np.float32)


if __name__ == "__main__":
    for number, block in enumerate(filtered(microphone(200))):
        if number % 40 == 0:
            strength = abs(np.fft.rfft(block)) / (BLOCK / 2)
            print(f"{number * BLOCK / RATE:4.2f} s: tone {strength[2]:.3f}, whistle {strength[64]:.3f}")
