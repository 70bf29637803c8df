"""What is done to a grey or RGB picture, (channel, row, column), before anything looks at it."""

import math
from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.imaging.missing import zeroed

_TO_XYZ = ((0.4124, 0.3576, 0.1805), (0.2126, 0.7152, 0.0722), (0.0193, 0.1192, 0.9505))  # sRGB's

FLAT = 0.3  # of the deviation along nearby lines; JPEG leaves a dropped line a little uneven
WIDEST_GAP = 8  # lines; a wider flat band is part of the picture
WIDEST_PLAIN_GAP = 3  # the same for a band that has the colour of a plain background


def check_picture(bands: int, dims: int = 2) -> None:
    if bands not in (1, 3):
        raise InputError(f"this takes grey or RGB images, not {bands} bands")
    if dims != 2:
        raise InputError("this takes 2-D images, not volumes")


def levels(pictures: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
    """Black and white, from pairs of an image and its valid pixels. So units do not matter."""
    ends = torch.stack([end for picture in pictures for end in zeroed(*picture).aminmax()]).float()
    black, white = ends.min().clamp(max=0), ends.max()
    return torch.stack([black, white.where(white > black, black + 1)])


def mended(image: Tensor) -> Tensor:
    """`image` with its dropped rows and columns interpolated from the lines beside them.

    A line has dropped out if it is flat from end to end, and lies in a narrow gap between lines
    that are not, or between such a line and the border.
    """
    return _rows_mended(_rows_mended(image).transpose(1, 2)).transpose(1, 2)


def _rows_mended(image: Tensor) -> Tensor:
    grey = _luma(image)
    offsets, count = grey - grey[:, :1], len(grey)
    spread = offsets.sub_(offsets.mean(1, True)).square_().mean(1).sqrt()  # `std` is far slower
    # The liveliest row above each, and below it. The other side decides near the border.
    most = F.pad(spread, (WIDEST_GAP,) * 2, value=math.inf).unfold(0, WIDEST_GAP, 1).amax(1)
    live = spread > FLAT * torch.minimum(most[:count], most[-count:]).nan_to_num(posinf=0)
    if live.all() or not live.any():
        return image
    place = torch.arange(count, device=image.device)
    before = torch.where(live, place, -1).cummax(0).values[~live]
    after = torch.where(live, place, count).flip(0).cummin(0).values.flip(0)[~live]
    flat, gap = place[~live], after - before - 1
    first = image[:, torch.where(before < 0, after, before)]
    second = image[:, torch.where(after == count, before, after)]
    filled = first.lerp(second, ((flat - before) / (gap + 1))[:, None])
    stands_out = (_luma(filled) - grey[flat]).abs().median(1).values > 3 * spread[flat]
    dropped = (stands_out & (gap <= WIDEST_GAP)) | ((spread[flat] == 0) & (gap <= WIDEST_PLAIN_GAP))
    return image.index_copy(1, flat[dropped], filled[:, dropped])


def _luma(image: Tensor) -> Tensor:
    """What JPEG keeps at full resolution. Unlike a product of matrices, it keeps equals equal."""
    red, green, blue = image.expand(3, -1, -1).unbind()
    return (0.299 * red).add_(0.587 * green).add_(0.114 * blue)


def lab(rgb: Tensor) -> Tensor:
    """CIELAB of sRGB or grey values from 0 to 1. L runs from 0 to 100."""
    rgb = rgb.expand(3, -1, -1)
    linear = torch.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = torch.einsum("ij,jhw->ihw", F.normalize(rgb.new_tensor(_TO_XYZ), p=1), linear)
    x, y, z = torch.where(xyz > 0.008856, xyz ** (1 / 3), 7.787 * xyz + 16 / 116)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])
