"""The user's files as one scene: layers on a common grid, read by window."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.core.errors import InputError
from pdseg.data_scripts.geometry.resampling import Resampler
from pdseg.data_scripts.grid import Grid, Ints, Window, grouped, shape_of, split, within
from pdseg.data_scripts.rasters import Layer, Raster, open_raster
from pdseg.data_scripts.rasters.base import Mask
from pdseg.data_scripts.reading import StrPath, UnreadableError, listed, size_text
from pdseg.data_scripts.scene import Categories, codes_in, distinct

MAX_READ = 2**30
"""The most values that one read returns: 4 GiB."""

_STRIP_VALUES = 2**24

Values = NDArray[np.float32]


@dataclass(frozen=True)
class Band:
    name: str | None = None
    """The file's own name for it."""
    categorical: bool = False


class Stack:
    """Layers as channels, the earlier date's first. It pickles as its paths."""

    def __init__(
        self,
        layers: Sequence[Layer],
        before: Sequence[Layer] = (),
        grid: Layer | None = None,
        spacing: Sequence[float] | None = None,
        unit: str | None = None,
    ) -> None:
        if not layers:
            raise InputError("give at least one image")
        self.layers, self.before = tuple(layers), tuple(before)
        self._sources = [replace(each, path=each.path.absolute()) for each in (*before, *layers)]
        earlier, later = ([open_raster(layer) for layer in date] for date in (before, layers))
        self._open: list[Raster] | None = [*earlier, *later]
        reference = open_raster(grid) if grid else _finest([*later, *earlier])
        self.name = str(reference.layer)
        """The file whose grid is used."""
        self.axes = reference.axes
        """That file's axes as they are stored."""
        self._resamplers = [Resampler(each, reference.grid, self.name) for each in self._open]
        self.grid: Grid = reference.grid
        if spacing is not None:
            self.grid = self.grid.with_spacing(spacing, unit)

        self._counts = [len(raster.names) for raster in self._open]
        self._grey = [raster.picture and len(raster.names) == 1 for raster in self._open]
        if len(earlier) == len(later) == 1 and sorted(self._counts) == [1, 3] and any(self._grey):
            self._counts = [3, 3]  # a colour picture that happens to hold only greys
        old, new = sum(self._counts[: len(before)]), sum(self._counts[len(before) :])
        if before and old != new:
            raise InputError(
                f"{listed(layers)}: {new} bands, but the earlier date ({listed(before)}) has {old}"
            )
        self.bands = _bands(later, self._counts[len(before) :])
        """Those of one date."""
        if before:
            dated = _bands(earlier, self._counts[: len(before)])
            _check_order(dated, self.bands, listed(before), "the later date")
        self.is_photo = (
            not before and len(later) == 1 and later[0].picture and self.bands == (Band(),) * 3
        ) and self.grid.transform is None
        """Whether it is one ordinary 8-bit colour picture, with no map."""
        self.rgb = _display_bands(later, self.bands)
        """The bands of a date to show as red, green and blue."""

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_open": None}

    def close(self) -> None:
        """Let go of the open files and decoded pictures. The next read opens them again."""
        self._open = None

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(source.path for source in self._sources)

    @property
    def dates(self) -> int:
        return 2 if self.before else 1

    @property
    def channels(self) -> int:
        return self.dates * len(self.bands)

    def read(self, window: Window | None = None) -> tuple[Values, Mask]:
        """(channels, *spatial) values, and where every layer has data. Elsewhere values are 0."""
        window = self.grid.window(window)
        shape = (self.channels, *shape_of(window))
        if math.prod(shape) > MAX_READ:
            raise InputError(
                f"{self.name}: {size_text(shape)} values are over the limit of {MAX_READ:,} that "
                "are held in memory at once"
            )
        values, valid = np.empty(shape, np.float32), np.ones(shape[1:], bool)
        for strip in self.strips(window):
            here, channel = within(strip, window), 0
            for count, (part, held) in zip(self._counts, self._layers_in(strip), strict=True):
                _copy(part, values[channel : channel + count, *here])
                valid[here] &= held
                channel += count
            if not valid[here].all():
                np.copyto(values[:, *here], 0, where=~valid[here])
        return values, valid

    def strips(self, window: Window | None = None) -> Iterator[Window]:
        """The window in full-width strips of modest size, which suit tiled and striped files."""
        window = self.grid.window(window)
        return split(window, self._strip_sides(window))

    def valid(self, window: Window) -> Mask:
        """The second half of `read`, for a window of modest size."""
        parts = self._layers_in(self.grid.window(window))
        return reduce(np.logical_and, (held for _, held in parts))

    def holds(self, pixels: Ints) -> Mask:
        """Whether every layer has data at each of (n, ndim) pixels."""
        valid = np.ones(len(pixels), bool)
        sides = (512, 512) if self.grid.ndim == 2 else (64, 64, 64)
        for members, window, at in grouped(pixels, sides):
            if not (held := self.valid(window)).all():
                valid[members] = held[*at]
        return valid

    def sample(self, pixels: Ints) -> tuple[Values, Mask]:
        """As `read`, for (n, ndim) pixels that are scattered over the scene."""
        values = np.empty((self.channels, len(pixels)), np.float32)
        valid = np.ones(len(pixels), bool)
        for members, window, at in grouped(pixels, self._strip_sides(self.grid.window())):
            channel = 0
            for count, (part, held) in zip(self._counts, self._layers_in(window), strict=True):
                values[channel : channel + count, members] = np.where(held[*at], part[:, *at], 0)
                valid[members] &= held[*at]
                channel += count
        values[:, ~valid] = 0
        return values, valid

    def categories(self, known: Categories | None = None) -> Categories:
        """The codes of each categorical band at either date, joined to those that are `known`."""
        counts = zip(self.layers, self._counts[len(self.before) :], strict=True)
        owners = [layer for layer, count in counts for _ in range(count)]
        found = {at: (known or {}).get(at, ()) for at, own in enumerate(owners) if own.categorical}
        for strip in self.strips() if found else ():
            values, valid = self.read(strip)
            for index, codes in found.items():
                held = [distinct(date[valid]) for date in values[index :: len(owners)]]
                found[index] = codes_in(np.concatenate([codes, *held]), owners[index])
        return found

    def lacking(self, pixel: Sequence[int]) -> Layer | None:
        """The first layer that has no data at a pixel."""
        parts = self._layers_in(tuple(slice(at, at + 1, 1) for at in pixel))
        layers = zip((*self.before, *self.layers), parts, strict=True)
        return next((layer for layer, (_, held) in layers if not held.all()), None)

    def conform(
        self, bands: Sequence[Band], dates: int, ndim: int, owner: str = "the model"
    ) -> None:
        """Refuse layers that are not what `owner` takes. A grey picture may stand for colour."""
        names = listed(self.layers)
        if ndim != self.grid.ndim:
            kinds = {2: "an image", 3: "a volume"}
            raise InputError(f"{names}: {kinds[self.grid.ndim]}, but {owner} takes {kinds[ndim]}")
        if dates != self.dates:
            wanted = "two dates; give --before" if dates == 2 else "one date; leave out --before"
            raise InputError(f"{names}: {owner} takes {wanted}")
        if self.bands == (Band(),) and tuple(bands) == (Band(),) * 3 and all(self._grey):
            self._counts, self.bands = [3] * dates, tuple(bands)
        if len(bands) != len(self.bands):
            raise InputError(f"{names}: {len(self.bands)} bands, but {owner} takes {len(bands)}")
        _check_order(self.bands, bands, names, owner)

    def _strip_sides(self, window: Window) -> tuple[int, ...]:
        row = self.channels * math.prod(max(part.stop - part.start, 1) for part in window[1:])
        return (2 ** int(math.log2(max(_STRIP_VALUES / row, 1))), *self.grid.shape[1:])

    def _layers_in(self, window: Window) -> Iterator[tuple[NDArray[Any], Mask]]:
        rasters = self._open = self._open or [open_raster(source) for source in self._sources]
        layers = (*self.before, *self.layers)
        for layer, raster, resampler in zip(layers, rasters, self._resamplers, strict=True):
            if raster.grid.shape != resampler.source.shape:
                raise UnreadableError(raster.layer.path, "has changed since it was opened")
            values, valid = resampler.read(raster, window)
            if layer.categorical and values.dtype.kind == "f":  # a fraction would match no code
                for band in values:
                    codes_in(band[valid], layer)
            yield values, valid


