"""A large image as a small one to train on, with one pixel for each cell of a lattice."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.model import Model
from pdseg.core.problem import UNLABELLED
from pdseg.data_scripts.grid import Grid, Window, grouped, shape_of
from pdseg.data_scripts.layers import Values
from pdseg.data_scripts.rasters.base import Mask
from pdseg.experiments.segment import threads
from pdseg.experiments.segment.images import Image
from pdseg.experiments.segment.marks import Marks, Pixels
from pdseg.experiments.segment.tiles import Tile, Tiling, widened

FRAME = 320  # pixels; no smaller a part of a photo is looked at
ADDED = 1000  # of each class, so many labelled pixels join a sample whether drawn or not


@dataclass(frozen=True)
class Lattice:
    """`shape` equal cells over a window of an image."""

    window: Window
    shape: tuple[int, ...]

    @classmethod
    def over(cls, window: Window, most: int) -> "Lattice":
        """One of about `most` cells, as square as the window lets them be."""
        sides = shape_of(window)
        step = 1.0
        while math.prod(shape := tuple(math.ceil(side / step) for side in sides)) > most:
            step *= 1.01
        return cls(window, shape)

    @property
    def _corner(self) -> Pixels:
        return np.array([side.start for side in self.window])

    @property
    def _steps(self) -> NDArray[np.float64]:
        return np.asarray(np.divide(shape_of(self.window), self.shape))

    def places(self, offsets: NDArray[np.float64] | float) -> Pixels:
        """(*shape, ndim): the pixel at `offsets`, from 0 to below 1, within each cell."""
        cells = np.moveaxis(np.indices(self.shape), 0, -1)
        return self._corner + ((cells + offsets) * self._steps).astype(np.int64)

    def cells(self, pixels: Pixels) -> Pixels:
        """The flat index of the cell of each of (n, ndim) pixels."""
        at = ((pixels - self._corner + 0.5) / self._steps).astype(np.int64)
        return np.asarray(np.ravel_multi_index(tuple(at.T), self.shape))

    def box(self, window: Window) -> Window:
        """The cells that a window touches."""
        ends = np.array([(side.start, side.stop - 1) for side in window]).T
        first, last = np.array(np.unravel_index(self.cells(ends), self.shape)).T.tolist()
        return tuple(slice(start, stop + 1) for start, stop in zip(first, last, strict=True))


class Draw:
    """A stratified uniform sample of an image: one random pixel of each cell.

    So a bound on the image's area holds for the sample, wherever in the image the class lies.
    Labelled pixels follow in further rows, which are no part of the study area. Called with a
    model, it gives the features of its pixels, each computed among its true neighbours.
    """

    def __init__(self, image: Image, marks: Marks, most: int, seed: int) -> None:
        self.image, self._random = image, np.random.default_rng(seed)
        lattice, ndim = Lattice.over(_occupied(image, marks), most), image.grid.ndim
        drawn = lattice.places(self._random.random((*lattice.shape, ndim))).reshape(-1, ndim)
        pixels = np.concatenate([drawn, self._some(marks)])
        self._drawn, self._used = len(drawn), len(pixels)
        row = lattice.shape[1:]
        self.shape = (math.ceil(len(pixels) / math.prod(row)), *row)
        self._pixels = np.pad(pixels, [(0, math.prod(self.shape) - len(pixels)), (0, 0)], "edge")
        self.places = self._pixels.reshape(*self.shape, ndim)
        self.labels = _labels_at(self._pixels, marks, image.grid.shape).reshape(self.shape)
        self.labels.flat[self._used :] = UNLABELLED
        self._features: tuple[bytes, Tensor] | None = None

    def read(self) -> tuple[Values, Mask, Mask]:
        """As `Image.read`, for the sample."""
        values, valid, inside = self.image.sample(self._pixels)
        valid[self._used :] = inside[self._drawn :] = False
        return (
            values.reshape(-1, *self.shape),
            valid.reshape(self.shape),
            inside.reshape(self.shape),
        )

    def windows(self, among: Mask) -> list[Window]:
        """Small windows around some of the pixels, for the statistics of the features."""
        count, margin = (120, 24) if len(self.shape) == 2 else (20, 12)
        candidates = np.flatnonzero(among)
        chosen = self._random.choice(candidates, min(count, len(candidates)), replace=False)
        return [
            widened(tuple(slice(at, at + 1) for at in pixel), margin, self.image.grid)
            for pixel in self._pixels[np.sort(chosen)].tolist()
        ]

    def __call__(self, model: Model) -> Tensor:
        if model.features.halo is None:
            raise InputError(
                "these features look at a whole image, so they cannot train on a sample of one; "
                "choose others, or set simulate.most_pixels=null"
            )
        state = (tensor.cpu().numpy().tobytes() for tensor in model.features.state_dict().values())
        key = hashlib.sha256(b"".join(state)).digest()  # the saved model loads as a new object
        if self._features is None or self._features[0] != key:
            tiling = Tiling.of(self.image, model)
            tasks = (partial(_features_at, model, *each) for each in self._tiles(tiling))
            features = torch.zeros(len(self._pixels), model.features.channels)
            for members, x in threads.results(tasks, tiling.at_once):
                features[torch.from_numpy(members)] = x.T
            self._features = key, features.T.view(-1, *self.shape)
        return self._features[1]

    def _tiles(self, tiling: Tiling) -> Iterator[tuple[Tile, Pixels, Pixels]]:
        """Each tile that holds some of the pixels, their indices, and (ndim, n) places in it."""
        side = tiling.side

        def corner(window: Window) -> tuple[int, ...]:
            return tuple(part.start // side for part in window)

        groups = grouped(self._pixels, [side] * len(self.shape))
        members = {corner(window): own for own, window, _ in groups}
        for tile in tiling.tiles(lambda window: corner(window) in members):
            own = members[corner(tile.window)]
            yield tile, own, self._pixels[own].T % side

    def _some(self, marks: Marks) -> Pixels:
        """Labelled pixels of each class."""
        chosen = [
            self._random.permutation(marks.pixels[marks.labels == label])[:ADDED]
            for label in np.unique(marks.labels)
        ]
        return np.concatenate([marks.pixels[:0], *chosen])


@torch.no_grad()
def _features_at(model: Model, tile: Tile, members: Pixels, at: Pixels) -> tuple[Pixels, Tensor]:
    """`members`, and the (channel, n) features at their (ndim, n) places in a tile."""
    if not tile.valid.any():
        return members, torch.zeros(model.features.channels, len(members))
    device = next(model.parameters()).device
    where = tuple(torch.from_numpy(at + [[side.start] for side in tile.inner]).to(device))
    return members, model.features(tile.values.to(device), tile.valid.to(device), where).cpu()


def frame(boxes: Sequence[Window], grid: Grid) -> Window:
    """The part of a photo to look at: all of it, or the surroundings of small boxes."""
    if not boxes:
        return grid.window()
    spans = [
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*boxes, strict=True)
    ]
    longest = max(shape_of(tuple(spans)))
    if 3 * longest > max(grid.shape):
        return grid.window()
    return widened(tuple(spans), max(longest // 2, (FRAME - longest) // 2), grid)


def _occupied(image: Image, marks: Marks) -> Window:
    """The smallest window that holds the study area and the labelled pixels."""
    grid = image.grid
    if image.area is None:
        return grid.window()
    used = [np.zeros(length, bool) for length in grid.shape]
    for axis, along in enumerate(used):
        along[marks.pixels[:, axis]] = True
    for strip in image.stack.strips():
        inside = image.inside(strip)
        for axis, along in enumerate(used):
            along[strip[axis]] |= inside.any(tuple({*range(grid.ndim)} - {axis}))
    return tuple(slice(int(at[0]), int(at[-1]) + 1, 1) for at in map(np.flatnonzero, used))


def _labels_at(pixels: Pixels, marks: Marks, shape: tuple[int, ...]) -> Pixels:
    if not len(marks.pixels):
        return np.full(len(pixels), UNLABELLED)
    marked, asked = (np.ravel_multi_index(tuple(at.T), shape) for at in (marks.pixels, pixels))
    nearest = np.searchsorted(marked, asked).clip(max=len(marked) - 1)
    return np.where(marked[nearest] == asked, marks.labels[nearest], UNLABELLED)
