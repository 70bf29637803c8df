"""Convolution layers that keep the size, for images and volumes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_SMALL = 20_480  # channels × slices × rows: the bound in PyTorch's choice of a backend


def convolution(
    dims: int, given: int, width: int, size: int, gap: int = 1, bias: bool = True
) -> nn.Conv2d | nn.Conv3d:
    """From `given` channels to `width`, padded with zeros, with taps that lie `gap` apart."""
    kind = nn.Conv2d if dims == 2 else _Conv3d
    return kind(given, width, size, padding=gap * (size // 2), dilation=gap, bias=bias)


class _Conv3d(nn.Conv3d):
    """A lone small volume goes as a batch of its two halves.

    On a CPU, PyTorch would pass it to code that is up to ten times slower than oneDNN's.
    """

    def forward(self, x: Tensor) -> Tensor:
        reach, *padding = map(int, self.padding)
        if not (reach and x.is_cpu and len(x) == 1 and x.shape[:4].numel() <= _SMALL):
            return super().forward(x)
        slices = x.shape[2]
        half = (slices + 1) // 2
        padded = F.pad(x, (0, 0, 0, 0, reach, reach + slices % 2))
        pair = torch.cat([padded[:, :, : half + 2 * reach], padded[:, :, half:]])
        halves = F.conv3d(pair, self.weight, self.bias, 1, (0, *padding), self.dilation)
        return torch.cat(halves.chunk(2), 2)[:, :, :slices]
