"""Raster files, opened by their suffix. A format is one module in `formats`."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.rasters.base import Format, Layer, Raster, check_whole
from pdseg.data_scripts.reading import (
    StrPath,
    UnreadableError,
    check_file,
    formats_in,
    reading,
    suffix_of,
)

__all__ = ["Layer", "Raster", "by_suffix", "format_of", "images_in", "open_raster", "read_raster"]


@cache
def by_suffix() -> dict[str, Format]:
    """Each suffix's format."""
    return {end: kind for kind in formats_in(f"{__name__}.formats") for end in kind.suffixes}


def format_of(path: Path) -> Format | None:
    """By the suffix. A file of any other name is ENVI if it has a header beside it."""
    envi = by_suffix()[".hdr"]
    if kind := by_suffix().get(suffix_of(path)):
        return kind
    return envi if path.with_name(f"{path.name}.hdr").is_file() else None


def open_raster(source: StrPath | Layer) -> Raster:
    layer = Layer.of(source)
    check_file(layer.path)
    if (kind := format_of(layer.path)) is None:
        known = " ".join(sorted(filter(None, by_suffix())))
        raise UnreadableError(layer.path, f"not a kind of raster that pdseg reads: {known}")
    with reading(layer.path, kind.name):
        return kind.open(layer)


def read_raster(path: Path, variable: str | None = None) -> NDArray[Any]:
    """All of an image, as (bands, rows, columns) in its own type. A bare array has bands last."""
    raster = open_raster(Layer(path, variable, axes="yxc"))
    check_whole(path, (len(raster.names), *raster.grid.shape))
    return np.array(raster.read()[0])


def images_in(folder: Path) -> list[Path]:
    """The rasters directly in a folder, by name, without headers and hidden files."""

    def is_raster(path: Path) -> bool:
        kind = format_of(path)
        if kind is None or kind.name != "ENVI":
            return kind is not None
        return any(file.suffix.lower() == ".hdr" and file.exists() for file in kind.sidecars(path))

    files = [path for path in folder.iterdir() if path.is_file() and path.name[0] != "."]
    if not (images := sorted(filter(is_raster, files))):
        raise UnreadableError(folder, "holds no images")
    return images
