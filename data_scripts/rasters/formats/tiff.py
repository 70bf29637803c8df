"""TIFF: a map for GDAL, a stack for tifffile or a picture for Pillow, as its tags say."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pdseg.core.extras import library
from pdseg.data_scripts.rasters import gdal, tiff_pages
from pdseg.data_scripts.rasters.base import (
    Format,
    Layer,
    Layout,
    Raster,
    Sink,
    Writer,
    check_header,
    whole,
)
from pdseg.data_scripts.rasters.formats import picture
from pdseg.data_scripts.rasters.tiff_tags import Tags, read_pages
from pdseg.data_scripts.reading import UnreadableError

TILE = 256
"""The side of a written GeoTIFF's tiles."""

_LARGE = 2**26  # pixels; a larger single page goes by window, with or without a map
_SUBFILE, _WIDTH, _HEIGHT, _BITS, _PHOTOMETRIC, _DESCRIPTION = 254, 256, 257, 258, 262, 270
_SAMPLES, _PLANAR, _EXTRA_SAMPLES, _SAMPLE_FORMAT = 277, 284, 338, 339
_GDAL_TAGS = {33550, 33922, 34264, 34735, 42112, 42113}
_OVERVIEW, _MASK = 1, 4


def open_tiff(layer: Layer) -> Raster:
    pages = read_pages(layer.path)
    first, roles = pages[0], [_value(page, _SUBFILE, 0) for page in pages]
    shape = (_value(first, _HEIGHT, 0), _value(first, _WIDTH, 0))
    check_header(layer.path, _value(first, _SAMPLES), shape, np.uint8)
    several = sum(not role & (_OVERVIEW | _MASK) for role in roles) > 1
    description = bytes(first.get(_DESCRIPTION, b""))
    mapped = _GDAL_TAGS & {*first} or any(role & _MASK for role in roles)
    if not mapped and (several or description.startswith(b"ImageJ") or b"OME>" in description):
        return tiff_pages.open_pages(layer)
    if mapped or shape[0] * shape[1] > _LARGE or gdal.has_sidecar(layer.path):
        return gdal.GdalRaster(layer, "GeoTIFF", "GTiff")
    if _is_picture(first):
        return picture.open_picture(layer)
    if description.startswith(b'{"shape"'):
        return tiff_pages.open_pages(layer)
    return gdal.GdalRaster(layer, "TIFF", "GTiff")


def _value(page: Tags, tag: int, default: int = 1) -> int:
    return int(page[tag][0]) if tag in page else default


def _is_picture(page: Tags) -> bool:
    """Whether Pillow keeps every bit and band of it."""
    bits, number, samples = (_value(page, tag) for tag in (_BITS, _SAMPLE_FORMAT, _SAMPLES))
    if samples == 1:
        return (bits, number) in {(1, 1), (2, 1), (4, 1), (8, 1), (16, 1), (32, 3)}
    if (bits, number, _value(page, _PLANAR)) != (8, 1, 1):
        return False
    alpha = _value(page, _EXTRA_SAMPLES, 0) > 0
    return (_value(page, _PHOTOMETRIC), samples - alpha) in {(1, 1), (2, 3), (5, 4), (6, 3)}


@contextmanager
def _write_map(path: Path, layout: Layout) -> Iterator[Sink]:
    options = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "bigtiff": "if_safer"}
    with gdal.write(path, layout, "GTiff", compress="deflate", zlevel=1, **options) as sink:
        yield sink
    try:
        read_pages(path)
    except UnreadableError as error:  # GDAL only logs it when the disk fills as it closes a file
        raise OSError("the file came out cut short") from error


def writer(path: Path, layout: Layout) -> Writer:
    grid = layout.grid
    ome = ".ome." in path.name.lower()
    if grid.ndim == 2 and (grid.transform or grid.size > _LARGE) and not ome:
        library("rasterio", f"{path.name} (GeoTIFF)")
        return _write_map
    if grid.ndim == 2 and layout.is_mask and not grid.spacing and not ome:
        return whole(picture.save, path, layout)
    library("tifffile", f"{path.name} (a TIFF stack)")
    return whole(tiff_pages.save, path, layout)


FORMAT = Format("TIFF", (".tif", ".tiff"), open_tiff, writer, gdal.sidecars)
