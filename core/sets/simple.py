"""The base class for a set that is defined by its projection alone."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import count, cycle

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.base import ConstraintSet
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.terms import Condition, Projection, Term, Tracked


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
        return [Term((str(self),), _Each(self, grid), convex=self.convex, fills=fills)]


@dataclass(frozen=True, eq=False)
class _Each(Tracked):
    """Calls `nearest` on each group. On a GPU, only a sequence's first result is checked."""

    owner: SimpleSet
    grid: Grid

    def tracking(self) -> Projection:
        calls = count()
        return lambda y: self._project(y, checked=not next(calls) or y.is_cpu)

    def _project(self, y: Tensor, checked: bool) -> Tensor:
        grid = self.grid
        rows = grid.rows(y).clone(memory_format=torch.contiguous_format)
        if grid.valid is None or self.owner.spatial:
            for group in rows.view(-1, *(grid.shape[axis] for axis in grid.axes)):
                group.copy_(self._nearest(group))
        else:
            for row, seen in zip(rows, cycle(self._seen)):
                if len(seen):
                    row[seen] = self._nearest(row[seen])
        if checked and not math.isfinite(rows.sum()) and len(wrong := rows[~rows.isfinite()]):
            raise InputError(f"{self.owner}: nearest returned {float(wrong[0])}")
        return grid.from_rows(rows)

    def _nearest(self, y: Tensor) -> Tensor:
        if (x := self.owner.nearest(y)).shape != y.shape:
            raise InputError(
                f"{self.owner}: nearest turned shape {tuple(y.shape)} into {tuple(x.shape)}"
            )
        return x.to(y.dtype)

    @cached_property
    def _seen(self) -> list[Tensor]:
        """The places in each group that hold data."""
        return [valid.nonzero()[:, 0] for valid in self.grid.rows(self.grid.mask())]
