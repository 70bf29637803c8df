"""A model's maps of images of any size, streamed into the files that the user named."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pdseg.core.errors import PdsegError
from pdseg.core.features.photo import PictureFeatures
from pdseg.core.metrics import most_likely
from pdseg.core.model import Model
from pdseg.data_scripts.geometry.areas import Areas, usual_unit
from pdseg.data_scripts.grid import Grid, Window, shape_of, split, within
from pdseg.data_scripts.masks import coded, mask_writer, probability_writer
from pdseg.data_scripts.outputs.figures import write_polygons
from pdseg.data_scripts.scene import NODATA
from pdseg.experiments import likeness
from pdseg.experiments.engines import Engine, outcomes
from pdseg.experiments.models import Description
from pdseg.experiments.segment import threads
from pdseg.experiments.segment.display import Display
from pdseg.experiments.segment.images import Image
from pdseg.experiments.segment.lattice import frame
from pdseg.experiments.segment.outputs import Outputs
from pdseg.experiments.segment.tiles import Tile, Tiling

STRIP = 2**20  # probabilities that are worked on at once, so that they stay in the cache

Boxes = Mapping[int, Sequence[Window]]
"""No class leaves its boxes."""
Mapped = tuple[Window, NDArray[np.uint8], NDArray[np.float32] | None]
"""A tile's place, its class indices and, if they are wanted, its probabilities."""


@dataclass(frozen=True)
class Maps:
    areas: Areas
    cautions: list[str]


@dataclass(frozen=True)
class Mapper:
    model: Model
    description: Description
    engine: Engine | None = None
    frames: bool = True
    """Whether a model of photos looks only at the surroundings of small boxes."""

    def __call__(
        self,
        images: Sequence[Image],
        targets: Sequence[Outputs],
        boxes: Sequence[Boxes],
        display: Display,
    ) -> Maps:
        """Map each image into its target. Outside the study area there is no data."""
        about, units = self.description, {usual_unit(image.grid) for image in images}
        codes = about.codes or range(len(about.class_names))
        areas = Areas(about.class_names, codes, units.pop() if len(units) == 1 else None)
        tilings = [Tiling.of(image, self.model) for image in images]
        learnt, unlike = (about.ranges, about.bands, about.categories), []
        with display.mapping(sum(map(len, tilings))) as advance:
            for tiling, outputs, limits in zip(tilings, targets, boxes, strict=True):
                image, seen = tiling.image, list[NDArray[Any]]()
                with _writer(outputs, image.grid, areas) as write:
                    for mapped in self._tiles(tiling, limits, outputs, seen):
                        write(mapped)
                        advance()
                image.stack.close()
                values = np.concatenate(seen, 1)
                if how := likeness.difference(values, *learnt, image.stack.is_photo):
                    unlike.append((image.stack.name, how))
        return Maps(areas, _cautions(unlike))

    def _tiles(
        self, tiling: Tiling, boxes: Boxes, outputs: Outputs, seen: list[NDArray[Any]]
    ) -> Iterator[Mapped]:
        """Some of each tile's values are added to `seen`."""
        image, chances = tiling.image, bool(outputs.probabilities or outputs.sink)
        part = None
        if self.frames and isinstance(self.model.features, PictureFeatures):
            part = frame([box for each in boxes.values() for box in each], image.grid)

        def task(tile: Tile) -> Callable[..., Mapped]:
            values = tile.values.numpy()[:, *tile.inner]
            seen.append(likeness.thinned(values, tile.study_area, image.grid.size))
            return partial(_mapped, self.model, tile, boxes, part, chances)

        tasks = map(task, tiling.tiles())
        if self.engine is None:
            yield from threads.results(tasks, tiling.at_once)
            return
        for _, future in outcomes(self.engine, enumerate(tasks)):
            if (error := future.exception()) is not None:
                raise PdsegError(f"a tile of {image.stack.name} failed: {error}") from error
            yield future.result()


