import copy
from functools import partial

import pytest
import torch

from pdseg.core.training.optimizers import DECAYS, Adam, Momentum


@pytest.mark.parametrize(
    ("ours", "torchs"),
    [
        (Adam, torch.optim.Adam),
        (Momentum, torch.optim.SGD),
        (partial(Momentum, momentum=0.9), partial(torch.optim.SGD, momentum=0.9)),
    ],
)
@pytest.mark.parametrize("handed_over", [0, 3])
def test_it_goes_on_as_torchs_would_from_torchs_state(ours, torchs, handed_over):
    torch.manual_seed(0)
    network, x = torch.nn.Linear(3, 2), torch.randn(5, 3)
    network.unused = torch.nn.Parameter(torch.ones(1))
    reference = torchs(network.parameters(), 0.1)

    def train(network, steps, update):
        for _ in range(steps):
            network.zero_grad()
            network(x).square().mean().backward()
            update()

    train(network, handed_over, reference.step)
    twin = copy.deepcopy(network)
    optimizer = ours(twin.parameters(), 0.1)
    optimizer.load_state_dict(reference.state_dict())
    train(network, 4, reference.step)
    train(twin, 4, partial(optimizer.step, 0.1))
    torch.testing.assert_close(twin.state_dict(), network.state_dict())


@pytest.mark.parametrize("decay", DECAYS)
def test_learning_rates_start_whole_and_never_rise(decay):
    rates = [Momentum([], 2.0, decay=decay).rate(step, 40) for step in range(40)]
    assert rates[0] == 2
    assert rates[-1] > 0
    assert rates == sorted(rates, reverse=True)


def test_the_rate_drops_tenfold():
    rates = [Adam([], 1.0, drops=(0.25, 0.75)).rate(step, 4) for step in range(4)]
    assert rates == pytest.approx([1, 0.1, 0.1, 0.01])
