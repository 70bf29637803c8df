"""The form in which sets reach the solver: a list of conditions "A x lies in a simple set"."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from pdseg.core.sets.grid import Grid

Projection = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Term:
    """x is a fixed point of `project`, which returns entries without data unchanged."""

    names: tuple[str, ...]
    project: Projection
    convex: bool = True


@dataclass(frozen=True, eq=False)
class Clip:
    """The projection on lower ≤ x ≤ upper."""

    lower: Tensor
    upper: Tensor

    @staticmethod
    def on(grid: Grid, lower: float | Tensor, upper: float | Tensor) -> "Clip":
        """Bounds on the entries of `grid` that hold data."""
        return Clip(
            grid.masked(grid.tensor(lower, "lower"), -torch.inf),
            grid.masked(grid.tensor(upper, "upper"), torch.inf),
        )

    def __and__(self, other: "Clip") -> "Clip":
        return Clip(torch.maximum(self.lower, other.lower), torch.minimum(self.upper, other.upper))

    def __call__(self, y: Tensor) -> Tensor:
        return torch.clamp(y, self.lower, self.upper)
