"""Gaussian noise for a network's input, at the cost of one addition."""

import math

import torch
from torch import Tensor

PERIOD = 1009  # pixels; a draw for every pixel would take longer than the rest of the step


class Noise:
    """Adds noise into one buffer, which the next call overwrites.

    Each channel gets its own run of draws, repeated along the pixels with a prime period, so that
    neither neighbours nor the channels of a pixel share a draw.
    """

    def __init__(self, generator: torch.Generator) -> None:
        self.generator = generator
        self._buffer = torch.empty(0)

    def __call__(self, x: Tensor, deviation: float) -> Tensor:
        """`x` is (channel, *spatial)."""
        if not deviation:
            return x
        if self._buffer.shape != x.shape:
            self._buffer = torch.empty_like(x, memory_format=torch.contiguous_format)
        source, target = x.flatten(1), self._buffer.flatten(1)
        draws = torch.randn(len(x), 1, PERIOD, generator=self.generator).to(x.device) * deviation
        whole, rest = divmod(source.shape[1], PERIOD)
        shape = (len(x), whole, PERIOD)
        end = whole * PERIOD
        torch.add(source[:, :end].view(shape), draws, out=target[:, :end].view(shape))
        torch.add(source[:, end:], draws[:, 0, :rest], out=target[:, end:])
        return self._buffer

    def up_to(self, x: Tensor, deviation: float) -> Tensor:
        """`x` with a draw for every value, at a variance that is uniform up to `deviation`²."""
        if not deviation:
            return x
        scale = deviation * math.sqrt(torch.rand((), generator=self.generator))
        return x.add(torch.randn(x.shape, generator=self.generator).to(x.device), alpha=scale)
