"""Batch normalisation that also serves one small scene and a short run."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class BatchNorm(nn.Module):
    """PyTorch's, in any dimension, but for what it remembers for prediction.

    The running statistics start from the first batch, not from 0 and 1, and hold the variance that
    training divided by, not the unbiased one. So a network predicts a batch just as it saw it in
    training. A batch of one value, which has no variance, uses the running statistics.
    """

    mean: Tensor
    variance: Tensor
    share: Tensor
    """The weight of the next batch in the running statistics: 1 for the first, then MOMENTUM."""
    MOMENTUM, EPSILON = 0.1, 1e-5

    def __init__(self, channels: int, scale: float = 1.0, shift: float = 0.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((channels,), scale))
        self.bias = nn.Parameter(torch.full((channels,), shift))
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("variance", torch.ones(channels))
        self.register_buffer("share", torch.ones(()))

    def forward(self, x: Tensor) -> Tensor:
        if not self.measures(x):
            return F.batch_norm(
                x, self.mean, self.variance, self.weight, self.bias, eps=self.EPSILON
            )
        out, mean, inverse = torch.native_batch_norm(
            x, self.weight, self.bias, None, None, True, 0.0, self.EPSILON
        )
        self.remember(mean.detach(), inverse.detach().pow(-2).sub_(self.EPSILON))
        return out

    def measures(self, x: Tensor) -> bool:
        """Whether `x` is normalised by its own statistics."""
        return self.training and x.numel() > len(self.weight)

    def remember(self, mean: Tensor, variance: Tensor) -> None:
        self.mean.lerp_(mean, self.share)
        self.variance.lerp_(variance, self.share)
        self.share.fill_(self.MOMENTUM)
