"""A raster read on another grid. A pixel's value never depends on the window it is read in."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.grid import (
    Floats,
    Grid,
    Window,
    indices,
    interpolate,
    lattice,
    same_crs,
    shape_of,
    split,
    within,
)
from pdseg.data_scripts.rasters.base import Mask, Raster
from pdseg.data_scripts.reading import UnreadableError, size_text

_TILE_VALUES = 2**22  # of the source
_TILE_PIXELS = 2**16  # of the target, so that their positions stay in the processor's cache
_NODE_STEP = 16  # pixels between the positions that are reprojected exactly


class Resampler:
    """Takes a raster's values to `target`: codes by the nearest pixel, and other values linearly,
    after averaging blocks if the target is coarser. Pixels without data carry no weight.

    `name` is the file that `target` comes from, for messages.
    """

    def __init__(self, raster: Raster, target: Grid, name: object) -> None:
        source, path = raster.grid, raster.layer.path
        self.source, self.target = source, target
        self.nearest = raster.layer.categorical
        self.same = True
        if source.matrix is None or target.matrix is None or source.ndim != target.ndim:
            if source.shape != target.shape:
                raise UnreadableError(
                    path,
                    f"has {size_text(source.shape)} pixels and {name} has "
                    f"{size_text(target.shape)}; only georeferenced files may differ in size",
                )
            return

        nodes = lattice(target.shape, 17)
        placed = self._positions(nodes)
        self.same = source.shape == target.shape and np.allclose(placed, nodes, rtol=0, atol=1e-3)
        if self.same:
            return
        back = target.from_map(source.to_map(lattice(source.shape, 17)), source.crs)
        shared = np.concatenate([nodes[source.contains(placed)], back[target.contains(back)]])
        if not len(shared):
            raise UnreadableError(path, f"does not overlap {name}")
        around = self._positions(shared[0] + np.eye(target.ndim + 1, target.ndim, -1))
        jacobian = np.nan_to_num(around[1:] - around[0])
        self._separable = same_crs(source.crs, target.crs) and not np.any(
            np.abs(jacobian - np.diag(jacobian.diagonal())) > 1e-9
        )
        scales = np.linalg.norm(jacobian, axis=0)
        self._blocks = [1 if self.nearest else max(int(scale + 1e-3), 1) for scale in scales]
        side = (_TILE_VALUES / len(raster.names)) ** (1 / target.ndim) / max(scales.max(), 1)
        side = min(side, _TILE_PIXELS ** (1 / target.ndim))
        self._sides = (2 ** int(math.log2(max(side, 1))),) * target.ndim

    def read(self, raster: Raster, window: Window) -> tuple[NDArray[Any], Mask]:
        """As `Raster.read`, for a window from `target.window`."""
        if self.same:
            return raster.read(window)
        dtype = raster.dtype if self.nearest else np.float32
        values = np.zeros((len(raster.names), *shape_of(window)), dtype)
        valid = np.zeros(values.shape[1:], bool)
        for tile, at in self._centres(window):
            inside = np.ones(shape_of(tile), bool)
            for along, n in zip(at, self.source.shape, strict=True):
                inside &= (along >= 0) & (along < n)
            if inside.any():
                here = within(tile, window)
                values[:, *here], valid[here] = self._sample(raster, at, inside)
        return values, valid

    def _positions(self, positions: Floats) -> Floats:
        return self.source.from_map(self.target.to_map(positions), self.target.crs)

    def _centres(self, window: Window) -> Iterator[tuple[Window, list[Floats]]]:
        """Each tile, and where its pixels lie along each axis of the source, broadcastable."""
        ndim = len(window)
        if self._separable:
            assert self.source.matrix is not None and self.target.matrix is not None
            start = self._positions(np.zeros((1, ndim)))[0]
            scales = np.linalg.solve(self.source.matrix[:-1, :-1], self.target.matrix[:-1, :-1])
            for tile in split(window, self._sides):
                lines = [start[a] + scales[a, a] * (indices(tile[a]) + 0.5) for a in range(ndim)]
                yield tile, [at.round(6) for at in np.meshgrid(*lines, indexing="ij", sparse=True)]
            return
        around = _nodes_around(window)
        nodes = np.mgrid[around] * _NODE_STEP + 0.5
        nodes = self._positions(nodes.reshape(ndim, -1).T).T.reshape(nodes.shape)
        nodes = np.nan_to_num(nodes, nan=-1e9).round(6)
        for tile in split(window, self._sides):
            own = _nodes_around(tile)
            at = nodes[:, *within(own, around)]
            for axis, part in enumerate(tile):
                at = interpolate(at, indices(part) / _NODE_STEP - own[axis].start, axis + 1)
            yield tile, list(at)

    def _sample(self, raster: Raster, at: list[Floats], inside: Mask) -> tuple[NDArray[Any], Mask]:
        needed, local = [], []
        for along, block, n in zip(at, self._blocks, self.source.shape, strict=True):
            used = along if self._separable or inside.all() else along[inside]
            first = max(int(used.min() / block) - 1, 0)
            last = min(int(used.max() / block) + 1, (n - 1) // block)
            needed.append(slice(first * block, (last + 1) * block))
            along = (along / block if block > 1 else along) - first
            local.append(along.clip(0, last - first + 0.5, out=along))
        values, valid = raster.read(tuple(needed))
        if not self.nearest and max(self._blocks) == 1 and valid.all():  # every weight is 1
            return self._interpolated(values.astype(np.float32), local), inside
        nearest = [along.astype(np.intp) for along in local]
        if self.nearest:
            codes = np.array([self._taken(band, nearest) for band in values])
            return codes, inside & self._taken(valid, nearest)

        weighted = np.concatenate([np.where(valid, values, 0), valid[None]], dtype=np.float32)
        for axis, block in enumerate(self._blocks, 1):
            if block > 1:
                weighted = _block_sums(weighted, axis, block)
        held = inside & self._taken(weighted[-1] > 0, nearest)
        weighted = self._interpolated(weighted, local)
        return weighted[:-1] / np.maximum(weighted[-1], 1e-6), held

    def _taken(self, band: NDArray[Any], pixels: list[NDArray[np.intp]]) -> NDArray[Any]:
        if not self._separable:
            return np.asarray(band[*pixels])
        for axis in reversed(range(band.ndim)):
            band = band.take(pixels[axis].ravel(), axis)
        return band

    def _interpolated(self, bands: NDArray[Any], positions: list[Floats]) -> NDArray[Any]:
        if not self._separable:
            return _multilinear(bands, positions)
        for axis in reversed(range(len(positions))):
            bands = interpolate(bands, positions[axis].ravel() - 0.5, axis + 1)
        return bands


def _nodes_around(window: Window) -> Window:
    return tuple(slice(p.start // _NODE_STEP, (p.stop - 1) // _NODE_STEP + 2, 1) for p in window)


def _multilinear(bands: NDArray[np.float32], at: list[Floats]) -> NDArray[np.float32]:
    """Each band at positions up to its last pixel's centre, which turn into the weights."""
    strides = [math.prod(bands.shape[axis + 2 :]) for axis in range(len(at))]
    corners = np.zeros(at[0].shape, np.intp)
    for along, stride in zip(at, strides, strict=True):
        along -= 0.5
        low = np.maximum(along, 0, out=along).astype(np.intp)
        along -= low
        corners += low * stride

    def blended(flat: Floats, axis: int) -> Floats:
        if axis == len(at):
            return flat.take(corners, mode="clip")
        below, result = blended(flat, axis + 1), blended(flat[strides[axis] :], axis + 1)
        result -= below
        result *= at[axis]
        result += below
        return result

    padded = np.zeros((len(bands), bands[0].size + sum(strides)))
    padded[:, : bands[0].size] = bands.reshape(len(bands), -1)
    return np.array([blended(flat, 0) for flat in padded], np.float32)


def _block_sums(values: NDArray[Any], axis: int, block: int) -> NDArray[Any]:
    """Sums of `block` neighbours, in a fixed order. The last block may be short."""
    moved = values.swapaxes(0, axis)
    sums = moved[::block].copy(order="K")
    for offset in range(1, block):
        part = moved[offset::block]
        sums[: len(part)] += part
    return sums.swapaxes(0, axis)
