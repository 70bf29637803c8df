"""What a frozen, pretrained transformer sees in each patch of a photo."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.features import backbone
from pdseg.core.features.photo import Photo, PictureFeatures
from pdseg.core.imaging.missing import is_whole
from pdseg.core.imaging.resizing import resized

MOST_SIZE = 2048  # pixels; attention takes time with the fourth power of it
ROOM = 1 << 28  # bytes of remembered patches

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of the pretraining's inputs

# Shared by the features of one backbone while any exists, so a model and its reloaded copy run
# the transformer once for each image.
_MEMORIES: WeakValueDictionary[Path, OrderedDict[bytes, Tensor]] = WeakValueDictionary()


class DINOv2(PictureFeatures):
    """The principal components of DINOv2's patch tokens (Oquab and others, arXiv 2304.07193).

    `model` is a name on the model hub or a folder. The transformer sees the image with its long
    side at `size`, and gives a vector for every 14 × 14 pixels. The components keep their relative
    sizes, and have a mean square of 1. The transformer's weights are no part of the state.

    With `colour`, the channels of `Photo` come first, and the components are interpolated to their
    grid.
    """

    mean: Tensor
    mixing: Tensor
    fingerprint: Tensor

    def __init__(
        self,
        bands: int,
        dates: int,
        model: str = "facebook/dinov2-small",
        size: int = 448,
        components: int = 64,
        colour: bool = False,
        mend: bool = True,
    ) -> None:
        super().__init__(bands, dates, mend)
        check_at_least(1, size=size, components=components)
        if size > MOST_SIZE:
            raise InputError(f"size is {size}; the limit is {MOST_SIZE}")
        self.photo = Photo(bands, dates, mend=mend) if colour else None
        self.folder, self.size = backbone.folder_of(model), size
        width = len(fingerprint := self._fingerprint())
        self.kept = min(components, width)
        self.channels = dates * self.kept + (self.photo.channels if self.photo else 0)
        self._memory = _MEMORIES.setdefault(self.folder, OrderedDict())
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("mixing", torch.eye(self.kept, width))
        self.register_buffer("fingerprint", fingerprint.clone())

    def _fingerprint(self) -> Tensor:
        return backbone.load(self.folder, torch.device("cpu")).weights["layernorm.weight"]

    def fit_pictures(self, pictures: Sequence[tuple[Tensor, Tensor]]) -> None:
        if self.photo:
            self.photo.fit_pictures(pictures)
        super().fit_pictures(pictures)
        looks = (
            (self.tokens(date, valid), valid)
            for image, valid in pictures
            for date in self.picture(image, valid).chunk(self.dates)
        )
        rows = torch.cat([x[_covered(valid, x.shape[:2])] for x, valid in looks]).double()
        centred = rows - rows.mean(0)
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(rows))
        axes = axes.T.flip(0)[: self.kept]
        signs = axes.gather(1, axes.abs().argmax(1, keepdim=True)).sign()  # eigh's are arbitrary
        scale = variances[-self.kept :].mean().clamp(min=1e-6).rsqrt()
        self.mean, self.mixing = rows.mean(0).float(), (signs * scale * axes).float()

    def transform(self, image: Tensor, valid: Tensor) -> Tensor:
        rgb = self.picture(image, valid)
        dates = [self.tokens(date, valid) - self.mean for date in rgb.chunk(self.dates)]
        x = torch.cat([date @ self.mixing.T for date in dates], -1).movedim(-1, 0).contiguous()
        if self.photo:
            looks = self.photo.of_picture(rgb, valid)
            x = torch.cat([looks, resized(x, looks.shape[1:])])
        return x * _covered(valid, x.shape[1:])

    @torch.no_grad()
    def tokens(self, rgb: Tensor, valid: Tensor) -> Tensor:
        """The transformer's (patch row, patch column, width) for one date of a `picture`."""
        transformer = backbone.load(self.folder, rgb.device)
        if not torch.equal(self._fingerprint(), self.fingerprint.cpu()):
            raise InputError(f"the weights in {self.folder} are not those that the run began with")
        patch = transformer.patch
        grid = [max(1, round(side * self.size / max(valid.shape) / patch)) for side in valid.shape]
        mean, deviation = rgb.new_tensor([_MEAN, _DEVIATION])[..., None, None]
        shrunk = partial(
            F.interpolate, size=[patch * side for side in grid], mode="bicubic", antialias=True
        )
        share = 1 if is_whole(valid) else shrunk(valid[None, None].float())
        x = (shrunk(rgb[None]) - mean * share) / deviation  # the mean colour where data is missing
        key = hashlib.sha256(bytes(str(grid), "ascii") + x.cpu().numpy().tobytes()).digest()
        if key not in self._memory:
            self._memory[key] = transformer(x[0]).cpu()
        tokens = self._memory[key]
        while len(self._memory) * tokens.nbytes > ROOM:
            self._memory.popitem()  # the newest: in rounds over many images, the rest stay of use
        return tokens.to(rgb.device)


def _covered(valid: Tensor, grid: Sequence[int]) -> Tensor:
    """The patches that hold any data."""
    if is_whole(valid):
        return valid.new_ones(tuple(grid))
    return F.adaptive_avg_pool2d(valid[None].float(), (grid[0], grid[1]))[0] > 0


COMPONENT = DINOv2
