"""The linear system of an ADMM step, solved exactly in the cosine basis."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.cosine import dct, eigenvalues
from pdseg.core.sets.grid import Grid

_DAMPING = 1e-6  # keeps the matrix regular where nothing fixes the mean of a component


class System:
    """M = e₀e₀ᵀ ⊗ I + Σ ρₜ cₜcₜᵀ ⊗ Gₜ, which acts on x and the free components of its sums.

    Term t constrains the mix cₜ of these unknowns, and Gₜ bounds its operator's AᵀA with the
    weights of `Operator.gram`. At each frequency M is a small matrix, inverted once for each ρ.

    An axis of awkward length is padded to one that transforms quickly. That makes M a little
    larger at the border, and ADMM converges with any M that is at least the true one.
    """

    def __init__(
        self, grid: Grid, mixes: Sequence[Sequence[float]], grams: Sequence[Sequence[float]]
    ) -> None:
        from scipy.fft import next_fast_len

        self.grid = grid
        self.blocks = np.einsum("ta,ti,tj->taij", grams, mixes, mixes)
        self.axes = [axis for axis in range(len(grid.shape)) if self.blocks[:, 1 + axis].any()]
        self.banded = self.can_eliminate(grid, len(mixes[0])) and self.axes[:1] == [0]
        if self.banded:
            self.axes = self.axes[1:]
        self.shape = [
            next_fast_len(size, real=True) if axis in self.axes else size
            for axis, size in enumerate(grid.shape)
        ]

    @staticmethod
    def can_eliminate(grid: Grid, unknowns: int) -> bool:
        """Whether a compiled tridiagonal solve can stand in for the transform along axis 0."""
        return grid.device.type == "cpu" and unknowns == 1

    def factor(self, penalties: Sequence[float]) -> None:
        """Prepare `solve` for these ρ."""
        blocks = torch.from_numpy(np.einsum("t,taij->aij", penalties, self.blocks))
        blocks[0, 0, 0] += 1
        blocks[0].diagonal()[1:] += _DAMPING * blocks.diagonal(dim1=1, dim2=2).sum(0)[1:] + 1e-12
        ndim = len(self.shape)
        spread = blocks.to(self.grid.device).view(*blocks.shape, *[1] * ndim)
        matrix = spread[0]
        for axis in self.axes:
            values = eigenvalues(self.shape[axis]).view(-1, *[1] * (ndim - 1 - axis))
            matrix = matrix + spread[1 + axis] * values.to(self.grid.device)
        if not self.banded:
            self.inverse = _invert(matrix).to(self.grid.dtype)
            return
        from pdseg.core.sets._kernels import factor_tridiagonal

        diagonal = matrix[0, 0, 0].expand(self.shape[1:]).contiguous().view(-1)
        self.coupling = float(blocks[1])
        self.inverse = torch.empty(self.shape[0], len(diagonal), dtype=self.grid.dtype)
        factor_tridiagonal(diagonal.numpy(), self.coupling, self.inverse.numpy())

    def solve(self, right: Tensor) -> Tensor:
        """M⁻¹ right, where `right` has shape (unknowns, *grid.shape)."""
        padding = [size - have for size, have in zip(self.shape, self.grid.shape, strict=True)]
        if any(padding):
            right = torch.nn.functional.pad(right, [n for more in padding[::-1] for n in (0, more)])
        axes = [axis + 1 for axis in self.axes]
        spectrum = dct(right, axes)
        if self.banded:
            from pdseg.core.sets._kernels import solve_tridiagonal

            spectrum = spectrum if axes else spectrum.clone()
            lines = spectrum.numpy().reshape(self.inverse.shape)
            solve_tridiagonal(self.inverse.numpy(), self.coupling, lines)
        else:
            product = self.inverse[:, 0] * spectrum[0]
            for column in range(1, len(spectrum)):
                product.addcmul_(self.inverse[:, column], spectrum[column])
            spectrum = product
        x = dct(spectrum, axes, inverse=True)
        return x[(..., *map(slice, self.grid.shape))] if any(padding) else x


def _invert(matrix: Tensor) -> Tensor:
    """Invert the positive definite matrices in the first two axes, by Gauss–Jordan sweeps.

    For thousands of 2×2 matrices, this is many times faster than LAPACK's loop over them.
    """
    for k in range(len(matrix)):
        pivot = 1 / matrix[k, k]
        row, column = matrix[k] * pivot, matrix[:, k]
        matrix = matrix - column[:, None] * row
        matrix[k], matrix[:, k] = row, -column * pivot
        matrix[k, k] = pivot
    return matrix
