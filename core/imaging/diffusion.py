"""Heat flow that stops at an image's edges, so that it evens out each field on its own."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest

import numpy as np
import torch
from numpy.polynomial.chebyshev import chebpow
from torch import Tensor

from pdseg.core.imaging.smoothing import Spacing, in_blocks, stretches

RATE = 0.4  # over all axes. The limit of stability is 0.5
ROUNDING = 1e-6


def contrasts(guide: Tensor, valid: Tensor) -> Iterator[Tensor]:
    """For each axis, the squared difference between neighbours; infinite beside missing data."""
    for axis, length in enumerate(valid.shape):
        both = valid.narrow(axis, 0, length - 1) & valid.narrow(axis, 1, length - 1)
        yield guide.diff(dim=axis + 1).square_().sum(0).masked_fill_(~both, math.inf)


def typical_contrast(guide: Tensor, valid: Tensor) -> Tensor:
    """The median of the contrasts that are not zero."""
    values = torch.cat([contrast.flatten() for contrast in contrasts(guide, valid)])
    values = values[(values > 0) & values.isfinite()]
    return values.median() if len(values) else guide.new_ones(())


def reach(steps: int) -> int:
    """How many pixels so many steps of `Diffusion` look to each side."""
    return len(_series(steps)) - 1


class Diffusion:
    """Neighbours conduct by exp(−contrast / `edge`), for their contrast in `guide`.

    A step multiplies by I − L, for a Laplacian L with eigenvalues up to 4 · RATE. The n-th power of
    that is summed as a Chebyshev series in B = I − L / (2 · RATE), which is exact to ROUNDING after
    about 4.4 √n terms.
    """

    def __init__(self, guide: Tensor, valid: Tensor, edge: Tensor, spacing: Spacing = None) -> None:
        # The entries of 2B. Rows lie end to end, so that a neighbour is a fixed shift.
        self._own = guide.new_full((valid.numel(),), 2.0)
        self._links = []
        for axis, (contrast, stretch) in enumerate(
            zip(contrasts(guide, valid), stretches(spacing, valid.ndim), strict=True)
        ):
            link, shift = guide.new_zeros(valid.shape), math.prod(valid.shape[axis + 1 :])
            # Flows too weak to matter are cut off: they would breed slow subnormal numbers.
            flow = (-contrast / edge).clamp_(min=-12).exp_().mul_(contrast < 12 * edge)
            link.narrow(axis, 0, flow.shape[axis]).copy_(flow / (valid.ndim * stretch**2))
            self._links.append((shift, link := link.flatten()[:-shift]))
            self._own[:-shift] -= link
            self._own[shift:] -= link

    def __call__(self, x: Tensor, steps: Sequence[int]) -> Tensor:
        """(len(steps), channel, *spatial): `x` after each number of steps."""
        flat = x.flatten(1)
        results = flat.new_zeros(len(steps), *flat.shape)
        for rows in in_blocks(x):
            self._add(flat[rows], steps, results[:, rows].unbind())
        return results.view(len(steps), *x.shape)

    def _add(self, x: Tensor, steps: Sequence[int], results: Sequence[Tensor]) -> None:
        """The terms have the signs + + − −, so that T' = 2BT − T'' needs no pass for the minus."""
        term, other = x.clone(), torch.zeros_like(x)
        for order, weights in enumerate(zip_longest(*map(_series, steps), fillvalue=0.0)):
            if order:
                factor = 0.5 if order == 1 else -((-1) ** order)
                other.addcmul_(term, self._own, value=factor)
                for shift, link in self._links:
                    other[:, shift:].addcmul_(term[:, :-shift], link, value=factor)
                    other[:, :-shift].addcmul_(term[:, shift:], link, value=factor)
                term, other = other, term
            for result, weight in zip(results, weights, strict=True):
                if weight:
                    result.add_(term, alpha=weight * (-1) ** (order // 2))


@cache
def _series(steps: int) -> list[float]:
    """The Chebyshev coefficients of (I − L) to the power `steps`. They add up to 1."""
    terms = chebpow([1 - 2 * RATE, 2 * RATE], steps, maxpower=None)
    kept = terms[np.cumsum(terms[::-1])[::-1] > ROUNDING]
    return [float(term) for term in kept / kept.sum()]
