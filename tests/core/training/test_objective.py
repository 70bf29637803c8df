import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from pdseg import sets
from pdseg.core.errors import InputError
from pdseg.core.training import enforcement
from pdseg.core.training.noise import Noise
from pdseg.core.training.objective import Objective
from pdseg.core.training.schedules import Automatic, Constant, Stepped
from pdseg.core.training.stage import Stage
from tests.core.samples import disc

NETWORK = torch.nn.Linear(2, 3)


def loss_of(stage, sample, logits):
    objective = Objective([stage], 1, enforcement.Distance(), Constant())
    objective.prepare(0, sample, lambda _: logits.softmax(0))
    return objective(0, [logits], [sample], NETWORK)[0]


@pytest.fixture
def logits():
    return torch.randn(2, 19, 23, generator=torch.Generator().manual_seed(0))


def test_each_class_of_points_weighs_the_same(logits):
    sample, _ = disc()
    sample.labels[0, 0] = 0
    weight = torch.tensor([1.0, 1 / 4])
    expected = F.cross_entropy(logits[None], sample.labels[None], weight, ignore_index=-1)
    torch.testing.assert_close(loss_of(Stage(points=1), sample, logits), expected)
    # Class 0 has a point and there is no prior, so the rest is not taken for background.
    bare = replace(sample, sets={})
    torch.testing.assert_close(loss_of(Stage(points=1, background=1), bare, logits), expected)


@pytest.mark.parametrize("count", [0, 1, 3, 4])
def test_the_background_gives_way_to_its_points_by_degrees(logits, count):
    sample, _ = disc()
    sample.labels[0, :count] = 0
    points = F.cross_entropy(logits[None], sample.labels[None], ignore_index=-1)
    expected = points + (1 - count / 4) * F.softplus(logits[1] - logits[0]).mean()
    torch.testing.assert_close(loss_of(Stage(points=1, background=1), sample, logits), expected)


@pytest.mark.parametrize("count", [0, 4])
def test_mistakes_count_once_class_0_has_points(logits, count):
    sample, _ = disc()
    sample.labels[0, :count] = 0
    each = F.cross_entropy(logits[None], sample.labels[None], ignore_index=-1, reduction="none")
    expected = each.sum() / 4 if not count else (each * (1 + 2 * (1 - (-each).exp()))).sum() / 8
    torch.testing.assert_close(loss_of(Stage(points=1, mistakes=2), sample, logits), expected)


def test_background_and_ridge(logits):
    sample, truth = disc()
    sample = replace(sample, study_area=truth)
    added = loss_of(Stage(points=1, background=2, ridge=3), sample, logits)
    added = added - loss_of(Stage(points=1), sample, logits)
    background = F.softplus(logits[1] - logits[0])[truth].mean()
    torch.testing.assert_close(added, 2 * background + 3 * NETWORK.weight.square().sum())


def test_stages_share_the_steps():
    stages = [Stage(share, points=weight) for weight, share in enumerate((1, 0, 3), 1)]
    objective = Objective(stages, 8, enforcement.Distance(), Constant())
    assert [objective.stage(step).points for step in range(8)] == [1, 1, 3, 3, 3, 3, 3, 3]


def test_points_of_one_class_need_a_prior():
    sample, _ = disc()
    objective = Objective([Stage(points=1)], 1, enforcement.Distance(), Constant())
    for named in ({}, {1: {"points": sample.sets[1]["points"]}}):
        with pytest.raises(InputError, match="add an area"):
            objective.check([replace(sample, sets=named)])


def test_the_papers_schedule():
    alphas = [Stepped().alpha(step, 1) for step in (0, 1999, 2000, 2399, 2400, 2800)]
    assert alphas == pytest.approx([0, 0, 1e-5, 1e-5, 5e-5, 25e-5])


def test_the_automatic_schedule_pushes_while_the_sets_are_far():
    schedule = Automatic()
    first = schedule.alpha(0, 100)
    assert schedule.alpha(0, 1000) == pytest.approx(first / 10)
    for penalty, end in ((10.0, schedule.MOST), (0.0, schedule.LEAST)):
        for _ in range(50):
            schedule.observe(torch.tensor(penalty), 100)
        assert schedule.alpha(0, 100) == pytest.approx(end / 100)


def test_sum_of_distances_adds_each_sets_own(logits):
    sample, _ = disc()
    y = logits.softmax(0)
    expected = sum(prior.violation(y[1]) ** 2 / 2 for prior in sample.sets[1].values())
    assert enforcement.SumOfDistances()(y, sample, 0).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("level", [0.1, 0.25, 0.6])
def test_the_size_penalty_is_the_distance_to_a_sum(level):
    sample, _ = disc()
    y = torch.tensor([1 - level, level])[:, None, None].expand(2, 19, 23)
    expected = sets.Sum(90, 130).violation(y[1]) ** 2 / 2
    assert enforcement.SizePenalty()(y, sample, 0).item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("progress", "t"), [(0, 5), (0.5, 10), (1, 20)])
@pytest.mark.parametrize("z", [-0.5, -0.02, 0.0, 0.3])
def test_the_extended_log_barrier(progress, t, z):
    inside = z <= -1 / t**2
    expected = -math.log(-z) / t if inside else t * z - math.log(1 / t**2) / t + 1 / t
    penalty = enforcement.LogBarrier(5, 20).penalty(torch.tensor(z), progress)
    assert penalty.item() == pytest.approx(expected, rel=1e-5)


def test_a_size_penalty_refuses_other_sets_by_name():
    sample, _ = disc(smooth=sets.TotalVariation(9.0))
    with pytest.raises(InputError, match=r"constraints\.smooth"):
        enforcement.LogBarrier().check(sample)


def test_noise_has_its_deviation_and_is_uncorrelated():
    x = torch.ones(8, 60, 70)
    noise = Noise(torch.Generator().manual_seed(0))(x, 2.0) - x
    assert noise.std().item() == pytest.approx(2, rel=0.03)
    for axis in range(3):
        assert abs((noise * noise.roll(1, axis)).mean()) < 0.2
    assert x.eq(1).all()


def test_noise_is_the_same_in_either_layout():
    x = torch.rand(3, 40, 70)
    first, last = (
        Noise(torch.Generator().manual_seed(0))(each, 2.0)
        for each in (x, x.permute(1, 2, 0).contiguous().permute(2, 0, 1))
    )
    assert torch.equal(first, last)
    assert last.stride(0) == 1


def test_guess_and_self_training_are_cross_entropies_over_the_study_area(logits):
    sample, area = disc()
    sample, guess = replace(sample, study_area=area), logits.flip(1).softmax(0)
    stage = Stage(guess=2, self_training=3)
    objective = Objective([stage], 1, enforcement.Distance(), Constant(), lambda _: guess)
    objective.prepare(0, sample, lambda _: torch.tensor([1.0, 0])[:, None, None].expand_as(guess))
    pixels, own = logits[:, area].T, sample.labels.clamp(min=0)[area]
    expected = 2 * F.cross_entropy(pixels, guess[:, area].T) + 3 * F.cross_entropy(pixels, own)
    torch.testing.assert_close(objective(0, [logits], [sample], NETWORK)[0], expected)


def test_pseudo_labels_are_not_kept_past_their_renewal(logits):
    objective = Objective([Stage(self_training=1)], 50, enforcement.Distance(), Constant())
    for step in range(50):
        objective.prepare(step, disc(name=str(step))[0], lambda _: logits.softmax(0))
    assert len(objective.get_extra_state()) == objective.RENEWAL
