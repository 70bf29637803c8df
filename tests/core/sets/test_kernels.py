"""Each compiled step against the torch code that it stands in for, and that runs on a GPU."""

import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft
from scipy.optimize import isotonic_regression

from pdseg.core import sets
from pdseg.core.sets import admm, blocks, cosine, simplify, slab
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.slab import Shrink, Slab
from pdseg.core.sets.terms import Clip, Term
from tests.accelerator import DEVICE, Simulated
from tests.core.sets.cases import CASES

SEEDS = st.integers(0, 10**6)
CPU = torch.device("cpu")


def grid_of(shape, device=CPU):
    return Grid(tuple(shape), None, torch.float64, device, tuple(range(len(shape))))


def normal(*shape, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("name", ["slope", "isotropic", "total variation in 3-D", "nested sums"])
def test_the_compiled_iteration_follows_the_plain_one(name, gpu, monkeypatch):
    monkeypatch.setattr(simplify, "_by_lines", lambda condition, _: condition)
    monkeypatch.setattr(slab, "_UNCHECKED", 12)

    def iterate(y):
        grid = grid_of(y.shape[1:], y.device)
        problem = admm.Problem.of(simplify.simplify(CASES[name].prior.terms(grid), grid), grid)
        run = admm.Iteration(problem, y, [None] * len(y))
        for _ in range(3):
            run.step()
            run.step()
            run.balance(run.look())
        state = run.state(1)
        return [each.cpu() for each in (state["x"], *state["s"])], state["penalty"]

    y = normal(2, *CASES[name].shape)
    torch.testing.assert_close(iterate(y.to(gpu)), iterate(y), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("shape", [(2500,), (50, 67), (5, 21, 23)])
def test_compiled_differences_across_blocks(shape):
    """The kernels take an array in blocks, which end anywhere in a line."""
    grid, x = grid_of(shape), normal(1, 2, *shape)
    term = Term((), Clip.on(grid, -0.5, 0.5), sets.Gradient())
    placed, results = blocks.Placed(term, [1.0], term.operator.gram(grid)), []
    for kind in (blocks.Block, blocks.CompiledBlock):
        block = kind(placed, grid, x, right := torch.zeros_like(x), torch.zeros(2, 4))
        block.start([2.0, 3.0])
        block.advance(1.5)
        block.pull()
        results.append((block.s, right))
    torch.testing.assert_close(*results)


@given(SEEDS, st.integers(0, 2), st.booleans())
def test_compiled_pooling_is_scipys(seed, axis, increasing):
    y = normal(4, 1 + seed % 9, 3, seed=seed).round(decimals=1)
    lines = np.apply_along_axis(
        lambda line: isotonic_regression(line, increasing=increasing).x, axis, y.numpy()
    )
    for upper in (0.5, torch.full(y.shape, 0.5)):
        x = (sets.Monotone(axis, increasing) & sets.Bounds(-0.3, upper)).project(y)
        torch.testing.assert_close(x, torch.from_numpy(lines).clamp(-0.3, 0.5))


def follows(make, batches):
    """Each compiled search, begun at the last one's end, finds what a new one in torch does."""
    compiled, found = make(CPU).tracking(), []
    for y in batches:
        with Simulated():
            found.append(make(DEVICE)(y.to(DEVICE)).cpu())
        torch.testing.assert_close(compiled(y), found[-1])
    return found


def scaled(seed):
    return normal(3, 2, 50, seed=seed + 1) * torch.tensor([1, 100, 0.01]).view(3, 1, 1)


@settings(max_examples=10)
@given(SEEDS, st.sampled_from([0, 1e-6, 0.5, 20, 1e4, math.inf]))
def test_compiled_soft_threshold(seed, radius):
    weights = normal(50, seed=seed).clamp(min=0)
    follows(lambda device: Shrink.on(grid_of((50,), device), weights, radius), scaled(seed))


@settings(max_examples=10)
@given(SEEDS, st.floats(0, 1), st.sampled_from([0, 1, math.inf]))
def test_compiled_slab(seed, place, width):
    weights, lower = normal(2, 50, seed=seed)
    least = float(weights @ lower + weights.clamp(max=0).sum() + place * weights.abs().sum())

    def make(device):
        grid = grid_of((50,), device)
        return Slab(
            grid, Clip.on(grid, lower, lower + 1), grid.tensor(weights), least, least + width
        )

    sums = torch.cat(follows(make, scaled(seed))) @ weights
    assert least - 1e-9 <= sums.min() and sums.max() <= least + width + 1e-9


@pytest.mark.parametrize("shape", [(1, 5), (70, 4), (3, 66, 5)])
def test_the_cosine_transform_is_scipys(shape, gpu):
    x, axes = normal(*shape), range(len(shape))
    for inverse, transform in ((False, fft.dctn), (True, fft.idctn)):
        expected = torch.from_numpy(transform(x.numpy(), norm="ortho"))
        for device in (CPU, gpu):
            torch.testing.assert_close(
                cosine.dct(x.to(device), axes, inverse=inverse).cpu(), expected
            )


def test_a_second_process_compiles_nothing():
    work = "(sets.TotalVariation(1) & sets.Monotone(0)).project(torch.eye(6))"
    eval(work)
    script = f"""import numba.core.event, torch; from pdseg import sets
with numba.core.event.install_recorder("numba:compile") as record: {work}
assert not record.buffer"""
    subprocess.run([sys.executable, "-c", script], check=True)
