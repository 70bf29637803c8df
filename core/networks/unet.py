"""The UNet of Ronneberger, Fischer and Brox, with batch normalisation and padding."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pdseg.core.networks.checks import (
    check_input,
    check_unet,
)
from pdseg.core.networks.normalisation import BatchNorm


class UNet(nn.Module):
    """`widths` are the channels of the levels, from the finest to the bottleneck.

    A level is twice convolution, normalisation and ReLU. Max-pooling leads down, rounding sizes up,
    and a transposed convolution leads back.
    """

    halo = None  # pooling ties it to the image's corner, so no margin makes tiles exact

    def __init__(
        self,
        in_channels: int,
        classes: int,
        dims: int = 2,
        widths: Sequence[int] = (16, 16, 32, 32, 64),
    ) -> None:
        super().__init__()
        check_unet(in_channels, classes, dims, widths)
        self.in_channels, self.dims = in_channels, dims
        convolution = nn.Conv2d if dims == 2 else nn.Conv3d
        transposed = nn.ConvTranspose2d if dims == 2 else nn.ConvTranspose3d

        def level(given: int, width: int) -> nn.Sequential:
            layers = nn.Sequential()
            for channels in (given, width):
                layers.append(convolution(channels, width, 3, padding=1, bias=False))
                layers.extend([BatchNorm(width), nn.ReLU(inplace=True)])
            return layers

        self.down = nn.ModuleList(level(*pair) for pair in pairwise([in_channels, *widths]))
        self.rise = nn.ModuleList(transposed(*pair, 2, 2) for pair in pairwise(widths[::-1]))
        self.up = nn.ModuleList(level(2 * width, width) for width in widths[-2::-1])
        self.last = convolution(widths[0], classes, 1)
        self.apply(kernels_last)

    def forward(self, x: Tensor) -> Tensor:
        check_input(x, self.in_channels, self.dims)
        pool = F.max_pool2d if self.dims == 2 else F.max_pool3d
        x = channels_last(x)
        skips: list[Tensor] = []
        for level in self.down:
            x = level(pool(x, 2, ceil_mode=True) if skips else x)
            skips.append(x)
        for rise, level, skip in zip(self.rise, self.up, skips[-2::-1], strict=True):
            x = level(torch.cat([skip, cropped(rise(x), skip)], 1))
        logits: Tensor = self.last(x)
        return logits.contiguous()


def channels_last(x: Tensor) -> Tensor:
    """`x` in the layout that is faster on a CPU, even if it has one channel."""
    layout = torch.channels_last if x.ndim == 4 else torch.channels_last_3d
    return x.clone(memory_format=layout)


def kernels_last(layer: nn.Module) -> None:
    """Give a convolution's kernel the same layout, which saves a copy in each pass."""
    if isinstance(layer, nn.modules.conv._ConvNd):
        layer.weight.data = channels_last(layer.weight.data)


def cropped(x: Tensor, like: Tensor) -> Tensor:
    """`x` without the last slices along each spatial axis that `like` lacks."""
    if x.shape[2:] == like.shape[2:]:
        return x
    for axis in range(2, x.ndim):
        x = x.narrow(axis, 0, like.shape[axis])
    return channels_last(x)


COMPONENT = UNet
