"""For a single band: its tones, its relief and its roughness."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.features.base import Features
from pdseg.core.features.standardised import shift, spread
from pdseg.core.imaging.smoothing import gaussian, reach


class Tones(Features):
    """The band at several scales, its relief and roughness, and its fine scales in soft bins.

    On a linear scale, a class of middle tones, such as grey matter, has no side of its own, and the
    objective's noise drowns its narrow range. With bins, any range of tones has its own channels.
    """

    SCALES = (0.7, 1.4, 4.0, 10.0)  # the Gaussians' deviations
    ROUGHNESS = (2.0, 4.0)
    LINEAR, BINNED, BINS = 7, 2, 12
    LINEAR_SIZE, BIN_SIZE = 1.7, 2.0
    TAIL = 0.001  # the share of the pixels that lie beyond each of the outer bins

    ends: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, bands: int, dates: int, spacing: Sequence[float] | None = None) -> None:
        super().__init__(bands, dates)
        if bands * dates != 1:
            raise InputError("tones takes one band at one date; use features=multiscale")
        self.spacing = spacing
        self.channels = self.LINEAR + self.BINNED * self.BINS
        self.halo = reach(self.SCALES[-1])
        self.register_buffer("ends", torch.tensor([0.0, 1.0]).repeat(self.BINNED, 1))
        self.register_buffer("mean", torch.zeros(self.LINEAR))
        self.register_buffer("deviation", torch.ones(self.LINEAR))

    def fit(self, image: Tensor, valid: Tensor) -> None:
        maps = self._maps(image, valid)[:, valid]
        deviation, self.mean = spread(maps)
        self.deviation = deviation.clamp(min=1e-3 * float(deviation[0])) / self.LINEAR_SIZE
        for ends, values in zip(self.ends, maps, strict=False):
            rank = int(self.TAIL * len(values))
            low, high = (values.kthvalue(k).values for k in (1 + rank, len(values) - rank))
            ends[0], ends[1] = low, torch.where(high > low, high, values.max().maximum(low + 1))

    def transform(self, image: Tensor, valid: Tensor) -> Tensor:
        maps, result = self._maps(image, valid), image.new_empty(self.channels, *valid.shape)
        result[: self.LINEAR] = shift(maps, self.mean, self.deviation)
        centres = torch.arange(self.BINS, device=image.device).view(-1, *[1] * valid.ndim)
        binned = result[self.LINEAR :].chunk(self.BINNED)
        for bins, x, (low, high) in zip(binned, maps, self.ends, strict=False):
            place = ((x - low) / (high - low)).clamp_(0, 1).mul_(self.BINS - 1)
            # Far bins are cut off before they breed slow subnormal numbers.
            torch.sub(place, centres, out=bins).square_().clamp_(max=30)
            bins.mul_(-0.5).exp_().mul_(self.BIN_SIZE)
        return result.masked_fill_(~valid, 0)

    def _maps(self, image: Tensor, valid: Tensor) -> Tensor:
        """The binned ones come first."""
        finest, fine, wide, widest = (gaussian(image, s, valid, self.spacing) for s in self.SCALES)
        roughness = [gaussian((image - fine).abs(), s, valid, self.spacing) for s in self.ROUGHNESS]
        return torch.cat([finest, fine, wide, fine - wide, fine - widest, *roughness])


COMPONENT = Tones
