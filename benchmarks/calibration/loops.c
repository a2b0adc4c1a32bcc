/* The same eight instructions, 500 times over, in a branch loop or a hardware loop. */
#define BODY ".rept 8\nadd.l r20, r20, #1\n.endr\n"

volatile uint32_t in_hardware, cycles;

int main(void) {
    uint32_t laps = 500;
    start_clock();
    if (in_hardware) {
        __asm__ volatile("gid\nmovts lc, %0\n"
                         "mov %0, %%low(1f)\nmovts ls, %0\n"
                         "mov %0, %%low(2f - 4)\nmovts le, %0\n"
                         ".balignw 8, 0x01a2\n1:" BODY "2: gie"
                         : "+r"(laps) : : "r20", "cc");
    } else {
        __asm__ volatile(".balignw 8, 0x01a2\n1:" BODY "sub %0, %0, #1\nbne 1b" : "+r"(laps) : : "r20", "cc");
    }
    cycles = read_clock();
    return 0;
}
