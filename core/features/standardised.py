"""The bands as they are, on a common scale."""

import torch
from torch import Tensor

from pdseg.core.features.base import Features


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
        self.deviation, self.mean = spread(image[:, valid])

    def transform(self, image: Tensor, valid: Tensor) -> Tensor:
        return torch.where(valid, shift(image, self.mean, self.deviation), 0)


def spread(values: Tensor) -> tuple[Tensor, Tensor]:
    """The deviation and the mean of each row. A row that is constant gets deviation 1."""
    deviation, mean = torch.std_mean(values, 1, correction=0)
    return torch.where(deviation > 1e-6 * mean.abs(), deviation, 1), mean


def shift(x: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    shape = (-1, *[1] * (x.ndim - 1))
    return (x - mean.view(shape)).div_(deviation.view(shape))


COMPONENT = Standardised
