"""A small convolutional network that sees far."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pdseg.core.networks.checks import check_counts, check_input, check_kernel, check_levels
from pdseg.core.networks.convolution import convolution


class Dilated(nn.Module):
    """y_j = y_{j−1} + K_j relu(y_{j−1}) + b_j, where the taps of K_j lie `dilations[j]` apart.

    >>> Dilated(3, classes=2).halo
    7
    """

    channels_last = True

    def __init__(
        self,
        in_channels: int,
        classes: int,
        dims: int = 2,
        width: int = 16,
        dilations: Sequence[int] = (1, 2, 4),
    ) -> None:
        super().__init__()
        check_counts(in_channels=in_channels, classes=classes, width=width)
        check_kernel(dims, 3)
        check_levels(dilations=dilations)
        self.in_channels, self.dims, self.halo = in_channels, dims, sum(dilations)
        self.opening = convolution(dims, in_channels, width, 1)
        self.layers = nn.ModuleList(convolution(dims, width, width, 3, gap) for gap in dilations)
        self.closing = convolution(dims, width, classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        check_input(x, self.in_channels, self.dims)
        layout = torch.channels_last if self.dims == 2 else torch.channels_last_3d
        state = self.opening(x.contiguous(memory_format=layout))
        for layer in self.layers:
            state = state + layer(state.relu())
        logits: Tensor = self.closing(state.relu())
        return logits.contiguous()


COMPONENT = Dilated
