"""The iterative solver: its stopping rule, warm starts, shortcuts and reports."""

import math

import cvxpy as cp
import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from pdseg.core import sets
from tests.core.sets.cases import UNIT, error, nearest, rise_and_fall, rise_and_fall_rules

pytestmark = pytest.mark.filterwarnings("error::pdseg.core.sets.ConvergenceWarning")

SHAPE = (23, 37)


def picture(sharpness=1.0, seed=0, shape=SHAPE):
    """Noisy blobs: nearly flat at ½ for a low `sharpness`, nearly a mask for a high one."""
    random = np.random.default_rng(seed)
    blobs = gaussian_filter(random.normal(size=shape), 3)
    logits = 2.5 * blobs / blobs.std() + 0.5 * random.normal(size=shape)
    return torch.tensor(sharpness * logits).sigmoid().float()


def variation(y):
    return float(sum(y.diff(dim=axis).abs().sum() for axis in range(y.ndim)))


def steps(x, valid=None):
    """The differences along each axis between pixels with data."""
    valid = np.ones(SHAPE, bool) if valid is None else valid.numpy()
    index = np.arange(valid.size).reshape(SHAPE)
    pairs = ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]))
    return [x[index[a][valid[a] & valid[b]]] - x[index[b][valid[a] & valid[b]]] for a, b in pairs]


def rise_rules(x, axes, bound, valid=None):
    u = cp.Variable(x.size)
    ups, downs = steps(u, valid), steps(x - u, valid)
    rules = [rule for axis in axes for rule in (ups[axis] >= 0, downs[axis] <= 0)]
    return [*rules, cp.abs(u) <= bound, cp.abs(x - u) <= bound]


def mask(*pixels, shape=SHAPE):
    result = torch.zeros(shape, dtype=torch.bool)
    result[tuple(zip(*pixels, strict=True))] = True
    return result


@pytest.mark.parametrize("sharpness", [0.002, 1, 50])
@pytest.mark.parametrize("share", [0, 0.002, 0.1, 0.5, 0.99])
def test_the_stopping_rule_holds_from_flat_to_binary_and_for_any_radius(sharpness, share):
    y = picture(sharpness)
    scale = float(y.std())  # the exact solver gets a well-scaled copy
    scaled = (y.double() - 0.5) / scale
    radius, slope = share * variation(y), share * float(y.diff().abs().max())
    for prior, rules in (
        (sets.TotalVariation(radius), lambda x: [sum(map(cp.norm1, steps(x))) <= radius / scale]),
        (
            sets.Slope(0, -slope, slope) & sets.Slope(1, -slope, slope),
            lambda x: [cp.abs(each) <= slope / scale for each in steps(x)],
        ),
    ):
        best = nearest(scaled, rules) * scale + 0.5
        assert error(prior.project(y), best, y) <= 1e-2
        assert error(prior.project(y.double(), tolerance=1e-4), best, y) <= 1e-4


@pytest.mark.parametrize("sharpness", [0.002, 1, 50])
@pytest.mark.parametrize("axes", [[0], [0, 1]])
def test_minkowski_sums_in_a_box(sharpness, axes):
    y, inside = picture(sharpness), np.zeros(SHAPE)
    inside[2:20, 3:33] = 1
    best = nearest(y, lambda x: [*rise_rules(x, axes, 0.4), x >= 0, x <= inside.ravel()])
    prior = sets.Bounds(0, torch.tensor(inside)) & rise_and_fall(axes, *[(-0.4, 0.4)] * 2)
    assert error(prior.project(y), best, y) <= 1e-2
    assert error(prior.project(y, tolerance=1e-4), best, y) <= 1e-4


@pytest.mark.parametrize("shape", [(210, 5), (4, 230)])
def test_a_sum_of_monotone_parts_on_long_lines(shape):
    y, prior = picture(shape=shape), rise_and_fall([0, 1], *[(-0.4, 0.4)] * 2)
    best = nearest(y, lambda x: rise_and_fall_rules(x, [0, 1], *[(-0.4, 0.4)] * 2, shape))
    assert error(prior.project(y), best, y) <= 1e-2
    assert error(prior.project(y, tolerance=1e-4), best, y) <= 1e-4
    bump = torch.zeros(1, *shape)
    bump[0, 1:3, 1:3] = 0.3
    assert prior.solve(bump).iterations == 0


VALID = torch.rand(SHAPE, generator=torch.Generator().manual_seed(1)) > 0.1
VALID[5:12, 10:20] = False
SEEN = np.flatnonzero(VALID.numpy())


