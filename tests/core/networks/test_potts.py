"""The two Potts networks, the UNet and its rivals."""

import copy
import sys
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from pdseg import DistanceLoss, sets
from pdseg.core.errors import InputError
from pdseg.core.networks import Potts1, Potts2, UNet
from pdseg.core.networks.attention_unet import AttentionUNet
from pdseg.core.networks.image_norm import ImageNorm
from pdseg.core.networks.normalisation import BatchNorm
from pdseg.core.networks.unet import channels_last
from pdseg.core.networks.unet_plus_plus import UNetPlusPlus
from pdseg.core.splitting import sequential_network
from tests.accelerator import DEVICE, Simulated

OWN = [Potts1, Potts2, UNet]
FOR_PHOTOS = [
    partial(Potts1, per_image=True),
    partial(Potts2, per_image=True, averaged=True),
    partial(UNet, per_image=True),
]
RIVALS = [UNetPlusPlus, AttentionUNet]


def shaken(kind, channels=3, **settings):
    """A network without the zeros and symmetries of its first weights."""
    if kind in RIVALS:
        pytest.importorskip("monai")
    torch.manual_seed(0)
    network = kind(channels, 2, **settings)
    with torch.no_grad():
        for weight in network.parameters():
            weight += 0.03 * torch.randn_like(weight)
    return network


def normalised(norm, x):
    if isinstance(norm, ImageNorm):
        return F.instance_norm(x, None, None, norm.weight, norm.bias)
    return F.batch_norm(x, None, None, norm.weight, norm.bias, training=True)


def test_model_one_follows_its_equations():
    network = shaken(Potts1, widths=[4, 6], time_steps=3, step=0.25, diffusion=0.5, depth=12.0)
    network, f = network.double(), torch.rand(2, 3, 8, 10, dtype=torch.float64)

    def wrapped(layer, u):
        return F.conv2d(F.pad(u, (1, 1, 1, 1), "circular"), layer.weight)

    def q(z):
        v = z
        for _ in range(3):
            v = (z + 6 * (3 * v**2 - 2 * v**3)) / 7
        return v

    force = normalised(network.force, network.unet(f))
    states = [q(normalised(network.first.norm, wrapped(network.first, f)).sigmoid())]
    for control in network.controls:
        u = states[-1]
        laplacian = sum(u.roll(shift, axis) for shift in (1, -1) for axis in (2, 3)) - 4 * u
        z = u + 0.25 * (0.5 * laplacian + normalised(control.norm, wrapped(control, u)) + force)
        states.append(q(z.sigmoid()))
    expected = (wrapped(network.last, states[-1]) + network.bias).sigmoid()
    torch.testing.assert_close(network.evolution(f), torch.cat(states, 1), rtol=0, atol=1e-12)
    torch.testing.assert_close(network(f).softmax(1)[:, 1:], expected, rtol=0, atol=1e-12)


def test_model_one_is_a_feed_forward_network():
    network, f = shaken(Potts1, widths=[4, 6]).double().eval(), torch.rand(1, 3, 4, 5).double()
    u = network.evolution(f)
    pieces = [network.piece(each, network.force(network.unet(f))) for each in network.controls]
    layers = sequential_network(pieces, u[0, :1], network.step)
    torch.testing.assert_close(layers(u[:, 0].flatten(1)), u[:, -1].flatten(1), rtol=0, atol=1e-11)


@pytest.mark.parametrize("shape", [(2, 3, 9, 70), (1, 3, 1, 1), (3, 3, 20, 2)])
def test_the_compiled_steps_agree_with_autograd(shape):
    """Float32 takes them, and float64 the pieces. The second pass uses the running statistics."""
    single = shaken(Potts1, widths=[4], time_steps=3)
    double, x = copy.deepcopy(single).double(), torch.rand(shape)
    for training in (True, False):
        found = []
        for network, given in ((single, x), (double, x.double())):
            logits = network.train(training)(given)
            gradients = torch.autograd.grad(logits.sin().mean(), list(network.parameters()))
            found.append([each.double() for each in (logits, *gradients, *network.buffers())])
        torch.testing.assert_close(*found, rtol=1e-3, atol=2e-5)


