"""For two dates in colour: changes of hue and of texture, beside those of brightness."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.features.base import Where
from pdseg.core.features.multiscale import Group, MultiScale
from pdseg.core.imaging.missing import pixels
from pdseg.core.imaging.smoothing import gaussian, reach


class Changes(MultiScale):
    """`MultiScale`, and what it plays down.

    A colour picture's bands differ little, so their difference is mostly one of brightness, which
    seasons, haze and tides change too. This adds the bands and their difference with every
    direction of colour scaled alike, and the fine detail's strength and agreement at the two dates.
    """

    BANDS = (0.7, 3.0)  # those of the SCALES at which each is added
    DIFFERENCE = (0.7, 3.0, 6.0)
    DETAIL = 1.4
    TEXTURE = (1.5, 4.0)  # the deviations over which the detail is averaged
    FAINT = 0.01  # of a band's variance: weaker detail counts as none

    whitening: Tensor

    def __init__(self, bands: int, dates: int, spacing: Sequence[float] | None = None) -> None:
        if dates != 2:
            raise InputError("changes takes two dates; for one, use features=multiscale")
        super().__init__(bands, dates, spacing=spacing)
        self.channels += 2 * self.kept * len(self.BANDS) + (self.kept + 1) * len(self.DIFFERENCE)
        self.channels += 4 * len(self.TEXTURE)
        self.halo = max(reach(self.SCALES[-1]), reach(self.DETAIL) + reach(self.TEXTURE[-1]))
        self.mean, self.deviation = torch.zeros(self.channels), torch.ones(self.channels)
        self.register_buffer("whitening", torch.eye(self.kept).repeat(3, 1, 1))

    def _fit_base(self, image: Tensor, valid: Tensor) -> Tensor:
        base = super()._fit_base(image, valid)
        before, after = pixels(base, valid).double().chunk(2)
        values = torch.stack([before, after, after - before])
        variances, axes = torch.linalg.eigh(values @ values.mT / values.shape[-1])
        self.whitening = (axes / variances.clamp(min=1e-4).sqrt()[:, None] @ axes.mT).float()
        return base

    def _groups(self, base: Tensor, valid: Tensor, where: Where = ()) -> Iterator[Group]:
        plain, size = super()._groups(base, valid, where), 3 / self.kept
        for sigma in self.SCALES:
            own = [next(plain) for _ in range(3)]
            yield from own
            (dates, *_), (difference, *_), _ = own
            if sigma in self.BANDS:
                white = self.whitening[:2] @ dates.view(2, self.kept, -1)
                yield white.view_as(dates), size, True
            if sigma in self.DIFFERENCE:
                white = (self.whitening[2] @ difference.flatten(1)).view_as(difference)
                yield white, size, True
                yield (white.square().mean(0, True) + 0.03).log(), 1.0, True
            if sigma == self.DETAIL:
                yield from self._texture(base, valid, where)

    def _texture(self, base: Tensor, valid: Tensor, where: Where) -> Iterator[Group]:
        grey = base.view(2, self.kept, *valid.shape).mean(1)
        before, after = grey - gaussian(grey, self.DETAIL, valid, self.spacing)
        products = torch.stack([before * before, after * after, (after - before) ** 2])
        for sigma in self.TEXTURE:
            power = gaussian(products, sigma, valid, self.spacing)[:, *where] + self.FAINT
            agreement = (power[0] + power[1] - power[2] - self.FAINT) / (power[0] * power[1]).sqrt()
            for channel in (*power.log(), agreement):
                yield channel[None], 1.0, True


COMPONENT = Changes
