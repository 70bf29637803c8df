"""Smoothing of (channel, *spatial) arrays. Pixels without data neither give nor receive.

With a `spacing`, lengths are in pixels of the finest axis, and are the same along every axis.
"""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

Spacing = Sequence[float] | None


def reach(sigma: float) -> int:
    """How many pixels `gaussian` looks to each side."""
    return math.ceil(3 * sigma)


def gaussian(x: Tensor, sigma: float, valid: Tensor, spacing: Spacing = None) -> Tensor:
    """The mean of the valid pixels around each, weighted by a Gaussian of deviation `sigma`."""
    if sigma == 0:
        return x
    full = bool(valid.all())  # masking would then cost more than a narrow Gaussian does
    sums = torch.cat([x if full else torch.where(valid, x, 0), valid[None].to(x.dtype)])
    for axis, stretch in enumerate(_stretches(spacing, valid.ndim), 1):
        source, sums = sums, sums.clone()
        for shift in range(1, min(reach(sigma / stretch) + 1, x.shape[axis])):
            weight = math.exp(-0.5 * (shift * stretch / sigma) ** 2)
            for to, of in zip(
                _ends(sums, axis, shift), _ends(source, axis, shift)[::-1], strict=True
            ):
                to.add_(of, alpha=weight)
    means = sums[:-1] / sums[-1]
    return means if full else torch.where(valid, means, 0)


def contrasts(guide: Tensor, valid: Tensor) -> Iterator[Tensor]:
    """For each axis, the squared difference between neighbours; infinite beside missing data."""
    for axis in range(1, guide.ndim):
        first, second = _ends(valid[None], axis)
        yield guide.diff(dim=axis).square().sum(0, True).masked_fill(~(first & second), math.inf)


def typical_contrast(guide: Tensor, valid: Tensor) -> Tensor:
    """The median of the contrasts that are not zero."""
    values = torch.cat([contrast.flatten() for contrast in contrasts(guide, valid)])
    values = values[(values > 0) & values.isfinite()]
    return values.median() if len(values) else guide.new_ones(())


class Diffusion:
    """Heat flow that stops at the edges of `guide`, so that it evens out each field on its own.

    Neighbours conduct by exp(−contrast / `edge`). A step looks one pixel to each side.
    """

    def __init__(self, guide: Tensor, valid: Tensor, edge: Tensor, spacing: Spacing = None) -> None:
        rate = 0.4 / valid.ndim  # below the limit of stability, 0.5 / ndim
        # Flows too weak to matter are cut off: they would breed slow subnormal numbers.
        self.conductances = [
            torch.where(contrast < 12 * edge, rate / stretch**2 * torch.exp(-contrast / edge), 0)
            for contrast, stretch in zip(
                contrasts(guide, valid), _stretches(spacing, valid.ndim), strict=True
            )
        ]

    def __call__(self, x: Tensor, steps: int) -> Tensor:
        x = x.clone()
        ends = [_ends(x, axis) for axis in range(1, x.ndim)]
        flows = [torch.empty_like(first) for first, _ in ends]
        for _ in range(steps):
            for (first, second), flow, conductance in zip(
                ends, flows, self.conductances, strict=True
            ):
                torch.sub(second, first, out=flow).mul_(conductance)
            for (first, second), flow in zip(ends, flows, strict=True):
                first.add_(flow)
                second.sub_(flow)
        return x


def _stretches(spacing: Spacing, ndim: int) -> list[float]:
    """How many times longer than along the finest axis a pixel is along each."""
    return [step / min(spacing) for step in spacing] if spacing else [1.0] * ndim


def _ends(x: Tensor, axis: int, shift: int = 1) -> tuple[Tensor, Tensor]:
    """Views of `x` without its last and without its first `shift` slices along `axis`."""
    length = x.shape[axis] - shift
    return x.narrow(axis, 0, length), x.narrow(axis, shift, length)
