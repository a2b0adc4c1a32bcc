"""Kernels of kernels.py as NumPy says them, with the same arguments and so the same C twins."""

import numpy as np


def dot(n, a, b):
    return a @ b


def stencil(n, a, b):
    b[1:n] = 0.5 * (a[: n - 1] + a[2:])
    return b


def saxpy(n, alpha, x, y):
    y += alpha * x
    return y


def matrix_product(n, a, b, c):
    return a @ b


def stencil_2d(n, old, new):
    new[1:-1, 1:-1] = 0.25 * (old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:])
    return new


def n_body(n, position, mass, pull):
    x, y, z = position.T
    for i in range(n):
        dx, dy, dz = x - x[i], y - y[i], z - z[i]
        square = dx * dx + dy * dy + dz * dz + 0.01
        strength = mass / (square * np.sqrt(square))
        pull[i] = dx @ strength, dy @ strength, dz @ strength
    return pull


def sieve(n, is_prime):
    for i in range(2, int(n**0.5) + 1):  # the twin goes on to n, and so does more
        if is_prime[i]:
            is_prime[i * i :: i] = 0
    return np.count_nonzero(is_prime[2:])


def lu(n, a):
    for k in range(n):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]
    return a


def complex_fft(n, z):
    """The twin works in place, and is given its twiddle factors too."""
    return np.fft.fft(z)


def cases(of_loops):
    """As `kernels.cases` gives them."""
    twins = {function.__name__: (arguments, place) for function, arguments, place in of_loops}
    signal = np.random.default_rng(2).uniform(-1, 1, 2048).astype(np.float32).view(np.complex64)
    turns = np.exp(-2j * np.pi * np.arange(512) / 1024).astype(np.complex64)
    twins["complex_fft"] = (1024, signal, turns), 1
    functions = [dot, stencil, saxpy, matrix_product, stencil_2d, n_body, sieve, lu, complex_fft]
    return [(function, *twins[function.__name__]) for function in functions]
