"""The form in which sets reach the solver: a list of conditions "A x lies in a simple set"."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.batches import dots
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.operators import Identity, Operator

Projection = Callable[[Tensor], Tensor]
"""It projects each array of a batch."""

ROUNDING = 2 * torch.finfo(torch.float32).eps


class Tracked(ABC):
    """A projection that has a faster form for a sequence of batches that differ little."""

    @abstractmethod
    def tracking(self) -> Projection:
        """That form. Each call may overwrite the result of the last.

        The first call is exact. On a GPU, a later one may give up a little accuracy so that the
        host need not wait; it regains it as its inputs settle.
        """

    def __call__(self, y: Tensor) -> Tensor:
        return self.tracking()(y)

    def holds(self, x: Tensor) -> list[bool]:
        """Whether each array lies in the set, up to rounding."""
        return near(self(x), x)


def tracking(project: Projection) -> Projection:
    """`project`, in its form for a sequence if it has one."""
    return project.tracking() if isinstance(project, Tracked) else project


def near(a: Tensor, b: Tensor, share: float = ROUNDING) -> list[bool]:
    """Whether each array of `a` differs from its like in `b` by at most a `share` of that."""
    miss = a - b
    return (dots(miss, miss) <= share**2 * dots(b, b)).tolist()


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
class Clip(Tracked):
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

    def __call__(self, y: Tensor, out: Tensor | None = None) -> Tensor:
        if not y.is_cpu:
            return torch.clamp(y, self.lower, self.upper, out=out)
        if self.lower.ndim == self.upper.ndim == 0:
            return torch.clamp(y, float(self.lower), float(self.upper), out=out)
        out = torch.empty_like(y) if out is None else out  # NumPy's two passes beat torch's one
        x = np.maximum(y.numpy(), self.lower.numpy(), out=out.numpy())
        np.minimum(x, self.upper.numpy(), out=x)
        return out

    def contains(self, x: Tensor) -> list[bool]:
        """Whether each array lies within the bounds, with no allowance for rounding."""
        if not x.is_cpu:
            return (self(x) == x).flatten(1).all(1).tolist()
        lower, upper = self.lower.numpy(), self.upper.numpy()
        return [bool((each >= lower).all() and (each <= upper).all()) for each in x.numpy()]

    def tracking(self) -> Projection:
        out = None

        def clip(y: Tensor) -> Tensor:
            nonlocal out
            out = self(y, out)
            return out

        return clip


@dataclass(frozen=True, eq=False)
class Clipped(Tracked):
    """A projection that stays exact when its set is cut down to the bounds `clip`."""

    grid: Grid
    clip: Clip

    @abstractmethod
    def check(self, names: tuple[str, ...]) -> None:
        """Raise EmptySetError if the set, which stands for `names`, is empty."""


@dataclass(frozen=True, eq=False)
class Lengthwise(Tracked):
    """Projects the lengths of the vectors along each array's first axis; keeps their directions."""

    project: Projection
    grid: Grid | None = None
    """The layout of the vectors, if some of their components count in nothing."""

    def tracking(self) -> Projection:
        return partial(self._scaled, tracking(self.project))

    def _scaled(self, project: Projection, y: Tensor) -> Tensor:
        vectors = y if self.grid is None else self.grid.masked(y, 0.0)
        lengths = vectors.square().sum(1).sqrt_()
        wanted = project(lengths)
        x = vectors * (wanted / lengths).nan_to_num_(0, 0, 0)[:, None]
        x[:, 0].addcmul_(wanted, 1 - lengths.sign())  # a vector of length 0 grows along one axis
        return x if self.grid is None else self.grid.masked(x, y)
