"""Instance normalisation."""

import torch
from torch import Tensor, nn

from pdseg.core.networks.normalisation import BatchNorm


class ImageNorm(nn.Module):
    """Standardises each channel over its own image, so a pixel is set against all the others.

    Unlike PyTorch's `InstanceNorm2d`, it keeps channels last, and takes one pixel or a volume.
    """

    def __init__(self, channels: int, scale: float = 1.0, shift: float = 0.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((channels,), scale))
        self.bias = nn.Parameter(torch.full((channels,), shift))

    def forward(self, x: Tensor) -> Tensor:
        return torch.group_norm(x, len(self.weight), self.weight, self.bias, BatchNorm.EPSILON)
