"""The exact projections that come down to one threshold: weighted sums and ℓ1 balls."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pdseg.core.sets.checks import EmptySetError
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.terms import Clip

_STEPS = 100  # Newton's method ends in about ten; this bounds the bisection behind it


@dataclass(frozen=True, eq=False)
class Slab:
    """The projection on {x within `clip`: lower ≤ Σ weights·x ≤ upper in each group}.

    It is clip(y − t·weights). The sum is piecewise linear in t, and Newton's method finds t.
    """

    grid: Grid
    clip: Clip
    weights: Tensor
    lower: float
    upper: float

    def check(self, names: tuple[str, ...]) -> None:
        """Raise if the set is empty."""
        ends = (
            self.weights.double()
            * torch.stack(
                [bound.expand(self.grid.shape) for bound in (self.clip.lower, self.clip.upper)]
            ).double()
        )
        ends = ends.masked_fill(self.weights == 0, 0)
        least = float(self.grid.total(ends.amin(0)).max())
        most = float(self.grid.total(ends.amax(0)).min())
        slack = 4 * torch.finfo(self.grid.dtype).eps
        if least - self.upper > slack * abs(self.upper):
            reason = "the sum may be at most {}, but it cannot be less than {}"
            raise EmptySetError(names, reason, (self.upper, least))
        if self.lower - most > slack * abs(self.lower):
            reason = "the sum must be at least {}, but it cannot be more than {}"
            raise EmptySetError(names, reason, (self.lower, most))

    def __call__(self, y: Tensor) -> Tensor:
        total, weights = self.grid.total, self.weights
        x = self.clip(y)
        target = total(weights * x).clamp(self.lower, self.upper)
        shift = torch.zeros_like(target)
        below, above = shift - torch.inf, shift + torch.inf
        squares = weights * weights
        precision, steepest = torch.finfo(y.dtype).eps, total(squares)
        moved = y
        for step in range(_STEPS):
            excess = total(weights * x) - target
            below = torch.where(excess > 0, shift, below)
            above = torch.where(excess < 0, shift, above)
            slope = total(squares * (x == moved))
            guess = shift + excess / torch.where(slope > 0, slope, steepest / 4.0**step)
            guess = torch.where((below <= guess) & (guess <= above), guess, (below + above) / 2)
            done = excess.abs() <= 2 * precision * total((weights * x).abs())
            done |= ((guess == below) | (guess == above)) & (slope > 0) & (guess == shift)
            if done.all():
                break
            guess = torch.where((guess == below) | (guess == above), (below + above) / 2, guess)
            done |= ~guess.isfinite()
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

    def __call__(self, y: Tensor) -> Tensor:
        positive = Clip(y.new_zeros(()), y.new_full((), torch.inf))
        return Slab(self.grid, positive, self.weights, -torch.inf, self.radius)(y.abs()) * y.sgn()
