"""The colours and the texture of a photo."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.features.base import ImageByImage
from pdseg.core.imaging import colours
from pdseg.core.imaging.missing import is_whole, pixels, zeroed
from pdseg.core.imaging.resizing import resized, scaled_down
from pdseg.core.imaging.smoothing import gaussian


class PictureFeatures(ImageByImage):
    """Features of grey or RGB pictures in any units. `mend` fills in lines that dropped out."""

    halo = None

    levels: Tensor

    def __init__(self, bands: int, dates: int, mend: bool) -> None:
        super().__init__(bands, dates)
        colours.check_picture(bands)
        self.mend = mend
        self.register_buffer("levels", torch.tensor([0.0, 255.0]))

    def fit_pictures(self, pictures: Sequence[tuple[Tensor, Tensor]]) -> None:
        self.levels = colours.levels(pictures)

    def picture(self, image: Tensor, valid: Tensor) -> Tensor:
        """`image` from 0 to 1."""
        colours.check_picture(self.bands, valid.ndim)
        black, white = self.levels.unbind()
        scaled = zeroed((image.float() - black).div_(white - black), valid)
        if not self.mend:
            return scaled
        dates = [colours.mended(date) for date in scaled.chunk(self.dates)]
        return zeroed(dates[0] if self.dates == 1 else torch.cat(dates), valid)


class Photo(PictureFeatures):
    """CIELAB and the strength of the texture at each pixel, and then their means around it.

    A photo whose long side is above `size` is shrunk to that. No channel holds a position, so a
    model finds its object anywhere.
    """

    SURROUNDINGS = (2.0, 6.0, 18.0)  # deviations in pixels
    UNIT = 8.0  # of CIELAB

    mean: Tensor

    def __init__(self, bands: int, dates: int, size: int = 320, mend: bool = True) -> None:
        super().__init__(bands, dates, mend)
        if dates != 1:
            raise InputError("a photo has one date; for two, use features=multiscale")
        check_at_least(1, size=size)
        self.size = size
        self.channels = 4 * (1 + len(self.SURROUNDINGS))
        self.register_buffer("mean", torch.zeros(4))

    def fit_pictures(self, pictures: Sequence[tuple[Tensor, Tensor]]) -> None:
        super().fit_pictures(pictures)
        looks = (self.appearance(self.picture(image, valid), valid) for image, valid in pictures)
        self.mean = torch.cat([pixels(x, valid) for x, valid in looks], 1).mean(1)

    def transform(self, image: Tensor, valid: Tensor) -> Tensor:
        return self.of_picture(self.picture(image, valid), valid)

    def of_picture(self, rgb: Tensor, valid: Tensor) -> Tensor:
        x, valid = self.appearance(rgb, valid)
        x = (x - self.mean[:, None, None]) * valid / self.UNIT
        return torch.cat([x, *(gaussian(x, sigma, valid) for sigma in self.SURROUNDINGS)])

    def appearance(self, rgb: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        """L, a, b and the texture in like units, on the working grid; and where that has data."""
        shape = scaled_down(valid.shape, self.size / max(valid.shape))
        share = rgb.new_ones(shape) if is_whole(valid) else resized(valid, shape)
        valid = share > 0
        lab = colours.lab(resized(rgb, shape) / share.clamp(min=1e-9))
        detail = (lab[:1] - gaussian(lab[:1], 1.5, valid)).abs()
        return torch.cat([lab, 10 * (gaussian(detail, 2.0, valid) + 0.5).log()]), valid


COMPONENT = Photo
