"""The exact projections that come down to one threshold: weighted sums and ℓ1 balls."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from pdseg.core.sets.checks import EmptySetError
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.lines import RiseAndFall
from pdseg.core.sets.terms import Clip, Clipped, Lengthwise, Projection

_STEPS = 100  # Newton's method ends in about ten; this bounds the bisection behind it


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

    def __call__(self, y: Tensor) -> Tensor:
        total, weights = self.grid.total, self.weights
        moved, x = y, self.clip(y)
        target = total(weights * x).clamp(self.lower, self.upper)
        shift = torch.zeros_like(target)
        below, above = shift - torch.inf, shift + torch.inf
        squares = weights * weights
        precision, steepest = 2 * torch.finfo(y.dtype).eps, total(squares)
        for _ in range(_STEPS):
            excess, slope = total(weights * x) - target, total(squares * (x == moved))
            below = torch.where(excess > 0, shift, below)
            above = torch.where(excess < 0, shift, above)
            leap = excess.sign() * torch.maximum(3 * shift.abs(), excess.abs() / steepest)
            guess = shift + torch.where(slope > 0, excess / slope, leap)
            inside = (guess == shift) | ((below < guess) & (guess < above))
            guess = torch.where(inside, guess, (below + above) / 2)
            done = excess.abs() <= precision * total((weights * x).abs())
            done |= ((guess - shift).abs() <= precision * shift.abs()) | ~guess.isfinite()
            if done.all():
                break
            shift = torch.where(done, shift, guess)
            moved = y - shift * weights
            x = self.clip(moved)
        return x


@dataclass(frozen=True, eq=False)
class Shrink:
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

    def __call__(self, y: Tensor) -> Tensor:
        return self.as_slab()(y.abs()).copysign_(y)


class _Tracking:
    """A Slab or a Shrink, compiled. Each search for the threshold starts from the last one."""

    def __init__(self, project: Slab | Shrink) -> None:
        from pdseg.core.sets import _kernels

        def flat(values: Tensor) -> Any:
            return values.expand(project.grid.shape).contiguous().view(-1).numpy()

        self.threshold, self.x = 0.0, torch.empty(project.grid.shape, dtype=project.grid.dtype)
        self.kernel: Any = _kernels.shrink
        self.arguments: list[Any] = [flat(project.weights)]
        if isinstance(project, Slab):
            self.kernel = _kernels.slab
            self.arguments += [flat(project.clip.lower), flat(project.clip.upper)]
            self.arguments += [float(project.lower), float(project.upper)]
        else:
            unweighted = project.weights.ndim == 0 and project.weights == 1
            self.arguments = [None if unweighted else self.arguments[0], float(project.radius)]

    def __call__(self, y: Tensor) -> Tensor:
        self.threshold = self.kernel(
            y.numpy().ravel(), *self.arguments, self.threshold, self.x.numpy().ravel()
        )
        return self.x


def tracking(project: Projection) -> Projection:
    """`project`, in its fastest form for a sequence of inputs that differ little.

    Each call may overwrite the result of the last.
    """
    if isinstance(project, Lengthwise):
        return replace(project, project=tracking(project.project))
    if isinstance(project, RiseAndFall):
        return project.tracking()
    if isinstance(project, Slab | Shrink) and project.grid.whole and project.weights.is_cpu:
        return _Tracking(project)
    return project
