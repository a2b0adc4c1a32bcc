/* Core 0 sets a flag on its partner, which sets one back. Compiled without optimisation, as the original was. */
#define TRIALS 100

volatile uint32_t partner, cycles;
static volatile uint32_t flag;

int main(void) {
    int is_first = this_core() == 0;
    volatile uint32_t *other = ON_CORE(is_first ? partner : 0, &flag);
    for (uint32_t trial = 0; trial < TRIALS; trial++) {
        if (is_first) {
            /* Catch the partner at each point of its polling loop. */
            start_clock();
            while (read_clock() < 100 + trial) {
            }
            start_clock();
            cycles -= read_clock();
            start_clock();
            *other = 1;
            while (!flag) {
            }
            cycles += read_clock();
        } else {
            while (!flag) {
            }
            *other = 1;
        }
        flag = 0;
    }
    return 0;
}
