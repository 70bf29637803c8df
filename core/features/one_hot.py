"""The layers as they are, with a channel for each category."""

from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.features.base import Features
from pdseg.core.features.standardised import Standardised
from pdseg.core.imaging.missing import is_whole


class OneHot(Features):
    """The amounts of each date, standardised, and then a 0-or-1 channel for each code of each date.

    A code that training did not see is 0 in all of them.
    """

    known: Tensor

    def __init__(
        self, bands: int, dates: int, categories: Mapping[int, Sequence[int]] | None = None
    ) -> None:
        super().__init__(bands, dates)
        self.categories = {band: sorted(codes) for band, codes in (categories or {}).items()}
        if stray := [band for band in self.categories if not 0 <= band < bands]:
            raise InputError(f"band {stray[0] + 1} is marked categorical, but there are {bands}")
        self.continuous = [band for band in range(bands) if band not in self.categories]
        self.counts = [len(codes) for codes in self.categories.values()]
        self.channels = dates * (len(self.continuous) + sum(self.counts))
        self.standardised = Standardised(len(self.continuous), dates)
        known = [float(code) for codes in self.categories.values() for code in codes]
        self.register_buffer("known", torch.tensor(known), persistent=False)

    def fit(self, image: Tensor, valid: Tensor) -> None:
        if self.continuous:
            self.standardised.fit(self.by_date(image, self.continuous).flatten(0, 1), valid)

    def transform(self, image: Tensor, valid: Tensor) -> Tensor:
        both = self.amounts(image, valid), self.codes(image, valid)
        return torch.cat([part.flatten(0, 1) for part in both])

    def by_date(self, image: Tensor, bands: Iterable[int]) -> Tensor:
        """(date, band, *spatial). A list as an index would make the host wait for a GPU."""
        dates = torch.unflatten(image, 0, (self.dates, self.bands))
        return torch.cat([dates[:, :0], *(dates[:, band, None] for band in bands)], 1)

    def amounts(self, image: Tensor, valid: Tensor) -> Tensor:
        """(date, amount, *spatial)"""
        amounts = self.by_date(image, self.continuous)
        if not self.continuous:
            return amounts
        return self.standardised.transform(amounts.flatten(0, 1), valid).view_as(amounts)

    def codes(self, image: Tensor, valid: Tensor) -> Tensor:
        """(date, code, *spatial)"""
        result = self.known.new_empty(self.dates, len(self.known), *valid.shape)
        known = torch.split(self.known.view(-1, *[1] * valid.ndim), self.counts)
        for date, layers in zip(result, self.by_date(image, self.categories), strict=True):
            for flags, layer, codes in zip(date.split(self.counts), layers, known, strict=True):
                torch.eq(layer, codes, out=flags)
        return result if is_whole(valid) else result.mul_(valid)


COMPONENT = OneHot
