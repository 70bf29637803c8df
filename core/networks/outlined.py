"""A per-pixel network whose outlines follow a photo's edges."""

import torch
from torch import Tensor, nn

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.imaging.cut import Cut
from pdseg.core.networks.pixel import PixelNet


class Outlined(nn.Module):
    """A `PixelNet`, and then a Potts layer that finds its edges in the first three channels.

    `smoothness` is the cost of a pixel of boundary away from edges, in the logits' units; 0 leaves
    the layer out. The layer has no weights, and acts in evaluation mode only. In training mode,
    the logits are those of every third pixel of every third row.
    """

    ITERATIONS = 100
    STRIDE = 3
    LEAST_LOGIT = 2.0  # of a pixel that the layer decides against the perceptron

    halo = None
    channels_last = True

    def __init__(
        self,
        in_channels: int,
        classes: int,
        dims: int = 2,
        width: int = 32,
        layers: int = 2,
        smoothness: float = 6.0,
    ) -> None:
        super().__init__()
        if dims != 2:
            raise InputError("outlined takes 2-D images, not volumes")
        check_at_least(0, smoothness=smoothness)
        self.pixels = PixelNet(in_channels, classes, dims, width, layers)
        self.smoothness = smoothness

    def forward(self, x: Tensor) -> Tensor:
        if self.training and min(x.shape[2:]) >= 32 * self.STRIDE:
            coarse = [round(side / self.STRIDE) for side in x.shape[2:]]
            x = nn.functional.interpolate(x, coarse, mode="nearest-exact")
        logits: Tensor = self.pixels(x)
        if self.training or not self.smoothness:
            return logits
        return torch.stack([self._outline(*pair) for pair in zip(logits, x[:, :3], strict=True)])

    def _outline(self, logits: Tensor, guide: Tensor) -> Tensor:
        """Each class but the first is cut out against the likeliest of the others."""
        outlined = [torch.zeros_like(logits[0])]
        for index in range(1, len(logits)):
            evidence = logits[index] - torch.cat([logits[:index], logits[index + 1 :]]).amax(0)
            side = 2 * Cut(guide.detach(), self.smoothness)(evidence, self.ITERATIONS) - 1
            outlined.append(side * (self.LEAST_LOGIT + (side * evidence).relu()))
        return torch.stack(outlined)


COMPONENT = Outlined
