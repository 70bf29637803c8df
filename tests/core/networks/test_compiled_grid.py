import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from pdseg.core.networks.hyperbolic import simd  # noqa: F401 (for the child process)
from pdseg.core.networks.hyperbolic.compiled_grid import CompiledGrid
from pdseg.core.networks.hyperbolic.grid import Grid
from tests.core.networks.reference import error

images = st.tuples(st.integers(1, 10), st.integers(1, 100))
volumes = st.tuples(st.integers(1, 6), st.integers(1, 9), st.integers(1, 9))


def results(grid, states, kernel, bias):
    source, velocity, position, active, gated = grid.states(5)
    for state, values in zip((source, velocity, position), states, strict=True):
        grid.write(values, out=state)
    (kernel,) = grid.kernels(kernel[None])
    grid.activate(source, kernel, bias, out=active)
    outer = grid.gate(velocity, kernel, position, out=gated)
    grid.advance(active, kernel, velocity, position, out=position)
    inner = grid.pull(gated, kernel, velocity, position, source)
    return [*map(grid.read, (active, gated, velocity, position)), outer, inner, grid.totals(active)]


def problem(batch, channels, size):
    torch.manual_seed(0)
    states = torch.randn(3, batch, channels, *size)
    states[2].relu_()
    return states, torch.randn(channels, channels, *[3] * len(size)), torch.randn(channels)


@given(st.integers(1, 3), st.integers(1, 20), images | volumes)
@example(1, 4, (4, 47))  # no padding but the one zero
@example(2, 4, (8, 48))
@example(1, 5, (5, 1500))  # patches that start within a row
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


@pytest.mark.parametrize("size", [(3, 5), (4, 5), (7, 47), (3, 2, 2), (4, 3, 5)])
def test_a_nan_stays_in_its_image(size):
    states, kernel, bias = problem(3, 2, size)
    states[:, 1] = torch.nan
    for state in results(CompiledGrid(states[0]), states, kernel, bias)[:4]:
        assert state[1].isnan().all()
        assert state[::2].isfinite().all()


def test_the_loops_for_narrower_vectors_agree_too(tmp_path):
    """Those are what a processor without AVX-512 runs."""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    code = (
        f"from {__name__} import *; assert simd.LANES == 8;"
        "test_it_matches_pytorch_in_float64.hypothesis.inner_test(2, 7, (5, 9, 11))"
    )
    root = Path(__file__).parents[3]
    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, cwd=root, check=True)
