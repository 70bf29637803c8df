"""Maps on another grid."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor


def scaled_down(shape: Sequence[int], scale: float) -> list[int]:
    """`shape` times `scale`, if that is smaller."""
    return [max(1, round(side * min(scale, 1))) for side in shape]


def resized(x: Tensor, shape: Sequence[int], antialias: bool = True) -> Tensor:
    """`x` with its last two or three axes interpolated linearly to `shape`. A mask gives shares.

    With `antialias`, a 2-D map is averaged where the new grid is coarser.
    """
    x, dims = x if x.is_floating_point() else x.float(), len(shape)
    if x.shape[-dims:] == tuple(shape):
        return x
    stack = x.reshape(1, -1, *x.shape[-dims:])
    antialias &= dims == 2 and (shape[0] < x.shape[-2] or shape[1] < x.shape[-1])
    if antialias and shape[1] == 1:  # PyTorch's antialiasing gives wrong values for one column
        stack = F.interpolate(stack, tuple(shape), mode="area")
    else:
        mode = "bilinear" if dims == 2 else "trilinear"
        stack = F.interpolate(stack, tuple(shape), mode=mode, antialias=antialias)
    return stack.view(*x.shape[:-dims], *shape)
