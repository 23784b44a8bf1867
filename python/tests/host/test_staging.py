"""These need no GPU."""

import doctest

import numpy as np
import pytest

from pumice.pytest_plugin._machine import parse_gpus, parse_seeds
from pumice.triton import _array, _staging


def test_runs_are_the_bytes_of_the_elements():
    random = np.random.default_rng(1)
    for _ in range(300):
        whole = np.zeros(random.integers(1, 7, 3), np.int16)
        picks = tuple(slice(random.integers(0, 3), None, random.choice([-2, -1, 1, 1, 2, 3])) for _ in range(3))
        view = whole[picks].transpose(random.permutation(3))
        view[...] = -1
        described = _staging.view_of(view)
        covered = np.zeros(whole.nbytes, bool)
        for start, end in _staging.merge(described.runs()) - whole.ctypes.data:
            assert not covered[max(start - 1, 0) : end + 1].any()
            covered[start:end] = True
        assert (covered == (whole.view(np.uint8).ravel() != 0)).all()
        assert view.size == 0 or described.storage == range(whole.ctypes.data, whole.ctypes.data + whole.nbytes)


def test_a_view_with_many_gaps_keeps_the_outer_ones():
    assert len(_staging.view_of(np.zeros((300, 1000), np.int8)[:, :900:2]).runs()) == 300


def test_the_example():
    assert doctest.testmod(_array) == (0, 1)


def test_lists():
    assert parse_gpus([" MI300X, gfx1100:2", "mi300x"]) == ("mi300x", "gfx1100:2")
    assert parse_seeds(["3, 0-2", "2 9"]) == (3, 0, 1, 2, 9)


@pytest.mark.parametrize("text", ["", "x", "3-1", "-1", "1-", "0-99999999999", "\u0663"])
def test_bad_seeds(text):
    with pytest.raises(ValueError, match="seed"):
        parse_seeds([text])


def test_any_text_is_seeds_or_refused():
    random = np.random.default_rng(2)
    for _ in range(2000):
        text = "".join(random.choice(list("0129-, \tx"), random.integers(0, 8)))
        try:
            seeds = parse_seeds([text])
        except ValueError:
            continue
        assert parse_seeds([",".join(map(str, seeds))]) == seeds
