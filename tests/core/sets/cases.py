"""One small case of every set and operator, each with its definition written out independently."""

from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pywt
import torch
from scipy import fft

from pdseg.core import sets

FLAT, DEEP = (6, 9), (3, 4, 5)
_random = np.random.default_rng(0)
LOW = _random.uniform(-0.5, 0.4, FLAT)
WEIGHTS = _random.uniform(0.1, 2, FLAT)
IMAGE = _random.normal(size=(2, *FLAT))
BASIS = _random.normal(size=(4, *FLAT))
MATRIX = _random.normal(size=(20, 54))
ONES, ZEROS = np.zeros((2, *FLAT), bool)
ONES[2, 3] = ONES[3, 6] = ZEROS[0, 0] = ZEROS[5, 4] = True
UNIT = sets.Bounds(0, 1)


@dataclass
class Case:
    """A convex case has `rules`, from a flat cvxpy variable to constraints. Others have `holds`."""

    prior: sets.ConstraintSet
    rules: Callable | None = None
    holds: Callable | None = None
    shape: tuple = FLAT


def matrix(function, shape=FLAT):
    """A linear NumPy function as a matrix."""
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    return np.array([function(unit).ravel() for unit in units]).T


def differences(axis, shape=FLAT):
    """Forward differences, each line ending in a 0."""
    return matrix(lambda x: np.diff(x, axis=axis, append=x.take([-1], axis)), shape)


def inner(axis, shape=FLAT):
    return matrix(lambda x: np.diff(x, axis=axis), shape)


def variation(x, shape=FLAT):
    return sum(cp.norm1(inner(axis, shape) @ x) for axis in range(len(shape)))


def image(x):
    return cp.reshape(x, FLAT, order="C")


def unit(x):
    return [x >= 0, x <= 1]


def boxed(x, window=np.s_[1:5, 2:8], shape=FLAT):
    upper = np.zeros(shape)
    upper[window] = 1
    return [x >= 0, x <= upper.ravel()]


def rise_and_fall(axes, up=(-1, 1), down=(-1, 1)):
    """The sum of a rising and a falling component."""
    rising = sets.Intersection(*(sets.Monotone(axis) for axis in axes), sets.Bounds(*up))
    falling = sets.Intersection(*(sets.Monotone(axis, False) for axis in axes), sets.Bounds(*down))
    return rising + falling


def rise_and_fall_rules(x, axes, up=(-1, 1), down=(-1, 1), shape=FLAT):
    u = cp.Variable(x.size)
    slopes = [inner(axis, shape) for axis in axes]
    rules = [rule for d in slopes for rule in (d @ u >= 0, d @ (x - u) <= 0)]
    return [*rules, u >= up[0], u <= up[1], x - u >= down[0], x - u <= down[1]]


def nested_rules(x):
    u, v, w = (cp.Variable(x.size) for _ in range(3))
    return [
        *(variation(u) <= 1, cp.norm1(v) <= 1, u + v >= 0.2, cp.norm2(x - u - v) <= 0.5),
        *(inner(0) @ w >= 0, cp.abs(x - w) <= 0.15),
    ]


def edge_rules(x):
    squares = [(np.diff(IMAGE, axis=axis + 1) ** 2).sum(0).ravel() for axis in (0, 1)]
    mean = np.concatenate(squares).mean()
    weights = [np.maximum(np.exp(-each / (2 * mean)), 0.01) for each in squares]
    return [sum(weights[axis] @ cp.abs(inner(axis) @ x) for axis in (0, 1)) <= 3]


def wavelet(x):
    padded = np.pad(x, [(0, 2), (0, 3)])
    return pywt.coeffs_to_array(pywt.wavedec2(padded, "haar", "periodization", 2))[0]


def moduli(x):
    transform = matrix(lambda x: np.fft.fft2(x, norm="ortho"))
    return cp.norm(cp.vstack([transform.real @ x, transform.imag @ x]), 2, axis=0)


