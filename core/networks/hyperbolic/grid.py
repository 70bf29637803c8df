"""The operations that the hyperbolic recursion is made of, on PyTorch's convolutions."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pdseg.core.layout import innermost


class Grid:
    """States like `like`, and convolutions on them that keep the size by padding with zeros.

    States and kernels are laid out as the grid pleases: here with their channels last, which
    oneDNN and cuDNN take without a copy. States can be added and copied in any layout.
    """

    def __init__(self, like: Tensor, kernel_size: int) -> None:
        self.shape, self.dtype, self.device = like.shape, like.dtype, like.device
        ones, zeros = [1] * (like.ndim - 2), [0] * (like.ndim - 2)
        self._settings = (ones, [kernel_size // 2] * len(ones), ones, False, zeros, 1)

    def states(self, count: int) -> Sequence[Tensor]:
        """Their values are not set."""
        batch, channels, *spatial = self.shape
        return [
            torch.empty(batch, *spatial, channels, dtype=self.dtype, device=self.device).movedim(
                -1, 1
            )
            for _ in range(count)
        ]

    def write(self, values: Tensor, out: Tensor) -> None:
        """Set a state from (batch, channel, *spatial)."""
        out.copy_(values)

    def read(self, state: Tensor) -> Tensor:
        return state.clone(memory_format=torch.contiguous_format)

    def totals(self, state: Tensor) -> Tensor:
        """The sum of each channel."""
        return state.sum([0, *range(2, state.ndim)])

    def kernels(self, stack: Tensor) -> Tensor:
        """Kernels (layer, out, in, *taps), as the operations below take them."""
        return innermost(stack, 2)

    def activate(self, source: Tensor, kernel: Tensor, bias: Tensor, out: Tensor) -> None:
        """out = relu(kernel ⋆ source + bias)."""
        torch.clamp_min(torch.convolution(source, kernel, bias, *self._settings), 0, out=out)

    def advance(
        self, source: Tensor, kernel: Tensor, velocity: Tensor, position: Tensor, out: Tensor
    ) -> None:
        """velocity += kernel ⋆ source, and then out = position + velocity."""
        velocity += torch.convolution(source, kernel, None, *self._settings)
        torch.add(position, velocity, out=out)

    def gate(self, source: Tensor, kernel: Tensor, active: Tensor, out: Tensor) -> Tensor:
        """out = kernel ⋆ source where `active`, a result of `activate`, is positive; else 0.

        Returns the gradient of ⟨active, kernel ⋆ source⟩ in the kernel, as (out, in, *taps).
        """
        result = torch.convolution(source, kernel, None, *self._settings)
        torch.ops.aten.threshold_backward.grad_input(result, active, 0, grad_input=out)
        return self._correlate(active, source, kernel)

    def pull(
        self, source: Tensor, kernel: Tensor, velocity: Tensor, position: Tensor, left: Tensor
    ) -> Tensor:
        """`advance` in place. Returns the gradient of ⟨left, kernel ⋆ source⟩ in the kernel."""
        self.advance(source, kernel, velocity, position, out=position)
        return self._correlate(left, source, kernel)

    def _correlate(self, left: Tensor, source: Tensor, kernel: Tensor) -> Tensor:
        gradient: Tensor = torch.ops.aten.convolution_backward(
            left, source, kernel, None, *self._settings, (False, True, False)
        )[1]
        return gradient
