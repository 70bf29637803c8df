"""How much of a mask each class takes, in pixels and on the ground."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.grid import Floats, Grid, Window, shape_of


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


def amount_text(size: float) -> str:
    return f"{size:,.0f}" if size >= 1000 else f"{size:.4g}"


@dataclass
class Areas:
    """Sums over the windows that are added. Pixels without data count in none."""

    names: Sequence[str]
    codes: Sequence[int]
    unit: str | None
    pixels: NDArray[np.int64] = field(init=False)
    sizes: NDArray[np.float64] = field(init=False)
    """In `unit`."""

    def __post_init__(self) -> None:
        self.pixels, self.sizes = np.zeros(len(self.names), np.int64), np.zeros(len(self.names))

    @property
    def shares(self) -> NDArray[np.float64]:
        return np.asarray(self.pixels / max(self.pixels.sum(), 1))

    def add(self, mask: NDArray[np.uint8], grid: Grid, window: Window) -> None:
        """`mask` holds the class indices of a window."""
        count = len(self.names)
        self.pixels += np.bincount(mask.ravel(), minlength=count)[:count]
        if self.unit:
            weights = pixel_sizes(grid, self.unit, window).ravel()
            self.sizes += np.bincount(mask.ravel(), weights, count)[:count]

    def size_text(self, index: int) -> str:
        return f"{amount_text(self.sizes[index])} {self.unit}" if self.unit else ""
