import runpy

import numpy as np
import pytest
from toolchain import ROOT


def load(path):
    """With the module's globals intact, which runpy does not promise."""
    names = {"__name__": "example"}
    exec(compile((ROOT / path).read_text(), str(ROOT / path), "exec"), names)
    return names


def test_mandelbrot_matches_cpython(device):
    example = load("examples/mandelbrot.py")
    width, height, escape_time = example["WIDTH"], example["HEIGHT"], example["escape_time"]
    expected = [
        [escape_time(2.9 * x / width - 2.15, 2.4 * (y + 0.5) / height - 1.2) for x in range(width)]
        for y in range(height)
    ]
    # Points on the very edge of the set are sensitive to a float32's rounding.
    assert (np.array(example["picture"]()) == expected).mean() > 0.995


def test_the_matrix_product_reports_simulated_time(capsys, monkeypatch):
    monkeypatch.setenv("EPY_DEVICE", "sim")
    runpy.run_path(str(ROOT / "examples/matrix_product.py"), run_name="__main__")
    assert "simulated cycles" in capsys.readouterr().out


def test_growing_patterns_ends_only_when_memory_does(capsys, monkeypatch):
    monkeypatch.setenv("EPY_DEVICE", "sim")
    sweep = load("examples/growing_patterns.py")["sweep"]
    longest = sweep([1, 2, 19, 150, *range(296, 320)])
    assert "Memory really ends here" in capsys.readouterr().out
    assert 4 * 19 * longest > 22_500  # 16 rows and three lists, of all but the last few hundred bytes
    assert sweep([longest + 1]) == 0


@pytest.mark.parametrize("number", range(5))
def test_the_baseline_loops_take_a_twenty_fifth_of_epythons_instructions(device, number):
    benchmark = load("benchmarks/loops.py")
    kernel, arguments, epython = benchmark["LOOPS"][number]
    assert 10 < benchmark["cycles_per_pass"](kernel, arguments) <= epython / 25


@pytest.mark.parametrize("name", ["count", "dot", "stencil", "call", "mandelbrot"])
def test_so_do_the_same_loops_in_epythons_dialect(name):
    benchmark = load("benchmarks/epython_loops.py")
    start, body, epython = benchmark["LOOPS"][name]
    assert 10 < benchmark["cycles_per_pass"](start, body) <= epython / 25
