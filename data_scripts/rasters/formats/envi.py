"""ENVI: raw values beside a text header. Either file may be named."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from pdseg.core.errors import InputError
from pdseg.core.extras import library
from pdseg.data_scripts.grid import shape_of, split
from pdseg.data_scripts.rasters import gdal
from pdseg.data_scripts.rasters.base import (
    Format,
    Layer,
    Layout,
    Raster,
    Sink,
    Writer,
    check_length,
)
from pdseg.data_scripts.reading import UnreadableError

_DATA = ("", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".envi")


def _headers(path: Path) -> list[Path]:
    ends = (".hdr", ".HDR")
    return [path.with_name(name + end) for name in (path.stem, path.name) for end in ends]


def _data_files(header: Path) -> list[Path]:
    ends = dict.fromkeys(end for lower in _DATA for end in (lower, lower.upper()))
    return [file for end in ends if (file := header.with_name(header.stem + end)).is_file()]


def sidecars(path: Path) -> list[Path]:
    if path.suffix.lower() == ".hdr":
        return _data_files(path)
    return [*_headers(path), *gdal.sidecars(path)]


def open_envi(layer: Layer) -> Raster:
    if layer.path.suffix.lower() == ".hdr":
        if not (files := _data_files(layer.path)):
            raise UnreadableError(layer.path, "is an ENVI header with no data file beside it")
        layer = replace(layer, path=files[0])
    path = layer.path
    if not any(header.is_file() for header in _headers(path)):
        raise UnreadableError(path, f"has no ENVI header, {path.stem}.hdr, beside it")
    raster = gdal.GdalRaster(layer, "ENVI", "ENVI")
    file = raster.file
    tags = file.tags(ns="ENVI")
    if tags.get("file_compression", "0") == "0":  # GDAL would fill the rest with zeros
        size = file.count * math.prod(file.shape) * np.dtype(file.dtypes[0]).itemsize
        check_length(path, int(tags.get("header_offset", 0)) + size)
    return raster


@contextmanager
def _write(path: Path, layout: Layout) -> Iterator[Sink]:
    plain = str.maketrans(",{}\n", ";() ")  # the header's lists have no quoting
    layout = replace(layout, names=tuple(name.translate(plain) for name in layout.names))
    with gdal.write(path, layout, "ENVI") as sink:
        for strip in split(layout.grid.window(), (256, layout.grid.shape[1])):  # GDAL leaves zeros
            sink(strip, np.full((len(layout.names), *shape_of(strip)), layout.nodata, layout.dtype))
        yield sink
    header = path.with_suffix(".hdr")  # GDAL describes the file by its temporary path
    header.write_bytes(header.read_bytes().replace(bytes(path.absolute()), layout.title.encode()))


def writer(path: Path, layout: Layout) -> Writer:
    if layout.grid.ndim == 3:
        raise InputError(f"cannot write {path}: ENVI holds no volume; use .nii.gz or .tif")
    if path.suffix.lower() in ("", ".hdr"):
        raise InputError(
            f"cannot write {path}: end its name in a format, such as .png, .tif or .img"
        )
    library("rasterio", f"{path.name} (ENVI)")
    return _write


FORMAT = Format("ENVI", (*_DATA, ".hdr"), open_envi, writer, sidecars)
