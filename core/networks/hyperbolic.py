"""The reversible hyperbolic network."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from pdseg.core.errors import InputError
from pdseg.core.networks.checks import check_counts, check_kernel
from pdseg.core.networks.ends import Ends


class Hyperbolic(nn.Module):
    """y_j = 2 y_{j−1} − y_{j−2} − h² K_jᵀ relu(K_j y_{j−1} + b_j), from two equal first states."""

    def __init__(
        self,
        in_channels: int,
        classes: int,
        dims: int = 2,
        width: int = 16,
        layers: int = 6,
        step: float = 0.2,
        kernel_size: int = 3,
        ends: str = "learned",
        rebuild: bool | None = None,
    ) -> None:
        super().__init__()
        check_counts(layers=layers)
        check_kernel(dims, kernel_size)
        if not 0 < step < math.inf:
            raise InputError(f"network step is {step}; give a positive number, such as 0.2")
        self.ends = Ends(ends, in_channels, classes, dims, width)
        self.step, self.rebuild = step, rebuild
        self.halo = layers * (kernel_size - 1)
        width = self.ends.width
        glorot = math.sqrt(3 / (width * kernel_size**dims))
        kernels = torch.empty(layers, width, width, *[kernel_size] * dims)
        self.kernels = nn.Parameter(kernels.uniform_(-glorot, glorot))
        self.biases = nn.Parameter(torch.zeros(layers, width))

    def forward(self, x: Tensor) -> Tensor:
        conv = functional.conv2d if x.ndim == 4 else functional.conv3d
        before = state = self.ends.state(x)
        for kernel, bias in zip(self.kernels, self.biases, strict=True):
            transposed = kernel.transpose(0, 1).flip(list(range(2, kernel.ndim)))
            active = conv(state, kernel, bias, padding="same").relu_()
            force = conv(active, -(self.step**2) * transposed, padding="same")
            before, state = state, force.add_(state, alpha=2).sub_(before)
        return self.ends.logits(state)
