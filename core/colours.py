"""What is done to a grey or RGB picture, (channel, row, column), before anything looks at it."""

from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core.errors import InputError

_TO_XYZ = ((0.4124, 0.3576, 0.1805), (0.2126, 0.7152, 0.0722), (0.0193, 0.1192, 0.9505))  # sRGB's

WIDEST_GAP = 8  # lines; a wider flat band is part of the picture


def check_picture(bands: int, dims: int = 2) -> None:
    if bands not in (1, 3):
        raise InputError(f"this takes grey or RGB images, not {bands} bands")
    if dims != 2:
        raise InputError("this takes 2-D images, not volumes")


def levels(pictures: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
    """Black and white, from pairs of an image and its valid pixels. So units do not matter."""
    values = [torch.where(valid, image, 0).aminmax() for image, valid in pictures]
    black, white = min(0.0, *(float(v.min) for v in values)), max(float(v.max) for v in values)
    return torch.tensor([black, white if white > black else black + 1])


def mended(image: Tensor) -> Tensor:
    """`image` with its dropped rows and columns interpolated from the lines beside them.

    A line has dropped out if it has one colour from end to end, and lies in a narrow gap between
    lines that do not, or between such a line and the border.
    """
    for axis in (1, 2):
        live = (image.amax(3 - axis) > image.amin(3 - axis)).any(0)
        if live.all() or not live.any():
            continue
        count = len(live)
        place = torch.arange(count, device=image.device)
        before = torch.where(live, place, -1).cummax(0).values
        after = torch.where(live, place, count).flip(0).cummin(0).values.flip(0)
        dropped = (~live & (after - before <= WIDEST_GAP + 1)).nonzero()[:, 0]
        before, after = before[dropped], after[dropped]
        share = ((dropped - before) / (after - before)).view(-1, *[1] * (2 - axis))
        first = image.index_select(axis, torch.where(before < 0, after, before))
        second = image.index_select(axis, torch.where(after == count, before, after))
        image = image.index_copy(axis, dropped, first.lerp(second, share))
    return image


def lab(rgb: Tensor) -> Tensor:
    """CIELAB of sRGB or grey values from 0 to 1. L runs from 0 to 100."""
    rgb = rgb.expand(3, -1, -1)
    linear = torch.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = torch.einsum("ij,jhw->ihw", F.normalize(rgb.new_tensor(_TO_XYZ), p=1), linear)
    x, y, z = torch.where(xyz > 0.008856, xyz ** (1 / 3), 7.787 * xyz + 16 / 116)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def scaled_down(shape: Sequence[int], scale: float) -> list[int]:
    """`shape` times `scale`, if that is smaller."""
    return [max(1, round(side * min(scale, 1))) for side in shape]


def resized(x: Tensor, shape: Sequence[int]) -> Tensor:
    """A map or a stack of maps on another grid, averaged where that is coarser."""
    if x.shape[-2:] == tuple(shape):
        return x.float()
    stack = x.float().reshape(1, -1, *x.shape[-2:])
    shrinks = shape[0] < x.shape[-2] or shape[1] < x.shape[-1]
    if shrinks and shape[1] == 1:  # PyTorch's antialiasing gives wrong values for one column
        stack = F.interpolate(stack, tuple(shape), mode="area")
    else:
        stack = F.interpolate(stack, tuple(shape), mode="bilinear", antialias=shrinks)
    return stack.view(*x.shape[:-2], *shape)
