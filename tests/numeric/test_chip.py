"""The Epiphany build: what it links, and what it does on the simulator."""

import re

import numpy as np
import pytest
from numeric import builds, chip, references, samples, workloads


def test_nothing_comes_from_a_library_and_nothing_is_writable():
    # The build links with -nostdlib, so an undefined symbol has already stopped it.
    kinds = re.findall(r"^\w{8} (\w) ", chip.output_of("nm", *chip.build().objects), re.MULTILINE)
    assert set(kinds) == {"T", "t", "r"}


def test_only_int_multiply_touches_config():
    listing = chip.output_of("objdump", "-d", *chip.build().objects)
    code = "\n".join(line.split("\t")[2] for line in listing.splitlines() if line.count("\t") >= 2)
    rest, multiplies = re.subn(r"movts config,r33\nnop\nfmul .*\n(nop\n){4}movts config,r32", "", code)
    assert multiplies > 0
    assert not re.findall(r"gid|gie|movts|movfs", rest)


def varied(name):
    if name in references.APPROXIMATE:
        return references.arguments(name, 1000)
    kinds = builds.SIGNATURES[name][1]
    if kinds == ["float", "float"]:
        return samples.float_pairs(1000)
    if kinds[0] == "float":
        x = samples.floats(1000)
        x = x[np.abs(x) < 2**31] if name == "float_truncate" else x
        return [x, samples.generator().integers(-45, 45, len(x))][: len(kinds)]
    a, b = samples.word_pairs(5000)
    return [a, np.maximum(b, 1)][: len(kinds)]


@pytest.mark.parametrize("name", chip.ROUTINES)
def test_chip_gives_the_same_bits_as_the_host_on_a_small_stack(name):
    with np.errstate(all="ignore"):
        arguments = varied(name)
        run = chip.build().run(name, *arguments)
        samples.assert_same_bits(run.results, getattr(builds.host(), name)(*arguments), *arguments)
    assert run.stack_bytes <= 64


@pytest.mark.parametrize(
    "name, cycles, size",
    [
        ("uint_divmod", 75, 250),
        ("float_divide", 80, 450),
        ("float_sqrt", 95, 280),
        ("math_exp", 100, 250),
        ("math_log", 100, 260),
        ("math_sin", 105, 530),
    ],
)
def test_inner_loop_routines_keep_to_their_budgets(name, cycles, size):
    assert chip.build().run(name, *workloads.typical(name)).cycles.mean() <= cycles
    assert chip.build().bytes_needed(name) <= size
