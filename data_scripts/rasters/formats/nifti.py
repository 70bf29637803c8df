"""NIfTI. Its first three axes are x, y and z, and a fourth holds bands."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.core.extras import library
from pdseg.data_scripts.grid import METRES, unit_of
from pdseg.data_scripts.rasters.arrays import ArrayRaster, as_stored
from pdseg.data_scripts.rasters.base import (
    Format,
    Layer,
    Layout,
    Raster,
    Writer,
    check_length,
    check_whole,
    whole,
)
from pdseg.data_scripts.reading import UnreadableError, size_text

_UNITS = {"m": "meter", "mm": "mm", "um": "micron"}


def open_nifti(layer: Layer) -> Raster:
    image = library("nibabel", f"{layer.path.name} (NIfTI)").load(layer.path)
    stored, header = image.dataobj, image.header
    if layer.path.suffix.lower() == ".nii" and (stored.slope, stored.inter) == (1, 0):
        check_length(layer.path, stored.offset + math.prod(stored.shape) * stored.dtype.itemsize)
    else:
        check_whole(layer.path, stored.shape)
    array = np.asanyarray(stored)
    if array.dtype.names:  # RGB voxels
        array = np.stack([array[name] for name in array.dtype.names[:3]], axis=-1)
    array = array.reshape([*array.shape[:3], *(n for n in array.shape[3:] if n > 1)])
    if not 2 <= array.ndim <= 4:
        raise UnreadableError(layer.path, f"its array of {size_text(array.shape)} is no volume")
    spacing = dict(zip("xyz", np.linalg.norm(image.affine[:3, :3], axis=0), strict=True))
    unit = unit_of(header.get_xyzt_units()[0]) or "mm"
    raster = ArrayRaster(layer, "NIfTI", array, "xyzc"[: array.ndim], spacing, unit)
    if raster.grid.spacing:
        raster.grid = replace(raster.grid, affine=tuple(image.affine.ravel().tolist()))
    return raster


def _save(path: Path, layout: Layout, values: NDArray[Any]) -> None:
    nibabel, grid = library("nibabel", path.name), layout.grid
    steps = [*(grid.spacing or ())[::-1], 1, 1, 1][:3]
    affine = np.reshape(grid.affine, (4, 4)) if grid.affine else np.diag([*steps, 1.0])
    unit = grid.unit
    if unit and unit not in _UNITS:
        affine[:3] *= METRES[unit] / METRES["mm"]
        unit = "mm"
    array = as_stored(layout, values, grid.axes[::-1] + ("" if layout.is_mask else "c"))
    if grid.ndim == 2 and not layout.is_mask:
        array = array[:, :, None]
    kind = nibabel.Nifti1Image if max(array.shape) < 2**15 else nibabel.Nifti2Image
    image = kind(array, affine)
    image.header.set_xyzt_units(_UNITS.get(unit or "", "unknown"))
    if layout.is_mask:
        image.header.set_intent("label")
    image.to_filename(path)


def writer(path: Path, layout: Layout) -> Writer:
    library("nibabel", f"{path.name} (NIfTI)")
    return whole(_save, path, layout)


FORMAT = Format("NIfTI", (".nii", ".nii.gz"), open_nifti, writer)
