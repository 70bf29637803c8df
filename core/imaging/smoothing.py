"""Gaussian smoothing of (channel, *spatial) arrays. Pixels without data neither give nor receive.

With a `spacing`, lengths are in pixels of the finest axis, and are the same along every axis.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core.imaging.missing import is_whole, zeroed

Spacing = Sequence[float] | None

BLOCK = 2**19  # values


def reach(sigma: float) -> int:
    """How many pixels `gaussian` looks to each side."""
    return math.ceil(3 * sigma)


def stretches(spacing: Spacing, ndim: int) -> list[float]:
    """How many times longer than along the finest axis a pixel is along each."""
    return [step / min(spacing) for step in spacing] if spacing else [1.0] * ndim


def gaussian(x: Tensor, sigma: float, valid: Tensor, spacing: Spacing = None) -> Tensor:
    """The mean of the valid pixels around each, weighted by a Gaussian of deviation `sigma`."""
    if sigma == 0:
        return x
    sigmas = [sigma / stretch for stretch in stretches(spacing, valid.ndim)]
    if is_whole(valid):
        scale = x.new_ones(())
        for length, each in zip(valid.shape, sigmas, strict=True):
            scale = scale[..., None] * _line_scale(length, each, x.dtype)
    else:
        mask = valid.to(x.dtype)
        scale = mask / _sums(mask[None], sigmas).clamp_(min=1)  # a valid pixel gathers 1 or more
    result = x.new_empty(x.shape)
    for rows in in_blocks(x):
        torch.mul(_sums(zeroed(x[rows], valid), sigmas), scale, out=result[rows])
    return result


def in_blocks(x: Tensor) -> list[slice]:
    """As many channels at a time as stay in a CPU's cache, or all of them on a GPU."""
    size = max(1, BLOCK // x[0].numel()) if x.is_cpu else len(x)
    return [slice(start, start + size) for start in range(0, len(x), size)]


@lru_cache(256)
def _line_scale(length: int, sigma: float, dtype: torch.dtype) -> Tensor:
    """One over the weights that each pixel of a whole line gathers."""
    return _sums(torch.ones(1, length, dtype=torch.float64), [sigma])[0].reciprocal().to(dtype)


def _sums(x: Tensor, sigmas: Sequence[float]) -> Tensor:
    """Sums under a Gaussian whose peak is 1, with a deviation for each axis."""
    weights = [
        [math.exp(-0.5 * (shift / sigma) ** 2) for shift in range(min(reach(sigma) + 1, length))]
        for sigma, length in zip(sigmas, x.shape[1:], strict=True)
    ]
    onednn = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    if onednn and x.ndim > 2 and x.is_cpu and x.dtype == torch.float32:
        return _convolved(x, weights)
    for axis, (_, *sides) in enumerate(weights, 1):
        source, x = x, x.clone()
        for shift, weight in enumerate(sides, 1):
            length = x.shape[axis] - shift
            for to, of in ((0, shift), (shift, 0)):
                x.narrow(axis, to, length).add_(source.narrow(axis, of, length), alpha=weight)
    return x


def _convolved(x: Tensor, weights: list[list[float]]) -> Tensor:
    """`_sums` by oneDNN, whose depthwise convolution is fast only with many channels, stored last.

    So the last axis plays the channels, and the axes rotate until each has been second to last.
    `channel_shuffle` is PyTorch's fastest transposition.
    """
    count, shape = len(x), list(x.shape[1:])
    for turn in range(len(shape)):
        half, (length, lanes) = weights[(-2 - turn) % len(shape)], shape[-2:]
        kernel = x.new_tensor(half[:0:-1] + half).repeat(lanes, 1, 1, 1)
        lines = x.contiguous().view(1, -1, length, lanes).permute(0, 3, 1, 2)
        x = torch.mkldnn_convolution(lines, kernel, None, (0, len(half) - 1), (1, 1), (1, 1), lanes)
        planes = x.permute(0, 2, 3, 1).reshape(1, count, 1, -1).permute(0, 3, 1, 2)
        shape = [lanes, *shape[:-1]]
        x = F.channel_shuffle(planes, math.prod(shape[1:])).permute(0, 2, 3, 1)
    return x.reshape(count, *shape)
