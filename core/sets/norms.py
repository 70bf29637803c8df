"""Sets that bound a norm."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pdseg.core.sets.base import ConstraintSet
from pdseg.core.sets.checks import check_interval, check_number
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.simple import SimpleSet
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
        def scale(y: Tensor) -> Tensor:
            norm = grid.total(grid.masked(y, 0.0).square()).sqrt()
            return grid.masked(y * torch.where(norm > self.radius, self.radius / norm, 1), y)

        return [Term((str(self),), scale)]


@dataclass(frozen=True, eq=False)
class Annulus(SimpleSet):
    """lower ≤ ‖x‖ ≤ upper. Projection scales, and takes 0 to a constant."""

    lower: float = 0
    upper: float = math.inf

    convex = False

    def __post_init__(self) -> None:
        check_interval(self, 0)

    def nearest(self, y: Tensor) -> Tensor:
        norm = float(torch.linalg.vector_norm(y))
        if norm == 0:
            return y + self.lower / math.sqrt(y.numel())
        return y * (min(max(norm, self.lower), self.upper) / norm)
