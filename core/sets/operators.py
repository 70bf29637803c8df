"""Linear operators. A set composed with one constrains A x in place of x."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.batches import kept
from pdseg.core.sets.checks import check_whole
from pdseg.core.sets.grid import Grid


class Operator(ABC):
    """A linear map A. A subclass needs only `forward`, written in differentiable torch."""

    isometry = False
    """Whether AᵀA = I."""

    @property
    def diagonal(self) -> bool:
        """Whether `gram` describes AᵀA exactly."""
        return self.isometry

    @abstractmethod
    def forward(self, x: Tensor) -> Tensor:
        """A x."""

    def adjoint(self, z: Tensor, shape: Sequence[int]) -> Tensor:
        """Aᵀ z, where A takes arrays of `shape`."""
        with torch.inference_mode(False), torch.enable_grad():
            x = torch.zeros(shape, dtype=z.dtype, device=z.device, requires_grad=True)
            return torch.autograd.grad(self.forward(x), x, z.clone())[0]

    def forward_each(self, batch: Tensor) -> Tensor:
        """`forward` of each array."""
        return torch.stack([self.forward(x) for x in batch])

    def adjoint_each(self, batch: Tensor, shape: Sequence[int]) -> Tensor:
        """`adjoint` of each array."""
        return torch.stack([self.adjoint(z, shape) for z in batch])

    def norm(self, grid: Grid) -> float:
        """A bound on ‖A‖: by default the power method's estimate, with a margin."""
        if self.isometry:
            return 1.0
        x = torch.randn(grid.shape, generator=torch.Generator().manual_seed(0))
        x = x.to(grid.device, grid.dtype)
        for _ in range(30):
            x = self.adjoint(self.forward(x / x.norm().clamp(min=1e-30)), grid.shape)
        return 1.05 * math.sqrt(x.norm())

    def gram(self, grid: Grid) -> list[float]:
        """Weights w such that AᵀA ⪯ w₀ I + Σ wₐ₊₁ DₐᵀDₐ, where Dₐ is the difference on axis a."""
        return [self.norm(grid) ** 2] + [0.0] * len(grid.shape)

    def output(self, grid: Grid) -> Grid:
        """The layout of A x. By default every entry counts, and pixels without data are free."""
        try:
            shape = tuple(self.forward(grid.tensor(0.0).expand(grid.shape).contiguous()).shape)
        except (RuntimeError, IndexError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{self} fails on an array of shape {grid.shape}: {cause}") from None
        if shape != grid.shape and not grid.whole:
            raise InputError(f"{self} changes the array's shape, so it cannot apply to each line")
        axes = grid.axes if shape == grid.shape else tuple(range(len(shape)))
        return replace(grid, shape=shape, valid=None, axes=axes)


class Batched(Operator):
    """An operator that is written for a whole batch."""

    @abstractmethod
    def forward_each(self, batch: Tensor) -> Tensor: ...

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_each(x[None])[0]

    def adjoint(self, z: Tensor, shape: Sequence[int]) -> Tensor:
        return self.adjoint_each(z[None], shape)[0]


@dataclass(frozen=True)
class Identity(Batched):
    """x itself."""

    isometry = True

    def forward_each(self, batch: Tensor) -> Tensor:
        return batch

    def adjoint_each(self, batch: Tensor, shape: Sequence[int]) -> Tensor:
        return batch

    def output(self, grid: Grid) -> Grid:
        return grid


class _Differences(Batched):
    """Forward differences. Each has the shape of x, with a last entry of 0 that counts in nothing.

    Nor does a difference count if either of its pixels has no data.
    """

    diagonal = True

    @abstractmethod
    def steps(self, ndim: int) -> list[tuple[int, float]]:
        """Each axis that is differenced, with the size of a pixel along it."""

    def forward_each(self, batch: Tensor) -> Tensor:
        steps = self.steps(ndim := batch.ndim - 1)
        out = batch.new_zeros(batch.shape[0], len(steps), *batch.shape[1:])
        for index, (axis, step) in enumerate(steps):
            axis = 1 + axis % ndim
            change = batch.diff(dim=axis)
            _head(out.select(1, index), axis).copy_(change if step == 1 else change / step)
        return out

    def adjoint_each(self, batch: Tensor, shape: Sequence[int]) -> Tensor:
        out = batch.new_zeros(len(batch), *shape)
        parts = batch.reshape(len(batch), -1, *shape).unbind(1)
        for part, (axis, step) in zip(parts, self.steps(len(shape)), strict=True):
            axis = 1 + axis % len(shape)
            _tail(out, axis).add_(_head(part, axis), alpha=1 / step)
            _head(out, axis).sub_(_head(part, axis), alpha=1 / step)
        return out

    def norm(self, grid: Grid) -> float:
        return 2 * math.sqrt(sum(self.gram(grid)))

    def gram(self, grid: Grid) -> list[float]:
        weights = [0.0] * (1 + len(grid.shape))
        for axis, step in self.steps(len(grid.shape)):
            weights[1 + grid.axis(axis)] += step**-2
        return weights

    def output(self, grid: Grid) -> Grid:
        steps, pixels = self.steps(len(grid.shape)), grid.mask()
        valid = pixels.new_zeros(len(steps), *grid.shape)
        for part, (axis, _) in zip(valid, steps, strict=True):
            axis = grid.axis(axis)
            torch.logical_and(_head(pixels, axis), _tail(pixels, axis), out=_head(part, axis))
        axes = (0, *(axis + 1 for axis in grid.axes))
        return replace(grid, shape=tuple(valid.shape), valid=valid, axes=axes)


def _head(x: Tensor, axis: int) -> Tensor:
    return x.narrow(axis, 0, x.shape[axis] - 1)


def _tail(x: Tensor, axis: int) -> Tensor:
    return x.narrow(axis, 1, x.shape[axis] - 1)


def check_spacing(owner: object) -> None:
    """Require `owner.spacing` to be None or positive sizes, and store it as a tuple."""
    if (spacing := vars(owner)["spacing"]) is None:
        return
    sizes = np.atleast_1d(spacing)
    if sizes.dtype.kind not in "iuf" or not all(0 < size < math.inf for size in sizes):
        raise InputError(f"{type(owner).__name__}: spacing must be positive, not {spacing!r}")
    object.__setattr__(owner, "spacing", tuple(map(float, sizes)))


def _step(spacing: tuple[float, ...] | None, axis: int, ndim: int) -> float:
    if not -ndim <= axis < ndim:
        raise InputError(f"there is no axis {axis} in an array with {ndim} axes")
    if spacing is not None and len(spacing) not in (1, ndim):
        raise InputError(f"spacing {spacing} must have one size for each of the {ndim} axes")
    return 1.0 if spacing is None else spacing[axis % len(spacing)]


@dataclass(frozen=True)
class Difference(_Differences):
    """(x[i + 1] − x[i]) / spacing along `axis`. `spacing` has one size, or one for each axis."""

    axis: int
    spacing: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        check_whole(self, "axis")
        check_spacing(self)

    def steps(self, ndim: int) -> list[tuple[int, float]]:
        return [(self.axis, _step(self.spacing, self.axis, ndim))]

    def forward_each(self, batch: Tensor) -> Tensor:
        return super().forward_each(batch)[:, 0]

    def output(self, grid: Grid) -> Grid:
        return replace(grid, valid=super().output(grid).mask()[0])


@dataclass(frozen=True)
class Gradient(_Differences):
    """The differences along `axes`, by default all, stacked along a new first axis."""

    axes: tuple[int, ...] | None = None
    spacing: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "axes", None if self.axes is None else tuple(self.axes))
        check_spacing(self)

    def steps(self, ndim: int) -> list[tuple[int, float]]:
        return [(axis, _step(self.spacing, axis, ndim)) for axis in self.axes or range(ndim)]


