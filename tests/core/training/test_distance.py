import io
import math
import sys

import pytest
import torch
from torch import distributed, nn

from pdseg.core import sets
from pdseg.core.errors import InputError
from pdseg.core.training.distance import DistanceLoss

SHAPE = (12, 17)
SMOOTH = sets.TotalVariation(5) & sets.Sum(20, 60) & sets.Bounds(0, 1)


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def probabilities(batch=2, classes=3, seed=0):
    return noise(batch, classes, *SHAPE, seed=seed).softmax(1).requires_grad_()


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 2, 3, padding=1), nn.Softmax(1))


def train(model, images, ids, steps=5, autocast=False):
    criterion, losses = DistanceLoss({1: SMOOTH}), []
    optimiser = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(steps):
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            loss = criterion(model(images), ids=ids)
        loss.backward()
        optimiser.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def test_value_and_gradient():
    y, priors = probabilities(), {0: sets.Area(30, 50), 2: SMOOTH}
    loss = DistanceLoss(priors)(y)
    loss.backward()
    residual = torch.zeros_like(y)
    for channel, prior in priors.items():
        residual[:, channel] = y[:, channel].detach() - prior.solve(y[:, channel]).points
    torch.testing.assert_close(loss, residual.square().sum() / 2 / len(y))
    torch.testing.assert_close(y.grad, residual / len(y))


def test_the_gradient_is_that_of_the_value():
    y = probabilities(1, 2).detach().double()[..., :3, :4].requires_grad_()
    assert torch.autograd.gradcheck(DistanceLoss({0: sets.Sum(0, 2), 1: sets.Area(2, 5)}), y)


def test_reductions_and_sets_for_each_sample():
    y = torch.full((3, 2, 2, 2), 0.5, requires_grad=True)
    each = [{1: sets.Bounds(0, 0.25)}, {}, {0: sets.Bounds(1, 1)}]
    expected = torch.tensor([0.125, 0, 0.5])
    for reduction, value in {
        "none": expected,
        "sum": expected.sum(),
        "mean": expected.mean(),
    }.items():
        assert torch.equal(DistanceLoss({0: sets.Sum(0, 0)}, reduction)(y, each), value)
    DistanceLoss()(y, [{}] * 3).backward()
    assert not y.grad.any()


def test_pixels_without_data_count_in_nothing():
    y = probabilities().detach()
    valid = torch.ones(2, *SHAPE, dtype=torch.bool)
    valid[:, :, 10:] = False
    holed = y.masked_fill(~valid[:, None], math.nan).requires_grad_()
    criterion = DistanceLoss({1: sets.Area(10, 30)})
    loss = criterion(holed, valid=valid)
    loss.backward()
    torch.testing.assert_close(loss, criterion(y[..., :10]))
    assert holed.grad.isfinite().all()
    assert not holed.grad[..., 10:].any()


def test_a_resumed_loss_equals_an_uninterrupted_one():
    outputs = [probabilities(seed=0) * (1 - 0.01 * step) for step in range(6)]
    whole = DistanceLoss({1: SMOOTH})
    for y in outputs[:3]:
        whole(y, ids=["a", 7])
    state, file = whole.state_dict(), io.BytesIO()
    expected = [whole(y, ids=["a", 7]) for y in outputs[3:]]
    torch.save(state, file)
    file.seek(0)
    resumed = DistanceLoss({1: sets.Intersection(*SMOOTH.parts)})
    resumed.load_state_dict(torch.load(file, weights_only=True))
    assert [resumed(y, ids=["a", 7]) for y in outputs[3:]] == expected
    assert DistanceLoss({1: SMOOTH})(outputs[3]) != expected[0], "the warm starts were used"


def test_warm_starts_follow_ids_and_not_places():
    y = probabilities()
    straight, swapped = (DistanceLoss({1: SMOOTH}, "none") for _ in range(2))
    straight(y, ids=torch.tensor([0, 1]))
    swapped(y.flip(0), ids=[1, 0])
    assert torch.equal(straight(y * 0.9, ids=[0, 1]), swapped(y * 0.9, ids=[0, 1]))


