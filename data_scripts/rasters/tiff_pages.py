"""TIFF files as microscopes, ImageJ and OME write them, through tifffile."""

import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from pdseg.core.extras import library
from pdseg.data_scripts.grid import METRES, unit_of
from pdseg.data_scripts.rasters.arrays import ArrayRaster, as_stored, axes_of, choose
from pdseg.data_scripts.rasters.base import Layer, Layout, Raster, check_whole, is_alpha
from pdseg.data_scripts.reading import UnreadableError

_LETTERS = {"X": "x", "Y": "y", "Z": "z", "C": "c", "S": "c"}
_RGB, _PALETTE = 2, 3  # TIFF's photometric interpretations


def open_pages(layer: Layer) -> Raster:
    tifffile = library("tifffile", f"{layer.path.name} (a TIFF stack)")
    with tifffile.TiffFile(layer.path) as file:
        shapes = {str(number): series.shape for number, series in enumerate(file.series)}
        if layer.variable is None and len(shapes) > 1 and _are_slices(file):
            number, series = 0, file.series[0]
            check_whole(layer.path, (len(shapes), *series.shape))
            array, letters = file.asarray(key=slice(None)), "I" + series.axes
        else:
            series = file.series[number := int(choose(layer, shapes))]
            array, letters = _values(layer.path, file, series), series.axes
        page = series.keyframe
        spacing, unit, names = _ome(file, number) if file.is_ome else _imagej(file)
        colours = page.colormap if page.photometric == _PALETTE else None
        marked_alpha = any(page.extrasamples) and letters.endswith("YXS")

    kept = [at for at, letter in enumerate(letters) if array.shape[at] > 1 or letter in "YX"]
    if len(layer.axes or "") != array.ndim:
        array = array.reshape([array.shape[at] for at in kept])
        letters = "".join(letters[at] for at in kept)
    shown = None
    if marked_alpha and letters == "YXS" and is_alpha(array[..., -1]):
        array, shown = array[..., :-1], array[..., -1] > 0
    stated = "".join(_LETTERS.get(letter, "?") for letter in letters)
    if stated.count("?") == 1 and "c" in stated:
        stated = stated.replace("?", "z")
    if layer.dimensions == 3 and letters == "CYX":  # what tifffile calls any undeclared stack
        stated = "zyx"
    raster = ArrayRaster(
        layer, "TIFF", array, axes_of(layer, array.shape, stated, "zyx"), spacing, unit
    )
    raster.shown = shown
    if len(names) == len(raster.names):
        raster.names = names
    if page.photometric == _RGB and len(raster.names) > 2:
        raster.rgb = (0, 1, 2)
        raster.picture = array.dtype == np.uint8 and array.shape[2:] == (3,)
    if colours is not None and colours.shape == (3, 256) and layer.categorical:
        raster.palette = (colours.T >> (8 if colours.max() > 255 else 0)).astype(np.uint8)
    return raster


def _are_slices(file: Any) -> bool:
    """Pages that were appended one by one are each a series to tifffile."""
    alike = len({(series.shape, series.dtype) for series in file.series}) == 1
    return alike and not file.is_ome and len(file.series) == len(file.pages)


def _values(path: Path, file: Any, series: Any) -> NDArray[Any]:
    claimed = (file.imagej_metadata or {}).get("images", 1)
    if math.prod(series.shape) < claimed * math.prod(series.keyframe.shape):
        raise UnreadableError(path, f"cut short: it lacks some of its {claimed} images")
    if series.dataoffset is not None and series.parent is file:
        dtype = series.dtype.newbyteorder(file.byteorder)
        return np.memmap(path, dtype, "r", series.dataoffset, series.shape)
    check_whole(path, series.shape)
    if any(page is None for page in series.pages):  # tifffile fills them with zeros
        raise UnreadableError(path, "lacks some of the planes that its header lists")
    return np.asarray(series.asarray())


_Metadata = tuple[dict[str, float], str | None, tuple[str | None, ...]]


def _ome(file: Any, number: int) -> _Metadata:
    pixels = ElementTree.fromstring(file.ome_metadata).findall(".//{*}Pixels")[number]
    units = {axis: unit_of(pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "XYZ"}
    spacing = {
        axis.lower(): float(pixels.get(f"PhysicalSize{axis}", 0))
        * (METRES[unit] / METRES[units["X"] or unit])
        for axis, unit in units.items()
        if unit
    }
    return spacing, units["X"], tuple(each.get("Name") for each in pixels.findall("{*}Channel"))


def _imagej(file: Any) -> _Metadata:
    fields = file.imagej_metadata or {}
    unit = unit_of(fields.get("unit"))
    if unit is None and "spacing" not in fields:
        return {}, None, ()
    across, down = file.pages.first.resolution
    spacing = {"z": float(fields.get("spacing", 1)), "y": 1 / (down or 1), "x": 1 / (across or 1)}
    for axis in "zy":
        if unit and (own := unit_of(fields.get(f"{axis}unit"))):
            spacing[axis] *= METRES[own] / METRES[unit]
    return spacing, unit, ()


def save(path: Path, layout: Layout, values: NDArray[Any]) -> None:
    """OME-TIFF if the name ends in `.ome.tif`, and otherwise ImageJ's kind."""
    grid = layout.grid
    axes = grid.axes if layout.is_mask else grid.axes.replace("y", "cy")
    spacing = dict(zip(grid.axes, grid.spacing, strict=True)) if grid.spacing else {}
    metadata: dict[str, Any] = {"axes": axes.upper()}
    options: dict[str, Any] = {"photometric": "minisblack", "compression": "zlib"}
    if ".ome." in path.name.lower():
        options["ome"] = True
        metadata["Channel"] = {"Name": list(layout.names)}
        for axis, step in spacing.items():
            metadata[f"PhysicalSize{axis.upper()}"] = step
            metadata[f"PhysicalSize{axis.upper()}Unit"] = (grid.unit or "pixel").replace("u", "µ")
    else:
        options["imagej"] = True
        if spacing:
            options["resolution"] = (1 / spacing["x"], 1 / spacing["y"])
            metadata |= {"spacing": spacing.get("z", 1.0), "unit": grid.unit or "pixel"}
    tifffile = library("tifffile", path.name)
    tifffile.imwrite(path, as_stored(layout, values, axes), metadata=metadata, **options)
