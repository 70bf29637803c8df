"""How the penalty weight α changes during training."""

import math

import torch
from torch import Tensor, nn

from pdseg.core.checks import check_at_least


class AlphaSchedule(nn.Module):
    """α of (5.7): the weight of a penalty that is summed over pixels."""

    def alpha(self, step: int, pixels: float) -> float:
        """α at a step, counted from 0, for samples of so many pixels. At 0 nothing is projected."""
        raise NotImplementedError

    def observe(self, penalty: Tensor, pixels: float) -> None:
        """Take note of the penalty that a step met."""


class Constant(AlphaSchedule):
    """One α throughout. With `per_pixel`, it weighs the penalty's mean instead of its sum."""

    def __init__(self, alpha: float = 1.0, per_pixel: bool = False) -> None:
        super().__init__()
        check_at_least(0, alpha=alpha)
        self.value, self.per_pixel = alpha, per_pixel

    def alpha(self, step: int, pixels: float) -> float:
        return self.value / pixels if self.per_pixel else self.value


class Stepped(AlphaSchedule):
    """The paper's section 8.2: 0 during a warm-up, then `first`, times `factor` at intervals."""

    def __init__(
        self, warm_up: int = 2000, first: float = 1e-5, factor: float = 5.0, every: int = 400
    ) -> None:
        super().__init__()
        check_at_least(0, warm_up=warm_up, first=first)
        check_at_least(1, factor=factor, every=every)
        self.warm_up, self.first, self.factor, self.every = warm_up, first, factor, every

    def alpha(self, step: int, pixels: float) -> float:
        if step < self.warm_up:
            return 0.0
        return self.first * self.factor ** min((step - self.warm_up) // self.every, 100)


class Automatic(AlphaSchedule):
    """α = strength / pixels, with a strength that finds its own level.

    The other terms are means, so the division makes the balance the same at any image size. The
    strength grows while the output is further than `tolerance` from its sets, as a root mean
    square over the pixels, and falls back when it is nearer.
    """

    strength: Tensor
    LEAST, MOST = 40.0, 1000.0
    RATE = 0.1  # the largest change of log α in one step

    def __init__(self, tolerance: float = 0.05) -> None:
        super().__init__()
        check_at_least(1e-6, tolerance=tolerance)
        self.tolerance = tolerance
        self.register_buffer("strength", torch.tensor(self.LEAST, dtype=torch.float64))

    def alpha(self, step: int, pixels: float) -> float:
        return float(self.strength) / pixels

    def observe(self, penalty: Tensor, pixels: float) -> None:
        excess = math.sqrt(2 * max(float(penalty), 0) / pixels) / self.tolerance - 1
        self.strength.mul_(math.exp(self.RATE * min(excess, 1))).clamp_(self.LEAST, self.MOST)
