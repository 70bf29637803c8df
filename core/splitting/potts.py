"""The operators that the two relaxations of the Potts model's perimeter bring to a scheme.

Float32 on a CPU goes through compiled loops.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def periodic_convolution(x: Tensor, kernel: Tensor) -> Tensor:
    """`conv2d` with a kernel of shape (1, channel, 3, 3), on an image whose borders wrap."""
    if compiles(x, kernel):
        from pdseg.core.splitting.compiled import PeriodicConvolution

        out: Tensor = PeriodicConvolution.apply(x, kernel)  # type: ignore[no-untyped-call]
        return out
    return F.conv2d(F.pad(x, (1, 1, 1, 1), "circular"), kernel)


def laplacian(u: Tensor, valid: Tensor) -> Tensor:
    """Second differences along the axes of `valid`. Nothing flows across its edge or the border."""
    total = torch.zeros_like(u)
    for axis in range(-valid.ndim, 0):
        length = u.shape[axis] - 1
        flow = u.diff(dim=axis) * (valid.narrow(axis, 0, length) & valid.narrow(axis, 1, length))
        total.narrow(axis, 0, length).add_(flow)
        total.narrow(axis, 1, length).sub_(flow)
    return total


def double_well(z: Tensor, step: float, depth: float) -> Tensor:
    """The resolvent of −2·depth·(2v³ − 3v² + v), which pulls v towards 0 and 1.

    It takes three iterations of v ← (z + α(3v² − 2v³)) / (1 + α) from z, with α = 2·step·depth.
    They keep [0, 1], and diverge from far outside it.
    """
    alpha = 2 * step * depth
    if compiles(z):
        from pdseg.core.splitting.compiled import DoubleWell

        out: Tensor = DoubleWell.apply(z, alpha)  # type: ignore[no-untyped-call]
        return out
    v = z
    for _ in range(3):
        v = (z + alpha * v * v * (3 - 2 * v)) / (1 + alpha)
    return v


def threshold_logit(
    z: Tensor,
    step: float,
    blur: Callable[[Tensor], Tensor],
    smoothness: float,
    entropy: float,
    iterations: int,
) -> Tensor:
    """The logit of the resolvent of −λ G∗(1 − 2v) − ε ln(v / (1 − v)): a soft threshold.

    It iterates v ← S(((z − v)/τ − λ G∗(1 − 2v)) / ε) from z, where S is the sigmoid, G is `blur`,
    λ `smoothness` and ε `entropy`. Below τ = 1/(4ε) the iteration can oscillate.
    """
    logit = blur(2 * z - 1) * (smoothness / entropy)
    for _ in range(iterations - 1):
        v = logit.sigmoid()
        logit = ((z - v) / step).add(blur(2 * v - 1), alpha=smoothness) / entropy
    return logit


def compiles(*tensors: Tensor) -> bool:
    """Whether the compiled loops take these."""
    return all(each.is_cpu and each.dtype == torch.float32 for each in tensors)
