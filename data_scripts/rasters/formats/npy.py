"""NumPy's .npy, which is mapped, and .npz. Pickled objects are never loaded."""

import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.rasters.arrays import ArrayRaster, as_stored, axes_of, choose
from pdseg.data_scripts.rasters.base import (
    Format,
    Layer,
    Layout,
    Raster,
    check_whole,
    whole,
)


def open_numpy(layer: Layer) -> Raster:
    array: NDArray[Any]
    if layer.path.suffix.lower() == ".npy":
        array = np.lib.format.open_memmap(layer.path, mode="r")
    else:
        with zipfile.ZipFile(layer.path) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            shapes = {name[:-4]: _shape(archive, name) for name in members}
            name = choose(layer, shapes)
            check_whole(layer.path, shapes[name])
            with archive.open(f"{name}.npy") as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
    return ArrayRaster(layer, "NumPy", array, axes_of(layer, array.shape))


def _shape(archive: zipfile.ZipFile, member: str) -> tuple[int, ...]:
    npy = np.lib.format
    with archive.open(member) as file:
        old = npy.read_magic(file) == (1, 0)
        return (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)[0]


def _save(path: Path, layout: Layout, values: NDArray[Any]) -> None:
    arrays: dict[str, Any] = {layout.title: as_stored(layout, values)}
    with path.open("wb") as file:
        if path.suffix.lower() == ".npy":
            np.save(file, np.ascontiguousarray(arrays[layout.title]))
        else:
            np.savez_compressed(file, **arrays)


FORMAT = Format("NumPy", (".npy", ".npz"), open_numpy, partial(whole, _save))
