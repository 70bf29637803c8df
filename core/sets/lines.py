"""Exact shortcuts for monotone sets and their sums, which the CPU solves line by line."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.checks import EmptySetError
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.operators import Difference, Gradient, Identity
from pdseg.core.sets.terms import ROUNDING, Clip, Clipped, Condition, Projection, Split, Term


@dataclass(frozen=True, eq=False)
class _Lines(Clipped):
    """A projection on each line of `grid`, whose `axes` holds one axis. Nodata breaks a line."""

    def _rows(self, values: Tensor) -> Any:
        rows = self.grid.rows(values)
        return np.ascontiguousarray(rows.numpy(), np.float64 if rows.is_floating_point() else None)

    def _pixel(self, row: int, column: int) -> tuple[int, ...]:
        (axis,), shape = self.grid.axes, self.grid.shape
        others = [int(i) for i in np.unravel_index(row, shape[:axis] + shape[axis + 1 :])]
        return (*others[:axis], column, *others[axis:])

    def _result(self, rows: Any) -> Tensor:
        x = self.grid.from_rows(torch.from_numpy(rows).flatten(0, 1))
        return torch.empty(x.shape, dtype=self.grid.dtype).copy_(x)

    def _each(self, batch: Tensor) -> Any:
        """The rows of each array."""
        return self._rows(batch).reshape(len(batch), *self._limits[2].shape)

    @cached_property
    def _limits(self) -> tuple[Any, Any, Any]:
        return (
            self._rows(self.clip.lower),
            self._rows(self.clip.upper),
            self._rows(self.grid.mask()),
        )


@dataclass(frozen=True, eq=False)
class Isotonic(_Lines):
    """The projection on {x within `clip`: sign·x does not fall along any line}."""

    sign: int

    @cached_property
    def _rising_limits(self) -> tuple[Any, Any, Any]:
        lower, upper, valid = self._limits
        return (lower, upper, valid) if self.sign > 0 else (-upper, -lower, valid)

    def check(self, names: tuple[str, ...]) -> None:
        if self.clip.lower.numel() == self.clip.upper.numel() == 1:
            return
        x = self(torch.zeros(1, *self.grid.shape, dtype=self.grid.dtype))[0]
        if (wrong := (x != self.clip(x)).nonzero()).numel():
            reason = "the bounds on the line through {pixel} leave it no way to be monotone"
            raise EmptySetError(names, reason, pixel=tuple(wrong[0].tolist()))

    def tracking(self) -> Projection:
        return self._pooled

    def _pooled(self, y: Tensor) -> Tensor:
        from pdseg.core.sets._lines import isotonic, plain_isotonic

        if self.clip.lower.ndim == self.clip.upper.ndim == 0 and self.grid.valid is None:
            (axis,), x = self.grid.axes, y.new_empty(y.shape)
            shape = math.prod(y.shape[: 1 + axis]), y.shape[1 + axis], -1
            lines, out = (each.contiguous().view(shape).numpy() for each in (y, x))
            plain_isotonic(lines, self.sign, float(self.clip.lower), float(self.clip.upper), out)
            return x
        batch = self._each(y * self.sign)
        for rows in batch:
            isotonic(rows, *self._rising_limits, rows)
        return self._result(batch).mul_(self.sign)


@dataclass(frozen=True, eq=False)
class RiseAndFall(_Lines):
    """The projection on {x within `clip`: each line is a rising u plus a falling v, both bounded}.

    Such u and v exist exactly when the line, with the value min u + max v put before it and
    max u + min v after it, has a total variation of at most the two ranges together.
    """

    rising: tuple[float, float]
    falling: tuple[float, float]

    @property
    def _ends(self) -> Any:
        return np.array([self.rising[0] + self.falling[1], self.rising[1] + self.falling[0]])

    @property
    def _budget(self) -> float:
        return self.rising[1] - self.rising[0] + self.falling[1] - self.falling[0]

    def check(self, names: tuple[str, ...]) -> None:
        from pdseg.core.sets._lines import least_variation

        variation, row, column = least_variation(*self._limits, self._ends)
        if variation > self._budget * (1 + 4 * torch.finfo(self.grid.dtype).eps):
            reason = "the bounds make the line through {pixel} rise and fall more than it may"
            raise EmptySetError(names, reason, pixel=self._pixel(row, column))

    def holds(self, x: Tensor) -> list[bool]:
        """That is far quicker to tell than the projection."""
        if not any(within := self.clip.contains(x)):
            return within
        most = self._budget + 2 * ROUNDING * (self._budget + max(map(abs, self._ends.tolist())))
        return [
            fits and each <= most for fits, each in zip(within, self._variations(x), strict=True)
        ]

    def _variations(self, x: Tensor) -> list[float]:
        """The most that any line of each array has, with its two ends."""
        from pdseg.core.sets._lines import least_variation

        if self.grid.valid is not None:
            return [least_variation(a, a, self._limits[2], self._ends)[0] for a in self._each(x)]
        axis, (first, last) = 1 + self.grid.axes[0], self._ends
        totals = x.diff(dim=axis).abs_().sum(axis)
        totals += (x.select(axis, 0) - first).abs_() + (x.select(axis, -1) - last).abs_()
        return list(totals.reshape(len(x), -1).amax(1).tolist())

    def tracking(self) -> Projection:
        """Each line's search starts where its last one ended."""
        return partial(self._project, defaultdict(partial(np.zeros, len(self._limits[2]))))

    def _project(self, weights: dict[int, Any], y: Tensor) -> Tensor:
        from pdseg.core.sets._lines import limit_variation

        batch = self._each(y)
        out = np.empty_like(batch)
        for index, rows in enumerate(batch):
            limit_variation(
                rows, *self._limits, self._ends, self._budget, weights[index], out[index]
            )
        return self._result(out)