def test_every_state_of_the_compiled_steps_has_a_gradient():
    single, x = shaken(Potts1, widths=[4], time_steps=3), torch.rand(2, 3, 6, 5)
    found = []
    for network, given in ((single, x), (copy.deepcopy(single).double(), x.double())):
        [gradient] = torch.autograd.grad(
            network.evolution(given.requires_grad_()).sin().sum(), given
        )
        found.append(gradient.double())
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("photos", [False, True])
def test_model_two_follows_its_equations(photos):
    settings = {"widths": [3, 4, 5], "substeps": [2, 1, 2], "kernel_sizes": [5, 3, 3]}
    settings |= {"per_image": photos, "averaged": photos}
    pool = F.avg_pool2d if photos else F.max_pool2d
    network = shaken(Potts2, step=0.4, smoothness=3.0, entropy=1.5, **settings).double()
    f = torch.rand(2, 3, 8, 12, dtype=torch.float64)
    squares = torch.arange(-2.0, 3, dtype=torch.float64) ** 2
    g = (-(squares + squares[:, None]) / (2 * 0.5**2)).exp()[None, None]

    def stage(substeps, x, level):
        for place, each in enumerate(substeps):
            given = x if place else torch.cat([x, pool(f, 2**level)], 1)
            rate = F.conv2d(given, each.weight, padding="same")
            z = normalised(each.norm, x.mean(1, True) + len(each.weight) * 0.4 * rate)
            x = ((z - 0.5) / (0.4 * 1.5)).sigmoid()
        return x

    def perimeter(v):
        return 3 * F.conv2d(1 - 2 * v, g / g.sum(), padding=2)

    u = normalised(network.first[1], network.first[0](f)).sigmoid()
    for cycle in network.cycles:
        x, saved = u, []
        for level in range(3):
            x = stage(cycle.down[level], F.max_pool2d(x, 2) if level else x, level)
            saved.append(x)
        for level in (1, 0):
            x = stage(cycle.up[1 - level], x.repeat_interleave(2, 2).repeat_interleave(2, 3), level)
            x = cycle.mixtures[1 - level, 0] * x + cycle.mixtures[1 - level, 1] * saved[level]
        z = x.mean(1, True) + 0.4 * F.conv2d(x, cycle.kernel, cycle.bias, padding=1)
        p = (-perimeter(z) / 1.5).sigmoid()
        u = (((z - p) / 0.4 - perimeter(p)) / 1.5).sigmoid()
    # The network holds G in float32.
    torch.testing.assert_close(network(f).softmax(1)[:, 1:], u, rtol=0, atol=1e-6)
    torch.testing.assert_close(network.evolution(f)[:, -1:], u, rtol=0, atol=1e-6)


@pytest.mark.parametrize("shape", [(32, 48), (16, 16, 32)])
def test_the_unet_is_monais(shape):
    nets = pytest.importorskip("monai.networks.nets")
    ours = shaken(UNet, dims=len(shape), widths=[2, 4, 8, 16, 32]).double()
    theirs = nets.BasicUNet(len(shape), 3, 2, (2, 4, 8, 16, 32, 2), "relu", "batch", False).double()
    rising = (part for pair in zip(ours.rise, ours.up, strict=True) for part in pair)
    weights = nn.Sequential(ours.down, *rising, ours.last).parameters()
    for their, our in zip(theirs.parameters(), weights, strict=True):
        their.data = our.data.contiguous()
    x = torch.rand(2, 3, *shape, dtype=torch.float64)
    torch.testing.assert_close(ours(x), theirs(x))


@pytest.mark.parametrize("kind", OWN + FOR_PHOTOS + RIVALS)
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (1, 19, 37, 53), (2, 1, 3, 20)])
def test_any_size_gives_logits_and_finite_gradients(kind, shape):
    network, x = shaken(kind, shape[1]), torch.randn(shape)
    logits = network(x)
    assert logits.shape == (shape[0], 2, *shape[2:])
    prior = sets.TotalVariation(5.0) & sets.Bounds(0.49, 0.51)
    DistanceLoss({1: prior})(logits.softmax(1)).backward()
    gradients = [weight.grad for weight in network.parameters() if weight.grad is not None]
    assert all(each.isfinite().all() for each in gradients)
    assert any(each.any() for each in gradients)


