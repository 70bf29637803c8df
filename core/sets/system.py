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
    weights of `Operator.gram`. A cosine transform along every axis but the first leaves
    F ⊗ I + C ⊗ DᵀD at each frequency, where F and C have a row for each unknown. A change of
    basis makes F the identity and C diagonal, and what remains is tridiagonal.

    An axis of awkward length is padded to one that transforms quickly. That makes M a little
    larger at the border, and ADMM converges with any M that is at least the true one.
    """

    def __init__(
        self, grid: Grid, mixes: Sequence[Sequence[float]], grams: Sequence[Sequence[float]]
    ) -> None:
        from scipy.fft import next_fast_len

        self.grid = grid
        self.blocks = np.einsum("ta,ti,tj->taij", grams, mixes, mixes)
        self.axes = [axis for axis in range(1, len(grid.shape)) if self.blocks[:, 1 + axis].any()]
        self.shape = [
            next_fast_len(size, real=True) if axis in self.axes else size
            for axis, size in enumerate(grid.shape)
        ]
        self.padding = [n for a, b in zip(self.shape, grid.shape, strict=True) for n in (a - b, 0)]
        self.coupled = bool(self.blocks[:, 1].any())
        self.compiled = self.coupled and self.can_eliminate(grid)
        unknowns = len(mixes[0])
        self.pivots = torch.empty((unknowns, *self.shape) if self.compiled else 0, dtype=grid.dtype)

    @staticmethod
    def can_eliminate(grid: Grid) -> bool:
        """Whether compiled elimination can stand in for a transform along the first axis."""
        return grid.device.type == "cpu"

    def factor(self, penalties: Sequence[float]) -> None:
        """Prepare `solve` for these ρ."""
        blocks = np.einsum("t,taij->aij", penalties, self.blocks)
        ndim, unknowns = len(self.shape), blocks.shape[1]
        damping = _DAMPING * np.einsum("aii->i", blocks)[1:] + 1e-12
        fixed = (blocks[0] + np.diag([1, *damping])).reshape(*[1] * ndim, unknowns, unknowns)
        for axis in self.axes:
            values = eigenvalues(self.shape[axis]).reshape(-1, *[1] * (ndim + 1 - axis))
            fixed = fixed + blocks[1 + axis] * values
        if unknowns == 1:
            self.basis, diagonal, coupling = None, fixed[..., 0], blocks[1, 0]
        else:
            whiten = np.linalg.inv(np.linalg.cholesky(fixed))
            coupling, turn = np.linalg.eigh(whiten @ blocks[1] @ whiten.mT)
            self.basis = self._tensor(np.moveaxis(whiten.mT @ turn, (-2, -1), (0, 1)))
            diagonal, coupling = np.ones_like(coupling), coupling.clip(min=0)
        diagonal, coupling = (
            np.moveaxis(a, -1, 0) for a in np.broadcast_arrays(diagonal, coupling)
        )
        if self.compiled:
            from pdseg.core.sets._kernels import factor_tridiagonal

            across = (unknowns, 1, *self.shape[1:])
            diagonal, coupling = (
                np.broadcast_to(each, across).reshape(unknowns, -1).copy()
                for each in (diagonal, coupling)
            )
            self.coupling = self._tensor(coupling).numpy()
            factor_tridiagonal(diagonal, coupling, self._lines(self.pivots))
        else:
            values = eigenvalues(self.shape[0] if self.coupled else 1)
            first = self._tensor(values.reshape(-1, *[1] * (ndim - 1)))
            self.pivots = 1 / (self._tensor(diagonal) + self._tensor(coupling) * first)

    def solve(self, right: Tensor) -> Tensor:
        """M⁻¹ right, where `right` has shape (unknowns, *grid.shape) and is spoilt."""
        if any(self.padding):
            right = torch.nn.functional.pad(right, self.padding[::-1])
        axes = [1 + axis for axis in [0] * (self.coupled and not self.compiled) + self.axes]
        spectrum = dct(right, axes, spoil=True)
        if self.basis is not None:
            spectrum = _product(self.basis.transpose(0, 1), spectrum)
        if self.compiled:
            from pdseg.core.sets._kernels import solve_tridiagonal

            solve_tridiagonal(self._lines(self.pivots), self.coupling, self._lines(spectrum))
        else:
            spectrum.mul_(self.pivots)
        if self.basis is not None:
            spectrum = _product(self.basis, spectrum)
        x = dct(spectrum, axes, inverse=True, spoil=True)
        return x[tuple(map(slice, (len(x), *self.grid.shape)))] if any(self.padding) else x

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array.copy()).to(self.grid.device, self.grid.dtype)

    def _lines(self, values: Tensor) -> np.ndarray:
        return values.view(len(values), self.shape[0], -1).numpy()


def _product(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Each frequency's matrix, in the first two axes, times its vector, in the first."""
    product = torch.mul(matrices[:, 0], vectors[0], out=torch.empty_like(vectors))
    for column in range(1, len(vectors)):
        product.addcmul_(matrices[:, column], vectors[column])
    return product
