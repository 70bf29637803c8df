"""The operations that the hyperbolic recursion is made of, on PyTorch's convolutions."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Grid:
    """States like `like`, and convolutions on them that keep the size by padding with zeros.

    A state is laid out as the grid pleases: `view` shows it as (batch, channel, *spatial).
    Kernels are (out, in, *taps).
    """

    def __init__(self, like: Tensor, kernel_size: int) -> None:
        self.shape, self.dtype, self.device = like.shape, like.dtype, like.device
        ones, zeros = [1] * (like.ndim - 2), [0] * (like.ndim - 2)
        self._settings = (ones, [kernel_size // 2] * len(ones), ones, False, zeros, 1)

    def zeros(self, count: int) -> Sequence[Tensor]:
        batch, channels, *spatial = self.shape
        block = torch.zeros(count, batch, *spatial, channels, dtype=self.dtype, device=self.device)
        return block.movedim(-1, 2).unbind()

    def view(self, state: Tensor) -> Tensor:
        return state

    def activate(self, source: Tensor, kernel: Tensor, bias: Tensor, out: Tensor) -> None:
        """out = relu(kernel ⋆ source + bias)."""
        torch.clamp_min(torch.convolution(source, kernel, bias, *self._settings), 0, out=out)

    def gate(self, source: Tensor, kernel: Tensor, active: Tensor, out: Tensor) -> None:
        """out = kernel ⋆ source where `active`, a result of `activate`, is positive; else 0."""
        torch.mul(torch.convolution(source, kernel, None, *self._settings), active.sign(), out=out)

    def advance(
        self, source: Tensor, kernel: Tensor, velocity: Tensor, position: Tensor, out: Tensor
    ) -> None:
        """velocity += kernel ⋆ source, and then out = position + velocity."""
        velocity += torch.convolution(source, kernel, None, *self._settings)
        torch.add(position, velocity, out=out)

    def correlate(self, left: Tensor, right: Tensor, kernel: Tensor) -> Tensor:
        """The gradient of ⟨left, kernel ⋆ right⟩ with respect to the kernel."""
        gradient: Tensor = torch.ops.aten.convolution_backward(
            left, right, kernel, None, *self._settings, (False, True, False)
        )[1]
        return gradient