def open_stack(
    inputs: Sequence[StrPath | Layer],
    before: Sequence[StrPath | Layer] = (),
    *,
    categorical: Sequence[StrPath] = (),
    axes: str | None = None,
    dimensions: int | None = None,
    nodata: float | None = None,
    grid: StrPath | None = None,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
) -> Stack:
    """Open the layers of one scene, each a path or `path:variable`.

    `categorical` names some of them, and `grid` a raster whose grid replaces the finest one.
    `spacing` is along (z,) y, x. The rest is as in `Layer`.
    """

    def layer(source: StrPath | Layer) -> Layer:
        count = dimensions or (len(spacing) if spacing else None)
        return Layer.of(source, axes=axes, dimensions=count, nodata=nodata)

    layers = [layer(source) for source in (*inputs, *before)]
    for coded in map(layer, categorical):
        matches = [
            index
            for index, each in enumerate(layers)
            if each.path.resolve() == coded.path.resolve()
            and coded.variable in (None, each.variable)
        ]
        if not matches:
            raise InputError(f"{coded} is marked as categorical, but is not among the inputs")
        for index in matches:
            layers[index] = replace(layers[index], categorical=True)
    named = None if grid is None else layer(grid)
    stack = Stack(layers[: len(inputs)], layers[len(inputs) :], named, spacing, unit)
    if axes and "z" in axes.lower() and stack.grid.ndim == 2:
        raise InputError(f"{stack.name} is an image, but --axes {axes} declares a volume")
    return stack


