import pytest
import torch

from pdseg.core.networks import ResNet


def test_it_is_the_papers_recursion():
    torch.manual_seed(0)
    network, x = ResNet(2, 2, width=5, layers=3, ends="paper"), torch.randn(2, 2, 6, 7)
    state = x[:, [0, 1, 0, 1, 0]]
    for layer in network.layers:
        state = state - torch.conv2d(state, layer.weight, layer.bias, padding=1).relu()
    torch.testing.assert_close(network(x), state[:, :2])


@pytest.mark.parametrize("ends", ["learned", "paper"])
@pytest.mark.parametrize("layers", [1, 24, 100])
def test_the_first_output_is_of_order_one(ends, layers):
    torch.manual_seed(0)
    logits = ResNet(3, 2, layers=layers, ends=ends)(torch.randn(1, 3, 16, 16))
    assert 0.1 < logits.square().mean().sqrt() < 3
