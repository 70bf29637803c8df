"""What a raster format provides: a file that is read by window, and one that is written so."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pdseg.core.errors import InputError
from pdseg.data_scripts.grid import Grid, Window
from pdseg.data_scripts.reading import StrPath, UnreadableError, reading, size_text, split_part

MAX_VALUES = 2**28
"""The most values in a file that has to be read or written whole."""

MAX_PIXELS = 2**32
MAX_BANDS = 2**13
"""The limits of a file that is read by window."""

USUAL_NODATA = -9999
"""No data in a file that names no such value."""

_HUGE = 1e30  # float32's extremes and netCDF's fill value stand for no data, declared or not

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Layer:
    """A file, and what the user said about it."""

    path: Path
    variable: str | None = None
    """The array to take from a file of several."""
    axes: str | None = None
    """The axes of a bare array or a TIFF stack, as letters of `czyx`."""
    categorical: bool = False
    """Whether the values are codes, which are never interpolated."""
    nodata: float | None = None
    """In place of the file's own value for no data."""
    dimensions: int | None = None
    """2 or 3, where the annotations or the model tell; used if the axes are not declared."""

    @classmethod
    def of(cls, source: "StrPath | Layer", **said: Any) -> "Layer":
        """From a path, or from `path:variable`."""
        return source if isinstance(source, Layer) else cls(*split_part(source), **said)

    def __str__(self) -> str:
        return f"{self.path}:{self.variable}" if self.variable else str(self.path)


class Raster(ABC):
    """An open file. A format sets the attributes and gives `_read`."""

    grid: Grid
    dtype: np.dtype[Any]
    names: tuple[str | None, ...]
    """One for each band."""
    axes: str = "yxc"
    """The axes as they are stored."""
    nodata: float | None = None
    rgb: tuple[int, int, int] | None = None
    """The red, green and blue bands, if the file says."""
    palette: NDArray[np.uint8] | None = None
    """(256, 3), if a categorical layer's codes have colours."""
    picture: bool = False
    """Whether it is an ordinary picture, in grey or in colour."""

    def __init__(self, layer: Layer, kind: str) -> None:
        self.layer = layer
        self.kind = kind

    @abstractmethod
    def _read(self, window: Window) -> tuple[NDArray[Any], Mask | None]:
        """The values, and what an alpha or a mask band leaves of the window."""

    def read(self, window: Window | None = None) -> tuple[NDArray[Any], Mask]:
        """(bands, *spatial) in the file's own type, and the pixels where every band has data."""
        with reading(self.layer.path, self.kind):
            values, shown = self._read(self.grid.window(window))
        valid = np.ones(values.shape[1:], bool) if shown is None else shown.copy()
        declared = [self.layer.nodata, self.nodata, USUAL_NODATA]
        nodata = next(value for value in declared if value is not None)
        if not values.size or (values.dtype.kind in "ub" and nodata < 0):
            return values, valid
        low, high = float(values.min()), float(values.max())
        if not -_HUGE < low <= high < _HUGE:
            valid &= (np.abs(values) < np.float64(_HUGE)).all(axis=0)
            low, high = -_HUGE, _HUGE
        if values.dtype.kind == "f" and abs(nodata) < _HUGE:
            nodata = float(values.dtype.type(nodata))
        if low <= nodata <= high:
            held = values != nodata
            # In 8-bit colour, a pure red or a deep shadow has bands at 0 and is still data.
            valid &= held.any(axis=0) if self.rgb and self.dtype == np.uint8 else held.all(axis=0)
        return values, valid


@dataclass(frozen=True)
class Layout:
    """What is to be written: a mask if there is a palette, and otherwise probabilities."""

    grid: Grid
    names: tuple[str, ...]
    """One for each band."""
    palette: NDArray[np.uint8] | None = None

    @property
    def is_mask(self) -> bool:
        return self.palette is not None

    @property
    def title(self) -> str:
        return "mask" if self.is_mask else "probabilities"

    @property
    def dtype(self) -> str:
        return "uint8" if self.is_mask else "float32"

    @property
    def nodata(self) -> float:
        return 255 if self.is_mask else math.nan

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.names), *self.grid.shape)


Sink = Callable[[Window, NDArray[Any]], None]
"""Takes the (bands, *spatial) values of one window."""

Writer = Callable[[Path, Layout], AbstractContextManager[Sink]]


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    open: Callable[[Layer], Raster]
    writer: Callable[[Path, Layout], Writer]
    """Picks the writer, or raises an InputError if the format cannot hold the layout."""
    sidecars: Callable[[Path], list[Path]] = lambda path: []
    """The files that belong to a file, whether they exist or not."""


def whole(save: Callable[[Path, Layout, NDArray[Any]], None], path: Path, layout: Layout) -> Writer:
    """A writer for a format that is saved in one go, from (bands, *spatial) values."""
    if math.prod(layout.shape) > MAX_VALUES:
        raise InputError(
            f"cannot write {path}: {size_text(layout.shape)} values are over this format's limit "
            f"of {MAX_VALUES:,}; use .h5, or .tif for a map"
        )

    @contextmanager
    def write(path: Path, layout: Layout) -> Iterator[Sink]:
        values = np.full(layout.shape, layout.nodata, layout.dtype)
        yield lambda window, part: values.__setitem__((slice(None), *window), part)
        save(path, layout, values)

    return write


def check_whole(path: Path, shape: Sequence[int]) -> None:
    if math.prod(map(int, shape)) > MAX_VALUES:
        raise UnreadableError(
            path, f"claims {size_text(shape)} values; the limit is {MAX_VALUES:,}"
        )


def check_header(path: Path, bands: int, shape: Sequence[int], dtype: DTypeLike) -> None:
    if np.dtype(dtype).kind not in "buif":
        raise UnreadableError(path, f"holds values of type {dtype}, not real numbers")
    if not 0 < math.prod(map(int, shape)) <= MAX_PIXELS or not 0 < bands <= MAX_BANDS:
        raise UnreadableError(
            path,
            f"claims {bands} bands of {size_text(shape)} pixels; the limit is {MAX_BANDS:,} bands "
            f"of 1 to {MAX_PIXELS:,} pixels",
        )


def check_length(path: Path, needed: int) -> None:
    if (size := path.stat().st_size) < needed:
        raise UnreadableError(path, f"cut short: {size:,} of the {needed:,} bytes in its header")


def is_alpha(values: NDArray[Any]) -> bool:
    """Whether a TIFF band that is marked as alpha is one.

    GDAL and tifffile mark any fourth 8-bit band so, near infrared included. A true alpha band
    is nearly all clear or opaque.
    """
    return bool(np.mean((values == 0) | (values == values.max())) > 0.9)
