import io
from dataclasses import replace
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from pdseg import networks, sets
from pdseg.core.features import Standardised
from pdseg.core.metrics import distances
from pdseg.core.model import Model
from pdseg.core.training.enforcement import Distance
from pdseg.core.training.objective import Objective
from pdseg.core.training.optimizers import Momentum
from pdseg.core.training.schedules import Automatic, Constant
from pdseg.core.training.stage import Stage
from pdseg.core.training.trainer import DivergedError, Trainer
from tests.accelerator import DEVICE, Simulated
from tests.core.samples import disc, overlap, trainer_for

RECIPE = [
    Stage(1, points=1, background=1, noise=0.3),
    Stage(3, prior=1, points=0.2, self_training=1, ridge=1e-3, noise=0.3),
]


class InFloat64(Standardised):
    def forward(self, image, valid=None):
        return image.double()


@pytest.mark.parametrize(("points", "alpha"), [(0.0, 1.0), (1.0, 0.3)], ids=["5.6", "5.7"])
def test_a_step_is_algorithm_1(points, alpha):
    """The paper's adjoint recursion, written out with no autograd."""
    sample, _ = disc()
    torch.manual_seed(1)
    network = networks.ResNet(2, 2, width=2, layers=4, ends="paper").double()
    kernels = [layer.weight.detach().clone() for layer in network.layers]
    biases = [layer.bias.detach().normal_(0, 0.1).clone() for layer in network.layers]

    states = [sample.image.double()[None]]
    for kernel, bias in zip(kernels, biases, strict=True):
        states.append(states[-1] - F.conv2d(states[-1], kernel, bias, padding=1).relu())
    y = states[-1][0].softmax(0)
    residual = torch.zeros_like(y)
    residual[1] = alpha * (y[1] - sample.priors[1].project(y[1]))
    multiplier = y * (residual - (residual * y).sum(0))  # through the softmax
    clicked = sample.labels == 1
    multiplier += points * clicked * (y - torch.tensor([0.0, 1.0])[:, None, None]) / clicked.sum()
    multiplier, gradients = multiplier[None], []
    for state, kernel, bias in list(zip(states, kernels, biases, strict=False))[::-1]:
        active = multiplier * (F.conv2d(state, kernel, bias, padding=1) > 0)
        patches = F.unfold(state, 3, padding=1)[0]
        gradients.insert(0, (-(active[0].flatten(1) @ patches.T), -active.sum((0, 2, 3))))
        multiplier = multiplier - F.conv_transpose2d(active, kernel, padding=1)

    model = Model(InFloat64(2, 1), network, ("a", "b"))
    objective = Objective([Stage(prior=1, points=points)], 1, Distance(), Constant(alpha))
    optimizer = Momentum(model.parameters(), 0.01, decay="inverse")
    Trainer(model, [sample], objective, optimizer).step()
    for layer, kernel, (of_kernel, of_bias) in zip(network.layers, kernels, gradients, strict=True):
        assert of_kernel.abs().max() > 1e-3
        torch.testing.assert_close(layer.weight.grad.flatten(1), of_kernel, rtol=1e-10, atol=1e-12)
        torch.testing.assert_close(layer.bias.grad, of_bias, rtol=1e-10, atol=1e-12)
        torch.testing.assert_close(layer.weight.data, kernel - 0.01 * of_kernel.view_as(kernel))