def test_projections_that_stop_short_are_counted_with_one_warning():
    criterion = DistanceLoss({1: sets.Annulus(8, 9) & sets.L2Ball(7)})
    with pytest.warns(sets.ConvergenceWarning) as caught:
        criterion(probabilities())
    assert (len(caught), criterion.unconverged) == (1, 2)


@pytest.mark.filterwarnings("error")
def test_capped_projections_catch_up_over_the_steps():
    first, later = noise(2, 2, 3, *SHAPE).softmax(2)
    exact = DistanceLoss({1: SMOOTH}, tolerance=1e-4)
    capped = DistanceLoss({1: SMOOTH}, warm_iterations=2)
    torch.testing.assert_close(capped(first, ids=[0, 1]), exact(first), rtol=0.01, atol=0)
    assert capped.unconverged == 0, "a cold start is not capped"
    losses = [capped(later, ids=[0, 1]) for _ in range(30)]
    assert capped.unconverged >= 2
    torch.testing.assert_close(losses[-1], exact(later), rtol=0.01, atol=0)


def test_a_small_excess_keeps_its_gradient_in_bfloat16():
    y = torch.full((1, 2, 100, 100), 0.5, dtype=torch.bfloat16, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        loss = DistanceLoss({1: sets.Sum(0, 4995)})(y)
    loss.backward()
    assert loss.dtype == torch.float32
    torch.testing.assert_close(
        y.grad[0, 1].float(), torch.full((100, 100), 5e-4), rtol=0.01, atol=0
    )


def test_a_plain_loop_trains_under_autocast():
    images = noise(4, 3, *SHAPE)
    plain, cast = (train(network(), images, range(4), 10, autocast) for autocast in (False, True))
    assert cast[-1] < cast[0] / 3
    torch.testing.assert_close(cast, plain, rtol=0.05, atol=0)


def train_one_rank(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    model, mine = nn.parallel.DistributedDataParallel(network()), [2 * rank, 2 * rank + 1]
    train(model, noise(4, 3, *SHAPE)[mine], mine)
    torch.save(model.module.state_dict(), folder / f"{rank}.pt")
    distributed.destroy_process_group()


@pytest.mark.skipif(not distributed.is_available(), reason="needs torch.distributed")
def test_two_processes_train_like_one(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    alone = network()
    train(alone, noise(4, 3, *SHAPE), range(4))
    torch.multiprocessing.spawn(train_one_rank, (tmp_path,), nprocs=2)
    for rank in range(2):
        weights = torch.load(tmp_path / f"{rank}.pt")
        torch.testing.assert_close(weights, alone.state_dict(), rtol=1e-3, atol=1e-4)


UNIT = {1: sets.Bounds(0, 1)}
BAD = {
    "apply softmax": lambda y: DistanceLoss(UNIT)(y.log()),
    r"Bounds\(0, 1\): the input holds nan": lambda y: DistanceLoss(UNIT)(y * math.nan),
    "class 5, but the input has classes 0 to 2": lambda y: DistanceLoss({5: SMOOTH})(y),
    r"\(batch, class, \*spatial\), not \(12, 17\)": lambda y: DistanceLoss(UNIT)(y[0, 0]),
    "has no sets": lambda y: DistanceLoss()(y),
    "must map classes to sets": lambda y: DistanceLoss(SMOOTH),
    "sets must be a list": lambda y: DistanceLoss()(y, UNIT),
    "ids must be a list": lambda y: DistanceLoss(UNIT)(y, ids=[0]),
    r"valid must be .* \(2, 12, 17\)": lambda y: DistanceLoss(UNIT)(y, valid=y > 0),
    "tolerance must be a number .* not 0": lambda y: DistanceLoss(UNIT, tolerance=0),
    "warm_iterations must be .* not 0": lambda y: DistanceLoss(UNIT, warm_iterations=0),
    "did you mean 'mean'": lambda y: DistanceLoss(UNIT, "means"),
}


@pytest.mark.parametrize(("message", "attempt"), BAD.items(), ids=list(BAD))
def test_bad_input(message, attempt):
    with pytest.raises(InputError, match=message):
        attempt(probabilities())
