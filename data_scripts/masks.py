"""Masks of class indices, and probabilities, as files."""

import colorsys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdseg.core.errors import InputError
from pdseg.data_scripts.geometry.resampling import Resampler
from pdseg.data_scripts.grid import Grid, Window, shape_of
from pdseg.data_scripts.outputs.checks import writer_for, writing
from pdseg.data_scripts.rasters import Layer, Raster, open_raster
from pdseg.data_scripts.rasters.base import Layout, check_whole
from pdseg.data_scripts.reading import StrPath, UnreadableError, listed, size_text
from pdseg.data_scripts.scene import NODATA, distinct

MAX_COLOURS = 32
"""More colours than this are a photo, or a mask with blurred edges."""

_BLACK, _WHITE = 0, 0xFFFFFF

Write = Callable[[Window | None, ArrayLike], None]


def _colour(index: int) -> tuple[int, ...]:
    if index == 0:
        return (0, 0, 0)
    if index == NODATA:
        return (128, 128, 128)
    hue = (0.12 + 0.618034 * (index - 1)) % 1  # golden-ratio steps keep nearby classes apart
    value = (1.0, 0.85, 0.7)[(index - 1) % 3]
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.8, value))


PALETTE = np.array([_colour(index) for index in range(256)], dtype=np.uint8)
"""(256, 3): black for the background, grey for no data and a colour for every other class."""


@contextmanager
def mask_writer(path: StrPath, grid: Grid) -> Iterator[Write]:
    """Yield `write(window, classes)`. The file appears when the block ends without an error.

    Its suffix names the format. Pixels that were not written have no data.
    """
    with _writer(Path(path), Layout(grid, ("class",), PALETTE)) as write:
        yield lambda window, classes: write(window, class_indices(path, classes)[None])


@contextmanager
def probability_writer(path: StrPath, grid: Grid, names: Sequence[str]) -> Iterator[Write]:
    """As `mask_writer`, for (classes, *spatial) probabilities that are NaN without data."""
    with _writer(Path(path), Layout(grid, tuple(names))) as write:
        yield write


def write_mask(path: StrPath, mask: ArrayLike, grid: Grid | None = None) -> None:
    """Write class indices, where 0 is background and 255 no data. No grid means an image."""
    shape = np.shape(mask)
    if grid is None and (len(shape) != 2 or 0 in shape):
        raise InputError(f"cannot write {path}: a mask has rows and columns, not {shape}")
    with mask_writer(path, grid or Grid(shape)) as write:
        write(None, mask)


def coded(mask: NDArray[np.uint8], codes: Sequence[int]) -> NDArray[np.uint8]:
    """A mask of class indices with each class's code in their place. No codes change nothing."""
    table = np.arange(256, dtype=np.uint8)
    table[: len(codes)] = codes
    return _looked_up(table, mask)


