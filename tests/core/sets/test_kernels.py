"""Each compiled step against the torch code that it stands in for, and that runs on a GPU."""

import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression

from pdseg.core import sets
from pdseg.core.sets import admm, blocks, cosine, simplify, system
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.slab import Shrink, Slab, tracking
from pdseg.core.sets.terms import Clip
from tests.core.sets.cases import CASES, error

SEEDS = st.integers(0, 10**6)


def grid_of(shape):
    return Grid(shape, None, torch.float64, torch.device("cpu"), tuple(range(len(shape))))


def normal(*shape, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def without_kernels(monkeypatch):
    monkeypatch.setattr(blocks.CompiledBlock, "suits", lambda *_: False)
    monkeypatch.setattr(blocks, "tracking", lambda project: project)
    monkeypatch.setattr(system.System, "can_eliminate", lambda *_: False)
    monkeypatch.setattr(
        system, "dct", lambda *given, spoil, **how: cosine.dct_by_products(*given, **how)
    )


@pytest.mark.parametrize("name", ["slope", "isotropic", "total variation in 3-D", "nested sums"])
def test_the_compiled_iteration_follows_the_plain_one(name, monkeypatch):
    grid, y = grid_of(CASES[name].shape), normal(*CASES[name].shape)
    problem = admm.Problem.of(simplify.simplify(CASES[name].prior.terms(grid), grid), grid)

    def iterate():
        run = admm.Iteration(problem, y, None)
        for _ in range(4):
            run.step()
            run.step()
            for block in run.blocks:
                block.balance(block.look())
        return run.state()

    compiled = iterate()
    without_kernels(monkeypatch)
    torch.testing.assert_close(iterate(), compiled, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "name", ["monotone", "falling within bounds", "one run", "sum along one axis"]
)
def test_line_solvers_agree_with_the_general_iteration(name, monkeypatch):
    prior, y = CASES[name].prior, normal(*CASES[name].shape)
    by_lines = sets.Intersection(prior).project(y, tolerance=1e-5)
    without_kernels(monkeypatch)
    monkeypatch.setattr(simplify, "_by_lines", lambda condition, _: condition)
    general = sets.Intersection(prior).solve(y[None], tolerance=1e-5)
    assert general.iterations > 0
    assert error(general.points[0], by_lines, y) < 1e-4


@given(SEEDS, st.integers(0, 2), st.booleans())
def test_compiled_pooling_is_scipys(seed, axis, increasing):
    y = normal(4, 1 + seed % 9, 3, seed=seed).round(decimals=1)
    lines = np.apply_along_axis(
        lambda line: isotonic_regression(line, increasing=increasing).x, axis, y.numpy()
    )
    for upper in (0.5, torch.full(y.shape, 0.5)):
        x = (sets.Monotone(axis, increasing) & sets.Bounds(-0.3, upper)).project(y)
        torch.testing.assert_close(x, torch.from_numpy(lines).clamp(-0.3, 0.5))


@given(SEEDS, st.sampled_from([0, 1e-6, 0.5, 20, 1e4, math.inf]))
def test_compiled_soft_threshold(seed, radius):
    shrink = Shrink.on(grid_of((50,)), normal(50, seed=seed).clamp(min=0), radius)
    compiled = tracking(shrink)
    for y in normal(3, 50, seed=seed + 1) * torch.tensor([[1], [100], [0.01]]):
        torch.testing.assert_close(compiled(y), shrink(y))


@given(SEEDS, st.floats(0, 1), st.sampled_from([0, 1, math.inf]))
def test_compiled_slab(seed, place, width):
    weights, lower = normal(2, 50, seed=seed)
    clip = Clip(lower, lower + 1)
    least = float(weights @ lower + weights.clamp(max=0).sum() + place * weights.abs().sum())
    slab = Slab(grid_of((50,)), clip, weights, least, least + width)
    compiled = tracking(slab)
    for y in normal(3, 50, seed=seed + 1) * torch.tensor([[1], [100], [0.01]]):
        x = compiled(y)
        torch.testing.assert_close(x, slab(y))
        assert least - 1e-9 <= weights @ x <= least + width + 1e-9


@pytest.mark.parametrize("shape", [(1, 5), (7, 4), (3, 4, 5)])
@pytest.mark.parametrize("inverse", [False, True])
def test_the_cosine_transform_by_products_is_scipys(shape, inverse):
    x, axes = normal(*shape), range(len(shape))
    torch.testing.assert_close(
        cosine.dct_by_products(x, axes, inverse=inverse), cosine.dct(x, axes, inverse=inverse)
    )


def test_a_second_process_compiles_nothing():
    work = "(sets.TotalVariation(1) & sets.Monotone(0)).project(torch.eye(6))"
    eval(work)
    script = f"""import numba.core.event, torch; from pdseg import sets
with numba.core.event.install_recorder("numba:compile") as record: {work}
assert not record.buffer"""
    subprocess.run([sys.executable, "-c", script], check=True)
