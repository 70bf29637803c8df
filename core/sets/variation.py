"""Sets on the differences between neighbours: monotone, slope and total variation."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.base import ConstraintSet
from pdseg.core.sets.checks import check_interval, check_number, check_whole, store_tensor
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.norms import Ball
from pdseg.core.sets.operators import Difference, Gradient, check_spacing
from pdseg.core.sets.slab import Shrink
from pdseg.core.sets.terms import Clip, Condition, Lengthwise, Term

_FAINTEST_EDGE = 0.01  # the least weight, so that no boundary is free


@dataclass(frozen=True, eq=False)
class Slope(ConstraintSet):
    """lower ≤ (x[i + 1] − x[i]) / spacing ≤ upper along `axis`."""

    axis: int
    lower: float = -math.inf
    upper: float = math.inf
    spacing: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        check_whole(self, "axis")
        check_interval(self)
        check_spacing(self)

    def terms(self, grid: Grid) -> list[Condition]:
        operator = Difference(grid.axis(self.axis), self.spacing)
        clip = Clip.on(operator.output(grid), self.lower, self.upper)
        return [Term((str(self),), clip, operator)]


@dataclass(frozen=True, eq=False)
class Monotone(ConstraintSet):
    """x never falls along `axis`, or never rises. Projection pools adjacent violators.

    >>> Monotone(axis=0).project(torch.tensor([1.0, 3.0, 2.0]))
    tensor([1.0000, 2.5000, 2.5000])
    """

    axis: int
    increasing: bool = True

    def __post_init__(self) -> None:
        check_whole(self, "axis")

    def terms(self, grid: Grid) -> list[Condition]:
        slope = Slope(self.axis, lower=0) if self.increasing else Slope(self.axis, upper=0)
        return [replace(term, names=(str(self),)) for term in slope.terms(grid)]


@dataclass(frozen=True, eq=False)
class TotalVariation(Ball):
    """Σ weights · |∇x| ≤ radius. For a mask, that is the length of its outline.

    |∇x| is the sum of the absolute forward differences, each over its axis's `spacing`, or their
    Euclidean norm if `isotropic`. `weights` has one value a pixel; if anisotropic, it may instead
    have shape (axis, *x.shape).
    """

    isotropic: bool = False
    spacing: tuple[float, ...] | None = None
    weights: Tensor | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_spacing(self)
        if self.weights is not None and (least := store_tensor(self, "weights", True).min()) < 0:
            raise InputError(f"{self}: weights must not be negative, but one is {least:g}")

    def terms(self, grid: Grid) -> list[Condition]:
        operator = Gradient(grid.axes, self.spacing)
        edges, weights = operator.output(grid), 1.0 if self.weights is None else self.weights
        if grid.valid is None:  # the last differences are 0, so a ball need not mask them
            edges = replace(edges, valid=None)
        if not self.isotropic:
            return [Term((str(self),), Shrink.on(edges, weights, self.radius), operator)]
        shrink = Shrink.on(replace(grid, valid=None), weights, self.radius)
        project = Lengthwise(shrink, edges)
        return [Term((str(self),), project, operator)]


@dataclass(frozen=True, eq=False)
class EdgeWeightedTV(Ball):
    """Total variation in which a boundary costs less where `image` has an edge.

    `image` has shape (channel, *x.shape). A difference has weight exp(−contrast · d² / 2m), and
    at least 0.01, where d is the distance between its two pixels' values and m is the mean of d².
    If `isotropic`, a pixel takes the least weight of its differences.
    """

    image: Tensor
    contrast: float = 1.0
    isotropic: bool = False
    spacing: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self, "contrast", 0)
        check_spacing(self)
        if not isinstance(self.image, Tensor):
            raise InputError(f"EdgeWeightedTV: image must be a tensor, not {type(self.image)}")

    def terms(self, grid: Grid) -> list[Condition]:
        if self.image.shape[1:] != grid.shape:
            raise InputError(f"image must have shape (channel, {', '.join(map(str, grid.shape))})")
        operator = Gradient(grid.axes)
        edges = operator.output(grid)
        squares = edges.tensor(0.0)
        for channel in self.image.detach():
            squares = squares + edges.masked(operator.forward(grid.tensor(channel)), 0.0).square()
        if not squares.isfinite().all():
            raise InputError("image holds NaN or infinity; leave such pixels out of valid")
        mean = (squares.sum() / edges.mask().sum().clamp(min=1)).clamp(min=1e-30)
        weights = torch.exp(-self.contrast * squares / (2 * mean)).nan_to_num(1)
        weights = (weights.amin(0) if self.isotropic else weights).clamp(min=_FAINTEST_EDGE)
        plain = TotalVariation(self.radius, self.isotropic, self.spacing, weights)
        return [replace(term, names=(str(self),)) for term in plain.terms(grid)]
