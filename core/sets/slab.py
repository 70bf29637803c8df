"""The exact projections that come down to one threshold: weighted sums and ℓ1 balls."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.checks import EmptySetError
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.terms import ROUNDING, Clip, Clipped, Projection, Tracked

_STEPS = 100  # Newton's method ends in about ten; this bounds the bisection behind it
_UNCHECKED = 3  # so many steps are taken on a GPU before the host asks whether they sufficed


@dataclass(frozen=True, eq=False)
class Slab(Clipped):
    """The projection on {x within `clip`: lower ≤ Σ weights·x ≤ upper in each group}.

    It is clip(y − t·weights). The sum is piecewise linear in t, and Newton's method finds t.
    """

    weights: Tensor
    lower: float
    upper: float

    @staticmethod
    def on(grid: Grid, weights: float | Tensor, lower: float, upper: float) -> "Slab":
        """The slab over the entries of `grid` that hold data, with no bounds."""
        return Slab(grid, Clip.on(grid), grid.masked(grid.tensor(weights), 0.0), lower, upper)

    def check(self, names: tuple[str, ...]) -> None:
        one, other = (
            (self.weights * end).nan_to_num(0, torch.inf, -torch.inf).double()
            for end in (self.clip.lower, self.clip.upper)
        )
        least = max(self.lower, float(self.grid.total(torch.minimum(one, other)).max()))
        most = min(self.upper, float(self.grid.total(torch.maximum(one, other)).min()))
        if least - most > 4 * torch.finfo(self.grid.dtype).eps * abs(most):
            if self.weights.amin() < 0:
                raise EmptySetError(names, "a weighted sum of the pixels cannot reach its bounds")
            raise EmptySetError(names, "the sum must be at least {} and at most {}", (least, most))

    def holds(self, x: Tensor) -> list[bool]:
        if not any(within := self.clip.contains(x)):
            return within
        lower, upper = (
            self.lower - ROUNDING * abs(self.lower),
            self.upper + ROUNDING * abs(self.upper),
        )
        totals = zip(within, self._total(x).flatten(1).tolist(), strict=True)
        return [fits and lower <= min(each) and max(each) <= upper for fits, each in totals]

    def _total(self, x: Tensor) -> Tensor:
        weights = self.weights
        return self.grid.total(x * weights) if weights.ndim else self.grid.total(x) * weights

    def tracking(self) -> Projection:
        if self._unbounded:
            return self._shifted
        if not self.weights.is_cpu:
            return _SlabSearch(self)
        from pdseg.core.sets._thresholds import slab

        return _CompiledSearch(self.grid, slab, (*self._rows, float(self.lower), float(self.upper)))

    def _shifted(self, y: Tensor) -> Tensor:
        total = self._total(y)
        excess = total - total.clamp(self.lower, self.upper)
        return y - excess / self.steepest * self.weights

    @cached_property
    def steepest(self) -> Tensor:
        """How fast the sum of each group falls with t where nothing is clipped."""
        return self.grid.total(self.weights.square()).clamp(min=torch.finfo(self.grid.dtype).tiny)

    @cached_property
    def _unbounded(self) -> bool:
        return bool(self.clip.lower.max() == -math.inf and self.clip.upper.min() == math.inf)

    @cached_property
    def _rows(self) -> list[Any]:
        return [_rows(self.grid, each) for each in (self.weights, self.clip.lower, self.clip.upper)]


@dataclass(frozen=True, eq=False)
class Shrink(Tracked):
    """The projection on {Σ weights·|x| ≤ radius in each group}: a soft threshold."""

    grid: Grid
    weights: Tensor
    radius: float

    @staticmethod
    def on(grid: Grid, weights: float | Tensor, radius: float) -> "Shrink":
        """The ball over the entries of `grid` that hold data."""
        return Shrink(grid, grid.masked(grid.tensor(weights, "weights"), 0.0), radius)

    def as_slab(self) -> Slab:
        """The part of the ball where x is not negative."""
        return Slab(self.grid, Clip.on(self.grid, 0.0), self.weights, -torch.inf, self.radius)

    def holds(self, x: Tensor) -> list[bool]:
        norms = self.grid.total(x.abs().mul_(self.weights)).flatten(1).amax(1)
        return [norm <= self.radius * (1 + ROUNDING) for norm in norms.tolist()]

    def tracking(self) -> Projection:
        if not self.weights.is_cpu:
            return _BallSearch(self)
        from pdseg.core.sets._thresholds import shrink

        return _CompiledSearch(self.grid, shrink, (self._rows, float(self.radius)))

    @cached_property
    def _rows(self) -> Any:
        return _rows(self.grid, self.weights)


class _SlabSearch:
    """Newton's method for a Slab's t, within a bracket. Each search starts where the last ended.

    The first runs to its end. A later one takes a few steps, and never makes the host wait.
    """

    def __init__(self, slab: Slab) -> None:
        self.slab, self.squares = slab, slab.weights.square()
        self.shift: Tensor | None = None

    def __call__(self, y: Tensor) -> Tensor:
        slab, total = self.slab, self.slab.grid.total
        target = total(slab.weights * slab.clip(y)).clamp(slab.lower, slab.upper)
        shift = torch.zeros_like(target) if self.shift is None else self.shift
        below, above = shift - torch.inf, shift + torch.inf
        precision = 2 * torch.finfo(y.dtype).eps
        for step in range(1, _STEPS):
            moved = torch.addcmul(y, shift, slab.weights, value=-1)
            x = slab.clip(moved)
            parts = slab.weights * x
            excess, slope = total(parts) - target, total(self.squares * (x == moved))
            below = torch.where(excess > 0, shift, below)
            above = torch.where(excess < 0, shift, above)
            leap = excess.sign() * torch.maximum(3 * shift.abs(), excess.abs() / slab.steepest)
            guess = shift + torch.where(slope > 0, excess / slope, leap)
            inside = (guess == shift) | ((below < guess) & (guess < above))
            guess = torch.where(inside, guess, (below + above) / 2)
            done = excess.abs() <= precision * total(parts.abs_())
            done |= ((guess - shift).abs() <= precision * shift.abs()) | ~guess.isfinite()
            shift = torch.where(done, shift, guess)
            if step % _UNCHECKED == 0 and (self.shift is not None or done.all()):
                break
        self.shift = shift
        return slab.clip(torch.addcmul(y, shift, slab.weights, value=-1))


class _BallSearch:
    """The same for a Shrink's threshold. Its sum is convex, so the steps need no bracket."""

    def __init__(self, ball: Shrink) -> None:
        self.ball, self.squares = ball, ball.weights.square()
        self.threshold: Tensor | None = None

    def __call__(self, y: Tensor) -> Tensor:
        weights, total, limits = self.ball.weights, self.ball.grid.total, torch.finfo(y.dtype)
        threshold = y.new_zeros(()) if self.threshold is None else self.threshold
        sizes = y.abs()
        for step in range(1, _STEPS):
            left = torch.addcmul(sizes, threshold, weights, value=-1).relu_()
            slope = total(left.sign().mul_(self.squares)).clamp_(min=limits.tiny)
            excess = total(left.mul_(weights)).sub_(self.ball.radius)
            threshold, before = torch.addcdiv(threshold, excess, slope).relu_(), threshold
            if step % _UNCHECKED == 0 and (
                self.threshold is not None or (threshold <= before * (1 + 2 * limits.eps)).all()
            ):
                break
        self.threshold = threshold
        return sizes.addcmul_(threshold, weights, value=-1).relu_().copysign_(y)


class _CompiledSearch:
    """The same on the CPU, by a `kernel`. Every search runs to its end."""

    def __init__(self, grid: Grid, kernel: Any, arguments: tuple[Any, ...]) -> None:
        self.grid, self.kernel, self.arguments = grid, kernel, arguments
        self.y: Tensor | None = None

    def __call__(self, y: Tensor) -> Tensor:
        if y is not self.y:  # else it is the solver's state, changed in place
            rows = self.grid.rows(y).contiguous()
            if self.y is None:
                out = torch.empty_like(rows)
                self.x, self.out = self.grid.from_rows(out), out.numpy()
                self.thresholds = np.zeros(len(rows))
            self.rows, self.y = rows.numpy(), y if rows.data_ptr() == y.data_ptr() else rows
        self.kernel(self.rows, *self.arguments, self.thresholds, self.out)
        return self.x


def _rows(grid: Grid, values: Tensor) -> Any:
    """`values` as the kernels take them: a row for each group, or one block of a constant."""
    from pdseg.core.sets._compiling import BLOCK

    return (grid.rows(values) if values.ndim else values.expand(1, BLOCK)).contiguous().numpy()
