"""Sets from linear algebra: low rank, a small nuclear norm, a subspace."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.batches import kept
from pdseg.core.sets.checks import check_whole, store_tensor
from pdseg.core.sets.norms import Ball
from pdseg.core.sets.simple import SimpleSet


class _Matrices(SimpleSet):
    spatial = True

    def check(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 2:
            raise InputError(f"it takes two axes, not shape {shape}; for slices use along(1, 2)")


@dataclass(frozen=True, eq=False)
class Rank(_Matrices):
    """The image, as a matrix, has rank at most `n`. Projection truncates its SVD."""

    n: int

    convex = False

    def __post_init__(self) -> None:
        check_whole(self, "n", 0)

    def nearest(self, y: Tensor) -> Tensor:
        left, values, right = torch.linalg.svd(y.double(), full_matrices=False)
        return torch.mm(left[:, : self.n] * values[: self.n], right[: self.n])


class NuclearBall(Ball, _Matrices):
    """The image's singular values sum to at most `radius`. Projection shrinks them."""

    def nearest(self, y: Tensor) -> Tensor:
        left, values, right = torch.linalg.svd(y.double(), full_matrices=False)
        counts = torch.arange(1, len(values) + 1, device=y.device)
        threshold = ((values.cumsum(0) - self.radius) / counts).max().clamp(min=0)
        return torch.mm(left * (values - threshold).clamp(min=0), right)


@dataclass(frozen=True, eq=False)
class Subspace(SimpleSet):
    """x is a linear combination of the arrays in `basis`, which has shape (count, *x.shape)."""

    basis: Tensor

    spatial = True

    def __post_init__(self) -> None:
        if store_tensor(self, "basis", finite=True).ndim < 2:
            raise InputError(f"{self}: basis must have shape (count, *x.shape)")

    def check(self, shape: tuple[int, ...]) -> None:
        if self.basis.shape[1:] != shape:
            raise InputError(f"basis must have shape (count, {', '.join(map(str, shape))})")

    @cached_property
    def _orthonormal(self) -> Tensor:
        _, values, rows = torch.linalg.svd(self.basis.flatten(1).double(), full_matrices=False)
        return torch.as_tensor(rows[values > 1e-6 * values[0]]).contiguous()

    def nearest(self, y: Tensor) -> Tensor:
        rows = kept(self, self._orthonormal, y)
        return (rows @ y.flatten() @ rows).view(y.shape)
