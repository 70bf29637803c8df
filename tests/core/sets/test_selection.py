"""The exact projection on bounds, cardinality and area, against enumeration."""

import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pdseg.core import sets

VALUES = st.sampled_from([-2.0, 0.0, 0.25, 0.5, 0.75, 1.0, 3.0]) | st.floats(-1, 2, width=32)
RANGES = st.sampled_from(
    [(0, 1)] * 3
    + [(-math.inf, math.inf)] * 3
    + [(0, 0), (1, 1), (0.5, 1), (0, 0.5), (0.25, 0.75), (-1, 0), (1, 2)]
)


def least_squared_distance(y, lower, upper, least, most):
    """Try every way of making each pixel 0, 1 or its clipped value."""
    choices = zip(np.zeros_like(y), np.ones_like(y), np.clip(y, lower, upper), strict=True)
    x = np.array(list(itertools.product(*choices)))
    allowed = ((x >= lower) & (x <= upper)).all(1)
    allowed &= ((x != 0).sum(1) <= most) & ((x == 1).sum(1) >= least)
    return ((x[allowed] - y) ** 2).sum(1).min(initial=math.inf)


@settings(max_examples=400)
@given(st.lists(st.tuples(VALUES, RANGES), min_size=2, max_size=6), st.data())
def test_matches_enumeration(pixels, data):
    y = np.array([value for value, _ in pixels])
    lower, upper = np.array([bounds for _, bounds in pixels], dtype=float).T
    least = data.draw(st.integers(0, len(y)))
    most = least + data.draw(st.sampled_from([0, 0, 1, 2]))
    prior = sets.Area(least, most) & sets.Bounds(torch.tensor(lower), torch.tensor(upper))
    best = least_squared_distance(y, lower, upper, least, most)
    if best == math.inf:
        with pytest.raises(sets.EmptySetError):
            prior.project(torch.tensor(y))
        return
    x = prior.project(torch.tensor(y)).numpy()
    assert ((x >= lower) & (x <= upper)).all()
    assert (x != 0).sum() <= most
    assert (x == 1).sum() >= least
    assert ((x - y) ** 2).sum() == pytest.approx(best, abs=1e-12)


def test_ties_go_to_the_earliest_pixels():
    x = sets.Area(2, 4).project(torch.full((2, 3), 0.5))
    assert x.tolist() == [[1, 1, 0.5], [0.5, 0, 0]]


def test_saturated_probabilities_keep_their_order():
    y = torch.tensor([1e-30, 1e-20, 1e-25, 1e-35])
    assert sets.Area(1, 2).project(y).tolist() == [0, 1, y[2], 0]


def test_area_counts_valid_pixels_only():
    y = torch.tensor([0.9, math.nan, 0.2, 0.1, 0.95])
    valid = torch.tensor([True, False, True, True, False])
    expected = torch.tensor([1, math.nan, 0.2, 0, 0.95])
    torch.testing.assert_close(sets.Area(1, 2).project(y, valid), expected, equal_nan=True)


def test_a_mask_changed_in_place_is_noticed():
    prior, y = sets.Cardinality(1), torch.tensor([3.0, 2.0, 1.0])
    valid = torch.tensor([True, True, False])
    assert prior.project(y, valid).tolist() == [3, 0, 1]
    valid[:] = torch.tensor([False, True, True])
    assert prior.project(y, valid).tolist() == [3, 2, 0]
