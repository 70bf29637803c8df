"""How much of a mask each class takes, in pixels and on the ground."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.grid import Floats, Grid, Ints, Window, shape_of


def usual_unit(grid: Grid) -> str | None:
    """The unit in which to state areas on a grid, if it has a scale."""
    if grid.crs and grid.transform:
        return "km²"
    if grid.ndim == 3 and grid.spacing and grid.unit:
        return "µm³" if grid.unit in ("um", "nm") else "mL"
    return None


def pixel_sizes(grid: Grid, unit: str, window: Window) -> Floats:
    """The size of each pixel of a window, in km², mL or µm³."""
    if unit == "km²":
        return grid.pixel_km2(window)
    size = grid.voxel_ml if unit == "mL" else grid.voxel_um3
    return np.broadcast_to(size, shape_of(grid.window(window)))


def tally(mask: NDArray[np.uint8], sizes: Floats | float) -> tuple[Ints, Floats]:
    """How many pixels hold each of the 256 values, and the sum of their `sizes`."""
    flat, sizes = mask.ravel(), np.broadcast_to(sizes, mask.shape)
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])  # a map is mostly long runs
    pixels = np.bincount(flat[starts], np.diff(starts, append=len(flat)), 256).astype(np.int64)
    if not any(sizes.strides):
        return pixels, np.asarray(pixels * sizes.flat[0], float)
    sums = np.bincount(flat[starts], np.add.reduceat(sizes.ravel(), starts), 256)
    return pixels, np.asarray(sums, float)


def amount_text(size: float) -> str:
    return f"{size:,.0f}" if size >= 1000 else f"{size:.4g}"


@dataclass
class Areas:
    """Sums over the windows that are added. Pixels without data count in none."""

    names: Sequence[str]
    codes: Sequence[int]
    unit: str | None
    pixels: Ints = field(init=False)
    sizes: Floats = field(init=False)
    """In `unit`."""

    def __post_init__(self) -> None:
        self.pixels, self.sizes = np.zeros(len(self.names), np.int64), np.zeros(len(self.names))

    @property
    def shares(self) -> Floats:
        return np.asarray(self.pixels / max(self.pixels.sum(), 1))

    def add(self, mask: NDArray[np.uint8], grid: Grid, window: Window) -> None:
        """`mask` holds the class indices of a window."""
        pixels, sizes = tally(mask, pixel_sizes(grid, self.unit, window) if self.unit else 0.0)
        self.pixels += pixels[: len(self.names)]
        self.sizes += sizes[: len(self.names)]

    def size_text(self, index: int) -> str:
        return f"{amount_text(self.sizes[index])} {self.unit}" if self.unit else ""
