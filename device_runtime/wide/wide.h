/* Doubles and 64-bit integers in software, for `bits=64`. docs/wide-numbers.md gives errors and cycles.

   Every routine is pure. Subnormals are kept. As in C99, a domain error gives NaN, and overflow or a pole gives
   infinity; checked.c has the twins that report what Python raises. A "long" is an int64_t, and a "ulong" has no sign. */
#ifndef EPY_WIDE_H
#define EPY_WIDE_H

#include "numeric/numeric.h"

/* Exact or correctly rounded. */
double double_add(double a, double b);
double double_subtract(double a, double b);
double double_multiply(double a, double b);
double double_divide(double a, double b);
double double_sqrt(double x);
double double_floor(double x);
double double_ceil(double x);
double double_round_even(double x);
double double_fmod(double a, double b);
double double_modulo(double a, double b);
double double_floor_divide(double a, double b);
double double_copysign(double x, double y);
double double_from_float(uint32_t bits);
double double_from_long(int64_t n);
double double_from_ulong(uint64_t n);
uint32_t double_to_float(double x);
uint64_t double_to_long(double x); /* toward zero, and then the low 64 bits; x is finite */

uint32_t double_less(double a, double b);
uint32_t double_less_equal(double a, double b);
uint32_t double_equal(double a, double b);
double long_minus_double(int64_t n, double x); /* only its sign is right, and whether it is 0 or NaN */

/* Within 2 ULP for every argument. */
double double_power(double x, double y);
double double_exp(double x);
double double_expm1(double x);
double double_log(double x);
double double_log2(double x);
double double_log10(double x);
double double_log1p(double x);
double double_sin(double x);
double double_cos(double x);
double double_tan(double x);
double double_asin(double x);
double double_acos(double x);
double double_atan(double x);
double double_atan2(double y, double x);
double double_sinh(double x);
double double_cosh(double x);
double double_tanh(double x);
double double_asinh(double x);
double double_acosh(double x);
double double_atanh(double x);
double double_erf(double x);
double double_hypot(double x, double y);

/* These wrap, and round as Python does. No divisor is zero, and a count of 64 or more shifts every bit out. */
uint64_t long_add(uint64_t a, uint64_t b);
uint64_t long_subtract(uint64_t a, uint64_t b);
uint64_t long_multiply(uint64_t a, uint64_t b);
uint64_t long_absolute(int64_t n);
uint64_t long_power(uint64_t base, uint64_t exponent);
uint64_t long_shift_left(uint64_t n, uint64_t count);
uint64_t ulong_shift_right(uint64_t n, uint64_t count);
int64_t long_shift_right(int64_t n, uint64_t count);
uint64_t ulong_floor_divide(uint64_t a, uint64_t b);
uint64_t ulong_modulo(uint64_t a, uint64_t b);
int64_t long_floor_divide(int64_t a, int64_t b);
int64_t long_modulo(int64_t a, int64_t b);
double long_divide(int64_t a, int64_t b);
uint64_t ulong_modular_power(uint64_t base, uint64_t exponent, uint64_t modulus);

uint32_t long_less(int64_t a, int64_t b);
uint32_t ulong_less(uint64_t a, uint64_t b);
uint32_t long_equal(uint64_t a, uint64_t b);
int64_t long_minus_ulong(int64_t a, uint64_t b); /* only its sign is right, and whether it is 0 */

/* What a checked routine leaves when it fails. It then gives FAILED_HIGH_WORD in its result's upper half. */
extern uint32_t wide_fault;

#endif
