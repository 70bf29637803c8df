import pytest
import torch

from pdseg.core.errors import InputError
from pdseg.core.networks import Hyperbolic, ResNet, SpectralSlice


@pytest.mark.parametrize("kind", [Hyperbolic, ResNet])
@pytest.mark.parametrize(("bands", "band"), [(76, 32), (7, 2), (1, 0)])
def test_it_equals_a_slice_of_the_whole_cube(kind, bands, band):
    torch.manual_seed(0)
    network = kind(2, 3, dims=3, width=4, layers=2).double()
    cube = torch.randn(2, 2, bands, 4, 5, dtype=torch.float64)
    expected, seen = network(cube)[:, :, band], []
    network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].shape[2]))
    torch.testing.assert_close(SpectralSlice(network, dates=2)(cube.flatten(1, 2)), expected)
    assert seen[0] <= 2 * network.halo + 1


def test_a_network_without_a_halo_sees_every_band():
    x = torch.randn(1, 20, 3, 3)
    found = SpectralSlice(torch.nn.Softmax(dim=2), dates=2, position=0.5)(x)
    torch.testing.assert_close(found, x.view(1, 2, 10, 3, 3).softmax(2)[:, :, 5])


def test_channels_must_divide_among_the_dates():
    with pytest.raises(InputError, match="2 dates × bands"):
        SpectralSlice(ResNet(2, 2, dims=3), dates=2)(torch.zeros(1, 7, 4, 4))
