"""What all features have in common."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, cat, nn

from pdseg.core.errors import InputError
from pdseg.core.problem import Sample

Where = tuple[slice, ...] | tuple[Tensor, ...]
"""An index for each spatial axis: a window, or scattered pixels. Empty for all."""


class Features(nn.Module):
    """Maps (dates × bands, *spatial) to (channels, *spatial). The result is 0 without data.

    It may lie on a coarser grid: the model then interpolates the network's logits. A subclass
    gives `fit`, and `transform` or `at`.
    """

    channels: int
    halo: int | None = 0
    """How many pixels it looks to each side, or None if it sees the whole image."""

    def __init__(self, bands: int, dates: int) -> None:
        super().__init__()
        self.bands, self.dates = bands, dates

    def fit_to(self, samples: Sequence[Sample]) -> None:
        """Take the statistics from some training samples, by default from one mosaic of them."""
        self.fit(*_mosaic(samples))

    def fit(self, image: Tensor, valid: Tensor) -> None:
        raise NotImplementedError

    def transform(self, image: Tensor, valid: Tensor) -> Tensor:
        raise NotImplementedError

    def at(self, image: Tensor, valid: Tensor, where: Where) -> Tensor:
        """Part of `transform`, for subclasses that can spare work on the other pixels."""
        return self.transform(image, valid)[:, *where]

    def forward(self, image: Tensor, valid: Tensor | None = None, where: Where = ()) -> Tensor:
        """The features of all of `image`, or those of them that `[:, *where]` would pick."""
        if len(image) != self.bands * self.dates:
            raise InputError(
                f"the model takes {self.dates} date(s) of {self.bands} band(s), "
                f"not an image of shape {tuple(image.shape)}"
            )
        return self.at(image.float(), image.isfinite().all(0) if valid is None else valid, where)


class ImageByImage(Features):
    """Features that take their statistics from each image on its own, not from a mosaic."""

    def fit_to(self, samples: Sequence[Sample]) -> None:
        self.fit_pictures([(sample.image, sample.valid) for sample in samples])

    def fit(self, image: Tensor, valid: Tensor) -> None:
        self.fit_pictures([(image, valid)])

    def fit_pictures(self, pictures: Sequence[tuple[Tensor, Tensor]]) -> None:
        """Each is an image and its valid pixels."""
        raise NotImplementedError


def _mosaic(samples: Sequence[Sample]) -> tuple[Tensor, Tensor]:
    """The images below each other, with pixels that hold no data between and beside them."""
    if len(samples) == 1:
        return samples[0].image, samples[0].valid
    largest = [max(sizes) for sizes in zip(*(each.valid.shape for each in samples), strict=True)]
    images, masks = [], []
    for sample in samples:
        gaps = [most - size for most, size in zip(largest, sample.valid.shape, strict=True)]
        padding = [end for gap in (*gaps[:0:-1], 1) for end in (0, gap)]
        images.append(F.pad(sample.image, padding))
        masks.append(F.pad(sample.valid, padding))
    return cat(images, 1), cat(masks)
