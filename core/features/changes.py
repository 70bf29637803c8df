"""For two dates in colour: changes of hue and of texture, beside those of brightness."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.features.base import Features
from pdseg.core.features.multiscale import MultiScale
from pdseg.core.features.standardised import shift, spread
from pdseg.core.smoothing import gaussian, reach


class Changes(Features):
    """`MultiScale`, and then what it plays down.

    A colour picture's bands differ little, so their difference is mostly one of brightness, which
    seasons, haze and tides change too. This adds the bands and their difference with every
    direction of colour scaled alike, and the fine detail's strength and agreement at the two dates.
    """

    BANDS = (1.0, 4.0)  # the Gaussians' deviations, in each group
    DIFFERENCE = (0.7, 2.0, 5.0)
    TEXTURE = (1.5, 4.0)
    DETAIL = 1.5
    FAINT = 0.01  # of a band's variance: weaker detail counts as none

    whitening: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, bands: int, dates: int, spacing: Sequence[float] | None = None) -> None:
        super().__init__(bands, dates)
        if dates != 2:
            raise InputError("changes takes two dates; for one, use features=multiscale")
        self.plain, self.spacing = MultiScale(bands, dates, spacing=spacing), spacing
        kept = self.plain.kept
        own = 2 * kept * len(self.BANDS) + (kept + 1) * len(self.DIFFERENCE) + 4 * len(self.TEXTURE)
        self.channels = self.plain.channels + own
        self.halo = max(self.plain.halo or 0, reach(self.DETAIL) + reach(self.TEXTURE[-1]))
        self.register_buffer("whitening", torch.eye(kept).repeat(3, 1, 1))
        self.register_buffer("mean", torch.zeros(own))
        self.register_buffer("deviation", torch.ones(own))

    def fit(self, image: Tensor, valid: Tensor) -> None:
        self.plain.fit(image, valid)
        parts = self._parts(image, valid)
        values = parts[..., valid].double()
        variances, axes = torch.linalg.eigh(values @ values.mT / values.shape[-1])
        scaled = axes / variances.clamp(min=1e-4).sqrt()[:, None]
        self.whitening = (scaled @ axes.mT).float()
        statistics = []
        for group, size in self._groups(parts, valid):
            deviation, mean = spread(group[:, valid])
            statistics.append((deviation.clamp(min=1e-2) / size, mean))
        self.deviation, self.mean = (torch.cat(each) for each in zip(*statistics, strict=True))

    def transform(self, image: Tensor, valid: Tensor) -> Tensor:
        own = torch.cat([group for group, _ in self._groups(self._parts(image, valid), valid)])
        own = shift(own, self.mean, self.deviation).masked_fill_(~valid, 0)
        return torch.cat([self.plain.transform(image, valid), own])

    def _parts(self, image: Tensor, valid: Tensor) -> Tensor:
        """(3, band, *spatial): the earlier date, the later, and their difference."""
        before, after = self.plain._base(image, valid).chunk(2)
        return torch.stack([before, after, after - before])

    def _groups(self, parts: Tensor, valid: Tensor) -> Iterator[tuple[Tensor, float]]:
        """Channels, and their size."""

        def smooth(x: Tensor, sigma: float) -> Tensor:
            return gaussian(x, sigma, valid, self.spacing)

        white, size = (self.whitening @ parts.flatten(2)).view_as(parts), 3 / parts.shape[1]
        for sigma in self.BANDS:
            yield smooth(white[:2].flatten(0, 1), sigma), size
        for sigma in self.DIFFERENCE:
            yield (difference := smooth(white[2], sigma)), size
            yield (difference.square().mean(0, True) + 0.03).log(), 1.0
        grey = parts[:2].mean(1)
        before, after = grey - smooth(grey, self.DETAIL)
        products = torch.stack([before * before, after * after, (after - before) ** 2])
        for sigma in self.TEXTURE:
            power = smooth(products, sigma) + self.FAINT
            agreement = (power[0] + power[1] - power[2] - self.FAINT) / (power[0] * power[1]).sqrt()
            yield torch.cat([power.log(), agreement[None]]), 1.0


COMPONENT = Changes
