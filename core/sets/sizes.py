"""Sets that bound how large the object is: by counting pixels, or by summing them."""

import math
from dataclasses import dataclass

from pdseg.core.errors import InputError
from pdseg.core.sets.base import ConstraintSet, Pixels
from pdseg.core.sets.checks import check_interval, check_number
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.selection import Selection
from pdseg.core.sets.slab import Slab
from pdseg.core.sets.terms import Condition, Term

_ROUNDING = 1e-6  # of a pixel: 0.07 × 100 is 7 pixels, not a little more


def _counting(name: str, grid: Grid, least: float, most: float) -> list[Condition]:
    selection = Selection.on(
        grid,
        math.ceil(least - _ROUNDING),
        math.floor(min(most, math.prod(grid.shape)) + _ROUNDING),
    )
    return [Term((name,), selection, convex=False)]


@dataclass(frozen=True, eq=False)
class Cardinality(ConstraintSet):
    """At most `n` entries are not zero. Projection keeps the largest, and the earliest of equals.

    >>> import torch
    >>> Cardinality(2).project(torch.tensor([1.0, -3.0, 1.0]))
    tensor([ 1., -3.,  0.])
    """

    n: Pixels

    convex = False
    family = "counts"

    def __post_init__(self) -> None:
        check_number(self, "n", 0)

    def terms(self, grid: Grid) -> list[Condition]:
        return _counting(str(self), grid, 0, self.n)


@dataclass(frozen=True, eq=False)
class Area(ConstraintSet):
    """At least `lower` pixels are 1, and at most `upper` are not 0.

    That is card(x) ≤ upper and card(1 − x) ≤ N − lower, which holds for any number of classes.
    Of equal pixels, the earliest in row-major order are the object.

    >>> import torch
    >>> Area(1, 2).project(torch.tensor([0.25, 0.75, 0.5]))
    tensor([0.0000, 1.0000, 0.5000])
    """

    lower: Pixels = 0
    upper: Pixels = math.inf

    convex = False
    family = "counts"

    def __post_init__(self) -> None:
        check_interval(self, 0)
        if math.ceil(self.lower - _ROUNDING) > self.upper + _ROUNDING:
            raise InputError(f"{self}: no whole number of pixels lies between the two")

    def terms(self, grid: Grid) -> list[Condition]:
        return _counting(str(self), grid, self.lower, self.upper)


@dataclass(frozen=True, eq=False)
class Sum(ConstraintSet):
    """lower ≤ Σ x ≤ upper. Projection adds one constant to every pixel."""

    lower: Pixels = -math.inf
    upper: Pixels = math.inf

    family = "sums"

    def __post_init__(self) -> None:
        check_interval(self)

    def terms(self, grid: Grid) -> list[Condition]:
        return [Term((str(self),), Slab.on(grid, 1.0, self.lower, self.upper))]
