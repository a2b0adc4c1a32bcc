/* A FIR filter linked into DRAM, shaped like the published one: 16 taps, 32 outputs, 8 at a time. */
#define TAPS 16
#define OUTPUTS 32
#define BLOCK 8

__attribute__((section(".dram.data"))) float input[OUTPUTS + TAPS], weights[TAPS], output[OUTPUTS];

__attribute__((section(".dram"), long_call, noipa)) static void filter(void) {
    for (int first = 0; first < OUTPUTS; first += BLOCK) {
        float sums[BLOCK] = {0};
        for (int tap = 0; tap < TAPS; tap++) {
#pragma GCC unroll 8
            for (int i = 0; i < BLOCK; i++) sums[i] = __builtin_fmaf(input[first + i + tap], weights[tap], sums[i]);
        }
#pragma GCC unroll 8
        for (int i = 0; i < BLOCK; i++) output[first + i] = sums[i];
    }
}

int main(void) {
    filter();
    return 0;
}
