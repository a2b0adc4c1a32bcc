"""A live audio filter: four stages, each on its own core, between two channels.

One thread stands for the microphone, and the main one for the loudspeaker. The kernel runs until the input is closed.
"""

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


def pass_on(block):
    send(True, coreid() + 1)
    send(block, coreid() + 1)


@offload(target=range(4))
def pipeline(inbox, outbox):
    me, state, block = coreid(), new_state(), np.zeros(BLOCK, np.float32)
    if me == 0:
        for sound in inbox:
            pass_on(remove_offset(sound, state))
        send(False, 1)
        return
    while recv(me - 1):  # whether a block follows
        recv(me - 1, out=block)
        if me == 3:
            outbox.put(limit(block, state))
        else:
            pass_on(low_pass(block, state) if me == 1 else add_echo(block, state))
    if me == 3:
        outbox.close()
    else:
        send(False, me + 1)


def filtered(blocks):
    """Yields each block as soon as it has come through."""
    inbox, outbox = epy.Channel(like=[np.zeros(BLOCK, np.float32)]), epy.Channel()
    running = pipeline.submit(inbox, outbox)

    def record():
        try:
            for block in blocks:
                inbox.put(block)
        finally:
            inbox.close()

    threading.Thread(target=record, daemon=True).start()
    try:
        yield from outbox
        running.result()
    finally:
        running.stop()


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
