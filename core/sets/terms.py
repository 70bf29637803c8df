"""The form in which sets reach the solver: a list of conditions "A x lies in a simple set"."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from pdseg.core.sets.grid import Grid
from pdseg.core.sets.operators import Identity, Operator

Projection = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Term:
    """`operator` maps x to a fixed point of `project`. `names` are the sets that it stands for.

    `project` returns a new tensor, with entries that have no data unchanged. If it `fills`, it
    treats those entries like any other, and the solver chooses their values.
    """

    names: tuple[str, ...]
    project: Projection
    operator: Operator = field(default_factory=Identity)
    convex: bool = True
    fills: bool = False


@dataclass(frozen=True, eq=False)
class Split:
    """x is a sum of components, each of which meets the conditions of one part."""

    names: tuple[str, ...]
    parts: tuple[list["Term | Split"], ...]


Condition = Term | Split


@dataclass(frozen=True, eq=False)
class Clip:
    """The projection on lower ≤ x ≤ upper."""

    lower: Tensor
    upper: Tensor

    @staticmethod
    def on(
        grid: Grid, lower: float | Tensor = -torch.inf, upper: float | Tensor = torch.inf
    ) -> "Clip":
        """Bounds on the entries of `grid` that hold data."""
        return Clip(
            grid.masked(grid.tensor(lower, "lower"), -torch.inf),
            grid.masked(grid.tensor(upper, "upper"), torch.inf),
        )

    def __and__(self, other: "Clip") -> "Clip":
        return Clip(torch.maximum(self.lower, other.lower), torch.minimum(self.upper, other.upper))

    def __call__(self, y: Tensor) -> Tensor:
        if self.lower.ndim == self.upper.ndim == 0 and y.is_cpu:  # five times faster with numbers
            return torch.clamp(y, float(self.lower), float(self.upper))
        return torch.clamp(y, self.lower, self.upper)


@dataclass(frozen=True, eq=False)
class Clipped(ABC):
    """A projection that stays exact when its set is cut down to the bounds `clip`."""

    grid: Grid
    clip: Clip

    @abstractmethod
    def check(self, names: tuple[str, ...]) -> None:
        """Raise EmptySetError if the set, which stands for `names`, is empty."""

    @abstractmethod
    def __call__(self, y: Tensor) -> Tensor: ...


@dataclass(frozen=True, eq=False)
class Lengthwise:
    """Projects the lengths of the vectors along the first axis, and keeps their directions."""

    project: Projection
    grid: Grid | None = None
    """The layout of the vectors, if some of their components count in nothing."""

    def __call__(self, y: Tensor) -> Tensor:
        vectors = y if self.grid is None else self.grid.masked(y, 0.0)
        lengths = vectors.square().sum(0).sqrt_()
        wanted = self.project(lengths)
        x = vectors * (wanted / lengths).nan_to_num_(0, 0, 0)
        x[0].addcmul_(wanted, 1 - lengths.sign())  # a vector of length 0 grows along its first axis
        return x if self.grid is None else self.grid.masked(x, y)
