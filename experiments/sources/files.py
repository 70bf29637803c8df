"""The user's own images and annotations, as `pdseg segment` names them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pdseg.core.errors import InputError
from pdseg.data_scripts.annotations import annotation_dimensions
from pdseg.data_scripts.layers import Values
from pdseg.data_scripts.rasters.base import Mask
from pdseg.data_scripts.reading import listed, split_part
from pdseg.data_scripts.scene import NODATA, Categories, Collection, Scene
from pdseg.experiments.segment.images import Image, open_images
from pdseg.experiments.segment.marks import Marked, read_marks
from pdseg.experiments.sources import Source

MOST_CARRIED = 2**28  # values; workers must see the files of anything larger


@dataclass(frozen=True, eq=False)
class Files(Collection):
    """Images with what the user marked on them. They have no truth."""

    images: Sequence[Image]
    marked: Marked
    categories: Categories

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", [image.name for image in self.images])

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        image = self.images[index]
        return self.scene(image, *image.read()[:2])

    def scene(self, image: Image, values: Values, valid: Mask) -> Scene:
        """Some or all of an image's pixels as a scene."""
        stack, count = image.stack, len(image.stack.bands)
        return Scene(
            values[-count:],
            values[:count] if stack.before else None,
            valid,
            np.full(valid.shape, NODATA, np.uint8),
            tuple(self.marked.classes.values()),
            stack.rgb,
            image.name,
            categories=self.categories,
            spacing=stack.grid.spacing,
            codes=tuple(self.marked.classes),
            band_names=tuple(band.name for band in stack.bands),
            grid=stack.grid,
        )

    def carried(self) -> "Files":
        if sum(image.grid.size * image.stack.channels for image in self.images) > MOST_CARRIED:
            return self
        return replace(self, images=[image.carried() for image in self.images])

    def digest(self) -> str:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        sha = hashlib.sha256(repr(self.marked.classes).encode())
        for image, marks in zip(self.images, self.marked.marks, strict=True):
            step = math.ceil(max(image.grid.shape) / (1024 if image.grid.ndim == 2 else 128))
            lattice = (slice(None, None, step),) * image.grid.ndim
            for array in (*image.read(lattice), marks.pixels, marks.labels):
                sha.update(array.tobytes())
            sha.update(repr(marks.boxes).encode())
            image.stack.close()
        return sha.hexdigest()[:16]


def files(
    inputs: Sequence[str] = (),
    before: Sequence[str] = (),
    points: Sequence[str] = (),
    label_fields: Sequence[str] = (),
    boxes: Sequence[str] = (),
    within: str | None = None,
    categorical: Sequence[str] = (),
    grid: str | None = None,
    axes: str | None = None,
    nodata: float | None = None,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
) -> Source:
    """The settings are the flags of `pdseg segment`, but `spacing` is along (z,) y, x."""
    if not inputs:
        raise InputError("give the images, as 'dataset.inputs=[scene.tif]'")
    if [Path(source).resolve() for source in inputs] == [Path(old).resolve() for old in before]:
        raise InputError(f"{listed(inputs)} is given for both dates, so nothing has changed")
    images = open_images(
        inputs,
        before,
        within,
        categorical,
        grid=grid,
        axes=axes,
        nodata=nodata,
        spacing=spacing,
        unit=unit,
        dimensions=_dimensions(points, boxes),
    )
    stacks = [image.stack for image in images]
    widest = max(stacks, key=lambda stack: stack.channels)
    for stack in stacks:
        stack.conform(widest.bands, widest.dates, widest.grid.ndim, widest.name)
    title = listed([split_part(source)[0].name for source in inputs], 3)
    marked = read_marks(stacks, points, label_fields, boxes)
    categories: Categories = {}
    for stack in stacks:
        categories = stack.categories(categories)
        if len(stacks) > 1:
            stack.close()
    return Source(Files(images, marked, categories), title)


def _dimensions(points: Sequence[str], boxes: Sequence[str]) -> int | None:
    """Whether the annotations are of an image or of a volume, if they tell."""
    told = next(filter(None, map(annotation_dimensions, points)), None)
    return told or ({3: 2, 5: 3}.get(boxes[0].count(",")) if boxes else None)


COMPONENT = files
