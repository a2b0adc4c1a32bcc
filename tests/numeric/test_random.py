"""The random generator and its seeding."""

import ctypes

import numpy as np
import pytest
from numeric import builds


def seeded(seed, stream):
    state = np.zeros(4, np.uint32)
    builds.host().library.random_seed(state.ctypes, ctypes.c_uint32(seed), ctypes.c_uint32(stream))
    return state


def draw(state, count):
    words = np.zeros(count, np.uint32)
    builds.host().library.draw(state.ctypes, words.ctypes, count)
    return words


def bits(words):
    return np.unpackbits(np.asarray(words).view(np.uint8), axis=-1)


def test_sequence_is_that_of_xoshiro128_plus_plus():
    """The first outputs of the authors' generator from the state 1, 2, 3, 4."""
    want = [641, 1573767, 3222811527, 3517856514, 836907274, 4247214768, 3867114732, 1355841295]
    assert draw(np.array([1, 2, 3, 4], np.uint32), len(want)).tolist() == want


@pytest.mark.parametrize("bit", [0, 1, 31, 32, 33, 35, 63])
def test_one_bit_of_seed_or_stream_flips_each_bit_of_state_half_the_time(bit):
    keys = [seed | stream << 32 for seed in range(128) for stream in range(16)]
    flips = [seeded(*divmod(key, 2**32)[::-1]) ^ seeded(*divmod(key ^ 1 << bit, 2**32)[::-1]) for key in keys]
    assert np.abs(bits(flips).mean(axis=0) - 0.5).max() < 0.08  # five standard deviations


def test_no_two_near_seeds_or_streams_have_near_states():
    states = bits([seeded(seed, stream) for seed in range(32) for stream in range(32)]).astype(np.float32)
    distances = states @ (1 - states).T + (1 - states) @ states.T
    assert distances[np.triu_indices(len(states), 1)].min() > 30  # of 128 bits; six standard deviations


def test_streams_are_uniform_and_uncorrelated():
    count = 20_000
    streams = np.array([draw(seeded(seed, core), count) for seed in (0, 1) for core in range(16)]) / 2**32
    assert np.abs(streams.mean(axis=1) - 0.5).max() < 5 / np.sqrt(12 * count)
    assert np.abs(np.corrcoef(streams) - np.eye(len(streams))).max() < 5 / np.sqrt(count)
