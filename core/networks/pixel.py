"""A network that sees one pixel at a time."""

from typing import Any

import torch
from torch import Tensor, nn

from pdseg.core.affine import affine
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
        for _ in range(layers):  # `affine` applies the ReLU; its slot numbers the saved weights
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
        layers: list[Any] = list(self.layers)
        for layer, dropout in zip(layers[:-1:3], layers[2::3], strict=True):
            values = dropout(affine(values, layer.weight, layer.bias, relu=True))
        return torch.addmm(layers[-1].bias[:, None], layers[-1].weight, values)


COMPONENT = PixelNet
