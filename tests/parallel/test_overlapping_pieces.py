"""`epy.split(data, overlap=n)` gives each piece rows of its neighbours, which belong to them."""

import numpy as np
import pytest

import epy
from epy import coreid, numcores, offload

KINDS = {
    "array": lambda n: np.arange(n),
    "rows": lambda n: np.arange(2 * n).reshape(n, 2),
    "list": lambda n: list(range(n)),
    "nested": lambda n: [[i, -i] for i in range(n)],
}


@pytest.mark.parametrize("size, cores, overlap", [(20, 3, 1), (20, 7, 4), (3, 5, 1), (0, 2, 2), (9, 1, 2)])
def test_a_piece_has_the_rows_around_it(device, size, cores, overlap):
    stops = np.cumsum([len(own) for own in np.array_split(range(size), cores)])
    expected = [
        [i for i in range(size) if start - overlap <= i < stop + overlap]
        for start, stop in zip([0, *stops], stops, strict=False)
    ]
    both = offload(lambda piece, plain: (list(piece), len(plain)), target=range(cores))
    for data in (np.arange(size), list(range(size)), epy.shared(np.arange(size))):
        pieces, lengths = zip(*both(epy.split(data, overlap=overlap), epy.split(data)), strict=True)
        assert list(pieces) == expected and sum(lengths) == size
    epy.define_on_device("kept", None)
    epy.copy_to_device("kept", epy.split(list(range(size)), overlap=overlap), target=range(cores))
    assert epy.copy_from_device("kept", target=range(cores)) == expected


def test_a_stencil_in_place_leaves_no_seams(device):
    @offload
    def smooth(a):
        a[1:-1] = a[:-2] + a[2:]

    image = np.arange(350).reshape(50, 7) ** 2
    expected = image.copy()
    smooth.py_func(expected)
    smooth(epy.split(image, overlap=1))
    np.testing.assert_array_equal(image, expected)


def negate(piece, first, stop):
    for i in range(first if coreid() else 0, len(piece) - (stop if coreid() < numcores() - 1 else 0)):
        piece[i] = -piece[i] - 1


def negate_inside(piece, first, stop):
    for i in range(first if coreid() else 0, len(piece) - (stop if coreid() < numcores() - 1 else 0)):
        piece[i][1] = -piece[i][1] - 1


def changer(kind):
    return negate if kind in ("array", "list") else negate_inside


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("skipped", [0, 2], ids=["the overlap too", "its own rows"])
def test_changes_go_back_if_each_rows_own_core_makes_them(device, kind, skipped):
    data, expected = KINDS[kind](14), KINDS[kind](14)
    offload(changer(kind), target=range(3))(epy.split(data, overlap=2), skipped, skipped)
    for i in range(14):
        row, at = (expected, i) if kind in ("array", "list") else (expected[i], 1)
        row[at] = -row[at] - 1
    np.testing.assert_equal(data, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_to_a_borrowed_row_alone_is_refused(device, kind):
    data = KINDS[kind](12)
    with pytest.raises(ValueError, match=r"core 1 changed argument 'piece' at \[5.*only as overlap"):
        offload(changer(kind), target=[0, 1])(epy.split(data, overlap=1), 0, 2)
    np.testing.assert_equal(data, KINDS[kind](12))


def test_a_stale_step_in_the_overlap_cannot_pass_for_the_result(device):
    @offload(target=[0, 1])
    def flip_twice(a):
        a[1:-1] = 1 - a[1:-1]
        a[2:-2] = 1 - a[2:-2]

    data = np.zeros(12, int)
    with pytest.raises(ValueError, match="only as overlap"):
        flip_twice(epy.split(data, overlap=2))
    assert not data.any()


def test_cores_that_disagree_or_change_a_pieces_length_change_nothing(device):
    @offload(target=[0, 1])
    def mark(piece):
        for i in range(len(piece)):
            piece[i] = 100 + coreid()

    for data in (np.arange(8), list(range(8))):
        with pytest.raises(ValueError, match=r"cores 0 and 1 changed argument 'piece' at \[3\]"):
            mark(epy.split(data, overlap=1))
        assert list(data) == list(range(8))
    with pytest.raises(ValueError, match="changed the length"):
        offload(lambda piece: piece.append(1), target=[0, 1])(epy.split(data, overlap=1))
    assert data == list(range(8))


@pytest.mark.parametrize("overlap, error", [(-1, ValueError), (1.5, TypeError), (True, TypeError)])
def test_a_bad_overlap(overlap, error):
    with pytest.raises(error, match="overlap must be"):
        epy.split([1, 2], overlap=overlap)
