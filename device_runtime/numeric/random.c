/* xoshiro128++, by Blackman and Vigna. It needs no multiplication, which is slow here. */
#include "numeric.h"

ALWAYS_INLINE uint32_t rotate_left(uint32_t word, int count) { return word << count | word >> (32 - count); }

void random_seed(RandomState *state, uint32_t seed, uint32_t stream)
{
    /* The generator is linear, so near seeds would give related streams. Scramble them with ChaCha's quarter
       round, which can be undone and keeps zero at zero: states are distinct, and none is zero. */
    uint32_t a = seed, b = stream, c = 0x9E3779B9u, d = 1;
    for (int round = 0; round < 6; round++) {
        a += b, d = rotate_left(d ^ a, 16);
        c += d, b = rotate_left(b ^ c, 12);
        a += b, d = rotate_left(d ^ a, 8);
        c += d, b = rotate_left(b ^ c, 7);
    }
    state->word[0] = a;
    state->word[1] = b;
    state->word[2] = c;
    state->word[3] = d;
}

uint32_t random_next(RandomState *state)
{
    uint32_t a = state->word[0], b = state->word[1], c = state->word[2] ^ a, d = state->word[3];
    uint32_t result = rotate_left(a + d, 7) + a;
    d ^= b;
    state->word[0] = a ^ d;
    state->word[1] = b ^ c;
    state->word[2] = c ^ b << 9;
    state->word[3] = rotate_left(d, 11);
    return result;
}
