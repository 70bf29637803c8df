"""The paper's ResNet."""

import torch
from torch import Tensor, nn

from pdseg.core.networks.checks import check_counts, check_kernel
from pdseg.core.networks.convolution import convolution
from pdseg.core.networks.ends import Ends


class ResNet(nn.Module):
    """y_j = y_{j−1} − relu(K_j y_{j−1} + b_j), equation (5.8), with a bias in each layer.

    Every layer subtracts something positive, so the state drifts in proportion to the depth.
    Glorot's kernels are divided by the depth, which keeps the first output of order 1.
    `ends` is described in `Ends`.
    """

    channels_last = True

    def __init__(
        self,
        in_channels: int,
        classes: int,
        dims: int = 2,
        width: int = 16,
        layers: int = 6,
        kernel_size: int = 3,
        ends: str = "learned",
    ) -> None:
        super().__init__()
        check_counts(layers=layers)
        check_kernel(dims, kernel_size)
        self.ends = Ends(ends, in_channels, classes, dims, width, channels_last=True)
        self.halo = layers * (kernel_size // 2)
        width = self.ends.width
        self.layers = nn.ModuleList()
        for _ in range(layers):
            layer = convolution(dims, width, width, kernel_size)
            nn.init.xavier_uniform_(layer.weight, gain=1 / layers)
            layer.bias = nn.Parameter(torch.zeros(width))
            self.layers.append(layer)

    def forward(self, x: Tensor) -> Tensor:
        state = self.ends.state(x)
        for layer in self.layers:
            state = state - layer(state).relu_()
        return self.ends.logits(state)


COMPONENT = ResNet
