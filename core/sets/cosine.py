"""The orthonormal cosine transform (DCT-II), in which differences are diagonal."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

_SHORT = 64  # up to this length, a matrix product is the faster way on the CPU too


def dct(x: Tensor, axes: Sequence[int], *, inverse: bool = False, spoil: bool = False) -> Tensor:
    """The transform along `axes`, or its inverse: SciPy's on the CPU, and products elsewhere.

    With leave to `spoil` x, it may work in place.
    """
    long = []
    for axis in axes:
        if (size := x.shape[axis]) > _SHORT and x.is_cpu:
            long.append(axis)
        else:
            x = transformed(x, _basis(size, inverse, x.dtype, x.device), axis)
    if not long:
        return x
    from scipy import fft

    transform = fft.idctn if inverse else fft.dctn
    return torch.from_numpy(transform(x.numpy(), axes=long, norm="ortho", overwrite_x=spoil))


def transformed(x: Tensor, matrix: Tensor, axis: int) -> Tensor:
    """Each line of `x` along `axis`, which counts from 0, times a square `matrix`."""
    if axis == x.ndim - 1:
        return torch.matmul(x, matrix)
    return torch.matmul(matrix.T, x.flatten(axis + 1)).view(x.shape)


def small_bases(x: Tensor) -> tuple[np.ndarray, np.ndarray] | None:
    """If `x` holds small images on the CPU, the matrices that transform their rows and back."""
    if max(x.shape[-2:]) > _SHORT:
        return None
    there, back = (_basis(x.shape[-1], inverse, x.dtype, x.device) for inverse in (False, True))
    return there.numpy(), back.numpy()


def quick_length(size: int, device: torch.device) -> int:
    """The least length from `size` up that transforms quickly."""
    if size <= _SHORT or device.type != "cpu":
        return size
    from scipy.fft import next_fast_len

    return int(next_fast_len(size, real=True))


def eigenvalues(size: int) -> np.ndarray:
    """The eigenvalues of DᵀD, where D takes the differences of `size` numbers."""
    return np.asarray(4 * np.sin(np.arange(size) * math.pi / (2 * size)) ** 2)


@lru_cache(maxsize=32)
def _basis(size: int, inverse: bool, dtype: torch.dtype, device: torch.device) -> Tensor:
    index = np.arange(size)
    basis = np.cos(math.pi / size * index[:, None] * (index + 0.5))
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    with torch.inference_mode(False):
        return torch.from_numpy((basis if inverse else basis.T).copy()).to(device, dtype)
