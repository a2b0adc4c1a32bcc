"""Random views, expressions and assignments, against NumPy: values, shapes, dtypes and aliasing."""

import collections
import random

import numpy as np
from arrays.as_in_numpy import check
from hypothesis import given, note, settings
from hypothesis import strategies as st

SHAPE = (4, 4, 4)
DTYPES = {"p": np.float32, "q": np.float32, "i": np.int32, "b": np.uint8, "f": np.bool_}
DTYPES |= {"c": np.int8, "h": np.int16, "w": np.uint16}
SLICES = [":", ":", "::-1", "-4:", "3::-1", ":9"]
HALVES = ["::2", "1:3", "::-2", "2:", "1::2"]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.slices = self.random.choice([SLICES, HALVES])  # so that most shapes broadcast

    def one_of(self, *options):
        return self.random.choice(options)

    def view(self, ndim):
        parts = [self.random.choice(self.slices) for _ in range(ndim)]
        parts += [self.one_of("0", "2", "-1") for _ in range(len(SHAPE) - ndim)]
        self.random.shuffle(parts)
        base = self.one_of(*DTYPES) + self.one_of(
            "", "", "", ".T", ".swapaxes(0, 1)", ".T.reshape(2, 2, 4, 4).reshape(4, 4, 4)"
        )
        return f"{base}[{', '.join(parts)}]{self.one_of('', '', '.T')}"

    def leaf(self, ndim):
        fewer = self.random.randint(1, ndim)
        return self.one_of(
            self.view(ndim),
            self.view(ndim),
            self.view(fewer),
            self.view(1) + "[:, None]" * (ndim > 1),
            self.view(ndim) + "[:1]",
            self.view(ndim) + ".copy()",
        )

    def expression(self, ndim, depth):
        if not depth:
            return self.leaf(ndim)
        a = self.expression(ndim, depth - 1)
        b = self.one_of(
            self.expression(ndim, depth - 1), self.leaf(ndim), self.one_of("2", "0.5", "True", "3")
        )
        return self.one_of(
            *[f"({a} {self.one_of(*'+ - * + - * / // % < >= =='.split())} {b})"] * 4,
            f"({b} {self.one_of(*'+-*')} {a})",
            f"np.{self.one_of('minimum', 'maximum', 'logical_or')}({a}, {b})",
            f"np.where({self.leaf(ndim)} > 2, {a}, {b})",
            f"{self.one_of('abs', 'np.square')}({a})",
            f"{a}.astype({self.one_of('np.float32', 'bool')})",
            f"{a}.{self.one_of('max', 'any')}({self.one_of(0, -1)}, keepdims=True)",
        )

    def program(self):
        ndim = self.random.randint(1, 3)
        value, target = self.expression(ndim, self.random.randint(0, 2)), self.view(ndim)
        return self.one_of(
            f"{value} + 0",
            f"v = {target}; v[...] = {value}",
            f"v = {target}; v {self.one_of(*'+*')}= {value}; v.copy()",
            f"v = {target}; v[v > {self.one_of(0, 2)}] = 1; ({value})[::-1].copy()",
            f"v = {target}; v[[1, 0]] = ({value})[0]",
        )


def test_as_in_numpy(reused_device):
    counts = collections.Counter()

    @settings(max_examples=settings().max_examples // 2)
    @given(st.integers(0, 2**31), st.booleans())
    def agree(seed, native):
        numbers = np.random.default_rng(seed)
        arrays = {name: numbers.integers(0, 6, SHAPE).astype(dtype) for name, dtype in DTYPES.items()}
        arrays["c"] = arrays["c"] * 9 - 20  # so that products wrap
        note(text := Writer(seed).program())
        try:
            counts[check(reused_device, text, arrays, native=native, keep_dtypes=True)] += 1
        except (ValueError, OverflowError) as error:
            assert "cannot convert float" in str(error)  # NumPy makes any int at all of an infinity or a NaN

    agree()
    assert counts["agreed"] > counts["both raised"], counts