@pytest.mark.parametrize(
    ("prior", "rules"),
    [
        (
            sets.TotalVariation(30) & sets.Sum(0, 200),
            lambda x: [sum(map(cp.norm1, steps(x, VALID))) <= 30, cp.sum(x[SEEN]) <= 200],
        ),
        (sets.Monotone(1), lambda x: [steps(x, VALID)[1] >= 0]),
        (rise_and_fall([0], *[(-0.3, 0.3)] * 2), lambda x: rise_rules(x, [0], 0.3, VALID)),
        (rise_and_fall([0, 1], *[(-0.5, 0.5)] * 2), lambda x: rise_rules(x, [0, 1], 0.5, VALID)),
        (sets.Subspace(torch.ones(1, *SHAPE)), lambda x: [each == 0 for each in steps(x)]),
        (
            sets.L1Ball(10).of(lambda x: x.diff()),
            lambda x: [cp.norm1(steps(x)[1]) <= 10],
        ),
    ],
    ids=str,
)
def test_pixels_without_data_against_an_exact_solver(prior, rules):
    y = picture()
    x = prior.project(y.masked_fill(~VALID, math.nan), VALID)
    assert error(x[VALID], nearest(y, rules, VALID)[VALID], y[VALID]) <= 1e-2


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scale_and_spacing_do_not_matter(scale):
    y = picture()
    best = sets.TotalVariation(40).project(y, tolerance=1e-4)
    assert error(sets.TotalVariation(40 * scale).project(y * scale) / scale, best, y) <= 1e-2
    assert error(sets.TotalVariation(40 / scale, spacing=scale).project(y), best, y) <= 1e-2


@pytest.mark.parametrize("shape", [(1,), (7,), (1, 1), (1, 7), (7, 1), (2, 2), (1, 3, 4)])
def test_thin_arrays(shape):
    y = torch.arange(float(math.prod(shape))).view(shape)
    x = (sets.TotalVariation(0) & sets.Bounds(upper=100)).project(y)
    torch.testing.assert_close(x, y.mean().expand(shape), atol=0.03, rtol=0)


@pytest.mark.parametrize(
    "prior",
    [
        sets.TotalVariation(1e3) & UNIT & sets.Sum(0, 1e3),
        sets.OneRunPerLine(),
        rise_and_fall([0, 1]),
        rise_and_fall([0, 1], *[(-math.inf, math.inf)] * 2),
        sets.L1Ball(1) + sets.TotalVariation(1e3),
        sets.TotalVariation(1e3) & sets.Cardinality(500),
    ],
    ids=str,
)
def test_a_point_of_the_set_returns_at_once(prior):
    y = torch.zeros(1, *SHAPE)
    y[0, 5:15, 8:30] = 1
    solution = prior.solve(y)
    assert torch.equal(solution.points, y)
    assert (solution.iterations.item(), solution.converged.item()) == (0, True)


def test_one_run_holds_a_disc_but_not_a_ring():
    rows, columns = torch.meshgrid(*map(torch.arange, SHAPE), indexing="ij")
    radius = torch.hypot(rows - 11.0, columns - 18.0)
    disc, ring = (radius < 10).float(), ((radius < 10) & (radius > 6)).float()
    assert sets.OneRunPerLine().violation(disc) == 0
    assert sets.OneRunPerLine().violation(ring) > 0.3 * ring.norm()
    assert rise_and_fall([0, 1]).violation(disc) > 0.05 * disc.norm()


@pytest.mark.parametrize(
    "prior",
    [
        sets.Bounds(0, 1) & sets.Slope(-2, 0, math.inf),
        sets.Bounds(0).of(sets.Difference(0)) & sets.Box(1, 1, 9, 9),
        sets.Intersection(UNIT, sets.Intersection(sets.Sum(0, 99), sets.L1Ball(50))),
        UNIT
        & (
            (sets.Bounds(-1, 1) & sets.Monotone(1, increasing=False))
            + (sets.Monotone(-1) & sets.Bounds(-torch.ones(SHAPE), 1) & sets.Bounds(upper=5))
        ),
    ],
    ids=str,
)
def test_exact_shortcuts_are_found_however_the_set_is_spelt(prior):
    assert prior.solve(picture()[None]).iterations == 0


@pytest.mark.parametrize("prior", [sets.TotalVariation(40) & UNIT, rise_and_fall([0, 1])], ids=str)
def test_a_warm_start_saves_iterations_and_keeps_the_accuracy(prior):
    y = picture()[None]
    first = prior.solve(y)
    saved = first.warm_start[0]["s"][0].clone()
    moved = y + 0.01 * picture(seed=1)
    warm = prior.solve(moved, warm_start=first.warm_start)
    assert warm.iterations <= prior.solve(moved).iterations / 2
    assert torch.equal(first.warm_start[0]["s"][0], saved)
    for later in (moved, picture(50, seed=2)[None]):
        best = prior.solve(later, tolerance=1e-4).points
        assert error(prior.solve(later, warm_start=first.warm_start).points, best, later) <= 1e-2


def test_a_warm_start_that_the_input_has_left_behind_is_dropped():
    y, other = picture()[None], picture(seed=1)[None]
    prior = sets.TotalVariation(0.7 * variation(y[0]))
    stale = prior.solve(other).warm_start
    assert torch.equal(prior.solve(y, warm_start=stale).points, prior.solve(y).points)
    del stale[0]["distance"]  # as in checkpoints of format 1
    assert prior.solve(y, warm_start=stale).iterations > prior.solve(y).iterations


