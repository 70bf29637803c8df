"""Simulated outputs of a network, to project."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor


def logits(
    shape: tuple[int, ...], seed: int, weight: float, width: float, trend: float | np.ndarray = -1
) -> np.ndarray:
    """Blobs of `width` pixels, finer ones and white noise, on a `trend`."""
    random = np.random.default_rng(seed)

    def blobs(width: float) -> np.ndarray:
        smooth = ndimage.gaussian_filter(random.standard_normal(shape), width)
        return (smooth - smooth.mean()) / smooth.std()

    return weight * blobs(width) + 0.6 * blobs(2) + 0.35 * random.standard_normal(shape) + trend


def picture(shape: tuple[int, ...], sharpness: float = 1, seed: int = 100) -> Tensor:
    """Noisy blobs: flat at ½ for a low `sharpness`, and a mask for a high one."""
    return torch.from_numpy(sharpness * logits(shape, seed, 2.5, 24 / len(shape))).sigmoid().float()


def variation(y: Tensor) -> float:
    return sum(float(y.double().diff(dim=axis).abs().sum()) for axis in range(y.ndim))


def dimensions(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))
