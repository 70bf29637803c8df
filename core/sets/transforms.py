"""Orthogonal transforms as operators: cosine, Fourier and wavelet."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from pdseg.core.errors import unknown
from pdseg.core.sets.checks import check_number, check_whole
from pdseg.core.sets.cosine import dct, transformed
from pdseg.core.sets.operators import Batched

_ENDS = "periodization"  # the one mode of PyWavelets whose transform is orthogonal


@dataclass(frozen=True)
class DCT(Batched):
    """The orthonormal cosine transform along all axes."""

    isometry = True

    def forward_each(self, batch: Tensor) -> Tensor:
        return dct(batch, range(1, batch.ndim))

    def adjoint_each(self, batch: Tensor, shape: Sequence[int]) -> Tensor:
        return dct(batch, range(1, batch.ndim), inverse=True)


@dataclass(frozen=True)
class Fourier(Batched):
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
class Wavelet(Batched):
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
