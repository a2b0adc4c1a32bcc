import ast

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st
from object_programs import ObjectWriter
from oracle import check, without_types
from programs import TooBig, Writer, with_core_numbers

import epy
from epy.compiler.source import text_source
from epy.compiler.syntax import parse_module
from epy.profiling import count_cycles

numbers = st.integers(-9, 9) | st.sampled_from([0.5, -1.25, 1e3, True, 2**30])
lists = st.lists(st.integers(-3, 3), min_size=2, max_size=4) | st.lists(numbers, min_size=2, max_size=4)


@pytest.fixture
def own_device(open_device):
    device = open_device()
    yield device
    device.close()


def agrees(own_device, random, a, b, p, q, aliased):
    """False if the program is too large to try."""
    text = Writer(random).program()
    note(text)
    assert ast.dump(parse_module(text_source(text))) == ast.dump(ast.parse(text))
    kernel = epy.offload(text, device=own_device)
    reference = with_core_numbers(text, kernel.py_func.__code__.co_filename)
    epy.define_on_device("ballast", None, device=own_device)
    # With as little room as will do, the collector runs all the time.
    for ballast in range(own_device.memory(0).free, 0, -1000):
        epy.copy_to_device("ballast", np.zeros(ballast, np.uint8), 0, device=own_device)
        try:
            check(kernel, (a, b, p, p if aliased else q, [q, [0, 0]], 1), tolerance=0, reference=reference)
            return True
        except MemoryError:
            continue
        except TooBig:
            break
        except epy.CompileError as error:
            assert "split it into smaller kernels" in str(error)
            break
    return False


def test_generated_programs_agree_with_cpython(own_device):
    compared = []

    @settings(max_examples=settings().max_examples // 4)
    @given(st.tuples(st.randoms(use_true_random=True), numbers, numbers, lists, lists, st.booleans()))
    def attempt(case):
        compared.append(agrees(own_device, *case))

    attempt()
    assert sum(compared) > len(compared) * 3 / 4


def test_the_oracle_reaches_the_generic_instructions(own_device):
    def cycles():
        with count_cycles() as counted:
            assert square(3) == [9]
        return counted.cycles[0]

    square = epy.offload(lambda n: n * n, target=0, device=own_device)
    with without_types():
        generic = cycles()
    assert cycles() < generic


@pytest.mark.filterwarnings(
    "ignore::pytest.PytestUnraisableExceptionWarning"
)  # CPython closes dropped generators
@settings(max_examples=settings().max_examples // 50)
@given(random=st.randoms(use_true_random=True))
def test_generated_programs_with_objects_agree_with_cpython(own_device, random):
    note(text := ObjectWriter(random).program())
    exec(text, names := {})
    kernel = epy.offload(text, target=0, device=own_device)
    try:
        for args in [(1, 2), (6, 3), (40, 8)]:
            assert kernel(*args) == [names["main"](*args)]
    except epy.CompileError as error:
        assert "split it into smaller kernels" in str(error)
