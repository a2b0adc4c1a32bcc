/* Loops that let the tests call a routine on a whole array. */
#include "numeric.h"

/* The chip has no denormals. These bits make the host's FPU drop them too. */
#ifdef __x86_64__
#define FLUSH_DENORMALS 0x8040
static uint64_t get_mode(void) { return __builtin_ia32_stmxcsr(); }
static void set_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
#define FLUSH_DENORMALS (1 << 24)
static uint64_t get_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void set_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

/* Replaces each pair of arguments with its result. */
void apply(uint64_t (*routine)(uint32_t, uint32_t), uint64_t *pairs, int count)
{
    uint64_t mode = get_mode();
    set_mode(mode | FLUSH_DENORMALS);
    for (int i = 0; i < count; i++) pairs[i] = routine(pairs[i], pairs[i] >> 32);
    set_mode(mode);
}

void draw(RandomState *state, uint32_t *words, int count)
{
    for (int i = 0; i < count; i++) words[i] = random_next(state);
}
