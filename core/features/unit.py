"""The image scaled to [0, 1], and resized if asked."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.features.base import Features
from pdseg.core.imaging.missing import pixels, zeroed
from pdseg.core.problem import Sample


class Unit(Features):
    """All bands on one scale, on which the training samples run from 0 to 1. Nothing is clipped.

    With `size`, every image is averaged onto a grid of so many rows and columns.
    """

    low: Tensor
    span: Tensor

    def __init__(self, bands: int, dates: int, size: Sequence[int] | None = None) -> None:
        super().__init__(bands, dates)
        if size is not None and (len(size) != 2 or min(size) < 1):
            raise InputError(f"size is {list(size)}; give rows and columns, as [48,64], or null")
        self.channels, self.size = bands * dates, size
        self.halo = 0 if size is None else None
        self.register_buffer("low", torch.zeros(()))
        self.register_buffer("span", torch.ones(()))

    def fit(self, image: Tensor, valid: Tensor) -> None:
        self.low, high = pixels(image, valid).float().aminmax()
        self.span = torch.where(high > self.low, high - self.low, 1)

    def fit_to(self, samples: Sequence[Sample]) -> None:
        if self.size is not None and samples[0].valid.ndim != 2:
            raise InputError("features.size is for 2-D images; give features.size=null")
        super().fit_to(samples)

    def transform(self, image: Tensor, valid: Tensor) -> Tensor:
        x = zeroed((image - self.low).div_(self.span), valid)
        return x if self.size is None else F.interpolate(x[None], self.size, mode="area")[0]


COMPONENT = Unit
