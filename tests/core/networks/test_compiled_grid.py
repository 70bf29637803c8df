import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from pdseg.core.networks.compiled_grid import CompiledGrid
from pdseg.core.networks.grid import Grid
from tests.core.networks.reference import error

images = st.tuples(st.integers(1, 10), st.integers(1, 100))
volumes = st.tuples(st.integers(1, 6), st.integers(1, 9), st.integers(1, 9))


def results(grid, states, kernel, bias):
    source, velocity, position, active, gated = grid.zeros(5)
    for state, values in zip((source, velocity, position), states, strict=True):
        grid.view(state).copy_(values)
    grid.activate(source, kernel, bias, out=active)
    grid.gate(velocity, kernel, position, out=gated)
    grid.advance(active, kernel, velocity, position, out=position)
    sums = grid.correlate(position, gated, kernel)
    return [*map(grid.view, (active, gated, velocity, position)), sums]


def problem(batch, channels, size):
    torch.manual_seed(0)
    states = torch.randn(3, batch, channels, *size)
    states[2].relu_()
    return states, torch.randn(channels, channels, *[3] * len(size)), torch.randn(channels)


@given(st.integers(1, 3), st.integers(1, 13), images | volumes)
@example(1, 4, (4, 47))  # no padding but the one zero
@example(2, 4, (8, 48))
@example(1, 5, (5, 1500))  # several patches to a row
@example(1, 2, (5, 40, 50))
def test_it_matches_pytorch_in_float64(batch, channels, size):
    states, kernel, bias = problem(batch, channels, size)
    exact = states.double(), kernel.double(), bias.double()
    expected = results(Grid(exact[0][0], 3), *exact)
    assert error(results(CompiledGrid(states[0]), states, kernel, bias), expected) < 1e-5


@pytest.mark.parametrize("size", [(60, 70), (3, 40, 50)])
def test_threads_change_neither_the_result_nor_pytorchs_setting(size):
    states, kernel, bias = problem(1, 12, size)
    before, outcomes = torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            outcomes.append(results(CompiledGrid(states[0]), states, kernel, bias))
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert error(*outcomes) < 1e-8
