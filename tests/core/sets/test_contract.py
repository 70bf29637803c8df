"""What every set must do."""

import copy
import math
import pickle
from dataclasses import fields, is_dataclass

import pytest
import torch

from pdseg.core import sets
from pdseg.core.sets.operators import Identity
from pdseg.experiments.config.constraints import kinds
from tests.core.sets.cases import CASES, error, nearest

pytestmark = [
    pytest.mark.filterwarnings("error::pdseg.core.sets.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore:Solution may be inaccurate"),
]


def cases(wanted=lambda case: True):
    chosen = {name: case for name, case in CASES.items() if wanted(case)}
    return pytest.mark.parametrize("case", chosen.values(), ids=chosen.keys())


def inputs(case, count=1, seed=0, dtype=torch.float32):
    generator = torch.Generator().manual_seed(seed)
    return (torch.rand(count, *case.shape, generator=generator) * 1.6 - 0.3).to(dtype)


def classes_in(thing):
    yield type(thing)
    inside = [getattr(thing, field.name) for field in fields(thing)] if is_dataclass(thing) else []
    for each in getattr(thing, "parts", inside):
        yield from classes_in(each)


def test_every_set_and_operator_has_a_case():
    covered = {kind for case in CASES.values() for kind in classes_in(case.prior)}
    known = {*kinds().values(), *kinds(sets.Operator).values()} - {Identity}
    assert {kind for kind in known if kind.__module__.startswith("pdseg")} <= covered


@cases()
def test_convexity_is_declared(case):
    assert case.prior.convex == (case.rules is not None)


@cases(lambda case: case.rules)
def test_agrees_with_an_exact_solver(case):
    (y,) = inputs(case)
    best = nearest(y, case.rules)
    assert error(case.prior.project(y), best, y) <= 1e-2
    assert error(case.prior.project(y, tolerance=1e-4), best, y) <= 1e-4
    assert case.prior.violation(y) == pytest.approx(float((y - best).norm()), rel=1e-2)


@cases(lambda case: case.holds)
def test_output_lies_in_a_non_convex_set(case):
    for y in inputs(case, 3):
        assert case.holds(case.prior.project(y).numpy())


@cases()
def test_projecting_again_changes_little(case):
    (y,) = inputs(case)
    x = case.prior.project(y)
    assert (case.prior.project(x) - x).norm() <= (1e-5 if case.prior.exact else 1e-2) * (
        y - x
    ).norm()


@cases()
def test_no_other_point_of_the_set_is_closer(case):
    batch = inputs(case, 4)
    points = case.prior.solve(batch).points
    distances = torch.cdist(batch.flatten(1), points.flatten(1))
    assert (distances.diagonal() <= 1.01 * distances.amin(1)).all()


@cases(lambda case: case.rules)
def test_convex_geometry(case):
    """Obtuse angles, no expansion, and y − P(y) as the gradient of half the squared distance."""
    y, other, direction = inputs(case, 3, dtype=torch.float64)
    batch = torch.stack([y, other, y + 1e-2 * direction, y - 1e-2 * direction])
    x, z, ahead, behind = case.prior.solve(batch, tolerance=1e-6).points
    assert ((y - x) * (z - x)).sum() <= 1e-4
    assert (x - z).norm() <= (y - other).norm() + 1e-4
    change = ((batch[2] - ahead).square().sum() - (batch[3] - behind).square().sum()) / 2
    slope = float(((y - x) * direction).sum())
    assert float(change) / 2e-2 == pytest.approx(slope, rel=1e-2, abs=1e-2)


@cases()
def test_keeps_the_input_its_shape_and_its_precision(case):
    for dtype in (torch.bfloat16, torch.float32, torch.float64):
        y = inputs(case, dtype=dtype)[0].mT.contiguous().mT.requires_grad_()
        before = y.detach().clone()
        x = case.prior.project(y)
        assert (x.shape, x.dtype, x.device, x.requires_grad) == (y.shape, dtype, y.device, False)
        x.zero_()
        assert torch.equal(y, before)


@cases()
def test_items_of_a_batch_are_independent(case):
    batch = inputs(case, 2)
    solution = case.prior.solve(batch)
    assert solution.converged.all()
    alone = copy.deepcopy(case.prior).project(batch[1])
    assert error(solution.points[1], alone, batch[1]) <= (1e-6 if case.prior.exact else 1e-3)
    assert not case.prior.exact or not solution.iterations.any()


@cases()
def test_pixels_without_data_count_in_nothing(case):
    (y,) = inputs(case)
    valid = torch.ones(case.shape, dtype=torch.bool)
    valid[..., 2, 4] = valid[..., 0, 1] = False
    x = case.prior.project(y.masked_fill(~valid, math.nan), valid)
    other = case.prior.project(y.masked_fill(~valid, -9999), valid)
    assert x[~valid].isnan().all()
    assert (other[~valid] == -9999).all()
    assert torch.equal(x[valid], other[valid])


@cases()
def test_survives_pickling_after_use(case):
    (y,) = inputs(case)
    x = case.prior.project(y)
    assert torch.equal(pickle.loads(pickle.dumps(case.prior)).project(y), x)
