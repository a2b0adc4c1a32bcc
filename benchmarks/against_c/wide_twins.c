/* The kernels of wide_kernels.py with GCC's own `double` and `long long`.
   The square root is the firmware's, since the toolchain has none. */
#include <stdint.h>

#define TWIN static __attribute__((noipa, unused))

double double_sqrt(double x);

TWIN void dot(int n, const double *a, const double *b, double *out)
{
    double s = 0.0;
    for (int i = 0; i < n; i++) s = s + a[i] * b[i];
    out[0] = s;
}

TWIN void n_body(int n, double position[][3], const double *mass, double pull[][3])
{
    for (int i = 0; i < n; i++) {
        double ax = 0.0, ay = 0.0, az = 0.0;
        for (int j = 0; j < n; j++) {
            double dx = position[j][0] - position[i][0];
            double dy = position[j][1] - position[i][1];
            double dz = position[j][2] - position[i][2];
            double square = dx * dx + dy * dy + dz * dz + 0.01;
            double strength = mass[j] / (square * double_sqrt(square));
            ax += dx * strength;
            ay += dy * strength;
            az += dz * strength;
        }
        pull[i][0] = ax, pull[i][1] = ay, pull[i][2] = az;
    }
}

/* By doubling, since C has no wider integer here. */
static uint64_t modular_product(uint64_t a, uint64_t b, uint64_t modulus)
{
    uint64_t product = 0;
    for (; b; b >>= 1) {
        if (b & 1 && (product += a) >= modulus) product -= modulus;
        if ((a += a) >= modulus) a -= modulus;
    }
    return product;
}

TWIN void modular_power(int64_t *numbers)
{
    uint64_t base = numbers[0], power = 1;
    for (uint64_t exponent = numbers[1]; exponent; exponent >>= 1) {
        if (exponent & 1) power = modular_product(power, base, numbers[2]);
        base = modular_product(base, base, numbers[2]);
    }
    numbers[0] = power;
}

TWIN void modular_power_by_hand(int64_t *numbers)
{
    int64_t base = numbers[0], modulus = numbers[2], power = 1;
    for (int64_t exponent = numbers[1]; exponent; exponent >>= 1) {
        if (exponent & 1) power = power * base % modulus;
        base = base * base % modulus;
    }
    numbers[0] = power;
}
