"""The bands as they are, on a common scale."""

import torch
from torch import Tensor

from pdseg.core.features.base import Features
from pdseg.core.features.scaling import shifted, spread
from pdseg.core.imaging.missing import pixels, zeroed


class Standardised(Features):
    """Each band of each date, with mean 0 and deviation 1 over the pixels that hold data."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, bands: int, dates: int) -> None:
        super().__init__(bands, dates)
        self.channels = bands * dates
        self.register_buffer("mean", torch.zeros(self.channels))
        self.register_buffer("deviation", torch.ones(self.channels))

    def fit(self, image: Tensor, valid: Tensor) -> None:
        self.deviation, self.mean = spread(pixels(image, valid))

    def transform(self, image: Tensor, valid: Tensor) -> Tensor:
        return shifted([zeroed(image, valid)], self.mean, self.deviation, valid)


COMPONENT = Standardised
