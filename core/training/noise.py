"""Gaussian noise for a network's input, at the cost of one addition."""

import math

import torch
from torch import Tensor

from pdseg.core.layout import innermost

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
        draws = self._draw((len(x), PERIOD), x).mul_(deviation)
        if x.stride(0) == 1:  # its channels are last in memory
            draws = innermost(draws, 0)
        source = x.flatten(1)
        if (self._buffer.shape, self._buffer.stride()) != (source.shape, source.stride()):
            self._buffer = torch.empty_like(source)
        target = self._buffer
        whole, rest = divmod(source.shape[1], PERIOD)
        shape = (len(x), whole, PERIOD)
        end = whole * PERIOD
        torch.add(source[:, :end].view(shape), draws[:, None], out=target[:, :end].view(shape))
        torch.add(source[:, end:], draws[:, :rest], out=target[:, end:])
        return target.view(x.shape)

    def up_to(self, x: Tensor, deviation: float) -> Tensor:
        """`x` with a draw for every value, at a variance that is uniform up to `deviation`²."""
        if not deviation:
            return x
        scale = deviation * math.sqrt(torch.rand((), generator=self.generator))
        return x.add(self._draw(x.shape, x), alpha=scale)

    def _draw(self, shape: tuple[int, ...], like: Tensor) -> Tensor:
        """A GPU draws from its own generator, so that nothing is sent to it."""
        generator = self.generator if like.is_cpu else None
        return torch.randn(shape, generator=generator, device=like.device)
