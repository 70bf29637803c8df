"""What every constraint set can do, and the two ways to combine sets."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.checks import ConvergenceWarning, EmptySetError
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.planner import plan
from pdseg.core.sets.terms import Projection, Term

Pixels = Annotated[float, "pixels"]
"""A parameter that counts pixels. Configs give it as a fraction of the study area."""

WarmStart = dict[str, Any]


@dataclass(frozen=True)
class Solution:
    """What `solve` returns. Each field has one entry for each array of the batch."""

    points: Tensor
    iterations: Tensor
    residual: Tensor
    converged: Tensor
    warm_start: list[WarmStart | None]


_PLANS: "WeakKeyDictionary[ConstraintSet, tuple[Grid, Projection]]" = WeakKeyDictionary()


class ConstraintSet(ABC):
    """A set of images or volumes."""

    @property
    def convex(self) -> bool:
        """Whether the set is convex."""
        return True

    @abstractmethod
    def terms(self, grid: Grid) -> list[Term]:
        """The set's conditions on an array laid out as `grid`."""

    def project(self, y: Tensor, valid: Tensor | None = None) -> Tensor:
        """The point of the set that is nearest to `y`, one image or volume.

        Pixels outside the boolean mask `valid` count in nothing and are returned unchanged.
        """
        solution = self.solve(y[None], None if valid is None else valid[None])
        if not solution.converged:
            warnings.warn(f"the projection on {self} stopped", ConvergenceWarning, stacklevel=2)
        return solution.points[0]

    def violation(self, x: Tensor, valid: Tensor | None = None) -> float:
        """The Euclidean distance from `x` to the set."""
        x = x.detach().to(torch.promote_types(x.dtype, torch.float32))
        step = x - self.project(x, valid)
        return float(torch.linalg.vector_norm(step if valid is None else step[valid]))

    def solve(
        self,
        batch: Tensor,
        valid: Tensor | None = None,
        warm_start: Sequence[WarmStart | None] | None = None,
    ) -> Solution:
        """Project each array of `batch`, which has shape (batch, *spatial), as does `valid`."""
        if valid is not None and (valid.dtype != torch.bool or valid.shape != batch.shape):
            raise InputError(f"{self}: valid must be a boolean mask of shape {tuple(batch.shape)}")
        points = []
        for index, y in enumerate(batch.detach()):
            y = y.to(torch.promote_types(y.dtype, torch.float32))
            grid, projection = self._plan(y, None if valid is None else valid[index])
            filled = grid.masked(y, 0.0)
            if not all(end.isfinite() for end in torch.aminmax(filled)):
                raise InputError(f"{self}: the input holds {float(filled[~filled.isfinite()][0])}")
            points.append(grid.masked(projection(filled), y))
        count = len(points)
        return Solution(
            torch.stack(points).to(batch.dtype),
            torch.zeros(count, dtype=torch.int64),
            torch.zeros(count),
            torch.ones(count, dtype=torch.bool),
            [None] * count,
        )

    def _plan(self, y: Tensor, valid: Tensor | None) -> tuple[Grid, Projection]:
        """Everything that does not depend on the values of `y`, kept from the last call."""
        if valid is not None and valid.view(torch.uint8).min():
            valid = None
        if known := _PLANS.get(self):
            grid = known[0]
            if (grid.shape, grid.dtype, grid.device) == (y.shape, y.dtype, y.device) and (
                grid.valid is valid
                if grid.valid is None or valid is None
                else torch.equal(grid.valid, valid)
            ):
                return known
        valid = None if valid is None else valid.clone()
        grid = Grid(tuple(y.shape), valid, y.dtype, y.device, tuple(range(y.ndim)))
        _PLANS[self] = grid, plan(named_terms(self, grid), grid)
        return _PLANS[self]

    def __and__(self, other: "ConstraintSet") -> "Intersection":
        return Intersection(self, other)

    def __add__(self, other: "ConstraintSet") -> "MinkowskiSum":
        return MinkowskiSum(self, other)

    def __str__(self) -> str:
        values = [getattr(self, field.name) for field in fields(self)] if is_dataclass(self) else []
        shown = ", ".join(_brief(value) for value in values if value is not None)
        return f"{type(self).__name__}({shown})"


def _brief(value: object) -> str:
    if isinstance(value, Tensor):
        return f"<{'×'.join(map(str, value.shape))} tensor>"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def named_terms(member: ConstraintSet, grid: Grid) -> list[Term]:
    """`member.terms(grid)`, with the set's name in any error."""
    try:
        return member.terms(grid)
    except InputError as error:
        if isinstance(error, EmptySetError) or isinstance(member, _Combination):
            raise
        raise InputError(f"{member}: {error}") from None


class _Combination(ConstraintSet):
    """Sets joined by one operation. `parts` is flat: no part is joined by the same one."""

    parts: tuple[ConstraintSet, ...]
    _sign: str

    def __init__(self, *parts: ConstraintSet) -> None:
        name = type(self).__name__
        if not parts:
            raise InputError(f"{name} needs at least one set")
        for part in parts:
            if not isinstance(part, ConstraintSet):
                raise InputError(f"{name} joins sets, not {type(part).__name__}")
        self.parts = tuple(
            member
            for part in parts
            for member in (part.parts if isinstance(part, type(self)) else (part,))
        )

    @property
    def convex(self) -> bool:
        return all(part.convex for part in self.parts)

    def __repr__(self) -> str:
        return self._sign.join(
            f"({part})" if isinstance(part, _Combination) else str(part) for part in self.parts
        )

    __str__ = __repr__


class Intersection(_Combination):
    """The arrays that lie in every part: `a & b`."""

    _sign = " & "

    def terms(self, grid: Grid) -> list[Term]:
        return [term for part in self.parts for term in named_terms(part, grid)]


class MinkowskiSum(_Combination):
    """The sums of one array from each part: `a + b`."""

    _sign = " + "

    def terms(self, grid: Grid) -> list[Term]:
        raise InputError(f"{self} has no exact projection")
