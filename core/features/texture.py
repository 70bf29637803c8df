"""The colour and the texture of small blocks of a picture."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.features.base import ImageByImage
from pdseg.core.features.scaling import asinh, shifted, spread
from pdseg.core.imaging.missing import pixels, zeroed


class Texture(ImageByImage):
    """For each block: brightness, colour, saturation, the strength and the direction of its edges,
    and how high in the picture it lies.

    All but the last come from the logarithm of the bands, so a shadow changes only the brightness.
    The height is a cue for pictures from one upright camera.
    """

    KNEE = 0.1  # of the mean value: the logarithm is linear below it
    FAINT = 0.015  # contrasts below this are noise

    halo = None

    knee: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, bands: int, dates: int, block: int = 4) -> None:
        super().__init__(bands, dates)
        check_at_least(1, block=block)
        self.block, self.channels = block, bands * dates + 6
        self.register_buffer("knee", torch.ones(()))
        self.register_buffer("mean", torch.zeros(self.channels))
        self.register_buffer("deviation", torch.ones(self.channels))

    def fit_pictures(self, pictures: Sequence[tuple[Tensor, Tensor]]) -> None:
        level = torch.cat(
            [pixels(image, valid).abs().flatten() for image, valid in pictures]
        ).mean()
        self.knee = torch.where(level > 0, self.KNEE * level, 1)
        blocks = (self._blocks(image, valid) for image, valid in pictures)
        self.deviation, self.mean = spread(torch.cat([pixels(x, held) for x, held in blocks], 1))

    def transform(self, image: Tensor, valid: Tensor) -> Tensor:
        x, held = self._blocks(image, valid)
        return shifted([x], self.mean, self.deviation, held)

    def _blocks(self, image: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        """The channels before standardising, and the blocks that hold any data."""
        if valid.ndim != 2:
            raise InputError("features=texture takes 2-D images, not volumes")
        logarithm = asinh(zeroed(image, valid) / self.knee)
        grey = logarithm.mean(0, keepdim=True)
        around = F.pad(grey.masked_fill(~valid, torch.nan), (1, 1, 1, 1), mode="replicate")
        # Across the pixel: to the side, down, and along the two diagonals.
        edges = [
            around[:, 1:-1, 2:] - around[:, 1:-1, :-2],
            around[:, 2:, 1:-1] - around[:, :-2, 1:-1],
            around[:, 2:, 2:] - around[:, :-2, :-2],
            around[:, 2:, :-2] - around[:, :-2, 2:],
        ]
        height = torch.linspace(1, 0, len(valid), device=grey.device)[:, None].expand_as(grey)
        each = [torch.cat(edges).abs().nan_to_num(), logarithm - grey, grey, height]
        grid = [-(-size // self.block) for size in valid.shape]
        sums = F.adaptive_avg_pool2d(torch.cat([*each, valid[None]]) * valid, (grid[0], grid[1]))
        means = sums[:-1] / sums[-1].clamp(min=1e-6)
        side, down, falling, rising = means[:4]
        strength = means[:4].mean(0) + self.FAINT
        saturation = means[4:-2].square().sum(0).sqrt() + self.FAINT
        # A mirrored picture has the same values, so training may flip these channels.
        derived = [
            strength.log(),
            (side - down) / strength,
            (falling + rising - side - down) / strength,
            saturation.log(),
        ]
        return torch.cat([torch.stack(derived), means[4:]]), sums[-1] > 0


COMPONENT = Texture