def lengths(x):
    return cp.norm(cp.vstack([differences(0) @ x / 2, differences(1) @ x / 0.5]), 2, axis=0)


def tight_rules(x):
    x = image(x)
    strips = (x[1:2, 2:8], x[4:5, 2:8], x[1:5, 2:4], x[1:5, 6:8])
    return [cp.mean(strip) >= 0.7 for strip in strips]


def second_difference(x):
    return x[:, 2:] - 2 * x[:, 1:-1] + x[:, :-2]


def nonzero(x, axis=None):
    return (np.abs(x) > 2e-3).sum(axis).max()


def has_area(x, lower, upper, axis=None):
    return (x == 1).sum(axis).min() >= lower and (x != 0).sum(axis).max() <= upper


ROWS = np.indices(FLAT)[0].ravel()
T = torch.tensor

CASES = {
    "bounds": Case(sets.Bounds(T(LOW), 0.6), lambda x: [x >= LOW.ravel(), x <= 0.6]),
    "points": Case(
        sets.Points(T(ONES), T(ZEROS)), lambda x: [x[ONES.ravel()] == 1, x[ZEROS.ravel()] == 0]
    ),
    "points above half": Case(
        sets.Points(T(ONES), certainty=0.5),
        lambda x: [x[ONES.ravel()] >= 0.5, x[ONES.ravel()] <= 1],
    ),
    "box": Case(sets.Box(2, 1, 8, 5), boxed),
    "box in 3-D": Case(
        sets.Box(1, 0, 4, 3, 1, 3), lambda x: boxed(x, np.s_[1:3, :3, 1:4], DEEP), shape=DEEP
    ),
    "sum": Case(sets.Sum(5, 9), lambda x: [cp.sum(x) >= 5, cp.sum(x) <= 9]),
    "sum in a box": Case(
        sets.Sum(20, 30) & sets.Box(2, 1, 8, 5), lambda x: [*boxed(x), cp.sum(x) >= 20]
    ),
    "sum of each row": Case(
        (sets.Sum(1, 2) & UNIT).along(1),
        lambda x: [*unit(x), cp.sum(image(x), axis=1) >= 1, cp.sum(image(x), axis=1) <= 2],
    ),
    "l1": Case(sets.L1Ball(4), lambda x: [cp.norm1(x) <= 4]),
    "l1 and bounds": Case(
        sets.L1Ball(4) & sets.Bounds(-0.1, 0.2), lambda x: [cp.norm1(x) <= 4, x >= -0.1, x <= 0.2]
    ),
    "l1 of each column": Case(
        sets.L1Ball(1).along(0), lambda x: [cp.sum(cp.abs(image(x)), axis=0) <= 1]
    ),
    "l2": Case(sets.L2Ball(2), lambda x: [cp.norm2(x) <= 2]),
    "l2 of each slice": Case(
        sets.L2Ball(1).along(1, 2),
        lambda x: [cp.norm2(x[start : start + 20]) <= 1 for start in (0, 20, 40)],
        shape=DEEP,
    ),
    "nuclear": Case(sets.NuclearBall(3), lambda x: [cp.normNuc(image(x)) <= 3]),
    "subspace": Case(
        sets.Subspace(T(BASIS)), lambda x: [x == BASIS.reshape(4, -1).T @ cp.Variable(4)]
    ),
    "monotone": Case(sets.Monotone(0), lambda x: [inner(0) @ x >= 0]),
    "falling within bounds": Case(
        sets.Monotone(-1, increasing=False) & sets.Bounds(T(LOW), T(LOW + 0.95)),
        lambda x: [inner(1) @ x <= 0, x >= LOW.ravel(), x <= LOW.ravel() + 0.95],
    ),
    "monotone both ways": Case(
        sets.Monotone(0) & sets.Monotone(1), lambda x: [inner(0) @ x >= 0, inner(1) @ x >= 0]
    ),
    "slope": Case(
        sets.Slope(1, 0.01, 0.05, spacing=(1, 2)),
        lambda x: [inner(1) @ x >= 0.02, inner(1) @ x <= 0.1],
    ),
    "total variation": Case(sets.TotalVariation(5), lambda x: [variation(x) <= 5]),
    "total variation in 3-D": Case(
        sets.TotalVariation(8) & sets.Bounds(0.1, 0.5) & sets.Sum(0, 20),
        lambda x: [variation(x, DEEP) <= 8, x >= 0.1, x <= 0.5, cp.sum(x) <= 20],
        shape=DEEP,
    ),
    "variation of each row": Case(
        sets.TotalVariation(0.5).along(1),
        lambda x: [cp.sum(cp.abs(cp.diff(image(x), axis=1)), axis=1) <= 0.5],
    ),
    "isotropic": Case(
        sets.TotalVariation(5, isotropic=True, spacing=(2, 0.5), weights=T(WEIGHTS)),
        lambda x: [WEIGHTS.ravel() @ lengths(x) <= 5],
    ),
    "edge-weighted": Case(sets.EdgeWeightedTV(3, T(IMAGE)), edge_rules),
    "l2 of differences": Case(
        sets.L2Ball(1).of(sets.Difference(0)), lambda x: [cp.norm2(inner(0) @ x) <= 1]
    ),
    "l1 of the gradient": Case(sets.L1Ball(5).of(sets.Gradient()), lambda x: [variation(x) <= 5]),
    "cosine": Case(
        sets.L1Ball(4).of(sets.DCT()) & sets.Box(2, 1, 8, 5),
        lambda x: [cp.norm1(matrix(lambda x: fft.dctn(x, norm="ortho")) @ x) <= 4, *boxed(x)],
    ),
    "Fourier": Case(sets.L1Ball(5).of(sets.Fourier()), lambda x: [cp.sum(moduli(x)) <= 5]),
    "Fourier bounds": Case(
        sets.Bounds(upper=T(WEIGHTS / 5)).of(sets.Fourier()),
        lambda x: [moduli(x) <= WEIGHTS.ravel() / 5],
    ),
    "wavelet": Case(
        sets.L1Ball(6).of(sets.Wavelet("haar", 2)), lambda x: [cp.norm1(matrix(wavelet) @ x) <= 6]
    ),
    "own function": Case(
        sets.L1Ball(2).of(second_difference),
        lambda x: [cp.norm1(second_difference(image(x))) <= 2],
    ),
    "own matrix": Case(sets.Bounds(-1, 1).of(T(MATRIX)), lambda x: [cp.abs(MATRIX @ x) <= 1]),
    "two operators": Case(
        sets.Monotone(0).of(sets.Difference(1)),
        lambda x: [cp.diff(cp.diff(image(x), axis=1), axis=0) >= 0],
    ),
    "centroid": Case(
        sets.Centroid(0, 0.5, 1.5) & UNIT,
        lambda x: [*unit(x), (ROWS - 0.5) @ x >= 0, (ROWS - 1.5) @ x <= 0],
    ),
    "tight box": Case(
        sets.TightBox(2, 1, 8, 5, margin=0.3, fill=0.7), lambda x: [*boxed(x), *tight_rules(x)]
    ),
    "one run": Case(
        sets.OneRunPerLine(),
        lambda x: [r for a in (0, 1) for r in rise_and_fall_rules(x, [a], *[(-0.5, 0.5)] * 2)],
    ),
    "sum along one axis": Case(
        rise_and_fall([1], (0, 0.5), (-0.2, 0.6)) & sets.Box(2, 1, 8, 5),
        lambda x: [*rise_and_fall_rules(x, [1], (0, 0.5), (-0.2, 0.6)), *boxed(x)],
    ),
    "sum along two axes": Case(
        rise_and_fall([0, 1], (-0.5, 0.5), (-0.5, 0.5)) & sets.Box(2, 1, 8, 5),
        lambda x: [*rise_and_fall_rules(x, [0, 1], (-0.5, 0.5), (-0.5, 0.5)), *boxed(x)],
    ),
    "unbounded components": Case(
        sets.TotalVariation(2) + sets.Slope(1, -0.05, 0.05),
        lambda x: [variation(u := cp.Variable(x.size)) <= 2, cp.abs(inner(1) @ (x - u)) <= 0.05],
    ),
    "nested sums": Case(
        (((sets.TotalVariation(1) + sets.L1Ball(1)) & sets.Bounds(0.2)) + sets.L2Ball(0.5))
        & (sets.Monotone(0) + sets.Bounds(-0.15, 0.15)),
        nested_rules,
    ),
    "cardinality": Case(sets.Cardinality(10), holds=lambda x: (x != 0).sum() <= 10),
    "cardinality of each column": Case(
        sets.Cardinality(2).along(0), holds=lambda x: (x != 0).sum(0).max() <= 2
    ),
    "area": Case(
        sets.Area(8, 15) & sets.Box(2, 1, 8, 5) & sets.Points(T(ONES)),
        holds=lambda x: has_area(x, 8, 15) and (x[ONES] == 1).all() and not x[0].any(),
    ),
    "area of each row": Case(sets.Area(3, 3).along(1), holds=lambda x: has_area(x, 3, 3, axis=1)),
    "smooth area": Case(
        sets.Area(6, 30) & sets.TotalVariation(16),
        holds=lambda x: (
            has_area(x, 6, 30)
            and sum(np.abs(np.diff(x, axis=axis)).sum() for axis in (0, 1)) <= 16.3
        ),
    ),
    "sparse sum": Case(
        rise_and_fall([0], (-0.5, 0.5), (-0.5, 0.5)) & sets.Cardinality(20),
        holds=lambda x: (
            (x != 0).sum() <= 20
            and np.abs(np.diff(x, axis=0, prepend=0, append=0)).sum(0).max() <= 2.02
        ),
    ),
    "few steps": Case(
        sets.Cardinality(6).of(sets.Difference(1)), holds=lambda x: nonzero(np.diff(x)) <= 6
    ),
    "few frequencies": Case(
        sets.Cardinality(6).of(sets.Fourier()),
        holds=lambda x: nonzero(np.fft.fft2(x, norm="ortho")) <= 6,
    ),
    "annulus": Case(sets.Annulus(7, 8), holds=lambda x: 6.999 <= np.linalg.norm(x) <= 8.001),
    "rank": Case(sets.Rank(2), holds=lambda x: nonzero(np.linalg.svdvals(x)) <= 2),
    "rank of each slice": Case(
        sets.Rank(1).along(1, 2), holds=lambda x: nonzero(np.linalg.svdvals(x), 1) <= 1, shape=DEEP
    ),
    "histogram": Case(
        sets.Histogram([0, 0, 0.75], [0.25, 0.5, 1]),
        holds=lambda x: (x <= 0.25).sum() >= 18 and (x <= 0.5).sum() == (x < 0.75).sum() == 36,
    ),
}


def nearest(y, rules, valid=None):
    """The exact projection, by an interior-point solver."""
    x = cp.Variable(y.numel())
    seen = np.flatnonzero(np.ones(y.shape) if valid is None else valid.numpy())
    misfit = cp.sum_squares(x[seen] - y.double().numpy().ravel()[seen])
    precise = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-10)
    cp.Problem(cp.Minimize(misfit), rules(x)).solve(cp.CLARABEL, **precise)
    return torch.from_numpy(x.value).view(y.shape)


def error(x, best, y):
    """The distance from `x` to the projection, as a share of that from `y`."""
    return float((x - best).norm() / (y - best).norm())
