import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pdseg.core.assessment import Assessment, allocate
from pdseg.core.errors import InputError

# The worked example of Olofsson and others (2014), with pixels of 0.09 ha.
COUNTS = [[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]
PIXELS = np.array([200_000, 150_000, 3_200_000, 6_450_000])
HECTARES = [(21_158, 6_158), (11_686, 3_756), (285_770, 15_510), (581_386, 16_282)]


def assessed(counts, pixels):
    return Assessment(counts, np.divide(pixels, np.sum(pixels)), pixels)


def with_margin(estimate):
    return estimate.value, 1.96 * estimate.standard_error


def test_the_published_example():
    assessment = assessed(COUNTS, PIXELS)
    for index, published in enumerate(HECTARES):
        area = assessment.area(index).times(900_000)
        assert with_margin(area) == pytest.approx(published, abs=1)
        assert assessment.matrix[:, index].sum() * 900_000 == pytest.approx(area.value)
    assert with_margin(assessment.overall_accuracy()) == pytest.approx((0.95, 0.02), abs=0.005)
    assert with_margin(assessment.users_accuracy(0)) == pytest.approx((0.88, 0.07), abs=0.005)
    assert with_margin(assessment.producers_accuracy(0)) == pytest.approx((0.75, 0.21), abs=0.005)


def test_with_many_points_the_intervals_are_the_normal_ones():
    assessment = assessed(np.multiply(COUNTS, 2000), PIXELS * 100)
    for each in (assessment.area(0), assessment.producers_accuracy(0)):
        margins = (each.value - each.lower, each.upper - each.value)
        assert margins == pytest.approx([1.96 * each.standard_error] * 2, rel=0.02)


@pytest.mark.parametrize("hits", [0, 1, 17, 40])
def test_one_stratum_gives_the_exact_binomial_interval(hits):
    area = assessed([[40 - hits, hits], [0, 0]], [10_000, 0]).area(1)
    assert (area.lower, area.upper) == pytest.approx(stats.binomtest(hits, 40).proportion_ci())


@pytest.mark.parametrize(
    ("share", "missed", "right"), [(0.03, 0.02, 0.45), (0.005, 0.002, 0.9), (0.16, 0.011, 0.97)]
)
def test_intervals_cover_over_all_possible_samples(share, missed, right):
    shares, pixels = np.array([1 - share, share]), [10**8, 10**8]
    first, second = allocate(shares, pixels, 100)
    area = shares @ [missed, right]
    truths = [area, shares @ [1 - missed, right], share * right / area]
    covered = np.zeros(3)
    chances = np.outer(
        *map(stats.binom.pmf, [np.arange(100)] * 2, (first, second), (missed, right))
    )
    for a, b in np.argwhere(chances > 1e-5):
        each = Assessment([[first - a, a], [second - b, b]], shares, pixels)
        found = (each.area(1), each.overall_accuracy(), each.producers_accuracy(1))
        hit = [
            e is not None and e.lower <= t <= e.upper for e, t in zip(found, truths, strict=True)
        ]
        covered += chances[a, b] * np.array(hit)
    assert covered.min() >= 0.95


def test_empty_strata_do_not_all_widen_a_rare_class():
    counts = np.eye(16, dtype=int) * 20
    area = assessed(counts, [100] + [10_000] * 15).area(0)
    one_stratum = (1 - 0.025 ** (1 / 20)) * 10_000 / 150_100
    assert area.upper - area.value == pytest.approx(one_stratum)


def test_labelling_every_pixel_leaves_no_doubt():
    assessment = assessed([[5, 1], [2, 2]], [6, 4])
    for each, true in ((assessment.area(1), 0.3), (assessment.producers_accuracy(1), 2 / 3)):
        assert (each.lower, each.value, each.upper) == pytest.approx([true] * 3)


def test_a_stratum_without_points_may_be_anything():
    assessment = assessed([[30, 0, 0], [0, 30, 0], [0, 0, 0]], [500, 300, 200])
    area = assessment.area(2)
    assert (area.lower, area.value) == pytest.approx((0, 0.2))
    assert area.standard_error is assessment.users_accuracy(2) is None
    assert assessment.area(1).upper > 0.5


@given(st.lists(st.integers(0, 9), min_size=9, max_size=9), st.integers(0, 99))
def test_every_estimate_lies_in_its_interval(cells, seed):
    counts = np.reshape(cells, (3, 3))
    each = assessed(counts, counts.sum(1) + np.random.default_rng(seed).integers(1, 500, 3))
    assert each.matrix.sum() == pytest.approx(1)
    kinds = (each.area, each.users_accuracy, each.producers_accuracy)
    found = [kind(index) for kind, index in itertools.product(kinds, range(3))]
    for estimate in filter(None, [*found, each.overall_accuracy()]):
        assert 0 <= estimate.lower <= estimate.value <= estimate.upper <= 1


@given(st.lists(st.integers(0, 300), min_size=1, max_size=8).filter(any), st.integers(16, 400))
def test_allocation_uses_all_points_and_leaves_no_class_out(pixels, count):
    counts = allocate(np.divide(pixels, sum(pixels)), pixels, count)
    assert counts.sum() == min(count, sum(pixels))
    assert (np.minimum(pixels, 2) <= counts).all() and (counts <= pixels).all()


def test_too_few_points_are_refused():
    with pytest.raises(InputError, match="at least 6"):
        allocate([0.5, 0.3, 0.2], [50, 30, 20], 5)
