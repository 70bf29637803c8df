import pytest
import torch

from pdseg.core.errors import InputError
from pdseg.core.networks.dilated import Dilated


@pytest.mark.parametrize("size", [(1, 1), (37, 53), (5, 6, 7)])
def test_logits_have_the_size_of_the_input(size):
    assert Dilated(3, 5, dims=len(size))(torch.zeros(2, 3, *size)).shape == (2, 5, *size)


def test_halo_is_exactly_how_far_it_looks():
    torch.manual_seed(0)
    network, x = Dilated(3, 2), torch.randn(4, 3, 21, 21, requires_grad=True)
    network(x)[..., 10, 10].sum().backward()
    assert (x.grad.abs().sum((0, 1)).nonzero() - 10).abs().max() == network.halo == 7


@pytest.mark.parametrize("dilations", [[], [1, 0]])
def test_bad_dilations(dilations):
    with pytest.raises(InputError, match="dilations"):
        Dilated(3, 2, dilations=dilations)