def _copy(source: NDArray[Any], target: Values) -> None:
    """MATLAB's column-major arrays go in narrow slabs, which stay in the processor's cache."""
    columns = source.shape[-1]
    width = 32 if source.strides[-1] > source.strides[-2] > 0 else columns
    with np.errstate(over="ignore"):
        for start in range(0, columns, width):
            target[..., start : start + width] = source[..., start : start + width]


def _finest(rasters: Sequence[Raster]) -> Raster:
    """The first of those with the smallest pixels."""
    placed = [raster for raster in rasters if raster.grid.matrix is not None]
    if not placed:
        return next((raster for raster in rasters if raster.grid.spacing), rasters[0])
    grids = [raster.grid for raster in placed]
    if len({grid.crs for grid in grids}) > 1 and all(grid.crs for grid in grids):
        sizes = [grid.mean_pixel_km2 for grid in grids]
        slack = 1.02  # two projections' figures for the same pixel size differ a little
    else:
        sizes = [abs(np.linalg.det(grid.matrix)) for grid in grids if grid.matrix is not None]
        slack = 1.0001
    return next(
        each for each, size in zip(placed, sizes, strict=True) if size <= min(sizes) * slack
    )


def _bands(rasters: Sequence[Raster], counts: Sequence[int]) -> tuple[Band, ...]:
    return tuple(
        Band(name, raster.layer.categorical)
        for raster, count in zip(rasters, counts, strict=True)
        for name in raster.names * (count // len(raster.names))
    )


def _check_order(bands: Sequence[Band], wanted: Sequence[Band], names: str, owner: str) -> None:
    """Names differ between scenes, so only a name that is in the wrong place is a fault."""
    known = {band.name for band in wanted} - {None}
    for number, (band, other) in enumerate(zip(bands, wanted, strict=True), 1):
        if band.name in known and band.name != other.name and other.name:
            raise InputError(
                f"{names}: band {number} is {band.name!r}, but {owner} has {other.name!r} there"
            )
        if band.categorical != other.categorical:
            which = "is" if other.categorical else "is not"
            raise InputError(
                f"{names}: band {number} {which} categorical for {owner}; see --categorical"
            )


def _display_bands(rasters: Sequence[Raster], bands: Sequence[Band]) -> tuple[int, int, int]:
    offset = 0
    for raster in rasters:
        if raster.rgb:
            red, green, blue = (offset + band for band in raster.rgb)
            return red, green, blue
        offset += len(raster.names)
    names = [(band.name or "").lower() for band in bands]
    if len(rasters) == len(bands):  # one file a band, as Sentinel-2 comes
        names = [n or r.layer.path.stem.lower() for n, r in zip(names, rasters, strict=True)]
    for words in (("red", "green", "blue"), ("b04", "b03", "b02")):
        found = [[i for i, name in enumerate(names) if word in name.split("_")] for word in words]
        if all(found):
            return found[0][0], found[1][0], found[2][0]
    shown = [index for index, band in enumerate(bands) if not band.categorical] or [0]
    if len(shown) <= 4:
        return (shown[0], shown[1], shown[2]) if len(shown) > 2 else (shown[0],) * 3
    return shown[len(shown) * 3 // 4], shown[len(shown) // 2], shown[len(shown) // 4]
