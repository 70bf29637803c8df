"""The bands at several scales."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import torch
from torch import Tensor

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.features.base import Features, Where
from pdseg.core.features.scaling import shifted, spread
from pdseg.core.features.standardised import Standardised
from pdseg.core.imaging import diffusion
from pdseg.core.imaging.missing import pixels, zeroed
from pdseg.core.imaging.smoothing import gaussian, reach

Group = tuple[Tensor, float, bool]
"""Channels that are scaled together, their size, and whether that is after smoothing."""


class MultiScale(Features):
    """The bands smoothed at several scales; for two dates, also their difference and its length.

    Bands that are intensities, with next to no negative value, are first put on a logarithmic
    scale, which turns speckle and gain into sums. More than `components` bands are reduced to
    their minimum noise fractions: the combinations that vary most over the scene for how much they
    vary between neighbours. A single date is also averaged within its fields, by two runs of
    diffusion whose steps are `diffusions`.

    The channels differ in size on purpose: under the objective's noise and ridge, a network leans
    on the larger ones. The more bands there are, the smaller each is beside the length of the
    difference, so that a kind of change on which nobody clicked still counts as change.
    """

    SCALES = (0.0, 0.7, 1.4, 3.0, 6.0)  # the Gaussians' deviations
    SIZES = ((0.3, 1.0, 0.6, 0.7, 0.5, 2.0, 2.0), (0.85, 1.9, 1.8, 1.2, 0.7))  # for 1 and 2 dates
    # Of a band's mean: the logarithm is linear below it. A lone band is often speckled radar.
    KNEE, LONE_KNEE = 0.1, 0.5
    EDGE = 3.5  # of the median contrast: neighbours that differ by more lie in different fields

    knee: Tensor
    mixing: Tensor
    edge: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        bands: int,
        dates: int,
        components: int = 30,
        diffusions: Sequence[int] = (40, 160),
        spacing: Sequence[float] | None = None,
    ) -> None:
        super().__init__(bands, dates)
        check_at_least(1, components=components)
        if len(diffusions) != 2 or min(diffusions) < 0:
            raise InputError(f"diffusions is {list(diffusions)}; give two numbers of steps")
        self.kept, self.spacing = min(bands, components), spacing
        self.diffusions = tuple(accumulate(diffusions)) if dates == 1 else ()
        scales = len(self.SCALES) + len(self.diffusions)
        self.channels = scales * (self.kept if dates == 1 else 3 * self.kept + 1)
        self.halo = reach(self.SCALES[-1])
        if self.diffusions:
            self.halo = max(self.halo, reach(self.SCALES[1]) + diffusion.reach(self.diffusions[-1]))
        self.standardised = Standardised(bands, dates)
        self.register_buffer("knee", torch.zeros(bands))
        self.register_buffer("mixing", torch.eye(self.kept, bands))
        self.register_buffer("edge", torch.ones(()))
        self.register_buffer("mean", torch.zeros(self.channels))
        self.register_buffer("deviation", torch.ones(self.channels))

    def fit(self, image: Tensor, valid: Tensor) -> None:
        base = self._fit_base(image, valid)
        means, deviations = [], []
        for group, size, rescaled in self._groups(base, valid):
            deviation, mean = spread(pixels(group, valid))
            # One date's channels are half whitened: those that smoothing shrank tell fields apart.
            own = deviation.sqrt() if self.dates == 1 else torch.ones_like(deviation)
            pooled = (deviation / own).square().mean().sqrt() if rescaled else 1.0
            means.append(mean)
            deviations.append(own * pooled / size)
        self.mean, self.deviation = torch.cat(means), torch.cat(deviations)

    def at(self, image: Tensor, valid: Tensor, where: Where) -> Tensor:
        base = self._mixed(self.standardised.transform(self._logarithm(image), valid))
        groups = (group for group, _, _ in self._groups(base, valid, where))
        return shifted(groups, self.mean, self.deviation, valid[where])

    def _fit_base(self, image: Tensor, valid: Tensor) -> Tensor:
        """Fit all before the smoothing, and return the (dates × kept, *spatial) to smooth."""
        values = pixels(image.float(), valid).reshape(self.dates, self.bands, -1)
        intensity = values.sign().clamp_(max=0).mean((0, 2)) > -0.01
        share = self.LONE_KNEE if self.bands == 1 else self.KNEE
        self.knee = torch.where(intensity, share * values.abs().mean((0, 2)), 0)
        x = self._logarithm(image)
        self.standardised.fit(x, valid)
        x = self.standardised.transform(x, valid)
        if self.kept < self.bands:
            self.mixing = self._noise_fractions(x, valid)
        base = self._mixed(x)
        if self.diffusions:
            guide = gaussian(base, self.SCALES[1], valid, self.spacing)
            self.edge = self.EDGE * diffusion.typical_contrast(guide, valid)
        return base

    def _logarithm(self, image: Tensor) -> Tensor:
        knee = self.knee.repeat(self.dates).view(-1, *[1] * (image.ndim - 1))
        image, wanted = image.float(), knee > 0
        logarithm = image.abs().div_(knee.where(wanted, 1)).log1p_().copysign_(image)
        return torch.lerp(image, logarithm, wanted.float(), out=logarithm)  # `where` is slower

    def _noise_fractions(self, x: Tensor, valid: Tensor) -> Tensor:
        """The (kept, bands) matrix that gives the minimum noise fractions, each of variance 1."""
        noise = self._covariance(x.diff(), valid[..., 1:] & valid[..., :-1])
        signal = self._covariance(x, valid)
        variances, axes = torch.linalg.eigh(noise)
        whitening = axes / variances.clamp(min=1e-6).sqrt()
        ratios, axes = torch.linalg.eigh(whitening.T @ signal @ whitening)
        # No combination that varies at all has a ratio below ¼: the floor silences the others.
        mixing: Tensor = (whitening @ axes / ratios.clamp(min=0.25).sqrt()).T[-self.kept :]
        return mixing.float().contiguous()

    def _covariance(self, x: Tensor, valid: Tensor) -> Tensor:
        """The bands' second moments over all dates, in float64."""
        dates = zeroed(x, valid).flatten(1).chunk(self.dates)
        parts = (part.double() for date in dates for part in torch.split(date, 4096, 1))
        total = sum((part @ part.T for part in parts), x.new_zeros((), dtype=torch.float64))
        return total / (self.dates * valid.sum()).clamp(min=1)

    def _mixed(self, x: Tensor) -> Tensor:
        if self.kept == self.bands:
            return x
        return (self.mixing @ x.view(self.dates, self.bands, -1)).view(-1, *x.shape[1:])

    def _groups(self, base: Tensor, valid: Tensor, where: Where = ()) -> Iterator[Group]:
        picked = (x[:, *where].contiguous() for x in self._smoothed(base, valid))
        for smooth, size in zip(picked, self.SIZES[self.dates - 1], strict=True):
            if self.dates == 1:
                yield smooth, 2.2 * size / self.kept ** (1 / 3), True
            else:
                difference = smooth[self.kept :] - smooth[: self.kept]
                yield smooth, 2.1 * size / self.kept, False
                yield difference, size / self.kept, True
                yield difference.square().sum(0, True).sqrt_(), 1.25 * size, True

    def _smoothed(self, base: Tensor, valid: Tensor) -> Iterator[Tensor]:
        yield base
        yield (guide := gaussian(base, self.SCALES[1], valid, self.spacing))
        for sigma in self.SCALES[2:]:
            yield gaussian(base, sigma, valid, self.spacing)
        if self.diffusions:
            flow = diffusion.Diffusion(guide, valid, self.edge, self.spacing)
            yield from flow(base, self.diffusions).unbind()


COMPONENT = MultiScale