@dataclass(frozen=True, eq=False)
class Linear(Operator):
    """Your own operator: a linear function in differentiable torch, or a matrix for flattened x."""

    function: Callable[[Tensor], Tensor] | Tensor

    def forward(self, x: Tensor) -> Tensor:
        if isinstance(self.function, Tensor):
            return kept(self, self.function, x) @ x.flatten()
        return self.function(x.contiguous())

    def adjoint(self, z: Tensor, shape: Sequence[int]) -> Tensor:
        if isinstance(self.function, Tensor):
            return (z.flatten() @ kept(self, self.function, z).reshape(z.numel(), -1)).view(*shape)
        return super().adjoint(z, shape)

    def __str__(self) -> str:
        if isinstance(self.function, Tensor):
            return f"Linear(<{'×'.join(map(str, self.function.shape))} matrix>)"
        return f"Linear({getattr(self.function, '__name__', type(self.function).__name__)})"


@dataclass(frozen=True)
class _Chain(Batched):
    """`outer` after `inner`, which gives arrays of shape `between`."""

    outer: Operator
    inner: Operator
    between: Grid

    @property
    def diagonal(self) -> bool:
        return self.outer.isometry and self.inner.diagonal

    def forward_each(self, batch: Tensor) -> Tensor:
        return self.outer.forward_each(self.inner.forward_each(batch))

    def adjoint_each(self, batch: Tensor, shape: Sequence[int]) -> Tensor:
        return self.inner.adjoint_each(self.outer.adjoint_each(batch, self.between.shape), shape)

    def gram(self, grid: Grid) -> list[float]:
        scale = self.outer.norm(self.between) ** 2
        return [scale * weight for weight in self.inner.gram(grid)]


def chain(outer: Operator, inner: Operator, between: Grid) -> Operator:
    """`outer` after `inner`, whose output is laid out as `between`."""
    return inner if isinstance(outer, Identity) else _Chain(outer, inner, between)
