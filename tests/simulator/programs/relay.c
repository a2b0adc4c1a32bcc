/* Core 0 hands core 1 a series of numbers. Core 1 counts those that it finds stale. */
#define ROUNDS 20

enum { DATA_AND_FLAG_TOGETHER, DATA_ON_A_THIRD_CORE, DATA_IN_DRAM, READ_BACK_FROM_A_CORE, READ_BACK_FROM_DRAM };

volatile uint32_t method, stale;
static volatile uint32_t data, flag, acknowledged;

int main(void) {
    int in_dram = method == DATA_IN_DRAM || method == READ_BACK_FROM_DRAM;
    volatile uint32_t *cell = in_dram ? (uint32_t *)DRAM : ON_CORE(method == DATA_AND_FLAG_TOGETHER ? 1 : 2, &data);
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        if (method >= READ_BACK_FROM_A_CORE) {
            if (this_core() != 1) break;
            *cell = round;
            stale += *cell != round;
        } else if (this_core() == 0) {
            *cell = round;
            *ON_CORE(1, &flag) = round;
            while (acknowledged != round) {
            }
        } else if (this_core() == 1) {
            while (flag != round) {
            }
            stale += *cell != round;
            *ON_CORE(0, &acknowledged) = round;
        }
    }
    return 0;
}
