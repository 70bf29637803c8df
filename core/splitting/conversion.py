"""A time step of a splitting scheme as a feed-forward network.

The explicit half of a piece is a linear layer, and its resolvent is the activation.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pdseg.core.splitting.schemes import Piece


def sequential_network(pieces: Sequence[Piece], like: Tensor, step: float) -> nn.Sequential:
    """K hidden layers, with weights I + τA_k and biases τg_k, and the identity as output layer.

    `like` is one state, of d values. The network maps (batch, d) to (batch, d).
    """
    layers = [layer for piece in pieces for layer in _hidden([piece], like, step)]
    return nn.Sequential(*layers, _mean(1, like))


def parallel_network(pieces: Sequence[Piece], like: Tensor, step: float) -> nn.Sequential:
    """One hidden layer of width K·d, and an output layer with the weight [I … I] / K."""
    return nn.Sequential(*_hidden(pieces, like, len(pieces) * step), _mean(len(pieces), like))


def parallel_kernel(kernels: Tensor, branches: int, step: float) -> Tensor:
    """The explicit half of a parallel step whose pieces are convolutions, as one convolution.

    `kernels` is (K, channel, size, size), a piece in each row. The first `branches` input channels
    are the results of the step before, not yet averaged; any others are sources, such as an image.
    Output channel k is their mean plus Kτ times piece k's convolution.
    """
    reach = kernels.shape[-1] // 2
    mean = kernels.new_full((branches, 1, 1), 1 / branches)
    mean = F.pad(mean, (*[reach] * 4, 0, kernels.shape[1] - branches))
    return kernels * (len(kernels) * step) + mean


class _Resolvents(nn.Module):
    """The activation of a layer that holds one state for each piece."""

    def __init__(self, pieces: Sequence[Piece], shape: torch.Size, step: float) -> None:
        super().__init__()
        self.pieces, self.shape, self.step = pieces, shape, step

    def forward(self, z: Tensor) -> Tensor:
        states = z.view(len(z), len(self.pieces), *self.shape).unbind(1)
        pairs = zip(self.pieces, states, strict=True)
        return torch.stack([piece.resolvent(each, self.step) for piece, each in pairs], 1).flatten(
            1
        )


@torch.no_grad()
def _hidden(pieces: Sequence[Piece], like: Tensor, step: float) -> tuple[nn.Module, nn.Module]:
    identity = _identity(like)
    weights, biases = [], []
    for piece in pieces:
        source = piece.rate(torch.zeros_like(like)[None]).flatten()
        columns = piece.rate(identity.view(-1, *like.shape)).flatten(1) - source
        weights.append(identity + step * columns.T)
        biases.append(step * source)
    return _linear(torch.cat(weights), torch.cat(biases)), _Resolvents(pieces, like.shape, step)


def _mean(count: int, like: Tensor) -> nn.Linear:
    return _linear(_identity(like).repeat(1, count) / count, like.new_zeros(like.numel()))


def _identity(like: Tensor) -> Tensor:
    return torch.eye(like.numel(), dtype=like.dtype, device=like.device)


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight), device="meta")
    layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(bias)
    return layer
