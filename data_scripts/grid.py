"""Where the pixels of an image or a volume lie, and how large they are."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.core.errors import InputError
from pdseg.core.extras import library
from pdseg.data_scripts.reading import size_text

Window = tuple[slice, ...]
"""One slice for each spatial axis."""

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

LONLAT = "EPSG:4326"

METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9}
"""The units of spacing."""

_SPELLINGS = {"µm": "um", "μm": "um", "\\u00b5m": "um", "micron": "um", "microns": "um"} | {
    "micrometer": "um",
    "meter": "m",
}
_RADIUS_KM, _ECCENTRICITY2 = 6378.137, 0.00669437999014  # WGS 84
_NODES = 65


@dataclass(frozen=True)
class Grid:
    """Axes are (y, x) or (z, y, x) everywhere: slice, row, column."""

    shape: tuple[int, ...]
    crs: str | None = None
    """The coordinate system of the map, as WKT or `EPSG:n`."""
    transform: tuple[float, ...] | None = None
    """(a, b, c, d, e, f): the corner (x, y) of a pixel is at (ax + by + c, dx + ey + f)."""
    spacing: tuple[float, ...] | None = None
    """The distance between pixels along each axis, where there is no map."""
    unit: str | None = None
    """That of `spacing` and `affine`, from METRES."""
    affine: tuple[float, ...] | None = None
    """NIfTI's 4×4 matrix by rows, from a voxel's centre (x, y, z) to the scanner's axes."""
    order: str | None = None
    """The axes as the input array has them, such as `xyz`, where that is not as above."""

    def __post_init__(self) -> None:
        if self.spacing is not None and not (
            len(self.spacing) == self.ndim and all(0 < step < math.inf for step in self.spacing)
        ):
            raise InputError(
                f"the spacing is {self.spacing[::-1]}; {size_text(self.shape)} pixels need "
                f"{self.ndim} numbers above 0"
            )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def axes(self) -> str:
        return "zyx"[-self.ndim :]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Grid":
        kept: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in fields.items()
        }
        return cls(**kept)

    def with_spacing(self, spacing: Sequence[float], unit: str | None = None) -> "Grid":
        """The grid with the spacing that the user gave. The unit stays unless one is given."""
        named = self.unit if unit is None else unit_of(unit)
        if unit is not None and named is None:
            raise InputError(f"unknown unit {unit!r}; choose from {', '.join(METRES)}")
        grid = replace(self, spacing=tuple(map(float, spacing)), unit=named)
        if self.affine is None:
            return grid
        affine = np.reshape(self.affine, (4, 4))
        affine[:3] *= METRES[self.unit or "mm"] / METRES[named or "mm"]
        steps = affine[:3, : self.ndim]
        steps *= np.array(spacing)[::-1] / np.linalg.norm(steps, axis=0)
        return replace(grid, affine=tuple(affine.ravel().tolist()))

    def window(self, window: Window | None = None) -> Window:
        """The window cut to the grid, with every start, stop and step spelled out."""
        parts = (slice(None),) * self.ndim if window is None else window
        return tuple(slice(*part.indices(n)) for part, n in zip(parts, self.shape, strict=True))

    def tiles(self, side: int) -> Iterator[Window]:
        """Windows that cover the grid once."""
        return split(self.window(), (side,) * self.ndim)

    def contains(self, positions: Floats | Ints) -> NDArray[np.bool_]:
        """Which of (n, ndim) positions lie on the grid. Pixel i reaches from i to i + 1."""
        return np.asarray(((positions >= 0) & (positions < self.shape)).all(axis=-1))

    @cached_property
    def matrix(self) -> Floats | None:
        """From (*position, 1) to (*place, 1) on the map or in the scanner's millimetres."""
        if self.transform is not None:
            return np.reshape([*self.transform, 0, 0, 1.0], (3, 3))[:, [1, 0, 2]]
        if self.affine is None or self.ndim != 3:
            return None
        matrix = np.reshape(self.affine, (4, 4))[:, [2, 1, 0, 3]]
        matrix[:3, 3] -= matrix[:3, :3].sum(axis=1) / 2
        matrix[:3] *= METRES[self.unit or "mm"] * 1e3
        return matrix

    def to_map(self, positions: Floats, crs: str | None = None) -> Floats:
        """The places (x, y) of (n, 2) positions (y, x), in `crs` or in the grid's own."""
        assert self.matrix is not None
        return reproject(_apply(self.matrix, positions), self.crs, crs)

    def from_map(self, places: Floats, crs: str | None = None) -> Floats:
        """The inverse of `to_map`."""
        assert self.matrix is not None
        offsets = reproject(places, crs, self.crs) - self.matrix[:-1, -1]
        return np.asarray(offsets @ np.linalg.inv(self.matrix[:-1, :-1]).T)

    def pixel_km2(self, window: Window | None = None) -> Floats:
        """The ground area of each pixel of a window, read-only.

        It is the map's own figure if that is within 1% of the truth, as in UTM. Otherwise, as in
        degrees or Web Mercator, it is the area on the WGS 84 ellipsoid.
        """
        window = self.window(window)
        areas = self._areas
        if areas.size > 1:
            for axis, part in enumerate(window):
                at = indices(part) * (_NODES - 1) / max(self.shape[axis] - 1, 1)
                areas = interpolate(areas, at, axis)
        return np.broadcast_to(areas, shape_of(window))

    @property
    def mean_pixel_km2(self) -> float:
        return float(self._areas.mean())

    @property
    def voxel_um3(self) -> float:
        if self.ndim != 3 or self.spacing is None or self.unit is None:
            raise InputError(
                "a size in mL or µm³ needs a volume whose spacing has a unit; give --spacing"
            )
        return math.prod(self.spacing) * (METRES[self.unit] * 1e6) ** 3

    @property
    def voxel_ml(self) -> float:
        return self.voxel_um3 * 1e-12

    @cached_property
    def _areas(self) -> Floats:
        """In km²: one figure, or a lattice that reaches from the first pixel to the last."""
        if self.crs is None or self.matrix is None:
            raise InputError("an area in km² needs a georeferenced raster; give a fraction")
        centres = lattice(self.shape, _NODES)
        down, across = (
            np.radians(self.to_map(centres + half, LONLAT) - self.to_map(centres - half, LONLAT))
            for half in np.eye(2) / 2
        )
        for step in (down, across):
            step[:, 0] = (step[:, 0] + np.pi) % (2 * np.pi) - np.pi
        latitude = np.radians(self.to_map(centres, LONLAT)[:, 1])
        areas: Floats = (
            np.abs(down[:, 0] * across[:, 1] - down[:, 1] * across[:, 0])
            * (_RADIUS_KM**2 * (1 - _ECCENTRICITY2) * np.cos(latitude))
            / (1 - _ECCENTRICITY2 * np.sin(latitude) ** 2) ** 2
        )
        crs = _crs(self.crs)
        if not crs.is_geographic:
            nominal = abs(np.linalg.det(self.matrix)) * (crs.units_factor[1] / 1e3) ** 2
            if not np.median(np.abs(areas / nominal - 1)) > 0.01:
                return np.full((1, 1), nominal)
        return np.nan_to_num(areas).reshape(_NODES, _NODES)


