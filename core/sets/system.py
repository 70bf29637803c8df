"""The linear system of an ADMM step, solved exactly in the cosine basis."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.batches import sent
from pdseg.core.sets.cosine import dct, eigenvalues, quick_length, small_bases
from pdseg.core.sets.grid import Grid

_DAMPING = 1e-6  # keeps the matrix regular where nothing fixes the mean of a component


class Matrix:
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
        blocks = np.einsum("ta,ti,tj->taij", grams, mixes, mixes)
        ndim, self.unknowns = len(grid.shape), len(mixes[0])
        self.axes = [axis for axis in range(1, ndim) if blocks[:, 1 + axis].any()]
        self.coupled = bool(blocks[:, 1].any())
        self.shape = [
            quick_length(size, grid.device) if axis in self.axes else size
            for axis, size in enumerate(grid.shape)
        ]
        components = np.diag([0.0] + [1.0] * (self.unknowns - 1))
        self._constant = np.eye(self.unknowns) - components + 1e-12 * components
        each = (len(blocks), *[1] * ndim, self.unknowns, self.unknowns)
        fixed = (blocks[:, 0] + _DAMPING * components * blocks.sum(1)).reshape(each)
        for axis in self.axes:
            values = eigenvalues(self.shape[axis]).reshape(-1, *[1] * (ndim + 1 - axis))
            fixed = fixed + blocks[:, 1 + axis].reshape(each) * values
        self._fixed, self._coupling = (
            fixed.reshape(len(blocks), -1),
            blocks[:, 1].reshape(each[0], -1),
        )
        self._shapes = (-1, *fixed.shape[1:]), (-1, *each[1:])

    def reduced(self, penalties: np.ndarray) -> tuple[np.ndarray | None, np.ndarray, np.ndarray]:
        """For each row of ρ: the change of basis, and in that basis the diagonals of F and C."""
        fixed = (penalties @ self._fixed).reshape(self._shapes[0]) + self._constant
        coupling = (penalties @ self._coupling).reshape(self._shapes[1])
        if self.unknowns == 1:
            return None, fixed[None, ..., 0, 0], coupling[None, ..., 0, 0]
        whiten = np.linalg.inv(np.linalg.cholesky(fixed))
        coupling, turn = np.linalg.eigh(whiten @ coupling @ whiten.mT)
        coupling = np.moveaxis(coupling.clip(min=0), -1, 0)
        return np.moveaxis(whiten.mT @ turn, (-2, -1), (0, 1)), np.ones_like(coupling), coupling


class System:
    """Solves with a Matrix, for arrays like `x`, of shape (unknown, batch, *spatial).

    On the CPU, compiled elimination stands in for a transform along the first axis.
    """

    def __init__(self, matrix: Matrix, x: Tensor) -> None:
        self.matrix, self.x = matrix, x
        self.compiled = matrix.coupled and x.is_cpu
        self.axes = [2 + axis for axis in [0] * (matrix.coupled and not x.is_cpu) + matrix.axes]
        self.padded = None
        if (shape := (*x.shape[:2], *matrix.shape)) != x.shape:
            self.padded, self.inner = x.new_empty(shape), tuple(map(slice, x.shape))
        if self.compiled:
            from pdseg.core.sets import _steps

            self.kernels, self.lines = _steps, (shape[0] * shape[1], shape[2], -1)
            self.line_pivots = x.new_empty(shape).numpy().reshape(self.lines)
            self.bands = np.empty((2, *shape[:2], 1, *shape[3:]))
            self.line_bands = self.bands.reshape(2, self.lines[0], -1)
        plain = self.compiled and matrix.unknowns == 1 and self.axes == [3] and x.ndim == 4
        self.small = small_bases(x) if plain else None

    def factor(self, penalties: Sequence[Sequence[float]]) -> None:
        """Prepare `solve` for these ρ: for each term, one for each array of the batch."""
        basis, diagonal, coupling = self.matrix.reduced(np.array(penalties).T)
        self.basis = None if basis is None else sent(np.ascontiguousarray(basis), self.x)
        if self.compiled:
            self.bands[0], self.bands[1] = diagonal, coupling
            self.links = self.kernels.factor_tridiagonal(self.line_bands, self.line_pivots)
            return
        values = eigenvalues(self.matrix.shape[0] if self.matrix.coupled else 1)
        first = values.reshape(-1, *[1] * (self.x.ndim - 3))
        self.pivots = 1 / torch.addcmul(*(sent(a, self.x) for a in (diagonal, coupling, first)))

    def solve(self, right: Tensor) -> Tensor:
        """M⁻¹ right. It may be overwritten by the next call, and `right` is spoilt."""
        if self.small is not None:  # torch's overhead would take as long as the work
            lines = right.numpy()[0]
            cosines = lines @ self.small[0]
            self.kernels.solve_tridiagonal(self.line_pivots, self.links, cosines)
            np.matmul(cosines, self.small[1], out=lines)
            return right
        if self.padded is not None:
            for axis in self.axes:
                self.padded[(*[slice(None)] * axis, slice(right.shape[axis], None))].zero_()
            self.padded[self.inner], right = right, self.padded
        spectrum = dct(right, self.axes, spoil=True)
        if self.basis is not None:
            spectrum = _product(self.basis.transpose(0, 1), spectrum)
        if self.compiled:
            lines = spectrum.numpy().reshape(self.lines)
            self.kernels.solve_tridiagonal(self.line_pivots, self.links, lines)
        else:
            spectrum.mul_(self.pivots)
        if self.basis is not None:
            spectrum = _product(self.basis, spectrum)
        x = dct(spectrum, self.axes, inverse=True, spoil=True)
        return x if self.padded is None else x[self.inner]


def _product(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Each frequency's matrix, in the first two axes, times its vector, in the first."""
    product = matrices[:, 0] * vectors[0]
    for column in range(1, len(vectors)):
        product.addcmul_(matrices[:, column], vectors[column])
    return product
