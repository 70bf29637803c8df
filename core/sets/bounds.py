"""Sets that bound each pixel on its own: plain bounds, annotated points and boxes."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.base import ConstraintSet
from pdseg.core.sets.checks import check_interval, check_number, check_whole, store_tensor
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.terms import Clip, Condition, Term


@dataclass(frozen=True, eq=False)
class Bounds(ConstraintSet):
    """lower ≤ x ≤ upper, each a number or a tensor that broadcasts to x. Projection clips.

    >>> Bounds(0, 1).project(torch.tensor([-1.0, 0.5, 2.0]))
    tensor([0.0000, 0.5000, 1.0000])
    """

    lower: float | Tensor = -math.inf
    upper: float | Tensor = math.inf

    family = "bounds"

    def __post_init__(self) -> None:
        if not any(getattr(end, "ndim", 0) for end in (self.lower, self.upper)):
            check_interval(self)
            return
        for name in ("lower", "upper"):
            if getattr(getattr(self, name), "ndim", 0):
                store_tensor(self, name)
            else:
                check_number(self, name)
        lower, upper = (torch.as_tensor(end).cpu().float() for end in (self.lower, self.upper))
        try:
            wrong = (lower > upper) | lower.isposinf() | upper.isneginf()
        except RuntimeError:
            raise InputError(f"{self}: the shapes of lower and upper do not match") from None
        if wrong.any():
            at = tuple(wrong.nonzero()[0].tolist())
            lower, upper = lower.expand_as(wrong), upper.expand_as(wrong)
            raise InputError(
                f"{self}: no number lies from {lower[at]:g} to {upper[at]:g}, at {list(at)}"
            )

    def terms(self, grid: Grid) -> list[Condition]:
        return [Term((str(self),), Clip.on(grid, self.lower, self.upper))]


@dataclass(frozen=True, eq=False)
class Points(ConstraintSet):
    """x is 1 on the boolean mask `ones`, and 0 on the mask `zeros`.

    With a `certainty` below 1, x lies from `certainty` to 1 on the first and from 0 to
    1 − `certainty` on the second: 0.5 asks only for the right side of the threshold.
    """

    ones: Tensor
    zeros: Tensor | None = None
    certainty: float = 1.0

    family = "bounds"

    def __post_init__(self) -> None:
        check_number(self, "certainty", 0.5, 1)
        for name in ("ones",) if self.zeros is None else ("ones", "zeros"):
            if (mask := store_tensor(self, name)).dtype != torch.bool:
                raise InputError(f"Points: {name} must be a boolean mask, not {mask.dtype}")
        if self.zeros is None:
            return
        if self.zeros.shape != self.ones.shape:
            raise InputError(f"{self}: the two masks must have the same shape")
        if (both := (self.ones & self.zeros).nonzero()).numel():
            raise InputError(f"Points: the pixel at {both[0].tolist()} is in both ones and zeros")

    def terms(self, grid: Grid) -> list[Condition]:
        if self.ones.shape != grid.shape:
            raise InputError(f"the masks do not have the array's shape, {grid.shape}")
        lower = torch.full(grid.shape, -math.inf, dtype=grid.dtype, device=self.ones.device)
        upper = -lower
        lower[self.ones], upper[self.ones] = self.certainty, 1
        if self.zeros is not None:
            lower[self.zeros], upper[self.zeros] = 0, 1 - self.certainty
        return [Term((str(self),), Clip.on(grid, lower, upper))]


@dataclass(frozen=True, eq=False)
class Box(ConstraintSet):
    """x is 0 outside a box, and from 0 to 1 inside it.

    x is the last axis and y the one before; `x1`, `y1` and `z1` are excluded. In a volume, a box
    without `z0` and `z1` runs through every slice.
    """

    x0: int
    y0: int
    x1: int
    y1: int
    z0: int | None = None
    z1: int | None = None

    family: ClassVar[str | None] = "bounds"

    def __post_init__(self) -> None:
        for letter in "xy" if self.z0 is None and self.z1 is None else "xyz":
            check_whole(self, f"{letter}0", 0)
            check_whole(self, f"{letter}1", 0)
            start, stop = getattr(self, f"{letter}0"), getattr(self, f"{letter}1")
            if stop <= start:
                raise InputError(
                    f"{type(self).__name__}: {letter}1 ({stop}) must be above {letter}0 ({start}); "
                    "the order is x0, y0, x1, y1"
                )

    def window(self, grid: Grid) -> tuple[slice, ...]:
        """The box as one slice for each axis."""
        sides = [slice(self.y0, self.y1), slice(self.x0, self.x1)]
        if self.z0 is not None:
            sides.insert(0, slice(self.z0, self.z1))
        if len(grid.shape) < len(sides):
            raise InputError(f"it has {len(sides)} axes, but the array has shape {grid.shape}")
        for letter, side, size in zip("xyz", sides[::-1], grid.shape[::-1], strict=False):
            if side.stop > size:
                raise InputError(
                    f"{letter}1 is {side.stop}, but the image ends at {letter}={size} "
                    "(x is the column and y the row)"
                )
        return (*[slice(None)] * (len(grid.shape) - len(sides)), *sides)

    def terms(self, grid: Grid) -> list[Condition]:
        upper = torch.zeros(grid.shape, dtype=grid.dtype, device=grid.device)
        upper[self.window(grid)] = 1
        return [Term((str(self),), Clip.on(grid, 0.0, upper))]
