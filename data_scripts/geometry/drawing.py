"""The pixels of lines and polygons. Positions are (y, x) or (z, y, x); pixel i ends at i + 1."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.grid import Floats, Window, shape_of


def bounds(points: Floats, shape: Sequence[int]) -> Window:
    """The window of the grid that holds the points. It may be empty."""
    first = np.floor(points.min(axis=0)).clip(0, shape).astype(int).tolist()
    last = (np.floor(points.max(axis=0)) + 1).clip(0, shape).astype(int).tolist()
    return tuple(slice(start, stop, 1) for start, stop in zip(first, last, strict=True))


def fill(rings: Sequence[Floats], window: Window) -> NDArray[np.bool_]:
    """The pixels of a window whose centres lie inside an odd number of the rings."""
    (height, width), (rows, columns) = shape_of(window), window
    start = np.concatenate(rings)
    end = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])

    def first_past(positions: Floats, part: slice, n: int) -> NDArray[np.intp]:
        pixels = np.ceil(positions - 0.5) - part.start
        return np.asarray(np.ceil(pixels / part.step).clip(0, n), np.intp)

    low, high = np.sort([first_past(ends[:, 0], rows, height) for ends in (start, end)], axis=0)
    edge = np.repeat(np.arange(len(start)), high - low)
    row = np.arange(len(edge)) - (np.cumsum(high - low) - high)[edge]
    (y0, x0), (y1, x1) = start[edge].T, end[edge].T
    x = x0 + (rows.start + row * rows.step + 0.5 - y0) * (x1 - x0) / (y1 - y0)
    crossings = np.zeros((height, width + 1), np.uint8)
    np.bitwise_xor.at(crossings, (row, first_past(x, columns, width)), 1)
    return np.bitwise_xor.accumulate(crossings[:, :-1], axis=1).view(bool)


def trace(points: Floats, shape: Sequence[int]) -> NDArray[np.int64]:
    """(n, ndim) pixels along a path, one wide, without those that are off the grid."""
    steps = [points]
    for start, end in itertools.pairwise(np.floor(points) + 0.5):
        axis = int(np.abs(end - start).argmax())
        if start[axis] != end[axis]:
            low, high = np.sort([start[axis], end[axis]]).clip(0.5, shape[axis] - 0.5)
            shares = (np.arange(low, high + 1) - start[axis]) / (end[axis] - start[axis])
            steps.append(start + shares[(shares >= 0) & (shares <= 1), None] * (end - start))
    pixels = np.floor(np.concatenate(steps))
    return np.unique(pixels[((pixels >= 0) & (pixels < shape)).all(axis=1)], axis=0).astype(
        np.int64
    )
