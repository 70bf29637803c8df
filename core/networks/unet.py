"""The UNet of Ronneberger, Fischer and Brox, with batch normalisation and padding."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pdseg.core.networks.checks import check_input, check_unet
from pdseg.core.networks.convolution import convolution
from pdseg.core.networks.image_norm import ImageNorm
from pdseg.core.networks.normalisation import BatchNorm


class UNet(nn.Module):
    """`widths` are the channels of the levels, from the finest to the bottleneck.

    A level is twice convolution, normalisation and ReLU. Max-pooling leads down, rounding sizes up,
    and a transposed convolution leads back.

    With `per_image`, each level below the finest starts with `ImageNorm`. That suits whole photos,
    and not tiles of a scene, which would each be judged against themselves.
    """

    halo = None  # pooling ties it to the image's corner, so no margin makes tiles exact

    def __init__(
        self,
        in_channels: int,
        classes: int,
        dims: int = 2,
        widths: Sequence[int] = (16, 16, 32, 32, 64),
        per_image: bool = False,
    ) -> None:
        super().__init__()
        check_unet(in_channels, classes, dims, widths)
        self.in_channels, self.dims = in_channels, dims
        transposed = nn.ConvTranspose2d if dims == 2 else nn.ConvTranspose3d

        def level(given: int, depth: int) -> nn.Sequential:
            layers, width = nn.Sequential(), widths[depth]
            first = ImageNorm if per_image and depth else BatchNorm
            for channels, norm in ((given, first), (width, BatchNorm)):
                layers.append(convolution(dims, channels, width, 3, bias=False))
                layers.extend([norm(width), nn.ReLU(inplace=True)])
            return layers

        depths = range(len(widths))
        self.down = nn.ModuleList(map(level, [in_channels, *widths], depths))
        self.rise = nn.ModuleList(transposed(*pair, 2, 2) for pair in pairwise(widths[::-1]))
        self.up = nn.ModuleList(level(2 * widths[depth], depth) for depth in depths[-2::-1])
        self.last = convolution(dims, widths[0], classes, 1)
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
