"""Puts channels on a common scale."""

from collections.abc import Iterable

import torch
from torch import Tensor

from pdseg.core.imaging.missing import is_whole


def moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """`torch.std_mean` of each row, in a quarter of its time."""
    rough = values.mean(1, keepdim=True, dtype=torch.float32)
    centred = values - rough
    # Squares of values in any units must neither overflow nor vanish.
    size = centred.amax(1).maximum(-centred.amin(1)).clamp(min=1e-30)
    rest = centred.div_(size[:, None]).mean(1)
    variance = centred.square_().mean(1) - rest.square()
    return size * variance.clamp(min=0).sqrt(), rough[:, 0] + size * rest


def spread(values: Tensor) -> tuple[Tensor, Tensor]:
    """The deviation and the mean of each row. A row that is constant gets deviation 1."""
    deviation, mean = moments(values)
    return torch.where(deviation > 1e-6 * mean.abs(), deviation, 1), mean


def shifted(
    groups: Iterable[Tensor],
    mean: Tensor,
    deviation: Tensor,
    valid: Tensor,
    out: Tensor | None = None,
) -> Tensor:
    """The finite channels of all `groups`, less `mean`, over `deviation`, and 0 without data.

    Each group is written as it comes, while it is in the processor's cache.
    """
    out = mean.new_empty(len(mean), *valid.shape) if out is None else out
    mean, scale = (each.view(-1, *[1] * valid.ndim) for each in (mean, 1 / deviation))
    mask, done = None if is_whole(valid) else valid.float(), 0
    for group in groups:
        rows = slice(done, done := done + len(group))
        written = torch.sub(group, mean[rows], out=out[rows]).mul_(scale[rows])
        if mask is not None:
            written.mul_(mask)
    return out


def asinh(x: Tensor) -> Tensor:
    """`torch.asinh` for values below 10¹⁹, which on a CPU takes eight times as long."""
    return x.square().add_(1).sqrt_().add_(x.abs()).log_().copysign_(x)
