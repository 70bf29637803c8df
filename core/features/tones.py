"""For a single band: its tones, its relief and its roughness."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.features.base import Features, Where
from pdseg.core.features.scaling import shifted, spread
from pdseg.core.imaging.missing import is_whole, pixels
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
    FAR = math.sqrt(30)  # bins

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
        maps = pixels(torch.cat(self._maps(image.float(), valid)), valid)
        deviation, self.mean = spread(maps)
        self.deviation = deviation.clamp(min=1e-3 * deviation[0]) / self.LINEAR_SIZE
        for ends, values in zip(self.ends, maps, strict=False):
            count = 1 + int(self.TAIL * len(values))
            low, high = (values.topk(count, largest=top).values[-1] for top in (False, True))
            ends[0], ends[1] = low, torch.where(high > low, high, values.max().maximum(low + 1))

    def at(self, image: Tensor, valid: Tensor, where: Where) -> Tensor:
        maps, valid = [x[:, *where] for x in self._maps(image, valid)], valid[where]
        result = image.new_empty(self.channels, *valid.shape)
        shifted(maps, self.mean, self.deviation, valid, out=result[: self.LINEAR])
        peak = image.new_full((), math.log(self.BIN_SIZE))
        binned = result[self.LINEAR :].chunk(self.BINNED)
        for bins, x, (low, high) in zip(binned, maps, self.ends, strict=False):
            place = (x[0] - low).div_(high - low).clamp_(0, 1).mul_(self.BINS - 1)
            for centre, each in enumerate(bins):
                # Far bins are cut off before they breed slow subnormal numbers.
                torch.sub(place, centre, out=each).clamp_(-self.FAR, self.FAR)
                torch.addcmul(peak, each, each, value=-0.5, out=each).exp_()
            if not is_whole(valid):
                bins.mul_(valid)
        return result

    def _maps(self, image: Tensor, valid: Tensor) -> list[Tensor]:
        """The binned ones come first."""
        finest, fine, wide, widest = (gaussian(image, s, valid, self.spacing) for s in self.SCALES)
        detail = (image - fine).abs_()
        roughness = [gaussian(detail, sigma, valid, self.spacing) for sigma in self.ROUGHNESS]
        return [finest, fine, wide, fine - wide, fine - widest, *roughness]


COMPONENT = Tones
