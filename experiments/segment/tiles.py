"""An image in tiles, each with the margin that a model looks at, so that they leave no seams."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.features.photo import PictureFeatures
from pdseg.core.memory import total_memory
from pdseg.core.model import Model
from pdseg.core.networks.pixel import PixelNet
from pdseg.data_scripts.grid import Grid, Window, split, within
from pdseg.data_scripts.rasters.base import Mask
from pdseg.data_scripts.reading import size_text
from pdseg.experiments.segment.images import Image

BLOCK = 2**25  # values that are read at once: a striped file decodes whole rows for each read
ROOM = 2**30  # bytes for the tiles that are worked on at once


@dataclass(frozen=True)
class Tile:
    window: Window
    """Where it lies in the image."""
    inner: Window
    """Where it lies in `values` and `valid`, which have a margin."""
    values: Tensor
    valid: Tensor
    study_area: Mask


@dataclass(frozen=True)
class Tiling:
    image: Image
    side: int
    halo: int
    at_once: int = 1
    """How many tiles may be worked on side by side."""

    @classmethod
    def of(cls, image: Image, model: Model) -> "Tiling":
        """Tiles that suit the model, or a refusal if one would not fit in memory."""
        grid, halo = image.grid, model.halo
        if halo is None:
            side, halo = max(grid.shape), 0
        else:  # a multiple of the output files' blocks, and small enough for a processor's cache
            side = min(256 * math.ceil((halo + 1) / 32), 1024) if grid.ndim == 2 else 96
            if max(grid.shape) <= side + 2 * halo:  # each tile would look at nearly all of it
                side = max(grid.shape)
        largest = [min(side + 2 * halo, length) for length in grid.shape]
        remedy = "cut the image into parts, or train the model on an image of this size"
        check_memory(f"{image.stack.name}: mapping", largest, _floats(model), remedy)
        # Other networks' compiled loops have threads of their own, and a GPU has no use for any.
        shared = isinstance(model.network, PixelNet) and next(model.parameters()).is_cpu
        room = ROOM // (4 * _floats(model) * math.prod(largest)) if shared else 1
        return cls(image, side, halo, int(room) if side < max(grid.shape) else 1)

    def __len__(self) -> int:
        return math.prod(math.ceil(length / self.side) for length in self.image.grid.shape)

    def tiles(self, wanted: Callable[[Window], bool] = lambda window: True) -> Iterator[Tile]:
        grid, side = self.image.grid, self.side
        one = self.image.stack.channels * (side + 2 * self.halo) ** grid.ndim
        sides = [side] * grid.ndim
        for block in split(grid.window(), [*sides[1:], side * max(1, BLOCK // one)]):
            if not (windows := [window for window in split(block, sides) if wanted(window)]):
                continue
            read = widened(block, self.halo, grid)
            values, valid, study_area = self.image.read(read)
            for window in windows:
                wide = widened(window, self.halo, grid)
                part = within(wide, read)
                yield Tile(
                    window,
                    within(window, wide),
                    torch.from_numpy(np.ascontiguousarray(values[:, *part])),
                    torch.from_numpy(np.ascontiguousarray(valid[part])),
                    np.ascontiguousarray(study_area[within(window, read)]),
                )


def widened(window: Window, margin: int, grid: Grid) -> Window:
    return grid.window(tuple(slice(max(0, s.start - margin), s.stop + margin) for s in window))


def check_training_memory(name: str, shape: Sequence[int], model: Model) -> None:
    remedy = "leave out the priors on shape and smoothness, or cut the image into parts"
    check_memory(f"{name}: training on", shape, 1.5 * _floats(model), remedy)


def check_memory(task: str, shape: Sequence[int], floats: float, remedy: str) -> None:
    needed, present = 4 * floats * math.prod(shape), total_memory(torch.device("cpu"))
    if needed > present:
        raise InputError(
            f"{task} {size_text(shape)} pixels at once takes about {needed / 1e9:.1f} GB, and "
            f"this machine has {present / 1e9:.1f} GB; {remedy}"
        )


def _floats(model: Model) -> float:
    """About how many numbers a prediction holds at once for each pixel."""
    features = model.features
    own = 5 * features.bands * features.dates + 3 * len(model.class_names)
    if isinstance(features, PictureFeatures):  # they lie on a small grid
        return own
    return own + 2 * features.channels + 64
