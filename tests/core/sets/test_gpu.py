"""Projections off the CPU: the same results, in batches, with a host that seldom waits."""

import pytest
import torch

from pdseg.core import sets
from pdseg.core.sets.admm import Iteration
from pdseg.core.training.distance import DistanceLoss
from tests.accelerator import DEVICE, Simulated
from tests.core.sets.cases import CASES, UNIT, error, rise_and_fall
from tests.core.sets.test_contract import cases, inputs
from tests.core.sets.test_solver import CORNERS, picture

pytestmark = pytest.mark.filterwarnings("error::pdseg.core.sets.ConvergenceWarning")

SMOOTH = sets.TotalVariation(5) & sets.Sum(5, 9) & UNIT


def holed(batch):
    valid = torch.ones(batch.shape, dtype=torch.bool)
    valid[..., 2, 4] = valid[..., 0, 1] = False
    return valid


def cost(call):
    """The synchronisations and the kernels of a call on the simulated GPU."""
    with Simulated() as device:
        call()
    return device.waits.total(), device.operations


@cases()
def test_agrees_with_the_cpu(case, gpu):
    (y,) = inputs(case)
    x, expected = case.prior.project(y.to(gpu)), case.prior.project(y)
    assert x.device == gpu
    if case.rules or case.prior.exact:
        assert error(x.cpu(), expected, y) <= (1e-5 if case.prior.exact else 1e-2)
    else:
        assert case.holds(x.cpu().numpy())
        assert (x.cpu() - y).norm() <= 1.05 * (expected - y).norm()


@pytest.mark.parametrize("name", ["area", "area of each row", "histogram", "sum in a box", "slope"])
def test_batches_ties_and_nodata(name, gpu):
    prior, y = CASES[name].prior, inputs(CASES[name], 3).round(decimals=1)
    valid = holed(y)
    valid[2] = True
    ours, expected = prior.solve(y.to(gpu), valid.to(gpu)), prior.solve(y, valid)
    torch.testing.assert_close(ours.points.cpu(), expected.points)
    assert torch.equal(ours.iterations, expected.iterations)


@cases()
def test_a_step_of_the_solver_never_waits(case):
    """Each set is tried beside a slope, so that it iterates. An SVD's own wait is not pdseg's."""
    y = inputs(case, 2)
    with Simulated() as device:
        prior = case.prior & sets.Slope(0, -0.1, 0.1)
        y, valid = y.to(DEVICE), holed(y)[0].to(DEVICE)
        run = Iteration(prior._plan(y, valid)._problem, y, [None, None])
        run.step()
        device.waits.clear()
        run.balance(run.look())
        run.step()
        waits = {place: n for place, n in device.waits.items() if "matrices" not in place}
    assert list(waits.values()) == [1], waits


def test_waits_grow_far_slower_than_iterations():
    prior, y = sets.Slope(0, -1e-3, 1e-3) & sets.Slope(1, -1e-3, 1e-3), picture().double()[None]

    def waits(count):
        def run():
            solution = prior.solve(y.to(DEVICE), tolerance=1e-14, max_iterations=count)
            assert solution.iterations == count

        return cost(run)[0]

    waits(1)  # plans
    assert waits(160) - waits(80) <= 12


@pytest.mark.parametrize("prior", [sets.Area(5, 9), sets.Sum(5, 9) & UNIT, SMOOTH], ids=str)
def test_the_loss_solves_a_batch_together(prior):
    y = inputs(CASES["sum"]).clamp(0, 1)[None]

    def loss(size):
        return lambda: DistanceLoss({0: prior})(y.repeat(size, 1, 1, 1).to(DEVICE))

    cost(loss(1))  # plans
    (waits, kernels), (more_waits, more_kernels) = cost(loss(2)), cost(loss(16))
    assert more_waits == waits
    assert more_kernels <= kernels + (0 if prior.exact else 3 * 14)  # each one's warm start


def test_the_loss_and_its_gradient_follow_warm_starts(gpu):
    start, results = inputs(CASES["sum"], 2).clamp(0, 1)[:, None], []
    for device in ("cpu", gpu):
        criterion = DistanceLoss({0: SMOOTH})
        for scale in (1, 0.99):
            y = (start * scale).to(device).requires_grad_()
            (loss := criterion(y, ids=[0, 1])).backward()
        assert loss.device == y.device
        results.append((loss.cpu(), y.grad.cpu()))
    torch.testing.assert_close(*results, rtol=1e-2, atol=2e-3)


@pytest.mark.parametrize("prior", [sets.Slope(1, -0.01, 0.01), rise_and_fall([1], *[(0, 0.2)] * 2)])
def test_an_empty_set_is_named(prior, gpu):
    with pytest.raises(sets.EmptySetError, match="Points"):
        (prior & CORNERS).project(picture().to(gpu))