@dataclass(frozen=True, eq=False)
class MonotoneSum:
    """A Split into two bounded parts that run in opposite directions along each of `signs`' axes.

    `signs` holds the directions of the first part.
    """

    grid: Grid
    signs: dict[int, int]
    first: Clip
    second: Clip

    @staticmethod
    def of(split: Split, grid: Grid) -> "MonotoneSum | None":
        """`split` in this form, if it has it."""
        parts = [_monotone_part(part, grid) for part in split.parts]
        if len(parts) != 2 or parts[0] is None or parts[1] is None:
            return None
        (signs, first), (others, second) = parts[0], parts[1]
        if not signs or others != {axis: -sign for axis, sign in signs.items()}:
            return None
        return MonotoneSum(grid, signs, first, second)

    def by_lines(self) -> RiseAndFall | None:
        """The exact projection, if there is one axis and each part has the same bounds all over."""
        (axis, sign), *more = self.signs.items()
        rising, falling = (self.first, self.second)[::sign]
        ends = [
            _uniform(end, self.grid)
            for end in (rising.lower, rising.upper, falling.lower, falling.upper)
        ]
        if more or not all(map(math.isfinite, ends)):
            return None
        grid = replace(self.grid, axes=(axis,))
        return RiseAndFall(grid, Clip.on(grid), (ends[0], ends[1]), (ends[2], ends[3]))

    def holds(self, x: Tensor) -> bool:
        """Whether `x` is such a sum: the least first part that the directions allow must fit."""
        from pdseg.core.sets._lines import least_rising

        falling = [axis for axis, sign in self.signs.items() if sign < 0]
        floor = torch.maximum(self.first.lower, x - self.second.upper).flip(falling).double()
        ceiling = torch.minimum(self.first.upper, x - self.second.lower).flip(falling)
        grid = replace(self.grid, valid=self.grid.mask().flip(falling))
        floor, links = floor.contiguous(), Gradient(tuple(self.signs)).output(grid).mask()
        least_rising(
            x.flip(falling).double().numpy().ravel(),
            floor.numpy().ravel(),
            links.flatten(1).numpy(),
            np.array([floor.stride(axis) for axis in self.signs]),
        )
        return bool((floor <= ceiling + ROUNDING * x.abs().max()).all())


def direction(term: Condition, grid: Grid) -> tuple[int, int] | None:
    """The axis and the sign, if `term` says just that x is monotone."""
    if not (
        isinstance(term, Term)
        and isinstance(term.operator, Difference)
        and isinstance(term.project, Clip)
    ):
        return None
    edges = term.operator.output(grid)
    ends = _uniform(term.project.lower, edges), _uniform(term.project.upper, edges)
    sign = {(0.0, math.inf): 1, (-math.inf, 0.0): -1}.get(ends)
    return None if sign is None else (grid.axis(term.operator.axis), sign)


def _monotone_part(terms: list[Condition], grid: Grid) -> tuple[dict[int, int], Clip] | None:
    signs, clip = {}, Clip.on(grid)
    for term in terms:
        if (found := direction(term, grid)) and found[0] not in signs:
            signs[found[0]] = found[1]
        elif (
            isinstance(term, Term)
            and isinstance(lines := term.project, Isotonic)
            and lines.grid.axes[0] not in signs
        ):
            signs[lines.grid.axes[0]], clip = lines.sign, clip & lines.clip
        elif (
            isinstance(term, Term)
            and term.operator == Identity()
            and isinstance(term.project, Clip)
        ):
            clip &= term.project
        else:
            return None
    return signs, clip


def _uniform(values: Tensor, grid: Grid) -> float:
    """The one value that `values` has wherever there is data, or NaN."""
    array = values.numpy()
    if grid.valid is not None:
        array = np.broadcast_to(array, grid.shape)[grid.valid.numpy()]
    return float(array.flat[0]) if array.size and (array == array.flat[0]).all() else math.nan