def unit_of(spelling: object) -> str | None:
    """The key of METRES for a unit as files spell it, or None for pixels and the like."""
    name = str(spelling).strip().lower()
    return name if name in METRES else _SPELLINGS.get(name)


def indices(part: slice) -> Ints:
    return np.arange(part.start, part.stop, part.step)


def shape_of(window: Window) -> tuple[int, ...]:
    return tuple(len(range(part.start, part.stop, part.step or 1)) for part in window)


def split(window: Window, sides: Sequence[int]) -> Iterator[Window]:
    """The parts of a window that fall in each block of `sides` pixels, counted from 0."""
    pieces = []
    for part, side in zip(window, sides, strict=True):
        starts = [part.start]
        while starts[-1] < part.stop:
            ahead = side - starts[-1] % side
            starts.append(starts[-1] + math.ceil(ahead / part.step) * part.step)
        pieces.append(
            [
                slice(start, min(stop - part.step + 1, part.stop), part.step)
                for start, stop in itertools.pairwise(starts)
            ]
        )
    return itertools.product(*pieces)


def within(part: Window, whole: Window) -> Window:
    """Where a part from `split` lies in the array of the whole window."""
    starts = [(a.start - b.start) // b.step for a, b in zip(part, whole, strict=True)]
    return tuple(slice(start, start + n) for start, n in zip(starts, shape_of(part), strict=True))


def grouped(pixels: Ints, sides: Sequence[int]) -> Iterator[tuple[Ints, Window, Ints]]:
    """For each block of `sides` that holds some of (n, ndim) pixels: which those are, the least
    window around them, and their (ndim, n) indices in it."""
    if not len(pixels):
        return
    blocks = np.zeros(len(pixels), np.int64)
    for along, side in zip(pixels.T, sides, strict=True):
        blocks = blocks * (along.max() // side + 1) + along // side
    sizes = np.bincount(blocks)
    order = blocks.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")  # by radix
    for members in np.split(order, sizes[sizes > 0].cumsum()[:-1]):
        at = np.array([along[members] for along in pixels.T])
        first, last = at.min(axis=1), at.max(axis=1)
        window = tuple(slice(int(a), int(b) + 1, 1) for a, b in zip(first, last, strict=True))
        yield members, window, at - first[:, None]


def lattice(shape: Sequence[int], nodes: int) -> Floats:
    """(nodes ** ndim, ndim) positions, evenly from the first pixel's centre to the last's."""
    axes = np.meshgrid(*(np.linspace(0.5, n - 0.5, nodes) for n in shape), indexing="ij")
    return np.stack(axes, axis=-1).reshape(-1, len(shape))


def interpolate(values: NDArray[Any], at: Floats, axis: int) -> NDArray[Any]:
    """Linear interpolation at fractional indices along one axis, constant beyond the ends."""
    last = values.shape[axis] - 1
    at = at.clip(0, last)
    low = at.astype(np.intp)
    weight = (at - low).astype(values.dtype).reshape(-1, *[1] * (values.ndim - 1 - axis))
    below = values.take(low, axis)
    result: NDArray[Any] = values.take(np.minimum(low + 1, last), axis)
    result -= below
    result *= weight
    result += below
    return result


@lru_cache
def same_crs(first: str | None, second: str | None) -> bool:
    """A missing coordinate system is taken for the other one."""
    return first is None or second is None or first == second or _crs(first) == _crs(second)


def reproject(places: Floats, source: str | None, target: str | None) -> Floats:
    """(n, 2) places in another coordinate system, or NaN where it has none for them."""
    if not len(places) or same_crs(source, target):
        return places
    warp = library("rasterio.warp", "a coordinate system")
    failure = library("rasterio._err", "a coordinate system").CPLE_BaseError
    try:
        moved = np.array(warp.transform(source, target, *places.T.tolist())).T
    except failure as error:
        if len(places) == 1 or "operation" in str(error):  # there is no way between the two
            return np.full_like(places, np.nan)
        return np.concatenate(
            [reproject(half, source, target) for half in np.array_split(places, 2)]
        )
    return np.where(np.isfinite(moved), moved, np.nan)


def _crs(text: str | None) -> Any:
    return library("rasterio.crs", "a coordinate system").CRS.from_user_input(text)


def _apply(matrix: Floats, positions: Floats) -> Floats:
    return np.asarray(positions @ matrix[:-1, :-1].T + matrix[:-1, -1])
