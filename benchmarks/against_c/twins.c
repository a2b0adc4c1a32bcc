/* The kernels of kernels.py in plain C, with no checks.

   Division and square root are the firmware's: the toolchain has no sqrtf, and its division is slower.
   KEEP stops GCC from replacing a loop that only counts by its result. */
#include "numeric/numeric.h"

#define KEEP(variable) __asm__ volatile("" : "+r"(variable))
#define TWIN static __attribute__((noipa, unused))

TWIN int count(int n)
{
    int i = 0;
    while (i < n) {
        i += 1;
        KEEP(i);
    }
    return i;
}

TWIN float dot(int n, const float *a, const float *b)
{
    float s = 0.0f;
    for (int i = 0; i < n; i++) s = s + a[i] * b[i];
    return s;
}

TWIN void stencil(int n, const float *a, float *b)
{
    for (int i = 1; i < n; i++) b[i] = 0.5f * (a[i - 1] + a[i + 1]);
}

static int add(int x, int y) { return x + y; }

TWIN int call(int n)
{
    int s = 0;
    for (int i = 0; i < n; i++) {
        s = add(s, i);
        KEEP(s);
    }
    return s;
}

TWIN int mandelbrot(int n, float cr, float ci)
{
    float zr = 0.0f, zi = 0.0f;
    int i = 0;
    for (; i < n; i++) {
        if (zr * zr + zi * zi > 4.0f) break;
        float t = zr * zr - zi * zi + cr;
        zi = 2.0f * zr * zi + ci;
        zr = t;
    }
    return i;
}

TWIN void saxpy(int n, float alpha, const float *x, float *y)
{
    for (int i = 0; i < n; i++) y[i] = alpha * x[i] + y[i];
}

TWIN void matrix_product(int n, float a[n][n], float b[n][n], float c[n][n])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            float s = 0.0f;
            for (int k = 0; k < n; k++) s += a[i][k] * b[k][j];
            c[i][j] = s;
        }
}

TWIN void stencil_2d(int n, float old[n][n], float new[n][n])
{
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            new[i][j] = 0.25f * (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]);
}

TWIN void n_body(int n, float position[][3], const float *mass, float pull[][3])
{
    for (int i = 0; i < n; i++) {
        float ax = 0.0f, ay = 0.0f, az = 0.0f;
        for (int j = 0; j < n; j++) {
            float dx = position[j][0] - position[i][0];
            float dy = position[j][1] - position[i][1];
            float dz = position[j][2] - position[i][2];
            float square = dx * dx + dy * dy + dz * dz + 0.01f;
            float strength = float_divide(mass[j], square * float_sqrt(square));
            ax += dx * strength;
            ay += dy * strength;
            az += dz * strength;
        }
        pull[i][0] = ax, pull[i][1] = ay, pull[i][2] = az;
    }
}

TWIN int sieve(int n, uint8_t *is_prime)
{
    int found = 0;
    for (int i = 2; i < n; i++)
        if (is_prime[i]) {
            found += 1;
            for (int multiple = i + i; multiple < n; multiple += i) is_prime[multiple] = 0;
        }
    return found;
}

TWIN void insertion_sort(int n, int *a)
{
    for (int i = 1; i < n; i++) {
        int key = a[i], j = i - 1;
        for (; j >= 0 && a[j] > key; j--) a[j + 1] = a[j];
        a[j + 1] = key;
    }
}

TWIN uint32_t crc32(int n, const uint8_t *data)
{
    uint32_t crc = 0xFFFFFFFF;
    for (int i = 0; i < n; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++) {
            if (crc & 1) crc = crc >> 1 ^ 0xEDB88320;
            else crc >>= 1;
        }
    }
    return ~crc;
}

TWIN void fft(int n, float *re, float *im, const float *cosines, const float *sines)
{
    for (int i = 1, j = 0; i < n; i++) {
        int bit = n >> 1;
        for (; j & bit; bit >>= 1) j ^= bit;
        j ^= bit;
        if (i < j) {
            float real = re[i], imaginary = im[i];
            re[i] = re[j], re[j] = real;
            im[i] = im[j], im[j] = imaginary;
        }
    }
    for (int half = 1, step = n >> 1; half < n; half *= 2, step >>= 1)
        for (int start = 0; start < n; start += 2 * half)
            for (int k = 0; k < half; k++) {
                float wr = cosines[k * step], wi = sines[k * step];
                int low = start + k, high = low + half;
                float tr = re[high] * wr - im[high] * wi;
                float ti = re[high] * wi + im[high] * wr;
                re[high] = re[low] - tr;
                im[high] = im[low] - ti;
                re[low] += tr;
                im[low] += ti;
            }
}

typedef struct {
    float real, imag;
} Complex;

TWIN void complex_fft(int n, Complex *z, const Complex *turns)
{
    for (int i = 1, j = 0; i < n; i++) {
        int bit = n >> 1;
        for (; j & bit; bit >>= 1) j ^= bit;
        j ^= bit;
        if (i < j) {
            Complex moved = z[i];
            z[i] = z[j], z[j] = moved;
        }
    }
    for (int half = 1, step = n >> 1; half < n; half *= 2, step >>= 1)
        for (int k = 0, at = 0; k < half; k++, at += step) {
            Complex w = turns[at];
            for (Complex *low = z + k; low < z + n; low += 2 * half) {
                Complex a = *low, b = low[half];
                float real = b.real * w.real - b.imag * w.imag, imag = b.real * w.imag + b.imag * w.real;
                *low = (Complex){a.real + real, a.imag + imag};
                low[half] = (Complex){a.real - real, a.imag - imag};
            }
        }
}

TWIN void lu(int n, float a[n][n])
{
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            float factor = float_divide(a[i][k], a[k][k]);
            a[i][k] = factor;
            for (int j = k + 1; j < n; j++) a[i][j] -= factor * a[k][j];
        }
}
