"""MATLAB up to version 7, and version 7.3, which is HDF5 with the axes reversed."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from pdseg.data_scripts.rasters.arrays import ArrayRaster, as_stored, axes_of, choose
from pdseg.data_scripts.rasters.base import Format, Layer, Layout, Raster, check_whole, whole
from pdseg.data_scripts.rasters.formats import hdf5

_NOT_NUMBERS = ("char", "cell", "struct", "object", "sparse", "function", "opaque", "string")


def open_matlab(layer: Layer) -> Raster:
    import h5py

    if h5py.is_hdf5(layer.path):
        arrays = {
            name: array
            for name, array in hdf5.arrays_in(h5py.File(layer.path, "r")).items()
            if not name.startswith("#")
            and hdf5.text(array.attrs.get("MATLAB_class", "")) not in _NOT_NUMBERS
        }
        array = arrays[choose(layer, {name: each.shape[::-1] for name, each in arrays.items()})]
        axes = axes_of(layer, array.shape[::-1], usual="yxc")
        raster = ArrayRaster(layer, "MATLAB", array, axes[::-1])
        order = "".join(axis for axis in axes if axis in raster.grid.axes)
        raster.grid = replace(raster.grid, order=None if order == raster.grid.axes else order)
        return raster
    from scipy.io import loadmat, whosmat

    with layer.path.open("rb") as file:
        shapes = {name: shape for name, shape, kind in whosmat(file) if kind not in _NOT_NUMBERS}
        name = choose(layer, shapes)
        check_whole(layer.path, shapes[name])
        array = loadmat(file, variable_names=[name])[name]
    return ArrayRaster(layer, "MATLAB", array, axes_of(layer, array.shape, usual="yxc"))


def _save(path: Path, layout: Layout, values: NDArray[Any]) -> None:
    from scipy.io import savemat

    grid = layout.grid
    arrays: dict[str, Any] = {layout.title: as_stored(layout, values)}
    if grid.spacing:
        arrays["spacing"] = [
            grid.spacing[grid.axes.index(axis)] for axis in grid.order or grid.axes
        ]
    with path.open("wb") as file:
        savemat(file, arrays, do_compression=True)


FORMAT = Format("MATLAB", (".mat",), open_matlab, partial(whole, _save))
