"""The orthonormal cosine transform (DCT-II), in which differences are diagonal."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor


def dct(x: Tensor, axes: Sequence[int], *, inverse: bool = False, spoil: bool = False) -> Tensor:
    """The transform along `axes`, or its inverse: SciPy's on the CPU, and products elsewhere.

    With leave to `spoil` x, it may work in place.
    """
    if not axes:
        return x
    if not x.is_cpu:
        return dct_by_products(x, axes, inverse=inverse)
    from scipy import fft

    transform = fft.idctn if inverse else fft.dctn
    return torch.from_numpy(transform(x.numpy(), axes=axes, norm="ortho", overwrite_x=spoil))


def dct_by_products(x: Tensor, axes: Sequence[int], *, inverse: bool = False) -> Tensor:
    """The transform as one matrix product an axis, on any device."""
    for axis in axes:
        basis = _basis(x.shape[axis], x.dtype, x.device)
        x = (x.movedim(axis, -1) @ (basis if inverse else basis.T)).movedim(-1, axis)
    return x.contiguous()


def eigenvalues(size: int) -> np.ndarray:
    """The eigenvalues of DᵀD, where D takes the differences of `size` numbers."""
    return np.asarray(4 * np.sin(np.arange(size) * math.pi / (2 * size)) ** 2)


@lru_cache(maxsize=16)
def _basis(size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    index = torch.arange(size, dtype=torch.float64)
    basis = torch.cos(math.pi / size * index[:, None] * (index + 0.5))
    return torch.nn.functional.normalize(basis, dim=1).to(device, dtype)
