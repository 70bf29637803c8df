import dataclasses

import cvxpy as cp
import pytest
import torch

from pdseg import sets
from pdseg.core.errors import InputError
from pdseg.core.training.coarse import CoarseDistance
from pdseg.core.training.enforcement import Distance
from tests.core.samples import disc


def with_sets(**named):
    return dataclasses.replace(disc()[0], sets={1: named})


def both_classes(y):
    return torch.stack([1 - y, y])


def noisy():
    return 0.6 * disc()[1] + 0.4 * torch.rand(19, 23, generator=torch.Generator().manual_seed(0))


def test_value_and_gradient_are_those_of_the_distance_to_the_wider_ball():
    y, x = noisy().requires_grad_(), cp.Variable((19, 23))
    means = sum(x[i:18:3, j:21:3] for i in range(3) for j in range(3)) / 9
    variation = sum(cp.sum(cp.abs(cp.diff(means, axis=axis))) for axis in (0, 1))
    exact = cp.Problem(
        cp.Minimize(cp.sum_squares(x - y.detach().numpy()) / 2), [3 * variation <= 9]
    )
    sample = with_sets(outline=sets.TotalVariation(9))
    penalty = CoarseDistance(3, tolerance=1e-3)(both_classes(y), sample, 0)
    assert penalty.item() == pytest.approx(exact.solve(), rel=1e-2)
    penalty.backward()
    torch.testing.assert_close(y.grad, (y - torch.tensor(x.value)).float(), atol=2e-3, rtol=0)


@pytest.mark.parametrize("block", [1, 2, 3, 4, 7])
def test_a_mask_in_the_ball_costs_nothing(block):
    mask = disc()[1].float()
    radius = float(mask.diff(dim=0).abs().sum() + mask.diff(dim=1).abs().sum())
    sample = with_sets(outline=sets.TotalVariation(radius))
    assert CoarseDistance(block)(both_classes(mask), sample, 0) < 1e-6


def test_pixels_outside_the_study_area_count_in_nothing():
    y, area = noisy().requires_grad_(), torch.ones(19, 23, dtype=torch.bool)
    area[:, :5] = False
    sample = dataclasses.replace(with_sets(outline=sets.TotalVariation(9)), study_area=area)
    CoarseDistance()(both_classes(y), sample, 0).backward()
    assert not y.grad[~area].any() and y.grad[area].any()


def test_other_sets_are_kept_at_full_size():
    y, ball, area = both_classes(noisy()), sets.TotalVariation(9), sets.Area(10, 20)
    apart = CoarseDistance()(y, with_sets(ball=ball), 0) + Distance()(y, with_sets(area=area), 0)
    torch.testing.assert_close(CoarseDistance()(y, with_sets(ball=ball, area=area), 0), apart)


def test_a_block_must_fit_the_image():
    with pytest.raises(InputError, match="block is 20"):
        CoarseDistance(20).check(with_sets())


def test_a_batch_gives_each_sample_the_penalty_that_it_has_alone():
    cut = torch.ones(19, 23, dtype=torch.bool)
    cut[:, :5] = False
    changes = [{"sets": {1: {"ball": sets.TotalVariation(radius)}}} for radius in (9, 5, 0, 2)]
    changes += [{"sets": {k: {"ball": sets.TotalVariation(7 + k)} for k in (0, 1)}}, {}]
    changes += [{**changes[0], "study_area": cut}, {**changes[1], "study_area": cut.flip(1)}]
    samples = [dataclasses.replace(disc(name=str(k))[0], **c) for k, c in enumerate(changes)]
    outputs = [both_classes(noisy().roll(k, 1)) for k in range(len(samples))]
    together = CoarseDistance(tolerance=1e-3).of_batch(outputs, samples, 0)
    alone = [
        CoarseDistance(tolerance=1e-3)(*pair, 0) for pair in zip(outputs, samples, strict=True)
    ]
    assert min(alone) > 0
    torch.testing.assert_close(together, alone, rtol=1e-2, atol=0)
