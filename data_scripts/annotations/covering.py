"""The pixels that shapes cover. An InputError names the shape that cannot be drawn."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from pdseg.core.errors import InputError
from pdseg.data_scripts.annotations.base import MAX_LABELLED, Shape
from pdseg.data_scripts.geometry.drawing import Polygons, ranges, trace
from pdseg.data_scripts.grid import Grid, Ints, Window, split
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.reading import size_text

_SLACK = 0.02  # pixels by which a box's rounded coordinates may pass an edge


def box_windows(boxes: Sequence[Shape], stack: Stack) -> list[Window]:
    """The pixels that each box touches, cut to the grid."""
    grid = stack.grid
    corners = np.reshape([box.parts[0] for box in boxes], (-1, 2, grid.ndim))

    def refuse(index: int, cause: str) -> InputError:
        where = boxes[index].where and f"{boxes[index].where}: "
        numbers = ",".join(f"{value:.10g}" for value in corners[index, :, ::-1].ravel())
        return InputError(f"{where}the box {numbers} {cause}")

    low, high = corners.swapaxes(0, 1)
    if not (sound := ~np.isnan(corners).any(axis=(1, 2))).all():
        raise refuse(int(sound.argmin()), "lacks a coordinate")
    if not (sound := (high > low).all(axis=1)).all():
        raise refuse(int(sound.argmin()), "is empty; the second corner must lie beyond the first")
    if corners.size and corners.min() >= 0 and corners.max() <= 1 and (corners % 1).any():
        raise refuse(0, "lies in the first pixel; give pixels, not fractions")
    first = np.floor(low + _SLACK)
    ends = np.clip([first, np.maximum(np.ceil(high - _SLACK), first + 1)], 0, grid.shape)
    starts, stops = ends.astype(np.int64)
    if not (sound := (stops > starts).all(axis=1)).all():
        raise refuse(int(sound.argmin()), f"lies outside {extent(stack)}")
    pairs = zip(starts.tolist(), stops.tolist(), strict=True)
    windows = [tuple(map(slice, start, stop)) for start, stop in pairs]
    for index in np.flatnonzero(~stack.holds((starts + stops) // 2)).tolist():
        tiles = split(grid.window(windows[index]), (128,) * grid.ndim)
        if not any(stack.valid(tile).any() for tile in tiles):
            raise refuse(index, f"holds no data in {stack.name}")
    return windows


def covered(shapes: Sequence[Shape], stack: Stack) -> tuple[Ints, Ints]:
    """The flat index of each pixel of each shape, and which shape that is."""
    grid = stack.grid
    for shape in shapes:
        if not all(len(part) and np.isfinite(part).all() for part in shape.parts):
            raise InputError(f"{shape.where}: a coordinate is missing")
    cells, owners = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    sizes, room = np.zeros(len(shapes)), MAX_LABELLED
    for members, starts, lengths, step in _stretches(shapes, grid):
        room = _left(room, int(lengths.sum()))
        sizes += np.bincount(members, lengths, len(shapes))
        cells.append(ranges(starts, lengths, step))
        owners.append(members.repeat(lengths))
    for index in np.flatnonzero(sizes == 0).tolist():
        if (shape := shapes[index]).kind == "pixels":
            found = np.ravel_multi_index(tuple(shape.parts[0].T), grid.shape, mode="clip")
            found = found[grid.contains(shape.parts[0])]
        else:  # a line, or a polygon as thin as one
            found = trace(shape.parts[0], grid.shape)
        if not len(found):
            raise InputError(f"{shape.where}: lies outside {extent(stack)}")
        room = _left(room, len(found))
        cells.append(found)
        owners.append(np.full(len(found), index))
    return np.concatenate(cells), np.concatenate(owners)


def extent(stack: Stack) -> str:
    sides = "width×height" + "×depth" * (stack.grid.ndim == 3)
    return f"{stack.name} ({sides} {size_text(stack.grid.shape[::-1])})"


def _left(room: int, count: int) -> int:
    if count > room:
        raise InputError(
            f"the labels pass the limit of {MAX_LABELLED:,} pixels; draw smaller shapes"
        )
    return room - count


def _stretches(shapes: Sequence[Shape], grid: Grid) -> Iterator[tuple[Ints, Ints, Ints, int]]:
    """For the polygons on each kind of plane: the shape, the first flat index and the length of
    each stretch of pixels, and the step along them."""
    planes = defaultdict(list)
    for index, shape in enumerate(shapes):
        if shape.kind != "polygon":
            continue
        if grid.ndim == 2:
            planes[0, 1].append((index, 0))
            continue
        if not len(flat := np.flatnonzero(np.ptp(shape.parts[0], axis=0) == 0)):
            raise InputError(f"{shape.where}: a polygon in a volume must lie on one slice")
        if 0 <= (at := shape.parts[0][0, flat[0]]) < grid.shape[flat[0]]:
            down, across = (axis for axis in range(3) if axis != flat[0])
            planes[down, across].append((index, int(at) * math.prod(grid.shape[flat[0] + 1 :])))
    for plane, listed in planes.items():
        members, origins = np.array(listed).T
        polygons = Polygons([[part[:, plane] for part in shapes[at].parts] for at in members])
        which, row, first, lengths = polygons.runs(tuple(grid.window()[axis] for axis in plane))
        down, across = (math.prod(grid.shape[axis + 1 :]) for axis in plane)
        yield members[which], origins[which] + row * down + first * across, lengths, across