def _looked_up(table: NDArray[np.uint8], values: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`table[values]`, which would first widen each value to eight bytes."""
    if np.array_equal(table, np.arange(256)):
        return values.astype(np.uint8)
    found = bytearray(np.ascontiguousarray(values, np.uint8).data).translate(table.tobytes())
    return np.frombuffer(found, np.uint8).reshape(values.shape)


def class_indices(path: StrPath, mask: ArrayLike) -> NDArray[np.uint8]:
    values = np.asarray(mask)
    with np.errstate(invalid="ignore"):
        indices = values.astype(np.uint8, copy=False)
    if indices is not values and not np.array_equal(indices, values):
        raise InputError(
            f"cannot write {path}: a mask holds whole numbers from 0 to {NODATA}, "
            f"not {values[indices != values][0]}"
        )
    return indices


@contextmanager
def _writer(path: Path, layout: Layout) -> Iterator[Write]:
    writer = writer_for(path, layout)

    def write(window: Window | None, values: ArrayLike) -> None:
        window, array = layout.grid.window(window), np.asarray(values, layout.dtype)
        if array.shape != (wanted := (len(layout.names), *shape_of(window))):
            raise InputError(
                f"cannot write {path}: {size_text(array.shape)} values for {size_text(wanted)}"
            )
        sink(window, array)

    with writing(path) as temporary, writer(temporary, layout) as sink:
        yield write


def read_mask(source: StrPath, grid: Grid | None = None) -> tuple[NDArray[np.uint8], Grid]:
    """The class indices in a mask or a truth image, and their grid: `grid`, or the file's own.

    Grey 0/1, grey 0/255, a palette and RGB give the same classes. No data is NODATA.
    """
    raster = open_on(source, grid)
    grid = grid or raster.grid
    check_whole(raster.layer.path, grid.shape)
    codes = Codes(raster, grid, "the scene")
    mask = np.empty(grid.shape, np.uint8)
    for window, tile in codes.class_tiles(codes.classes()):
        mask[window] = tile
    return mask, grid


def open_on(source: StrPath, grid: Grid | None) -> Raster:
    """A raster of codes. A bare array has its axes in the order of the grid's own file."""
    axes = grid.order if grid and grid.order else None
    raster = open_raster(Layer.of(source, categorical=True, dimensions=grid.ndim if grid else 3))
    bare = raster.kind in ("NumPy", "MATLAB", "HDF5") and len(raster.axes) == raster.grid.ndim
    if grid and bare and raster.grid.ndim == grid.ndim:
        turned = open_raster(Layer.of(source, categorical=True, axes=axes or grid.axes))
        return turned if turned.grid.shape == grid.shape else raster
    return raster


def is_own(raster: Raster) -> bool:
    return raster.palette is not None and np.array_equal(raster.palette[:NODATA], PALETTE[:NODATA])


class Codes:
    """The values of a mask or a painted image on a grid, with each colour as one number."""

    def __init__(self, raster: Raster, grid: Grid, name: str) -> None:
        self.raster, self.grid, self.path = raster, grid, raster.layer.path
        self.coloured = len(raster.names) == 3 and raster.dtype == np.uint8
        if len(raster.names) != 1 and not self.coloured:
            raise UnreadableError(self.path, f"has {len(raster.names)} bands, so it is no mask")
        self._resampler = Resampler(raster, grid, name)

    def tiles(self) -> Iterator[tuple[Window, NDArray[Any], NDArray[np.bool_]]]:
        for window in self.grid.tiles(2048 if self.grid.ndim == 2 else 128):
            values, valid = self._resampler.read(self.raster, window)
            yield window, _packed(values) if self.coloured else values[0], valid

    def class_tiles(self, classes: dict[int, int]) -> Iterator[tuple[Window, NDArray[np.uint8]]]:
        """Each tile as the `classes` of its values, with NODATA where it has none."""
        known = np.array(sorted(classes))
        table = np.array([*(classes[code] for code in known), NODATA], np.uint8)
        of_bytes = np.array([classes.get(code, code) for code in range(256)], np.uint8)
        for window, values, valid in self.tiles():
            if values.dtype == np.uint8:
                found = _looked_up(of_bytes, values)
            else:
                found = table[np.searchsorted(known, values)]
            if not valid.all():
                found[~valid] = NODATA
            yield window, found

    def classes(self, painted: bool = False) -> dict[int, int]:
        """The class of each value that occurs. Shades of grey are classes only if `painted`."""
        found: set[float] = set()
        for _, values, valid in self.tiles():
            found.update(distinct(values if valid.all() else values[valid]).tolist())
            if len(found) > (MAX_COLOURS if self.coloured else 256):
                raise UnreadableError(
                    self.path, "has too many values for a mask; save it unblurred, and not as JPEG"
                )
        if odd := [value for value in found if value % 1 or value < 0]:
            raise UnreadableError(self.path, f"holds {odd[0]:g}, which is no class number")
        codes = sorted(map(int, found))
        if self.coloured:
            return _by_colour({code: code for code in codes})
        if self.raster.palette is None:
            return self._by_grey({code: code for code in codes}, painted)
        palette = self.raster.palette[codes]
        colours = dict(zip(codes, _packed(palette.T).tolist(), strict=True))
        if is_own(self.raster) or len({*colours.values()}) < len(codes):
            return {code: code for code in codes}
        if (palette == palette[:, :1]).all():
            return self._by_grey({code: colour & 255 for code, colour in colours.items()}, painted)
        if any(colour == _BLACK and code not in (0, NODATA) for code, colour in colours.items()):
            return _by_colour(colours)  # a paint program's palette, whose order means nothing
        return {code: code for code in codes}

    def _by_grey(self, shades: dict[int, int], painted: bool) -> dict[int, int]:
        lit = sorted({*shades.values()} - {0})
        if lit in ([255], [65535]):
            return {code: min(shade, 1) for code, shade in shades.items()}
        if lit and lit[-1] >= NODATA and (lit[-1] > NODATA or lit[-2] >= 64):
            if not painted or len(lit) > MAX_COLOURS or lit[-1] > NODATA:
                raise UnreadableError(
                    self.path,
                    f"holds {listed(lit[::-1])}; number the classes from 1 to 254, without blur",
                )
            return {code: [0, *lit].index(shade) for code, shade in shades.items()}
        return shades


def _by_colour(colours: dict[int, int]) -> dict[int, int]:
    """pdseg's own colours keep their classes. Otherwise black is 0, or white if there is no
    black, and the rest are numbered from the most red."""
    own = {colour: index for index, colour in enumerate(_packed(PALETTE.T).tolist())}
    used = {*colours.values()}
    if not used <= {*own}:
        ground = _WHITE if _WHITE in used and _BLACK not in used and len(used) > 1 else _BLACK
        ranked = [ground, *sorted(used - {ground}, reverse=True)]
        own = {colour: index for index, colour in enumerate(ranked)}
    return {code: own[colour] for code, colour in colours.items()}


def _packed(rgb: NDArray[Any]) -> NDArray[np.int32]:
    red, green, blue = rgb.astype(np.int32)
    return np.asarray(red << 16 | green << 8 | blue)