@contextmanager
def _writer(outputs: Outputs, grid: Grid, areas: Areas) -> Iterator[Callable[[Mapped], None]]:
    """What takes each tile to all the outputs, and counts it in `areas`."""
    whole = np.empty(grid.shape, np.uint8) if outputs.polygons else None
    with ExitStack() as files:
        paths = filter(None, (outputs.mask, *outputs.copies))
        masks = [files.enter_context(mask_writer(path, grid)) for path in paths]
        if path := outputs.probabilities:
            chances = files.enter_context(probability_writer(path, grid, areas.names))

        def write(mapped: Mapped) -> None:
            window, mask, probabilities = mapped
            areas.add(mask, grid, window)
            mask = coded(mask, areas.codes)
            for each in masks:
                each(window, mask)
            if whole is not None:
                whole[window] = mask
            if probabilities is not None and outputs.probabilities:
                chances(window, probabilities)
            if probabilities is not None and outputs.sink:
                outputs.sink(window, mask, probabilities)

        yield write
        if outputs.polygons and whole is not None:
            names = dict(zip(areas.codes, areas.names, strict=True))
            write_polygons(outputs.polygons, whole, grid, names)


@torch.no_grad()
def _mapped(
    model: Model, tile: Tile, boxes: Boxes, part: Window | None, chances: bool, stop: object = None
) -> Mapped:
    """`part` is what to look at in a photo. `stop` comes from an engine, and is not heeded."""
    shape, classes = shape_of(tile.window), len(model.class_names)
    mask = np.zeros(shape, np.uint8)
    probabilities = np.zeros((classes, *shape), np.float32) if chances else None
    if probabilities is not None:
        probabilities[0] = 1
    if tile.study_area.any():
        logits, place = _logits(model, tile, part), part or tile.window
        rows = max(1, STRIP // logits[:, 0].numel())
        for strip in split(place, [rows, *(side.stop for side in place[1:])]):
            found = _boxed(logits[:, *within(strip, place)].softmax(0), boxes, strip)
            here = within(strip, tile.window)
            mask[here] = most_likely(found).to(torch.uint8).cpu().numpy()
            if probabilities is not None:
                probabilities[:, *here] = found.cpu().numpy()
    if not tile.study_area.all():
        np.copyto(mask, NODATA, where=~tile.study_area)
        if probabilities is not None:
            np.copyto(probabilities, np.nan, where=~tile.study_area)
    return tile.window, mask, probabilities


def _logits(model: Model, tile: Tile, part: Window | None) -> Tensor:
    device, seen = next(model.parameters()).device, part or ()
    values, valid = tile.values[:, *seen].to(device), tile.valid[seen].to(device)
    if model.halo is not None and model.halo == model.features.halo:  # the network needs no margin
        return model.logits(model.features(values, valid, tile.inner)[None], shape_of(tile.window))[
            0
        ]
    logits: Tensor = model(values, valid)
    return logits if part else logits[:, *tile.inner]


def _boxed(probabilities: Tensor, boxes: Boxes, window: Window) -> Tensor:
    """Outside its boxes, a class's probability goes to the background."""
    for index, windows in boxes.items():
        stray = probabilities[index].clone()
        for box in windows:
            stray[_relative(box, window)] = 0
        probabilities[0] += stray
        probabilities[index] -= stray
    return probabilities


def _relative(box: Window, window: Window) -> Window:
    return tuple(
        slice(max(side.start - part.start, 0), max(side.stop - part.start, 0))
        for side, part in zip(box, window, strict=True)
    )


def _cautions(unlike: Sequence[tuple[str, str]]) -> list[str]:
    """From the names of the images that are unlike the training scene, and how."""
    others = f" So are {len(unlike) - 1} more of the images." * (len(unlike) > 1)
    return [
        f"{name} is unlike what the model learnt from: {how}.{others} If the units or the scale "
        "differ, the map is wrong: convert the values, or train on this scene."
        for name, how in unlike[:1]
    ]