def test_each_array_of_a_batch_ends_as_it_would_alone():
    """One is in the set, one is warm, one needs float64, and one has another mask."""
    prior, zero = (
        sets.TotalVariation(0.002 * variation(picture())) & sets.Bounds(0),
        torch.zeros(SHAPE),
    )
    close = picture() * 0.01 + 5
    batch = torch.stack([picture(), zero, picture(50), close, picture(seed=2), picture(seed=3)])
    valid = torch.ones(batch.shape, dtype=torch.bool)
    valid[4] = VALID
    warm = [None] * 6
    warm[2] = prior.solve(batch[2:3] * 0.99).warm_start[0]
    whole = prior.solve(batch, valid, warm)
    assert whole.warm_start[3]["x"].dtype == torch.float64
    for index in range(6):
        alone = prior.solve(batch[index, None], valid[index, None], [warm[index]])
        assert alone.iterations == whole.iterations[index]
        torch.testing.assert_close(alone.points[0], whole.points[index], rtol=0, atol=1e-4)


def test_a_warm_start_of_another_shape_is_ignored():
    prior, y = sets.TotalVariation(40), picture()[None]
    other = prior.solve(picture(shape=(20, 30))[None]).warm_start
    assert torch.equal(prior.solve(y, warm_start=other).points, prior.solve(y).points)


def test_stopping_short_is_reported():
    solution = sets.TotalVariation(40).solve(picture()[None], max_iterations=4)
    assert (solution.iterations.item(), solution.converged.item()) == (4, False)
    assert solution.residual > 1e-2


CORNERS = sets.Points(mask((3, 3)), mask((3, 30)))


@pytest.mark.parametrize(
    ("prior", "named"),
    [
        (sets.Bounds(0, 1) & sets.Bounds(2, 3), ["Bounds(0, 1)", "Bounds(2, 3)"]),
        (sets.Sum(900, 950) & UNIT, ["Sum(900, 950)", "Bounds(0, 1)"]),
        (sets.Sum(0, 1) & sets.Sum(2, 3), ["Sum(0, 1)", "Sum(2, 3)"]),
        (sets.Area(50, 60) & sets.Cardinality(40), ["Area", "Cardinality"]),
        (sets.Area(10, 20) & sets.Sum(0, 9.5) & UNIT, ["Area", "Sum"]),
        (sets.Monotone(1) & CORNERS, ["Monotone", "Points"]),
        (sets.OneRunPerLine() & sets.Points(mask((3, 3), (3, 9)), mask((3, 6))), ["OneRun"]),
        (sets.TotalVariation(1) & CORNERS, ["TotalVariation", "Points"]),
        (sets.Slope(1, -0.035, 0.035) & CORNERS, ["Slope", "Points"]),
        (sets.Slope(0, 0.05, 1) & UNIT, ["Slope", "Bounds"]),
        (sets.L2Ball(1) & sets.Sum(30, 40), ["L2Ball", "Sum"]),
        ((sets.Bounds(0, 0.2) + sets.L2Ball(1)) & sets.Bounds(0.3, 1), ["L2Ball", "Bounds(0.3"]),
        (sets.TotalVariation(1) & CORNERS & sets.Cardinality(99), ["TotalVariation", "Points"]),
    ],
    ids=str,
)
def test_an_empty_intersection_names_the_sets_in_conflict(prior, named):
    with pytest.raises(sets.EmptySetError, match="is empty") as caught:
        (prior & sets.L2Ball(1e4)).project(picture())
    assert all(name in str(caught.value) for name in named)
    assert "L2Ball(10000)" not in str(caught.value)


@pytest.mark.parametrize(
    "prior",
    [sets.Area(100, 400) & sets.TotalVariation(3), sets.Annulus(20, 30) & sets.L2Ball(19.5)],
    ids=str,
)
def test_an_empty_set_that_is_not_convex_gives_a_warning(prior):
    with pytest.warns(sets.ConvergenceWarning, match="may be empty"):
        prior.project(picture())


def test_a_barely_feasible_set_is_not_called_empty():
    x = (sets.Slope(1, -0.0375, 0.0375) & CORNERS).project(picture())
    assert (x[3, 3], x[3, 30]) == (1, 0)
    assert x.diff().abs().max() < 0.045


class Simplex(sets.SimpleSet):
    """A set of the user's own, by the textbook's sorting method."""

    def nearest(self, y):
        means = (y.flatten().sort(descending=True).values.cumsum(0) - 100) / (
            1 + torch.arange(y.numel())
        )
        return (y - means.max()).clamp(min=0)


@pytest.mark.parametrize("valid", [None, VALID], ids=["whole", "nodata"])
def test_a_users_set_needs_only_its_projection(valid):
    y, seen = picture(), np.s_[:] if valid is None else valid
    best = (sets.Sum(100, 100) & sets.Bounds(0) & sets.TotalVariation(30)).project(
        y, valid, tolerance=1e-4
    )
    x = (Simplex() & sets.TotalVariation(30)).project(y, valid)
    assert error(x[seen], best[seen], y[seen]) <= 1e-2


def test_works_under_autocast_and_inference_mode():
    prior, y = sets.L1Ball(10).of(lambda x: x @ torch.eye(37).roll(1, 0) - x), picture()
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        x = prior.project(y)
    assert torch.equal(x, prior.project(y))
