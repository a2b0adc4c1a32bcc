/* Jacobi relaxation of a grid cut into strips, one per core, which swap their edge rows every sweep. */
#define ROWS 8
#define COLUMNS 32

typedef union {
    float cells[COLUMNS];
    uint64_t dwords[COLUMNS / 2];
} Row;

volatile uint32_t sweeps;
Row grids[2][ROWS + 2];
static volatile uint32_t arrived_from_above, arrived_from_below;

static void send_row(unsigned core, volatile Row *target, const Row *row, volatile uint32_t *flag, uint32_t sweep) {
    for (int i = 0; i < COLUMNS / 2; i++) ON_CORE(core, target)->dwords[i] = row->dwords[i];
    *ON_CORE(core, flag) = sweep;
}

int main(void) {
    unsigned core = this_core();
    for (int row = 0; row < ROWS + 2; row++) grids[0][row].cells[0] = grids[1][row].cells[0] = 100.0f;
    for (uint32_t sweep = 1; sweep <= sweeps; sweep++) {
        Row *old = grids[~sweep & 1], *new = grids[sweep & 1];
        for (int row = 1; row <= ROWS; row++) {
            for (int i = 1; i < COLUMNS - 1; i++) {
                float vertical = old[row - 1].cells[i] + old[row + 1].cells[i];
                new[row].cells[i] = 0.25f * (vertical + (old[row].cells[i - 1] + old[row].cells[i + 1]));
            }
        }
        if (core > 0) send_row(core - 1, &new[ROWS + 1], &new[1], &arrived_from_below, sweep);
        if (core < CORES - 1) send_row(core + 1, &new[0], &new[ROWS], &arrived_from_above, sweep);
        while ((core > 0 && arrived_from_above < sweep) || (core < CORES - 1 && arrived_from_below < sweep)) {
        }
        __asm__ volatile("" : : : "memory");
    }
    return 0;
}
