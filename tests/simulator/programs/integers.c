/* Integer work of many kinds. `answer` must come out the same wherever it is compiled. */
#include <stdint.h>

static uint32_t state = 12345;

static uint32_t next(void) {
    state ^= state << 13;
    state ^= state >> 17;
    return state ^= state << 5;
}

static uint32_t mix(uint32_t hash, uint32_t value) { return (hash ^ value) * 16777619u + (hash >> 15); }

static uint32_t count_primes(void) {
    static uint8_t composite[2000];
    uint32_t count = 0;
    for (unsigned i = 0; i < sizeof composite; i++) composite[i] = 0;
    for (unsigned i = 2; i < sizeof composite; i++) {
        if (composite[i]) continue;
        count++;
        for (unsigned j = 2 * i; j < sizeof composite; j += i) composite[j] = 1;
    }
    return count;
}

static void quicksort(int16_t *items, int count) {
    if (count < 2) return;
    int16_t pivot = items[count / 2];
    int low = 0, high = count - 1;
    while (low <= high) {
        while (items[low] < pivot) low++;
        while (items[high] > pivot) high--;
        if (low <= high) {
            int16_t held = items[low];
            items[low++] = items[high];
            items[high--] = held;
        }
    }
    quicksort(items, high + 1);
    quicksort(items + low, count - low);
}

static uint32_t sort(uint32_t hash) {
    static int16_t items[200];
    for (int i = 0; i < 200; i++) items[i] = (int16_t)next();
    quicksort(items, 200);
    for (int i = 0; i < 200; i++) hash = mix(hash, (uint32_t)items[i]);
    return hash;
}

static uint32_t crc(uint32_t value) {
    for (int bit = 0; bit < 32; bit++) value = value >> 1 ^ (value & 1 ? 0xedb88320u : 0);
    return value;
}

static uint32_t operate(uint32_t a, uint32_t b) {
    uint64_t wide = (uint64_t)a * b + ((uint64_t)b << 32);
    switch (next() % 12) {
    case 0: return a / (b >> (a & 31) | 1);
    case 1: return (uint32_t)((int32_t)a % (int32_t)(b >> 9 | 1));
    case 2: return (uint32_t)((int32_t)a >> (b & 31));
    case 3: return (a < b) + 2 * ((int32_t)a < (int32_t)b) + 4 * (a >= b >> 1) + 8 * ((int32_t)a > -5);
    case 4: return (uint32_t)(wide >> (a & 63));
    case 5: return (uint32_t)(wide / (b | 1));
    case 6: return (uint32_t)(int8_t)a + (uint32_t)(int16_t)b;
    case 7: return (uint32_t)__builtin_popcount(a) + (uint32_t)__builtin_clz(b | 1);
    case 8: return (int64_t)wide < (int64_t)((uint64_t)a << 32);
    case 9: return __builtin_bswap32(a) - b;
    default: return crc(a);
    }
}

uint32_t answer(uint32_t rounds) {
    uint32_t hash = 0;
    while (rounds--) {
        hash = sort(mix(hash, count_primes()));
        for (int i = 0; i < 100; i++) {
            uint32_t a = next();
            hash = mix(hash, operate(a, next()));
        }
    }
    return hash;
}
