"""HDF5, read and written by window, with the attributes that ilastik, Fiji and netCDF use."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pdseg.data_scripts.grid import METRES, Grid, unit_of
from pdseg.data_scripts.rasters.arrays import (
    ArrayRaster,
    as_stored,
    axes_of,
    choose,
    stored_axes,
    stored_window,
)
from pdseg.data_scripts.rasters.base import Format, Layer, Layout, Raster, Sink, check_whole

_NODATA = ("_FillValue", "missing_value", "nodata")
_SPACING = ("element_size_um", "spacing", "voxel_size", "resolution")


def text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def arrays_in(file: Any) -> dict[str, Any]:
    """The data sets of numbers by their paths. Those that lie in other files are left out."""
    import h5py

    found = {}

    def visit(name: str, item: Any) -> None:
        numbers = isinstance(item, h5py.Dataset) and item.shape and item.dtype.kind in "buif"
        if numbers and not item.external and not item.is_virtual:
            found[name] = item

    file.visititems(visit)
    return found


def open_hdf5(layer: Layer) -> Raster:
    import h5py

    arrays = arrays_in(h5py.File(layer.path, "r"))
    array = arrays[choose(layer, {name: each.shape for name, each in arrays.items()})]
    check_whole(layer.path, array.chunks or ())
    attributes = {**array.file.attrs, **array.attrs}
    key = next((key for key in _SPACING if np.ndim(attributes.get(key, 0)) == 1), "")
    steps = list(attributes.get(key, ()))
    axes = _stated_axes(array)
    if len(axes) != array.ndim and len(steps) == array.ndim == 3:
        axes = "zyx"
    if layer.axes or len(axes) != array.ndim or not _is_single_time(axes, array.shape):
        axes = axes_of(layer, array.shape, axes)
    spatial = [axis for axis in axes if axis in "zyx"]
    if key == "element_size_um":  # always z, y, x, and even for an image
        spacing, unit = dict(zip("xyz", steps[::-1], strict=False)), unit_of("um")
    else:
        spacing = dict(zip(spatial, steps, strict=True)) if len(steps) == len(spatial) else {}
        unit = unit_of(text(attributes.get("unit", attributes.get("units"))))
    raster = ArrayRaster(layer, "HDF5", array, axes, spacing, unit)
    if nodata := [attributes[key] for key in _NODATA if key in attributes]:
        raster.nodata = float(np.ravel(nodata[0])[0])
    if "pdseg_grid" in attributes:
        grid = Grid.from_json(json.loads(attributes["pdseg_grid"]))
        raster.grid = grid if grid.shape == raster.grid.shape else raster.grid
    return raster


def _stated_axes(array: Any) -> str:
    if "axistags" in array.attrs:
        return "".join(axis["key"] for axis in json.loads(array.attrs["axistags"])["axes"])
    if "axes" in array.attrs:
        return "".join(map(text, np.ravel(array.attrs["axes"]))).lower()
    return "".join(axis.label.lower() for axis in array.dims)


def _is_single_time(axes: str, shape: tuple[int, ...]) -> bool:
    """ilastik exports all five axes, with one time point."""
    return sorted(axes) == sorted("tczyx") and shape[axes.index("t")] == 1


@contextmanager
def _write(path: Path, layout: Layout) -> Iterator[Sink]:
    import h5py

    grid, axes = layout.grid, stored_axes(layout)
    sizes = dict(zip("c" + grid.axes, layout.shape, strict=True))
    side = 256 if grid.ndim == 2 else 32
    with h5py.File(path, "w") as file:
        array = file.create_dataset(
            layout.title,
            [sizes[axis] for axis in axes],
            layout.dtype,
            chunks=tuple(min(sizes[axis], side) for axis in axes),
            compression=1,
            fillvalue=layout.nodata,
        )
        array.attrs["axes"] = axes
        array.attrs["nodata"] = layout.nodata
        array.attrs["bands"] = list(layout.names)
        array.attrs["pdseg_grid"] = json.dumps(grid.to_json())
        if grid.spacing:
            array.attrs["spacing"] = [grid.spacing[grid.axes.index(a)] for a in axes if a != "c"]
        if grid.spacing and grid.unit:
            array.attrs["unit"] = grid.unit
            array.attrs["element_size_um"] = np.multiply(grid.spacing, METRES[grid.unit] * 1e6)
        yield lambda window, values: array.__setitem__(
            stored_window(layout, window), as_stored(layout, values)
        )


FORMAT = Format("HDF5", (".h5", ".hdf5", ".hdf", ".he5"), open_hdf5, lambda path, layout: _write)
