"""How a tensor lies in memory."""

from torch import Tensor


def innermost(x: Tensor, axis: int) -> Tensor:
    """`x` with the same shape, and `axis` last in memory. It is copied only if need be."""
    return x.movedim(axis, -1).contiguous().movedim(-1, axis)
