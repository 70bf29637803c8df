"""Linear operators. A set composed with one constrains A x in place of x."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from pdseg.core.errors import InputError, unknown
from pdseg.core.sets.batches import kept
from pdseg.core.sets.checks import check_number, check_whole
from pdseg.core.sets.cosine import dct, transformed
from pdseg.core.sets.grid import Grid

_ENDS = "periodization"  # the one mode of PyWavelets whose transform is orthogonal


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


class _Batched(Operator):
    """An operator that is written for a whole batch."""

    @abstractmethod
    def forward_each(self, batch: Tensor) -> Tensor: ...

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_each(x[None])[0]

    def adjoint(self, z: Tensor, shape: Sequence[int]) -> Tensor:
        return self.adjoint_each(z[None], shape)[0]


@dataclass(frozen=True)
class Identity(_Batched):
    """x itself."""

    isometry = True

    def forward_each(self, batch: Tensor) -> Tensor:
        return batch

    def adjoint_each(self, batch: Tensor, shape: Sequence[int]) -> Tensor:
        return batch

    def output(self, grid: Grid) -> Grid:
        return grid


class _Differences(_Batched):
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


@dataclass(frozen=True)
class DCT(_Batched):
    """The orthonormal cosine transform along all axes."""

    isometry = True

    def forward_each(self, batch: Tensor) -> Tensor:
        return dct(batch, range(1, batch.ndim))

    def adjoint_each(self, batch: Tensor, shape: Sequence[int]) -> Tensor:
        return dct(batch, range(1, batch.ndim), inverse=True)


@dataclass(frozen=True)
class Fourier(_Batched):
    """The orthonormal Fourier transform along all axes, with real and imaginary parts stacked.

    A set composed with it constrains the moduli of the coefficients, in the order of `fftn`.
    """

    isometry = True

    def forward_each(self, batch: Tensor) -> Tensor:
        spectrum = _fourier("fftn", batch)
        return torch.stack([spectrum.real, spectrum.imag], 1)

    def adjoint_each(self, batch: Tensor, shape: Sequence[int]) -> Tensor:
        return _fourier("ifftn", torch.complex(*batch.unbind(1))).real.contiguous()


def _fourier(name: str, batch: Tensor) -> Tensor:
    """On the CPU, SciPy's transform is several times faster than torch's."""
    axes = tuple(range(1, batch.ndim))
    if not batch.is_cpu or batch.requires_grad:
        return torch.as_tensor(getattr(torch.fft, name)(batch, None, axes, "ortho"))
    from scipy import fft

    return torch.from_numpy(getattr(fft, name)(batch.numpy(), None, axes, "ortho"))


@dataclass(frozen=True)
class Wavelet(_Batched):
    """An orthogonal wavelet transform of PyWavelets, with periodic ends, as one array.

    Each side is first padded with zeros to a multiple of 2 ** `levels`.
    """

    name: str = "db2"
    levels: int = 3

    isometry = True

    def __post_init__(self) -> None:
        import pywt

        check_whole(self, "levels", 1)
        check_number(self, "levels", 1, 12)
        families = ("haar", "db", "sym", "coif")
        if self.name not in (known := [name for each in families for name in pywt.wavelist(each)]):
            raise unknown("orthogonal wavelet", self.name, known)

    def forward_each(self, batch: Tensor) -> Tensor:
        sizes = batch.shape[1:]
        out = batch.new_zeros(len(batch), *(size + -size % 2**self.levels for size in sizes))
        _corner(out, sizes).copy_(batch)
        return self._transform(out, range(self.levels), inverse=False)

    def adjoint_each(self, batch: Tensor, shape: Sequence[int]) -> Tensor:
        out = self._transform(batch.clone(), range(self.levels)[::-1], inverse=True)
        return _corner(out, shape).contiguous()

    def _transform(self, batch: Tensor, levels: range, inverse: bool) -> Tensor:
        """In place. Each level takes a corner, which on a GPU is multiplied by its matrix."""
        for level in levels:
            x = corner = _corner(batch, [size >> level for size in batch.shape[1:]])
            for axis in range(1, x.ndim):
                if x.is_cpu:
                    x = torch.from_numpy(_wavelet_level(x.numpy(), self.name, axis, inverse))
                else:
                    matrix = _wavelet_matrix(self.name, x.shape[axis], inverse, x.dtype, x.device)
                    x = transformed(x, matrix, axis)
            corner.copy_(x)
        return batch


def _corner(batch: Tensor, sizes: Sequence[int]) -> Tensor:
    return batch[(slice(None), *map(slice, sizes))]


def _wavelet_level(x: np.ndarray, name: str, axis: int, inverse: bool) -> np.ndarray:
    import pywt

    if inverse:
        return np.asarray(pywt.idwt(*np.split(x, 2, axis), name, _ENDS, axis))
    return np.concatenate(pywt.dwt(x, name, _ENDS, axis), axis)


@lru_cache(maxsize=128)
def _wavelet_matrix(
    name: str, size: int, inverse: bool, dtype: torch.dtype, device: torch.device
) -> Tensor:
    return torch.from_numpy(_wavelet_level(np.eye(size), name, 1, inverse)).to(device, dtype)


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
class _Chain(_Batched):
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
