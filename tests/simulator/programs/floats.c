/* Floating-point work of many kinds. `answer` must come out the same wherever it is compiled. */
#include <stdint.h>

#define SIZE 16

static uint32_t mix(uint32_t hash, float value) {
    union {
        float value;
        uint32_t bits;
    } both = {value};
    return (hash << 5 | hash >> 27) + both.bits;
}

static uint32_t multiply_matrices(uint32_t hash, int seed) {
    static float a[SIZE][SIZE], b[SIZE][SIZE];
    for (int i = 0; i < SIZE; i++) {
        for (int j = 0; j < SIZE; j++) {
            a[i][j] = (float)(i - j + seed) * 0.37f;
            b[i][j] = (float)(i + j) * 0.11f - 1.3f;
        }
    }
    for (int i = 0; i < SIZE; i++) {
        for (int j = 0; j < SIZE; j++) {
            float sum = 0;
            for (int k = 0; k < SIZE; k++) sum += a[i][k] * b[k][j];
            hash = mix(hash, sum);
        }
    }
    return hash;
}

static uint32_t mandelbrot(uint32_t hash) {
    for (int row = -4; row < 4; row++) {
        for (int column = -8; column < 4; column++) {
            float x = 0, y = 0;
            for (int step = 0; step < 30 && x * x + y * y < 4.0f; step++) {
                float next_x = x * x - y * y + (float)column * 0.23f;
                y = 2.0f * x * y + (float)row * 0.27f;
                x = next_x;
            }
            hash = mix(mix(hash, x), y);
        }
    }
    return hash;
}

static uint32_t convert(uint32_t hash, int seed) {
    for (int i = 1; i < 10; i++) {
        float value = (float)(seed - 1000 * i) / (float)i;
        hash = mix(hash, __builtin_fabsf(value)) + (uint32_t)(int)(value * 1.7f);
        hash = mix(hash, (float)((double)value * 1.1 + 0.3)) + (value <= -995.0f);
    }
    return hash;
}

uint32_t answer(uint32_t rounds) {
    uint32_t hash = 0;
    while (rounds--) hash = convert(mandelbrot(multiply_matrices(hash, (int)rounds)), (int)rounds);
    return hash;
}
