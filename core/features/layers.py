"""A stack of map layers, of which some hold amounts and some the codes of categories."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import torch
from torch import Tensor

from pdseg.core.features.base import Features, Where
from pdseg.core.features.one_hot import OneHot
from pdseg.core.features.scaling import asinh, moments, shifted
from pdseg.core.imaging.missing import pixels
from pdseg.core.imaging.smoothing import gaussian, reach


class Layers(Features):
    """The amounts with their relief and roughness, and each category as one-hot and as a profile.

    A category's profile is the mean relief and roughness of its pixels. It puts like categories
    near each other, so that clicks on one speak for those that nobody clicked. A code that
    training did not see has no one-hot channel and the mean profile. Two dates add the amounts'
    difference, its length, and whether each code changed.

    With `position`, smooth waves over the image let a rule differ from region to region. The model
    then fits this one scene only. Each group of channels has a set size, as in `MultiScale`.
    """

    MOST_AMOUNTS = 12  # more are reduced to their principal components
    FINE = 1.0
    RELIEF = ((3.0, 2.7), (10.0, 2.1))  # deviation, size
    ROUGHNESS = ((1.0, 1.6), (3.0, 3.4))
    AMOUNTS, ONE_HOT, PROFILE, CHANGE, POSITION = 4.0, 3.0, 5.1, 4.0, 7.8  # sizes
    WAVES = tuple(k for k in product(range(6), repeat=2) if 0 < math.hypot(*k) <= 5)

    orders: Tensor
    mixing: Tensor
    typical: Tensor
    profiles: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        bands: int,
        dates: int,
        categories: Mapping[int, Sequence[int]] | None = None,
        position: bool = False,
    ) -> None:
        super().__init__(bands, dates)
        self.plain = OneHot(bands, dates, categories)
        self.position = position
        self.halo = None if position else reach(self.RELIEF[-1][0])
        amounts, layers = len(self.plain.continuous), len(self.plain.counts)
        kept, codes = min(amounts, self.MOST_AMOUNTS), sum(self.plain.counts)
        local = kept * (len(self.RELIEF) + len(self.ROUGHNESS))
        change = (dates - 1) * (kept + min(kept, 1) + layers)
        self.channels = kept + local + dates * codes + layers * local + change
        self.channels += position * len(self.WAVES)
        self.register_buffer("orders", torch.tensor(self.WAVES).T, persistent=False)
        self.register_buffer("mixing", torch.eye(kept, amounts))
        self.register_buffer("typical", torch.ones(1 + len(self.RELIEF), kept))
        self.register_buffer("profiles", torch.zeros(codes, local))
        self.register_buffer("mean", torch.zeros(self.channels))
        self.register_buffer("deviation", torch.ones(self.channels))

    def fit(self, image: Tensor, valid: Tensor) -> None:
        if self.plain.continuous:
            self._fit_amounts(image, valid)
        means, deviations = [], []
        for group, size in self._groups(image, valid, fitting=True):
            deviation, mean = moments(pixels(group, valid))
            total = deviation.square().sum().sqrt()
            means.append(mean)
            deviations.append((torch.where(total > 1e-4, total, 1) / size).expand_as(mean))
        self.mean, self.deviation = torch.cat(means), torch.cat(deviations)

    def at(self, image: Tensor, valid: Tensor, where: Where) -> Tensor:
        groups = (group[:, *where] for group, _ in self._groups(image, valid))
        return shifted(groups, self.mean, self.deviation, valid[where])

    def _fit_amounts(self, image: Tensor, valid: Tensor) -> None:
        self.plain.fit(image, valid)
        if len(self.mixing) < len(self.plain.continuous):
            values = self.plain.amounts(image, valid).flatten(2).double()  # 0 without data
            axes = torch.linalg.eigh((values @ values.mT).sum(0))[1]
            self.mixing = axes.T[-len(self.mixing) :].float().contiguous()
        details = self._details(self._amounts(image, valid)[-1], valid)
        self.typical = torch.stack([pixels(x, valid).abs().mean(1) for x in details]).clamp(
            min=1e-5
        )

    def _groups(
        self, image: Tensor, valid: Tensor, fitting: bool = False
    ) -> Iterator[tuple[Tensor, float]]:
        """Channels that are scaled together, and their size. `fitting` also sets the profiles."""
        local: list[tuple[Tensor, float]] = []
        if self.plain.continuous:
            amounts = self._amounts(image, valid)
            local = list(self._local(amounts[-1], valid))
            yield from [(amounts[-1], self.AMOUNTS), *local]
            if self.dates == 2:
                difference = gaussian(amounts[1] - amounts[0], self.FINE, valid)
                yield difference, self.CHANGE
                yield difference.square().sum(0, True).sqrt(), self.CHANGE
        if self.plain.counts:
            codes = self.plain.codes(image, valid)
            shares = gaussian(codes.flatten(0, 1), self.FINE, valid)
            yield shares, self.ONE_HOT
            if local:
                if fitting:
                    values = torch.cat([group for group, _ in local])
                    mean = pixels(values, valid).mean(1, keepdim=True)
                    weights = codes[-1].flatten(1)
                    sums = weights @ (values.flatten(1) - mean).T
                    self.profiles = sums / weights.sum(1, keepdim=True).clamp(min=1)
                yield self._profiled(shares.chunk(self.dates)[-1]), self.PROFILE
            if self.dates == 2:
                before, after = self.plain.by_date(image, self.plain.categories)
                yield gaussian((before != after).float(), self.FINE, valid), self.CHANGE
        if self.position:
            yield self._waves(valid), self.POSITION

    def _amounts(self, image: Tensor, valid: Tensor) -> Tensor:
        """(date, amount, *spatial), on a common scale."""
        mixed = self.mixing @ self.plain.amounts(image, valid).flatten(2)
        return torch.unflatten(mixed, 2, valid.shape)

    def _details(self, amounts: Tensor, valid: Tensor) -> list[Tensor]:
        """What smoothing takes away, at the fine scale and at each scale of relief."""
        sigmas = (self.FINE, *(sigma for sigma, _ in self.RELIEF))
        return [amounts - gaussian(amounts, sigma, valid) for sigma in sigmas]

    def _local(self, amounts: Tensor, valid: Tensor) -> Iterator[tuple[Tensor, float]]:
        """Relief and roughness. Those of a smooth layer are rounding, and get little weight."""
        typical = self.typical.view(*self.typical.shape, *[1] * valid.ndim)
        weight = (typical[0] / typical[0].max()).sqrt()
        fine, *reliefs = torch.stack(self._details(amounts, valid)) / typical
        for relief, (_, size) in zip(reliefs, self.RELIEF, strict=True):
            yield weight * asinh(2 * relief), size
        for sigma, size in self.ROUGHNESS:
            yield weight * (gaussian(fine.abs(), sigma, valid) + 0.1).log(), size

    def _profiled(self, shares: Tensor) -> Tensor:
        tables, layers = (torch.split(x, self.plain.counts) for x in (self.profiles, shares))
        pairs = zip(tables, layers, strict=True)
        return torch.cat([torch.tensordot(table.T, layer, 1) for table, layer in pairs])

    def _waves(self, valid: Tensor) -> Tensor:
        """Cosines over the rows and the columns, the longest the strongest."""
        y, x = (
            (orders[:, None] * torch.linspace(0, math.pi, size, device=valid.device)).cos()
            * torch.exp(-orders[:, None].square() / 24)
            for orders, size in zip(self.orders, valid.shape[-2:], strict=True)
        )
        waves: Tensor = y[:, :, None] * x[:, None]
        return waves if valid.ndim == 2 else waves[:, None].expand(-1, *valid.shape)


COMPONENT = Layers
