"""Sets that bound a norm."""

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from pdseg.core.sets.base import ConstraintSet
from pdseg.core.sets.checks import check_interval, check_number
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.slab import Shrink
from pdseg.core.sets.terms import Condition, Term


@dataclass(frozen=True, eq=False)
class Ball(ConstraintSet):
    """The base of the sets in which some norm is at most `radius`."""

    radius: float

    def __post_init__(self) -> None:
        check_number(self, "radius", 0)


class L1Ball(Ball):
    """Σ |x| ≤ radius. Projection is a soft threshold.

    >>> L1Ball(2).project(torch.tensor([3.0, -2.0, 0.5]))
    tensor([ 1.5000, -0.5000,  0.0000])
    """

    exact = True

    def terms(self, grid: Grid) -> list[Condition]:
        return [Term((str(self),), Shrink.on(grid, 1.0, self.radius))]


class L2Ball(Ball):
    """‖x‖ ≤ radius. Projection scales."""

    exact = True

    def terms(self, grid: Grid) -> list[Condition]:
        return [Term((str(self),), partial(_scaled, grid, 0, self.radius))]


@dataclass(frozen=True, eq=False)
class Annulus(ConstraintSet):
    """lower ≤ ‖x‖ ≤ upper. Projection scales, and takes 0 to a constant."""

    lower: float = 0
    upper: float = math.inf

    convex = False
    exact = True

    def __post_init__(self) -> None:
        check_interval(self, 0)

    def terms(self, grid: Grid) -> list[Condition]:
        return [Term((str(self),), partial(_scaled, grid, self.lower, self.upper), convex=False)]


def _scaled(grid: Grid, lower: float, upper: float, y: Tensor) -> Tensor:
    norm = grid.total(grid.masked(y, 0.0).square()).sqrt()
    x = y * torch.where(norm > 0, norm.clamp(lower, upper) / norm, 1)
    if lower:
        x += (norm == 0) * (lower / grid.total(grid.masked(y.new_ones(()), 0.0)).sqrt())
    return grid.masked(x, y)
