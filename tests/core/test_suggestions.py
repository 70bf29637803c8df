import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pdseg.core.problem import UNLABELLED, Sample
from pdseg.core.suggestions import suggest


def suggested(chance, count=10, inside=None, labels=None):
    inside = torch.ones(chance.shape, dtype=torch.bool) if inside is None else inside
    labels = torch.full(chance.shape, UNLABELLED) if labels is None else labels
    sample = Sample("scene", chance[None], inside, inside, labels, {})
    return suggest(torch.stack([1 - chance, chance]), sample, count)


def test_doubtful_patches_come_first_and_each_gets_one_click():
    chance = torch.full((300, 400), 0.01)
    chance[:, 200] = 0.5  # an outline
    chance[20:40, 30:50], chance[250:270, 350:370] = 0.45, 0.7
    first, second, third = suggested(chance, 3).tolist()
    assert (chance[*first], chance[*second], chance[*third]) == pytest.approx((0.45, 0.7, 0.5))


def test_a_place_that_has_its_label_is_not_asked_about_again():
    chance, labels = torch.full((60, 60), 0.01), torch.full((60, 60), UNLABELLED)
    chance[10:15, 10:15], chance[40:45, 40:45], labels[12, 12] = 0.5, 0.3, 0
    assert chance[*suggested(chance, 1, labels=labels)[0]] == pytest.approx(0.3)


@pytest.mark.parametrize("shape", [(200, 200), (50, 50, 50)])
def test_points_spread_over_a_map_without_doubt(shape):
    assert torch.pdist(suggested(torch.zeros(shape)).float()).min() > shape[0] / 6


@given(st.lists(st.integers(1, 12), min_size=2, max_size=3), st.integers(0, 99))
def test_points_are_distinct_unlabelled_and_inside(shape, seed):
    chance, holes, marks = torch.rand(3, *shape, generator=torch.Generator().manual_seed(seed))
    inside, labels = holes >= holes.median(), torch.where(marks < 0.3, 1, UNLABELLED)
    pixels = suggested(chance.masked_fill(~inside, torch.nan), 10, inside, labels)
    free = inside & (labels == UNLABELLED)
    assert free[*pixels.T].all()
    assert len({*map(tuple, pixels.tolist())}) == len(pixels) == min(10, free.sum())