@pytest.mark.parametrize("kind", OWN + FOR_PHOTOS)
def test_it_predicts_one_scene_as_it_saw_it_in_training(kind):
    network, x = shaken(kind).double(), torch.rand(1, 3, 37, 53, dtype=torch.float64)
    seen = network(x)
    torch.testing.assert_close(network.eval()(x), seen)
    torch.testing.assert_close(network(torch.cat([x, 1 - x]))[:1], seen)


@pytest.mark.parametrize("shape", [(2, 5, 6, 7), (1, 3, 4, 5, 6)])
def test_image_norm_is_instance_normalisation(shape):
    norm, x = ImageNorm(shape[1], 2.0, -1.0), 3 + torch.randn(shape)
    torch.testing.assert_close(norm(channels_last(x)), normalised(norm, x), rtol=0, atol=1e-4)


@pytest.mark.parametrize("kind", FOR_PHOTOS)
def test_a_gpu_agrees_with_the_cpu(kind, gpu):
    network, x = shaken(kind).double(), torch.rand(2, 3, 20, 36, dtype=torch.float64)
    found = []
    for each, given in ((copy.deepcopy(network).to(gpu), x.to(gpu)), (network, x)):
        gradients = torch.autograd.grad(each(given).sin().mean(), list(each.parameters()))
        found.append([gradient.cpu() for gradient in gradients])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("kind", FOR_PHOTOS)
def test_a_step_on_a_gpu_never_waits(kind):
    with Simulated() as device:
        network, x = shaken(kind).to(DEVICE), torch.rand(2, 3, 8, 8).to(DEVICE)
        device.waits.clear()
        network(x).sum().backward()
    assert not device.waits


def test_the_running_statistics_follow_the_batches():
    norm, x = BatchNorm(2), 3 + 2 * torch.randn(4, 2, 5)
    for batch in (torch.randn(4, 2, 5), *[x] * 150):
        norm(batch)
    torch.testing.assert_close((norm.variance, norm.mean), torch.var_mean(x, (0, 2), correction=0))


@pytest.mark.parametrize("kind", OWN + FOR_PHOTOS)
def test_it_trains_under_autocast(kind):
    network, x = shaken(kind), torch.rand(2, 3, 32, 32)
    with torch.autocast("cpu", torch.bfloat16):
        network(x).float().square().mean().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(OWN[:2] + 2 * FOR_PHOTOS[:2])))
def test_no_seed_stalls_at_all_background(kind, seed):
    torch.manual_seed(seed)
    truth = F.interpolate(torch.randn(4, 1, 4, 4), (32, 32), mode="bilinear") > 0.6
    x, network = truth + 0.3 * torch.randn(4, 3, 32, 32), kind(3)
    optimizer = torch.optim.Adam(network.parameters(), 2e-3, fused=True)
    for _ in range(40):
        optimizer.zero_grad()
        F.cross_entropy(network(x), truth[:, 0].long()).backward()
        optimizer.step()
    found = network.eval()(x).diff(dim=1) > 0
    assert (found & truth).sum() / (found | truth).sum() > 0.7


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (Potts1, {"classes": 3}, "potts1 separates two classes, not 3"),
        (Potts2, {"classes": 4}, "potts2 separates two classes, not 4"),
        (Potts1, {"dims": 3}, "not volumes"),
        (Potts2, {"dims": 3}, "not volumes"),
        (Potts1, {"step": 0}, "step is 0"),
        (Potts1, {"widths": []}, "one number for each level"),
        (Potts2, {"widths": [8, 8]}, "one number for each level"),
        (Potts2, {"kernel_sizes": [3, 3, 4, 3, 3]}, "odd"),
        (UNet, {"widths": [8, 0]}, r"widths\[1\] is 0"),
        (UNetPlusPlus, {"widths": [8, 8]}, "give 5 numbers"),
    ],
)
def test_impossible_settings_are_refused(kind, settings, message):
    with pytest.raises(InputError, match=message):
        kind(3, **{"classes": 2} | settings)


@pytest.mark.parametrize("kind", RIVALS)
def test_a_rival_names_its_missing_extra(kind, monkeypatch):
    monkeypatch.setitem(sys.modules, "monai", None)
    with pytest.raises(InputError, match=r"pdseg\[baselines\]"):
        kind(3, 2)
