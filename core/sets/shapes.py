"""Priors on an object's shape and place."""

import math
from dataclasses import dataclass, replace

import torch

from pdseg.core.errors import InputError
from pdseg.core.sets.base import ConstraintSet
from pdseg.core.sets.bounds import Bounds, Box
from pdseg.core.sets.checks import check_interval, check_number, check_whole
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.slab import Slab
from pdseg.core.sets.terms import Condition, Term
from pdseg.core.sets.variation import Monotone


@dataclass(frozen=True, eq=False)
class OneRunPerLine(ConstraintSet):
    """Along each axis, every line rises by at most 1 in all, counted from 0 before its start.

    Of masks, it holds those with at most one run of object in each row and column: discs and
    ellipses, but not rings. It is the intersection, over the axes, of the sums of a rising and a
    falling component from −½ to ½. `along` restricts it to some axes.
    """

    def terms(self, grid: Grid) -> list[Condition]:
        half = Bounds(-0.5, 0.5)
        sums = [(Monotone(axis) & half) + (Monotone(axis, False) & half) for axis in grid.axes]
        return [replace(term, names=(str(self),)) for each in sums for term in each.terms(grid)]


@dataclass(frozen=True, eq=False)
class TightBox(Box):
    """A box whose object reaches near each side.

    The strip inside each side, `margin` of the box deep, has a mean of at least `fill`.
    """

    margin: float = 0.1
    fill: float = 0.05

    family = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self, "margin", 0, 1)
        check_number(self, "fill", 0, 1)

    def terms(self, grid: Grid) -> list[Condition]:
        window, terms = self.window(grid), super().terms(grid)
        for axis, side in enumerate(window):
            if side.start is None:
                continue
            depth = max(1, round(self.margin * (side.stop - side.start)))
            for start in (side.start, side.stop - depth):
                strip = torch.zeros(grid.shape, dtype=grid.dtype, device=grid.device)
                strip[(*window[:axis], slice(start, start + depth), *window[axis + 1 :])] = 1
                mass = self.fill * float(grid.total(grid.masked(strip, 0.0)).min())
                terms.append(Term((str(self),), Slab.on(grid, strip, mass, math.inf)))
        return terms


@dataclass(frozen=True, eq=False)
class Centroid(ConstraintSet):
    """The centre of mass lies from index `lower` to index `upper` along `axis`.

    That is Σ (i − lower)·x ≥ 0 and Σ (i − upper)·x ≤ 0, which an empty image meets too.
    """

    axis: int
    lower: float = -math.inf
    upper: float = math.inf

    def __post_init__(self) -> None:
        check_whole(self, "axis")
        check_interval(self)

    def terms(self, grid: Grid) -> list[Condition]:
        axis = grid.axis(self.axis)
        size = grid.shape[axis]
        if self.lower > size - 1 or self.upper < 0:
            raise InputError(f"the indices along axis {axis} run from 0 to {size - 1} only")
        index = torch.arange(size, dtype=grid.dtype).view(-1, *[1] * (len(grid.shape) - 1 - axis))
        moments = index - max(self.lower, 0), min(self.upper, size - 1) - index
        return [Term((str(self),), Slab.on(grid, each / size, 0, math.inf)) for each in moments]
