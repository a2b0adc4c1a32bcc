import collections
import runpy

import numpy as np
import pytest
from toolchain import ROOT

pytestmark = pytest.mark.slow


def load(path):
    """With the module's globals intact, which runpy does not promise."""
    names = {"__name__": "example"}
    exec(compile((ROOT / path).read_text(), str(ROOT / path), "exec"), names)
    return names


def test_mandelbrot_matches_cpython(device):
    example = load("examples/mandelbrot.py")
    width, height, escape_time = example["WIDTH"], example["HEIGHT"], example["escape_time"]
    expected = [
        [escape_time(complex(2.9 * x / width - 2.15, 2.4 * (y + 0.5) / height - 1.2)) for x in range(width)]
        for y in range(height)
    ]
    # Points on the very edge of the set are sensitive to a float32's rounding.
    assert (np.array(example["picture"]()) == expected).mean() > 0.995


def test_the_hot_plate_agrees_with_numpy(device):
    spread, plate = map(load("examples/hot_plate.py").get, ("spread", "plate"))
    np.testing.assert_allclose(spread(9, plate(), plate()), spread.py_func(9, plate(), plate()), atol=1e-6)


def test_the_matrix_product_reports_simulated_time(capsys, monkeypatch):
    monkeypatch.setenv("EPY_DEVICE", "sim")
    runpy.run_path(str(ROOT / "examples/matrix_product.py"), run_name="__main__")
    assert "simulated cycles" in capsys.readouterr().out


def test_growing_patterns_ends_only_when_memory_does(capsys, monkeypatch):
    monkeypatch.setenv("EPY_DEVICE", "sim")
    sweep = load("examples/growing_patterns.py")["sweep"]
    longest = sweep([1, 2, 19, 150, *range(288, 320)])
    assert "Memory really ends here" in capsys.readouterr().out
    assert 4 * 19 * longest > 22_000  # 16 rows and three lists, of all but the last few hundred bytes
    assert sweep([longest + 1]) == 0


def test_kmers_match_a_count_on_the_host(device):
    sequence = "".join(np.random.default_rng(1).choice(list("ACGTN"), 60_000, p=[0.3, 0.2, 0.2, 0.29, 0.01]))
    kmers = (sequence[i : i + 5] for i in range(len(sequence) - 4))
    expected = collections.Counter(kmer for kmer in kmers if "N" not in kmer)
    assert load("examples/kmers.py")["count_kmers"](sequence.encode()) == expected


def test_the_image_filter_leaves_no_seams(device):
    image = np.random.default_rng(2).integers(0, 256, (150, 200), np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, mode="edge"), (3, 3))
    weights = np.outer([1, 2, 1], [-1, 0, 1])
    expected = sum(np.abs((windows * w).sum(axis=(2, 3))) for w in (weights, weights.T)) // 8
    np.testing.assert_array_equal(load("examples/image_filter.py")["find_edges"](image), expected)


def test_the_nearest_patterns_in_a_set_larger_than_the_chip(device):
    random = np.random.default_rng(3)
    patterns, wanted = random.random((9000, 16), np.float32), random.random((3, 16), np.float32)
    assert patterns.nbytes > 16 * 32768
    expected = np.linalg.norm(patterns - wanted[:, None], axis=2).argmin(axis=1)
    assert load("examples/nearest_pattern.py")["nearest"](patterns, wanted) == expected.tolist()


def test_the_streaming_benchmark_runs(tmp_path):
    benchmark = load("benchmarks/streaming.py")
    np.arange(100_000, dtype=np.int32).tofile(tmp_path / "data")
    assert benchmark["mapped_file"](tmp_path / "data")[0] < 100e6
    assert 0 < benchmark["busy_share"](40, 5)[0] < 1
    assert min(benchmark["many_items"](500, abs)) > 0


def test_kmeans_finds_the_clusters_that_numpy_does(device):
    random = np.random.default_rng(4)
    points = random.uniform(-10, 10, (4, 3))[random.integers(4, size=500)] + random.normal(size=(500, 3))
    expected = points[:4]
    for _ in range(50):
        nearest = np.linalg.norm(points[:, None] - expected, axis=2).argmin(axis=1)
        expected = np.array([points[nearest == label].mean(axis=0) for label in range(4)])
    centres, labels = load("examples/kmeans.py")["cluster"](points, 4)
    np.testing.assert_allclose(centres, expected, atol=1e-4)
    np.testing.assert_array_equal(labels, nearest)


def test_life_crosses_the_cores_and_the_edges(device):
    world = expected = np.random.default_rng(5).random((37, 20)) < 0.35
    for _ in range(8):
        block = sum(np.roll(expected, (dy, dx), (0, 1)).astype(int) for dy in (-1, 0, 1) for dx in (-1, 0, 1))
        expected = (block == 3) | (expected & (block == 4))
    assert expected.any()
    np.testing.assert_array_equal(load("examples/life.py")["evolve"](world, 8), expected)


def test_the_neural_network_agrees_with_numpy(device):
    random = np.random.default_rng(6)
    layers = [(random.normal(size=shape), random.normal(size=shape[0])) for shape in [(9, 6), (7, 9), (3, 7)]]
    inputs = hidden = random.normal(size=(40, 6))
    for weights, biases in layers:
        scores = hidden @ weights.T + biases
        hidden = np.maximum(scores, 0)
    example = load("examples/neural_network.py")
    example["load"](layers)
    expected = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(example["predict"](inputs), expected, atol=1e-5)


def test_the_matched_filter_finds_echoes_that_lie_across_pieces(device):
    example, starts = load("examples/matched_filter.py"), [100, 990, 1900, 7000]
    assert example["find_echoes"](example["received"](starts, 8000), 0.7).tolist() == starts


def test_the_spectrum_agrees_with_numpy(device):
    example, random = load("examples/spectrum.py"), np.random.default_rng(0)
    samples = (random.normal(size=1100) + 1j * random.normal(size=1100)).astype(np.complex64)
    expected = abs(np.fft.fft(samples[:1024].reshape(2, 512) * np.hanning(512))) ** 2
    np.testing.assert_allclose(example["mean_power"](samples), expected.mean(axis=0), rtol=1e-3)


def test_the_live_filter_carries_its_state_from_block_to_block(device):
    example = load("examples/live_filter.py")
    blocks = list(3 * np.random.default_rng(7).random((20, 256), np.float32))
    steps = np.diff(np.concatenate(blocks), prepend=0)
    level = np.convolve(steps, 0.995 ** np.arange(len(steps)))[: len(steps)]
    expected = np.convolve(level, example["TAPS"])[: len(steps)].reshape(20, 256)
    for row in range(1, 20):
        expected[row] += 0.3 * expected[row - 1]
    np.testing.assert_allclose(list(example["filtered"](blocks)), np.clip(2 * expected, -1, 1), atol=1e-4)
