"""Bounds on the distribution of values."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.batches import kept
from pdseg.core.sets.checks import store_tensor
from pdseg.core.sets.simple import SimpleSet


@dataclass(frozen=True, eq=False)
class Histogram(SimpleSet):
    """The i-th of n equal shares of the sorted pixels lies from lower[i] to upper[i].

    Projection clips the sorted values. Of equal pixels, the earlier counts as the smaller.

    >>> Histogram([0, 0.9], [0.1, 1]).project(torch.tensor([0.6, 0.0, 0.5, 1.0]))
    tensor([0.9000, 0.0000, 0.1000, 1.0000])
    """

    lower: Tensor
    upper: Tensor

    convex = False

    def __post_init__(self) -> None:
        lower, upper = store_tensor(self, "lower"), store_tensor(self, "upper")
        if lower.ndim != 1 or lower.shape != upper.shape or not len(lower):
            raise InputError(f"{self}: lower and upper must be lists of the same length")
        for wrong, fault in (
            (lower > upper, "lower is above upper"),
            ((lower[1:] < lower[:-1]) | (upper[1:] < upper[:-1]), "the bounds must rise, but fall"),
        ):
            if wrong.any():
                raise InputError(f"{self}: {fault} at entry {int(wrong.nonzero()[0])}")

    def nearest(self, y: Tensor) -> Tensor:
        values, order = y.flatten().sort(stable=True)
        share = torch.arange(len(values), device=y.device) * len(self.lower) // len(values)
        lower, upper = (kept(self, end, y)[share] for end in (self.lower, self.upper))
        return torch.empty_like(values).scatter_(0, order, values.clamp(lower, upper)).view(y.shape)
