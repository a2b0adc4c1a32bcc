"""The kernels that are measured against C. twins.c has each under the same name."""

import math

import numpy as np


def count(n):
    i = 0
    while i < n:
        i += 1
    return i


def dot(n, a, b):
    s, i = 0.0, 0
    while i < n:
        s = s + a[i] * b[i]
        i += 1
    return s


def stencil(n, a, b):
    i = 1
    while i < n:
        b[i] = 0.5 * (a[i - 1] + a[i + 1])
        i += 1
    return b


def add(x, y):
    return x + y


def call(n):
    s = i = 0
    while i < n:
        s = add(s, i)
        i += 1
    return s


def mandelbrot(n, cr, ci):
    zr, zi, i = 0.0, 0.0, 0
    while i < n:
        if zr * zr + zi * zi > 4.0:
            break
        t = zr * zr - zi * zi + cr
        zi = 2.0 * zr * zi + ci
        zr = t
        i += 1
    return i


def saxpy(n, alpha, x, y):
    for i in range(n):
        y[i] = alpha * x[i] + y[i]
    return y


def matrix_product(n, a, b, c):
    for i in range(n):
        for j in range(n):
            s = 0.0
            for k in range(n):
                s += a[i, k] * b[k, j]
            c[i, j] = s
    return c


def stencil_2d(n, old, new):
    for i in range(1, n - 1):
        for j in range(1, n - 1):
            new[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])
    return new


def n_body(n, position, mass, pull):
    for i in range(n):
        ax = ay = az = 0.0
        for j in range(n):
            dx = position[j, 0] - position[i, 0]
            dy = position[j, 1] - position[i, 1]
            dz = position[j, 2] - position[i, 2]
            square = dx * dx + dy * dy + dz * dz + 0.01
            strength = mass[j] / (square * math.sqrt(square))
            ax += dx * strength
            ay += dy * strength
            az += dz * strength
        pull[i, 0], pull[i, 1], pull[i, 2] = ax, ay, az
    return pull


def sieve(n, is_prime):
    found = 0
    for i in range(2, n):
        if is_prime[i]:
            found += 1
            for multiple in range(i + i, n, i):
                is_prime[multiple] = 0
    return found


def insertion_sort(n, a):
    for i in range(1, n):
        key = a[i]
        j = i - 1
        while j >= 0 and a[j] > key:
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = key
    return a


def crc32(n, data):
    crc = np.uint32(0xFFFFFFFF)
    for i in range(n):
        crc ^= data[i]
        for _ in range(8):
            if crc & 1:
                crc = (crc >> 1) ^ np.uint32(0xEDB88320)
            else:
                crc >>= 1
    return ~crc


def fft(n, re, im, cosines, sines):
    j = 0
    for i in range(1, n):
        bit = n >> 1
        while j & bit:
            j ^= bit
            bit >>= 1
        j ^= bit
        if i < j:
            re[i], re[j] = re[j], re[i]
            im[i], im[j] = im[j], im[i]
    half, step = 1, n >> 1
    while half < n:
        for start in range(0, n, 2 * half):
            for k in range(half):
                wr, wi = cosines[k * step], sines[k * step]
                low = start + k
                high = low + half
                tr = re[high] * wr - im[high] * wi
                ti = re[high] * wi + im[high] * wr
                re[high] = re[low] - tr
                im[high] = im[low] - ti
                re[low] += tr
                im[low] += ti
        half *= 2
        step >>= 1
    return re


def lu(n, a):
    for k in range(n):
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            a[i, k] = factor
            for j in range(k + 1, n):
                a[i, j] -= factor * a[k, j]
    return a


def cases():
    """Each kernel with its arguments, and the place among them of the array that it returns, if it does."""
    generator = np.random.default_rng(1)

    def floats(*shape):
        return generator.uniform(-1, 1, shape).astype(np.float32)

    angles = -2 * np.pi * np.arange(128) / 256
    turns = [wave(angles).astype(np.float32) for wave in (np.cos, np.sin)]
    return [
        (count, (1000,), None),
        (dot, (1000, floats(1000), floats(1000)), None),
        (stencil, (999, floats(1000), floats(1000)), 2),
        (call, (1000,), None),
        (mandelbrot, (1000, -0.1, 0.2), None),
        (saxpy, (1000, 1.5, floats(1000), floats(1000)), 3),
        (matrix_product, (30, floats(30, 30), floats(30, 30), floats(30, 30)), 3),
        (stencil_2d, (40, floats(40, 40), floats(40, 40)), 2),
        (n_body, (32, floats(32, 3), floats(32) + 2, floats(32, 3)), 3),
        (sieve, (10_000, np.ones(10_000, np.uint8)), None),
        (insertion_sort, (200, generator.integers(-(10**6), 10**6, 200, np.int32)), 1),
        (crc32, (500, generator.integers(0, 256, 500, np.uint8)), None),
        (fft, (256, floats(256), floats(256), *turns), 1),
        (lu, (30, floats(30, 30) + 30 * np.eye(30, dtype=np.float32)), 1),
    ]
