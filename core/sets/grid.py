"""The array that a set is asked to constrain, without its values."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pdseg.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Grid:
    """A shape, the entries that hold data, and the axes that one constraint spans.

    `axes` is every axis unless a set applies to each line or slice on its own: a *group*.
    """

    shape: tuple[int, ...]
    valid: Tensor | None
    dtype: torch.dtype
    device: torch.device
    axes: tuple[int, ...]

    @property
    def whole(self) -> bool:
        """Whether the array is a single group."""
        return len(self.axes) == len(self.shape)

    def fits(self, batch: Tensor, valid: Tensor | None) -> bool:
        """Whether the arrays of `batch`, each with the mask `valid`, are laid out like this."""
        if (self.shape, self.dtype, self.device) != (batch.shape[1:], batch.dtype, batch.device):
            return False
        if self.valid is None or valid is None:
            return self.valid is valid
        return torch.equal(self.valid, valid)

    def axis(self, axis: int) -> int:
        """`axis` counted from 0."""
        if not -len(self.shape) <= axis < len(self.shape):
            raise InputError(f"there is no axis {axis} in an array of shape {self.shape}")
        return axis % len(self.shape)

    def tensor(self, value: float | Tensor, name: str = "a tensor") -> Tensor:
        """`value` in the grid's precision and on its device. It must broadcast to the grid."""
        result = torch.as_tensor(value, dtype=self.dtype, device=self.device)
        sizes = zip(reversed(result.shape), reversed(self.shape), strict=False)
        if result.ndim > len(self.shape) or any(have not in (1, want) for have, want in sizes):
            raise InputError(
                f"{name} has shape {tuple(result.shape)}, but the array has shape {self.shape}"
            )
        return result

    def mask(self) -> Tensor:
        """`valid`, even where every entry is."""
        if self.valid is not None:
            return self.valid
        return torch.ones(self.shape, dtype=torch.bool, device=self.device)

    def masked(self, values: Tensor, fill: float | Tensor) -> Tensor:
        """`values`, with `fill` where there is no data."""
        return values if self.valid is None else torch.where(self.valid, values, fill)

    def total(self, values: Tensor) -> Tensor:
        """The sum over each group, in a shape that broadcasts to the grid or to a batch of them."""
        return self._spread(values).sum(self._spanned, keepdim=True)

    def rows(self, values: Tensor) -> Tensor:
        """`values`, or a batch of them, as a matrix with one row a group."""
        values = self._spread(values)
        if self._spanned != self._last:
            values = values.movedim(self._spanned, self._last)
        return values.reshape(-1, math.prod(self.shape[axis] for axis in self.axes))

    def from_rows(self, rows: Tensor) -> Tensor:
        """The batch of which these are the `rows`."""
        order = [axis for axis in range(len(self.shape)) if axis not in self.axes] + [*self.axes]
        batch = rows.reshape(-1, *(self.shape[axis] for axis in order))
        return batch if self._spanned == self._last else batch.movedim(self._last, self._spanned)

    def _spread(self, values: Tensor) -> Tensor:
        ndim = len(self.shape)
        full = values.shape[-ndim:] == self.shape
        return values if full else values.expand(*values.shape[:-ndim], *self.shape)

    @cached_property
    def _spanned(self) -> tuple[int, ...]:
        return tuple(axis - len(self.shape) for axis in self.axes)

    @cached_property
    def _last(self) -> tuple[int, ...]:
        return tuple(range(-len(self.axes), 0))
