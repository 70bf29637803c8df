"""Accuracy and area from a random sample that is stratified by the map's classes.

The estimates and their standard errors are those of Olofsson and others (Remote Sensing of
Environment 148, 2014). Their normal interval shrinks to nothing where a stratum's sample happens
to hold no error, so the intervals here are built from each stratum's exact binomial limits.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdseg.core.errors import InputError

TAIL = 0.025
"""The chance that is allowed on each side of an interval."""

FEWEST = 2  # points in a stratum, without which it has no variance

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Estimate:
    value: float
    lower: float
    upper: float
    standard_error: float | None
    """None if a stratum has too few points to tell."""

    def times(self, factor: float) -> "Estimate":
        error = None if self.standard_error is None else self.standard_error * factor
        return Estimate(self.value * factor, self.lower * factor, self.upper * factor, error)


def allocate(shares: ArrayLike, pixels: ArrayLike, count: int) -> Counts:
    """How many of `count` points each stratum gets: in proportion to the root of its share.

    That is near the least variance of a rare class's area, whose omissions are thinly spread
    over a large stratum, and leaves enough points for the rare class's own accuracy.

    >>> allocate([0.9, 0.1, 0], [9000, 1000, 0], 100).tolist()
    [75, 25, 0]
    """
    room, roots = np.asarray(pixels, np.int64), np.sqrt(np.asarray(shares, float))
    counts: Counts = np.minimum(room, FEWEST)
    if count < counts.sum():
        raise InputError(
            f"{count} points are too few for {np.count_nonzero(room)} classes; "
            f"draw at least {counts.sum()}"
        )
    for _ in range(min(count, room.sum()) - counts.sum()):
        counts[np.where(counts < room, roots / (counts + 0.5), -1).argmax()] += 1
    return counts


class Proportions:
    """The share of each stratum that has some property, from `hits` among `counts` points.

    A stratum without points is taken at `assumed`, and may be anything. A `complete` one, all of
    whose pixels were labelled, is certain.
    """

    def __init__(
        self, hits: Counts, counts: Counts, assumed: Floats, complete: NDArray[np.bool_]
    ) -> None:
        self.values: Floats = np.where(counts > 0, hits / np.maximum(counts, 1), assumed)
        self._unseen = counts == 0
        spread = self.values * (1 - self.values) / np.maximum(counts - 1, 1)
        self._errors = np.where(complete, 0, np.where(counts < FEWEST, np.nan, np.sqrt(spread)))
        limits = np.array([_least(hits, counts), 1 - _least(counts - hits, counts)])
        self._down, self._up = np.where(complete, 0, np.abs(limits - self.values))

    def total(self, weights: Floats) -> Estimate:
        """Σ weights × proportions."""
        value = min(float(weights @ self.values), 1.0)
        lower, upper = value - self._rise(-weights), value + self._rise(weights)
        return Estimate(value, max(lower, 0.0), min(upper, 1.0), self._error(weights))

    def ratio(self, part: Floats, whole: Floats) -> Estimate | None:
        """One total over another that includes it, or None if that is 0.

        As in Fieller's interval, it holds each t at which part − t × whole could be 0.
        """
        from scipy.optimize import brentq

        if not (size := float(whole @ self.values)):
            return None
        value = float(part @ self.values) / size

        def limit(end: float, sign: int) -> float:
            def reach(t: float) -> float:
                weights = sign * (part - t * whole)
                return float(weights @ self.values) + self._rise(weights)

            if reach(end) >= 0:
                return end
            return float(brentq(reach, end, value)) if reach(value) > 0 else value

        return Estimate(
            value, limit(0.0, -1), limit(1.0, 1), self._error((part - value * whole) / size)
        )

    def _error(self, weights: Floats) -> float | None:
        error = math.hypot(*(weights * self._errors)[weights != 0])
        return None if math.isnan(error) else error

    def _rise(self, weights: Floats) -> float:
        """How far a total may lie above its estimate.

        The strata's normal margins add as squares, but the one that falls furthest short of its
        exact margin is replaced by that. To replace them all would suppose that every stratum
        hides what its sample missed, all at once.
        """
        exact = np.abs(weights) * np.where(weights > 0, self._up, self._down)
        unknown, exact = exact[self._unseen].sum(), np.where(self._unseen, 0, exact)
        normal = np.fmin(exact, -NormalDist().inv_cdf(TAIL) * np.abs(weights) * self._errors)
        return float(unknown + math.sqrt((normal**2).sum() + (exact**2 - normal**2).max()))


class Assessment:
    """What a confusion matrix of points says of the whole map.

    `counts` has a row for each mapped class and a column for each true one. `shares` are the
    mapped classes' shares of the area, and `pixels` their sizes.
    """

    def __init__(self, counts: ArrayLike, shares: ArrayLike, pixels: ArrayLike) -> None:
        self.counts: Counts = np.asarray(counts, np.int64)
        self.shares: Floats = np.asarray(shares, float)
        self._points = self.counts.sum(1)
        self._complete = self._points >= np.asarray(pixels)
        self._own = np.eye(len(self.shares))

    @property
    def matrix(self) -> Floats:
        """The confusion matrix as shares of the area."""
        columns = [self._of(index).values for index in range(len(self.shares))]
        return self.shares[:, None] * np.stack(columns, 1)

    def overall_accuracy(self) -> Estimate:
        assumed = np.ones_like(self.shares)
        right = Proportions(self.counts.diagonal(), self._points, assumed, self._complete)
        return right.total(self.shares)

    def area(self, index: int) -> Estimate:
        """The true share of a class."""
        return self._of(index).total(self.shares)

    def users_accuracy(self, index: int) -> Estimate | None:
        """How much of what is mapped as a class is that class."""
        return self._of(index).total(self._own[index]) if self._points[index] else None

    def producers_accuracy(self, index: int) -> Estimate | None:
        """How much of a class is mapped as it."""
        if not self.counts[:, index].any():
            return None
        return self._of(index).ratio(self.shares * self._own[index], self.shares)

    def _of(self, index: int) -> Proportions:
        return Proportions(self.counts[:, index], self._points, self._own[index], self._complete)


def _least(hits: Counts, counts: Counts) -> Floats:
    """Clopper and Pearson's lower limits of proportions."""
    from scipy.special import betaincinv  # SciPy takes longer to import than a sample to draw

    return np.where(hits > 0, betaincinv(np.maximum(hits, 1), counts - hits + 1, TAIL), 0)
