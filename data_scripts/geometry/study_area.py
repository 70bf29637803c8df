"""The part of a scene that the user asks about, from a raster or from polygons."""

from dataclasses import replace
from typing import Any

import numpy as np

from pdseg.data_scripts import vectors
from pdseg.data_scripts.geometry.drawing import Polygons
from pdseg.data_scripts.geometry.resampling import Resampler
from pdseg.data_scripts.grid import Window, shape_of, split, within
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.masks import is_own, open_on
from pdseg.data_scripts.rasters import Layer, Raster, open_raster
from pdseg.data_scripts.rasters.base import Mask
from pdseg.data_scripts.reading import StrPath, UnreadableError, split_part
from pdseg.data_scripts.scene import NODATA


class StudyArea:
    """Inside any polygon, or where a raster has data that is not 0 or black. It pickles."""

    def __init__(self, source: StrPath, stack: Stack) -> None:
        self.path, part = split_part(source)
        self.grid = grid = stack.grid
        self._layer: Layer | None = None
        self._raster: Raster | None = None
        if self.path.suffix.lower() in vectors.SUFFIXES:
            if grid.ndim == 3:
                raise UnreadableError(self.path, "polygons cannot limit a volume; give a raster")
            layer = vectors.read_vectors(self.path, part)
            figures = layer.figures(layer.on(grid, stack.name))
            if not (polygons := [parts for _, kind, parts in figures if kind == "polygon"]):
                raise UnreadableError(self.path, "holds no polygons")
            self._polygons = Polygons(polygons)
        else:
            self._raster = open_on(source, grid)
            self._layer = replace(self._raster.layer, path=self.path.absolute())
            self._resampler = Resampler(self._raster, grid, stack.name)
        parts = ((strip, self.read(strip)) for strip in stack.strips())
        if not any(part.any() and (part & stack.valid(strip)).any() for strip, part in parts):
            raise UnreadableError(self.path, f"covers none of the data in {stack.name}")

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_raster": None}

    def read(self, window: Window | None = None) -> Mask:
        """Which pixels of a window are inside, whether the scene has data there or not."""
        window = self.grid.window(window)
        if self._layer is None:
            return self._polygons.fill(window)
        inside = np.zeros(shape_of(window), bool)
        for tile in split(window, (2048 if self.grid.ndim == 2 else 128,) * self.grid.ndim):
            inside[within(tile, window)] = self._marked(tile)
        return inside

    def _marked(self, window: Window) -> Mask:
        assert self._layer is not None
        raster = self._raster = self._raster or open_raster(self._layer)
        values, valid = self._resampler.read(raster, window)
        if raster.palette is None:
            return np.asarray(valid & values.any(axis=0))
        marks = np.asarray(raster.palette.any(axis=1))
        marks[NODATA] &= not is_own(raster)
        return np.asarray(valid & marks[values[0]])