@pytest.mark.parametrize(
    "network",
    [partial(networks.PixelNet, dropout=0.2), partial(networks.Hyperbolic, width=4, layers=2)],
    ids=["dropout", "hyperbolic"],
)
def test_five_steps_and_five_more_are_ten(network):
    """With every kind of state: batches, noise, α, pseudo-labels and warm starts."""

    def fresh():
        samples = [disc(k, name=str(k), smooth=sets.TotalVariation(30.0))[0] for k in range(3)]
        return trainer_for(samples, RECIPE, 10, network, Automatic(), batch_size=2, seed=3)

    whole = fresh()
    records = list(whole)
    first, saved = fresh(), io.BytesIO()
    for _ in range(5):
        first.step()
    torch.save(first.state_dict(), saved)
    second = fresh()
    second.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
    assert list(second) == records[5:]
    torch.testing.assert_close(second.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("stages", [RECIPE, [Stage(prior=1, points=1)]])
def test_training_finds_the_disc_and_nears_the_sets(stages):
    sample, truth = disc()
    trainer = trainer_for([sample], stages, 80, schedule=Automatic())
    before = distances(trainer.probabilities(sample), sample)["distance"]
    assert [record.step for record in trainer] == list(range(1, 81))
    probabilities = trainer.model.predict(sample.image)
    assert overlap(probabilities[1] > 0.5, truth)["iou"] > 0.9
    assert distances(probabilities, sample)["distance"] < 0.15 * before


def test_running_a_pixel_network_on_the_study_area_alone_changes_nothing():
    class Unannounced(networks.PixelNet):
        halo = None

    study_area = torch.rand(19, 23, generator=torch.Generator().manual_seed(0)) < 0.7
    sample, _ = disc(study_area=study_area)
    stages = [replace(stage, noise=0) for stage in RECIPE]
    losses = [
        [record.loss for record in trainer_for([sample], stages, 8, network)]
        for network in (networks.PixelNet, Unannounced)
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


@pytest.mark.parametrize("hole", [torch.nan, -9999.0])
def test_pixels_without_data_count_in_nothing(hole):
    sample, _ = disc()
    valid = sample.valid.clone()
    valid[:3, :5] = False
    runs = []
    for filling in (0.0, hole):
        holed = replace(
            sample, image=sample.image.masked_fill(~valid, filling), valid=valid, study_area=valid
        )
        trainer = trainer_for([holed], RECIPE, 6, networks.ResNet)
        runs.append(list(trainer))
    assert runs[0] == runs[1]
    assert torch.equal(trainer.model.predict(holed.image, valid)[1].isnan(), ~valid)


def test_a_loss_that_turns_non_finite_stops_training():
    with pytest.raises(DivergedError, match="non-finite at step 2"):
        list(trainer_for([disc()[0]], RECIPE, 10, lr=1e30))


def test_every_sample_is_seen_equally_often():
    seen = []

    class Counting(Distance):
        def forward(self, probabilities, sample, progress):
            seen.append(sample.id)
            return super().forward(probabilities, sample, progress)

    samples = [disc(k, (19 + k, 23), str(k))[0] for k in range(3)]
    list(trainer_for(samples, [Stage(prior=1)], 6, enforcement=Counting(), batch_size=2))
    assert sorted(seen) == sorted("012" * 4)


def test_streaming_changes_nothing(monkeypatch):
    samples = [disc(k, name=str(k))[0] for k in range(3)]
    kept = list(trainer_for(samples, RECIPE, 6, batch_size=2))
    monkeypatch.setattr("pdseg.core.training.inputs.ROOM", 0)
    assert list(trainer_for(samples, RECIPE, 6, batch_size=2)) == kept


def test_flips_change_nothing_for_a_network_that_sees_one_pixel():
    losses = [
        [record.loss for record in trainer_for([disc()[0]], [stage], 6)]
        for stage in (Stage(prior=1, points=1), Stage(prior=1, points=1, flips=(0, 1)))
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


QUIET = [replace(stage, noise=0, flips=(1,)) for stage in RECIPE]


def test_a_gpu_trains_as_the_cpu_does(gpu):
    def losses(device):
        samples = [disc(k, name=str(k))[0] for k in range(3)]
        trainer = trainer_for(samples, QUIET, 8, None, Automatic(), batch_size=2, device=device)
        return [record.loss for record in trainer]

    assert losses(gpu) == pytest.approx(losses("cpu"), rel=1e-3)


def test_a_run_from_the_cpu_goes_on_on_a_gpu(gpu):
    first, second = (trainer_for([disc()[0]], QUIET, 8, device=each) for each in ("cpu", gpu))
    for _ in range(4):
        first.step()
    second.load_state_dict(first.state_dict())
    assert [r.loss for r in second] == pytest.approx([r.loss for r in first], rel=1e-3)


def test_without_sets_a_step_waits_for_the_gpu_only_to_see_that_it_is_finite():
    stage = Stage(points=1, background=1, masks=1, self_training=1, noise=1, noise_up_to=1)
    with Simulated() as device:
        trainer = trainer_for([disc()[0]], [stage], 3, device=DEVICE)
        trainer.step()
        device.waits.clear()
        trainer.step()
    assert device.waits.total() == 2
