"""The base class for a set that is defined by its projection alone."""

from abc import abstractmethod
from functools import partial

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.base import ConstraintSet
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.terms import Condition, Term


class SimpleSet(ConstraintSet):
    """Subclass this and write `nearest`. Operators, lines, nodata and combinations then work.

    Set `convex = False` if the set is not convex, and `spatial = True` if it matters where a
    pixel lies.

    >>> class Negative(SimpleSet):
    ...     def nearest(self, y):
    ...         return y.clamp(max=0)
    >>> Negative().project(torch.tensor([-1.0, 2.0]))
    tensor([-1.,  0.])
    """

    spatial = False
    """If not, `nearest` gets a flat vector of the pixels with data whenever some have none.

    If so, it always gets the whole array, and the solver chooses the values of those pixels.
    """

    @property
    def exact(self) -> bool:
        return not self.spatial

    @abstractmethod
    def nearest(self, y: Tensor) -> Tensor:
        """The point of the set that is nearest to `y`."""

    def check(self, shape: tuple[int, ...]) -> None:
        """Raise InputError if `nearest` cannot take arrays of `shape`."""

    def terms(self, grid: Grid) -> list[Condition]:
        self.check(tuple(grid.shape[axis] for axis in grid.axes))
        fills = self.spatial and grid.valid is not None
        return [Term((str(self),), partial(self._each, grid), convex=self.convex, fills=fills)]

    def _each(self, grid: Grid, y: Tensor) -> Tensor:
        rows = grid.rows(y).clone(memory_format=torch.contiguous_format)
        if grid.valid is None or self.spatial:
            for group in rows.view(-1, *(grid.shape[axis] for axis in grid.axes)):
                group.copy_(self._nearest(group))
        else:
            for row, valid in zip(rows, grid.rows(grid.valid), strict=True):
                if valid.any():
                    row[valid] = self._nearest(row[valid])
        return grid.from_rows(rows)

    def _nearest(self, y: Tensor) -> Tensor:
        x = self.nearest(y)
        if x.shape != y.shape:
            raise InputError(f"{self}: nearest turned shape {tuple(y.shape)} into {tuple(x.shape)}")
        if not x.isfinite().all():
            raise InputError(f"{self}: nearest returned {float(x[~x.isfinite()][0])}")
        return x.to(y.dtype)
