"""Rasters that GDAL reads and writes by window, with their georeferencing."""

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.core.extras import library
from pdseg.data_scripts.grid import Grid, Window, lattice
from pdseg.data_scripts.rasters import base
from pdseg.data_scripts.rasters.base import (
    Layer,
    Layout,
    Mask,
    Raster,
    Sink,
    check_header,
    is_alpha,
)
from pdseg.data_scripts.reading import UnreadableError, size_text

CACHE_BYTES = 128 * 2**20
"""GDAL's cache of blocks, which would otherwise grow to a twentieth of the machine's memory."""

_NANOMETRES = {"nm": 1, "nanometers": 1, "um": 1e3, "micrometers": 1e3, "microns": 1e3}


def sidecars(path: Path) -> list[Path]:
    """Statistics, overviews, a mask and a world file, which GIS programs put beside a raster."""
    beside = [path.with_name(path.name + end) for end in (".aux.xml", ".ovr", ".msk")]
    if len(end := path.suffix) > 3:
        beside += [path.with_suffix(f"{end[:2]}{end[-1]}w"), path.with_suffix(f"{end}w")]
    return beside


def has_sidecar(path: Path) -> bool:
    return any(file.exists() for file in [*sidecars(path), path.with_suffix(".wld")])


def _open(path: Path, mode: str, **options: Any) -> Any:
    rasterio = library("rasterio", path.name)
    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        return rasterio.open(path.absolute(), mode, **options)


def _ranges(window: Window) -> tuple[tuple[int, int], ...]:
    return tuple((part.start, max(part.start, part.stop)) for part in window)


class GdalRaster(Raster):
    axes = "cyx"

    def __init__(self, layer: Layer, kind: str, driver: str) -> None:
        super().__init__(layer, kind)
        self._rasterio = library("rasterio", f"{layer.path.name} ({kind})")
        self._lock = threading.Lock()  # a GDAL file serves one thread at a time
        self.file = file = _open(layer.path, "r", driver=driver)
        stored = "complex64" if "complex" in file.dtypes[0] else file.dtypes[0]
        check_header(layer.path, file.count, file.shape, stored)
        if file.count * math.prod(block := file.block_shapes[0]) > base.MAX_VALUES:
            raise UnreadableError(
                layer.path,
                f"is stored in blocks of {size_text(block)} pixels; the limit is "
                f"{base.MAX_VALUES:,} values a block, so save it with tiles",
            )
        self.dtype, self.nodata = np.dtype(stored), file.nodata
        self.grid = Grid(file.shape)
        if not file.transform.is_identity:
            if not abs(file.transform.determinant) > 0:
                raise UnreadableError(layer.path, "its geotransform gives the pixels no size")
            crs = file.crs.to_wkt() if file.crs else None
            self.grid = Grid(file.shape, crs, tuple(file.transform)[:6])

        roles = [role.name for role in file.colorinterp]
        self._alpha = file.count if roles[-1] == "alpha" and self._ends_in_alpha() else None
        self._bands = [band for band in file.indexes if band != self._alpha]
        self._masked = [flag.name for flag in file.mask_flag_enums[0]] == ["per_dataset"]
        self._scaled = not layer.categorical and ({*file.scales}, {*file.offsets}) != ({1}, {0})
        self.names = tuple(file.descriptions[: len(self._bands)])
        if {"red", "green", "blue"} <= {*roles}:
            self.rgb = (roles.index("red"), roles.index("green"), roles.index("blue"))
            self.picture = self.dtype == np.uint8 and self.rgb == (0, 1, 2) == (
                *range(len(self._bands)),
            )
        elif len(self._bands) > 2:
            self.rgb = self._visible_bands()
        self._colours: NDArray[np.uint8] | None = None
        if roles == ["palette"] and self.dtype == np.uint8:
            colours = file.colormap(1)
            table = np.array([colours.get(i, (0, 0, 0))[:3] for i in range(256)], np.uint8)
            if layer.categorical:
                self.palette = table
            else:  # as in a picture: the order of a palette means nothing
                self._colours = table.T[: 1 if (table == table[:, :1]).all() else 3]
                self.names, self.nodata = (None,) * len(self._colours), None
        if self._scaled:
            self.dtype, self.nodata = np.dtype(np.float32), np.nan

    def _ends_in_alpha(self) -> bool:
        corners = (lattice(self.file.shape, 7)[8:-8:2] - 16).clip(0).astype(int).tolist()
        patches = [
            self.file.read(self.file.count, window=((y, y + 32), (x, x + 32))).ravel()
            for y, x in corners
        ]
        return self.file.count > 1 and is_alpha(np.concatenate(patches))

    def _visible_bands(self) -> tuple[int, int, int] | None:
        """The bands nearest to red, green and blue, if the file gives their wavelengths."""
        tags = [self.file.tags(band) for band in self._bands]
        unit = _NANOMETRES.get(tags[0].get("wavelength_units", "").lower())
        if unit is None or not all("wavelength" in each for each in tags):
            return None
        lengths = np.array([float(each["wavelength"]) * unit for each in tags])
        red, green, blue = (int(np.abs(lengths - nm).argmin()) for nm in (650, 550, 470))
        return (red, green, blue) if red != green != blue else None

    def _read(self, window: Window) -> tuple[NDArray[Any], Mask | None]:
        file, ranges = self.file, _ranges(window)
        steps = (..., *(slice(None, None, part.step) for part in window))
        with self._lock, self._rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
            values, shown = file.read(self._bands, window=ranges)[steps], None
            if self._alpha:
                shown = file.read(self._alpha, window=ranges)[steps] > 0
            elif self._masked:
                shown = file.read_masks(1, window=ranges)[steps] > 0
        if self._colours is not None:
            if file.nodata is not None:
                shown = values[0] != file.nodata
            return self._colours[:, values[0]], shown
        if self._scaled:
            factors = np.array([file.scales, file.offsets], np.float32)[
                :, : len(values), None, None
            ]
            nodata = file.nodata if self.layer.nodata is None else self.layer.nodata
            values = np.where(values == nodata, np.nan, values * factors[0] + factors[1])
        return values, shown


@contextmanager
def write(path: Path, layout: Layout, driver: str, **options: Any) -> Iterator[Sink]:
    rasterio, grid = library("rasterio", path.name), layout.grid
    if grid.transform is not None:
        options |= {"crs": grid.crs, "transform": rasterio.Affine(*grid.transform)}
    count, height, width = layout.shape
    options |= {"count": count, "height": height, "width": width, "dtype": layout.dtype}
    with (
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, GDAL_PAM_ENABLED=False),
        _open(path, "w", driver=driver, nodata=layout.nodata, **options) as file,
    ):
        file.descriptions = layout.names
        if layout.palette is not None and driver == "GTiff":
            file.write_colormap(1, dict(enumerate(map(tuple, layout.palette.tolist()))))
        yield lambda window, values: file.write(values, window=_ranges(window))
