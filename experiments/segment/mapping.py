"""A model's map of an image of any size, streamed into the files that the user named."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pdseg.core.errors import PdsegError
from pdseg.core.features.photo import PictureFeatures
from pdseg.core.metrics import most_likely
from pdseg.core.model import Model
from pdseg.data_scripts.geometry.areas import Areas, usual_unit
from pdseg.data_scripts.grid import Grid, Window, shape_of
from pdseg.data_scripts.masks import coded, mask_writer, probability_writer
from pdseg.data_scripts.outputs.checks import Kind, check_output
from pdseg.data_scripts.outputs.figures import write_polygons
from pdseg.data_scripts.reading import suffix_of
from pdseg.data_scripts.scene import NODATA
from pdseg.experiments.segment.images import Image
from pdseg.experiments.segment.lattice import frame
from pdseg.experiments.segment.tiles import Tile, Tiling, check_memory
from pdseg.experiments.sweeps.engines import Engine, outcomes

Boxes = Mapping[int, Sequence[Window]]
Mapped = tuple[NDArray[np.uint8], NDArray[np.float32] | None]
"""A tile's class indices and, if they are wanted, its probabilities."""


@dataclass(frozen=True)
class Outputs:
    mask: Path
    probabilities: Path | None = None
    polygons: Path | None = None
    copies: Sequence[Path] = ()
    """Of the mask."""

    def named(self) -> dict[Kind, Path]:
        paths: dict[Kind, Path | None] = {
            "mask": self.mask,
            "probabilities": self.probabilities,
            "polygons": self.polygons,
        }
        return {kind: path for kind, path in paths.items() if path is not None}

    def of(self, image: Image) -> "Outputs":
        """Where these are folders: the files in them for one image."""
        grid = image.grid
        nifti = suffix_of(image.stack.layers[0].path).startswith(".nii")
        array = ".nii.gz" if nifti else ".tif" if grid.transform or grid.ndim == 3 else None
        return Outputs(
            self.mask / (image.name + (array or ".png")),
            self.probabilities
            and self.probabilities / f"{image.name}_probabilities{array or '.h5'}",
            self.polygons and self.polygons / f"{image.name}.geojson",
        )

    def check(self, grid: Grid, classes: int, inputs: Sequence[str | Path], force: bool) -> None:
        named = self.named()
        for kind, path in named.items():
            others = [*(other for key, other in named.items() if key != kind), *self.copies]
            check_output(
                path, grid, kind, classes=classes, inputs=inputs, others=others, force=force
            )
        if self.polygons:
            remedy = "leave out --polygons, and trace the mask in a GIS"
            check_memory(f"{self.polygons}: tracing", grid.shape, 2, remedy)


@dataclass(frozen=True)
class Mapper:
    model: Model
    codes: Sequence[int]
    """Each class's value in a mask."""
    engine: Engine | None = None
    advance: Callable[[], None] = lambda: None
    """Called after each tile."""
    frames: bool = True
    """Whether a model of photos looks only at the surroundings of small boxes."""

    def areas(self, images: Sequence[Image]) -> Areas:
        units = {usual_unit(image.grid) for image in images}
        return Areas(self.model.class_names, self.codes, units.pop() if len(units) == 1 else None)

    def write(self, image: Image, outputs: Outputs, areas: Areas, boxes: Boxes) -> None:
        """No class leaves its `boxes`. Outside the study area there is no data."""
        grid, names = image.grid, self.model.class_names
        whole = np.empty(grid.shape, np.uint8) if outputs.polygons else None
        with ExitStack() as files:
            masks = [
                files.enter_context(mask_writer(path, grid))
                for path in (outputs.mask, *outputs.copies)
            ]
            if outputs.probabilities:
                chances = files.enter_context(
                    probability_writer(outputs.probabilities, grid, names)
                )
            for window, (mask, probabilities) in self._tiles(
                image, boxes, bool(outputs.probabilities)
            ):
                areas.add(mask, grid, window)
                mask = coded(mask, self.codes)
                for write in masks:
                    write(window, mask)
                if probabilities is not None:
                    chances(window, probabilities)
                if whole is not None:
                    whole[window] = mask
                self.advance()
            if outputs.polygons and whole is not None:
                write_polygons(
                    outputs.polygons, whole, grid, dict(zip(self.codes, names, strict=True))
                )
        image.stack.close()

    def _tiles(self, image: Image, boxes: Boxes, chances: bool) -> Iterator[tuple[Window, Mapped]]:
        tiles = Tiling.of(image, self.model).tiles()
        part = None
        if self.frames and isinstance(self.model.features, PictureFeatures):
            part = frame([box for each in boxes.values() for box in each], image.grid)
        tasks = (
            (tile.window, partial(_mapped, self.model, tile, boxes, part, chances))
            for tile in tiles
        )
        if self.engine is None:
            yield from ((window, task()) for window, task in tasks)
            return
        for window, future in outcomes(self.engine, tasks):
            if (error := future.exception()) is not None:
                raise PdsegError(f"a tile of {image.stack.name} failed: {error}") from error
            yield window, future.result()


def _mapped(
    model: Model, tile: Tile, boxes: Boxes, part: Window | None, chances: bool, stop: object = None
) -> Mapped:
    """`part` is what to look at in a photo. `stop` comes from an engine, and is not heeded."""
    shape, inside = shape_of(tile.window), torch.from_numpy(tile.study_area)
    probabilities = torch.zeros(len(model.class_names), *shape)
    if inside.any():
        device = next(model.parameters()).device
        values, valid = tile.values.to(device), tile.valid.to(device)
        if part is None:
            probabilities = model.predict(values, valid)[:, *tile.inner].cpu()
        else:
            probabilities[0] = 1
            probabilities[:, *part] = model.predict(values[:, *part], valid[part]).cpu()
    for index, windows in boxes.items():
        allowed = torch.zeros(shape, dtype=torch.bool)
        for box in windows:
            allowed[_relative(box, tile.window)] = True
        probabilities[0] += probabilities[index] * ~allowed
        probabilities[index] *= allowed
    mask = most_likely(probabilities).to(torch.uint8).masked_fill_(~inside, NODATA).numpy()
    return mask, probabilities.masked_fill(~inside, torch.nan).numpy() if chances else None


def _relative(box: Window, window: Window) -> Window:
    return tuple(
        slice(max(side.start - part.start, 0), max(side.stop - part.start, 0))
        for side, part in zip(box, window, strict=True)
    )
