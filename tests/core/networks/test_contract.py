"""What holds for every network."""

import copy
import subprocess
import sys
from functools import partial

import pytest
import torch

from pdseg.core import networks
from pdseg.core.errors import InputError
from pdseg.core.networks import Hyperbolic, PixelNet, ResNet
from pdseg.core.networks.dilated import Dilated
from pdseg.experiments.config.components import construct
from tests.accelerator import DEVICE, Simulated
from tests.core.networks.reference import error, gradients

NETWORKS = {
    "hyperbolic": partial(Hyperbolic, layers=2),
    "hyperbolic-rebuilding": partial(Hyperbolic, layers=2, rebuild=True),
    "hyperbolic-paper": partial(Hyperbolic, layers=2, width=4, ends="paper"),
    "hyperbolic-5": partial(Hyperbolic, layers=1, kernel_size=5),
    "resnet": partial(ResNet, layers=2),
    "resnet-paper": partial(ResNet, layers=2, width=4, ends="paper"),
    "dilated": partial(Dilated, dilations=(1, 4)),
    "pixel": PixelNet,
}


@pytest.fixture(params=NETWORKS)
def build(request):
    torch.manual_seed(0)
    return NETWORKS[request.param]


@pytest.mark.parametrize("size", [(1, 1), (37, 53), (1, 1, 1), (5, 6, 7)])
@pytest.mark.parametrize(("channels", "classes"), [(1, 7), (19, 2)])
def test_logits_have_the_size_of_the_input(build, size, channels, classes):
    network = build(channels, classes, dims=len(size))
    x = torch.randn(2, channels, *size)
    assert network(x).shape == (2, classes, *size)
    assert all(g.isfinite().all() for g in gradients(network, x, network.parameters()))


def test_halo_is_exactly_how_far_it_looks(build):
    network = build(3, 2).double()
    x = torch.randn(4, 3, 15, 15, dtype=torch.float64, requires_grad=True)
    network(x)[..., 7, 7].sum().backward()
    assert (x.grad.abs().sum((0, 1)).nonzero() - 7).abs().max() == network.halo


def test_a_seed_fixes_the_gradients(build):
    def run():
        torch.manual_seed(0)
        network = build(3, 2)
        return gradients(network, torch.randn(2, 3, 60, 70), network.parameters())

    assert all(map(torch.equal, run(), run()))


def test_samples_are_independent_even_of_a_nan(build):
    network, x = build(3, 2), torch.randn(3, 3, 72, 71)
    x[1] = torch.nan
    logits = network(x)
    assert logits[1].isnan().all()
    torch.testing.assert_close(logits[::2], torch.cat([network(x[:1]), network(x[2:])]))


def test_the_layout_in_memory_changes_nothing(build):
    network, x = build(3, 2), torch.randn(2, 3, 40, 60)
    expected = network(x)
    network.to(memory_format=torch.channels_last)
    torch.testing.assert_close(network(x.to(memory_format=torch.channels_last)), expected)


@pytest.mark.parametrize("size", [(9, 8), (64, 64)])
def test_it_trains_under_autocast(build, size):
    network, x = build(3, 2), torch.randn(1, 3, *size)
    expected = gradients(network, x, network.parameters())
    with torch.autocast("cpu", torch.bfloat16):
        assert error(gradients(network, x, network.parameters()), expected) < 0.2


@pytest.mark.parametrize("size", [(37, 53), (5, 6, 7)])
def test_a_gpu_agrees_with_the_cpu(build, size, gpu):
    network, x = build(3, 2, dims=len(size)).double(), torch.randn(2, 3, *size).double()
    moved = copy.deepcopy(network).to(gpu)
    found = [g.cpu() for g in gradients(moved, x.to(gpu), moved.parameters())]
    assert error(found, gradients(network, x, network.parameters())) < 1e-10


def test_a_step_never_waits_for_the_gpu(build):
    with Simulated() as device:
        network, x = build(3, 2).to(DEVICE), torch.randn(1, 3, 40, 40).to(DEVICE)
        device.waits.clear()
        gradients(network, x, network.parameters())
    assert not device.waits


def test_a_new_network_is_one_file(tmp_path, monkeypatch):
    (tmp_path / "linear.py").write_text(
        "from torch import nn\n"
        "class Linear(nn.Conv2d):\n"
        "    def __init__(self, in_channels: int, classes: int, size: int = 1) -> None:\n"
        "        super().__init__(in_channels, classes, size, padding='same')\n"
        "COMPONENT = Linear\n"
    )
    monkeypatch.setattr(networks, "__path__", [*networks.__path__, str(tmp_path)])
    network = construct("network", {"name": "linear", "size": 3}, in_channels=4, classes=2, dims=2)
    assert network.weight.shape == (2, 4, 3, 3)


@pytest.mark.parametrize("shape", [(1, 4, 8, 8), (3, 8, 8)])
def test_an_input_of_the_wrong_shape_is_refused(build, shape):
    with pytest.raises(InputError, match=r"give \(batch, 3\) followed by 2 spatial axes"):
        build(3, 2)(torch.zeros(shape))


@pytest.mark.parametrize(
    ("network", "setting", "message"),
    [
        (Hyperbolic, {"ends": "papr"}, "did you mean 'paper'"),
        (Hyperbolic, {"step": 0}, "step is 0"),
        (Hyperbolic, {"layers": 0}, "layers is 0"),
        (Hyperbolic, {"width": 2.5}, "width is 2.5"),
        (ResNet, {"kernel_size": 4}, "odd"),
        (ResNet, {"dims": 4}, "dims is 4"),
        (PixelNet, {"dropout": 1.0}, "dropout is 1.0"),
    ],
)
def test_impossible_settings_are_refused(network, setting, message):
    with pytest.raises(InputError, match=message):
        network(3, 2, **setting)


def test_importing_the_networks_loads_neither_numba_nor_scipy():
    code = "import sys, pdseg.core.networks; print({'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
