from functools import partial

import pytest
import torch

from pdseg.core import memory
from pdseg.core.networks import Hyperbolic
from pdseg.core.networks.hyperbolic.grid import Grid
from tests.accelerator import DEVICE, Simulated
from tests.core.networks.reference import error, gradients, plain_logits


def build(*arguments, **settings):
    torch.manual_seed(0)
    network = Hyperbolic(*arguments, **settings)
    for bias in network.biases:
        torch.nn.init.normal_(bias, std=0.1)
    return network


def saved_bytes(network, x):
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.nbytes), lambda _: None):
        network(x)
    return sum(sizes)


@pytest.mark.parametrize("rebuild", [False, True])
@pytest.mark.parametrize("ends", ["learned", "paper"])
@pytest.mark.parametrize(("size", "kernel_size"), [((7, 9), 3), ((7, 9), 5), ((4, 5, 3), 3)])
def test_float64_matches_the_recursion_as_written(rebuild, ends, size, kernel_size):
    network = build(3, 2, len(size), 5, 4, 0.3, kernel_size, ends, rebuild).double()
    x = torch.randn(2, 3, *size, dtype=torch.float64, requires_grad=True)
    inputs = [x, *network.parameters()]
    assert error([network(x)], [plain_logits(network, x)]) < 1e-12
    expected = gradients(partial(plain_logits, network), x, inputs)
    assert error(gradients(network, x, inputs), expected) < 1e-12


@pytest.mark.parametrize("rebuild", [False, True])
@pytest.mark.parametrize("size", [(16, 17), (37, 53), (6, 15, 17)])
def test_float32_gradients_match_autograd_at_the_papers_depth(rebuild, size):
    network = build(2, 2, len(size), width=12, layers=24, ends="paper", rebuild=rebuild)
    x = torch.randn(1, 2, *size)
    expected = gradients(partial(plain_logits, network), x, network.parameters())
    assert error(gradients(network, x, network.parameters()), expected) < 1e-4


def test_rebuilding_keeps_the_same_memory_at_any_depth():
    x = torch.randn(1, 3, 256, 256)
    few, many = (saved_bytes(build(3, 2, width=4, layers=n, rebuild=True), x) for n in (6, 48))
    assert many < 1.2 * few
    assert saved_bytes(build(3, 2, width=4, layers=6, rebuild=False), x) > 3 * few


@pytest.mark.parametrize(("total", "rebuild"), [(10**9, False), (10**6, True)])
def test_it_rebuilds_when_the_states_would_not_fit(monkeypatch, total, rebuild):
    monkeypatch.setattr(memory, "total_memory", lambda device: total)
    x = torch.randn(1, 3, 40, 40)
    assert saved_bytes(build(3, 2), x) == saved_bytes(build(3, 2, rebuild=rebuild), x)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("size", [(8, 8), (40, 40)])
def test_prediction_allocates_no_more_for_a_deeper_network(monkeypatch, mode, size):
    network, x = build(3, 2, layers=12, rebuild=False), torch.randn(1, 3, *size)
    expected = network(x)
    kind, counts = type(network._grid(network.ends.state(x))), []
    states = kind.states
    monkeypatch.setattr(kind, "states", lambda grid, n: counts.append(n) or states(grid, n))
    with mode():
        assert torch.equal(network(x), expected)
    assert sum(counts) == 3


@pytest.mark.parametrize("rebuild", [False, True])
def test_graphs_can_be_kept_and_interleaved(rebuild):
    network, x = build(3, 2, layers=2, rebuild=rebuild), torch.randn(1, 3, 40, 40)
    loss, parameters = network(x).square().sum(), list(network.parameters())
    first = torch.autograd.grad(loss, parameters, retain_graph=True)
    network(-x).sum().backward()
    assert all(map(torch.equal, first, torch.autograd.grad(loss, parameters)))


@pytest.mark.parametrize(
    ("shape", "compiled"),
    [
        ((1, 9, 240, 320), True),
        ((4, 48, 176, 240), True),
        ((1, 12, 76, 100, 120), True),
        ((1, 16, 8, 8), False),  # too small to load numba for
        ((1, 16, 1, 2048), False),  # three rows in four would be padding
        ((1, 256, 16, 16), False),  # the kernels outweigh the state
    ],
)
def test_the_compiled_loops_serve_where_they_pay(shape, compiled):
    grid = build(3, 2)._grid(torch.zeros(()).expand(shape))
    assert (type(grid) is not Grid) == compiled


def test_a_gpu_gets_fewer_operations_than_from_autograd():
    def operations(forward, layers):
        with Simulated() as device:
            network, x = build(3, 2, layers=layers).to(DEVICE), torch.randn(1, 3, 8, 8).to(DEVICE)
            before = device.operations
            gradients(partial(forward, network), x, network.parameters())
        return device.operations - before

    ours, plain = (
        operations(forward, 6) - operations(forward, 2)
        for forward in (Hyperbolic.forward, plain_logits)
    )
    assert ours < plain
