"""Networks from MONAI, to compare with."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from pdseg.core.extras import library
from pdseg.core.networks.checks import check_input
from pdseg.core.networks.unet import channels_last, cropped, kernels_last


def monai_networks(name: str) -> Any:
    return library("monai.networks.nets", name)


class Rival(nn.Module):
    """Lets a `network` of so many `levels` take any size, by padding with zeros."""

    halo = None

    def __init__(self, network: nn.Module, in_channels: int, dims: int, levels: int) -> None:
        super().__init__()
        self.network, self.in_channels, self.dims = network.apply(kernels_last), in_channels, dims
        self.unit = 2 ** (levels - 1)

    def forward(self, x: Tensor) -> Tensor:
        check_input(x, self.in_channels, self.dims)
        # Normalisation needs more than one pixel on the coarsest grid.
        gaps = [max(-size % self.unit, 2 * self.unit - size) for size in x.shape[2:]]
        padded = F.pad(x, [end for gap in gaps[::-1] for end in (0, gap)])
        output = self.network(channels_last(padded))
        logits: Tensor = output[0] if isinstance(output, list) else output
        return cropped(logits, x).contiguous()
