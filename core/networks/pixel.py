"""A network that sees one pixel at a time."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pdseg.core.errors import InputError
from pdseg.core.networks.checks import check_counts, check_input

CHUNK = 24_000  # pixels whose hidden values stay in a processor's cache


class PixelNet(nn.Module):
    """A ReLU perceptron with `layers` hidden layers, applied to each pixel's channels."""

    halo = 0
    channels_last = True

    def __init__(
        self,
        in_channels: int,
        classes: int,
        dims: int = 2,
        width: int = 32,
        layers: int = 2,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_counts(in_channels=in_channels, classes=classes, dims=dims, width=width)
        check_counts(0, layers=layers)
        if not 0 <= dropout < 1:
            raise InputError(f"network dropout is {dropout}; give a fraction from 0 to below 1")
        self.in_channels, self.dims = in_channels, dims
        self.layers = nn.Sequential()
        channels = in_channels
        for _ in range(layers):
            self.layers.extend(
                [nn.Linear(channels, width), nn.ReLU(inplace=True), nn.Dropout(dropout)]
            )
            channels = width
        self.layers.append(nn.Linear(channels, classes))

    def forward(self, x: Tensor) -> Tensor:
        check_input(x, self.in_channels, self.dims)
        pixels = x.movedim(1, -1).flatten(0, -2).T
        parts = pixels.chunk(-(-pixels.shape[1] // CHUNK), 1) if x.is_cpu else [pixels]
        logits = torch.cat([self._logits(part) for part in parts], 1)
        return logits.view(-1, len(x), *x.shape[2:]).transpose(0, 1).contiguous()

    def _logits(self, values: Tensor) -> Tensor:
        """(class, pixel) from (channel, pixel)."""
        *hidden, last = self.layers
        for layer, activation, dropout in zip(hidden[::3], hidden[1::3], hidden[2::3], strict=True):
            # A view is taken last, since an in-place ReLU on one costs autograd a copy.
            values = dropout(activation(_affine(layer, values))).view(-1, values.shape[1])
        return _product(last, values)


def _affine(layer: Any, values: Tensor) -> Tensor:
    """The layer on (channel, pixel). The result may have more axes, of length 1.

    With channels last, oneDNN's convolution is up to three times faster than the matrix product.
    Dilation changes nothing in a 1×1 kernel, but makes PyTorch choose oneDNN on one thread too.
    """
    if not (values.is_cpu and values.stride(0) == 1):
        return _product(layer, values)
    image = values.T[None, None].permute(0, 3, 1, 2)
    return F.conv2d(image, layer.weight[..., None, None], layer.bias, dilation=2)


def _product(layer: Any, values: Tensor) -> Tensor:
    return torch.addmm(layer.bias[:, None], layer.weight, values)


COMPONENT = PixelNet
