"""The pixels of lines and polygons. Positions are (y, x) or (z, y, x); pixel i ends at i + 1."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.grid import Floats, Ints, Window, shape_of


class Polygons:
    """Many polygons in a plane, each a list of rings, drawn all at once.

    A pixel belongs to a polygon if its centre lies inside an odd number of the rings.
    """

    def __init__(self, polygons: Sequence[Sequence[Floats]]) -> None:
        rings = [ring for polygon in polygons for ring in polygon]
        sizes = np.array([len(ring) for ring in rings])
        self._starts = np.concatenate(rings)
        self._ends = np.roll(self._starts, -1, axis=0)
        self._ends[sizes.cumsum() - 1] = self._starts[sizes.cumsum() - sizes]
        self._owners = np.arange(len(polygons)).repeat([*map(len, polygons)]).repeat(sizes)

    def runs(self, window: Window) -> tuple[Ints, Ints, Ints, Ints]:
        """The polygon, row, first column and length of each stretch of pixels in a window."""
        (height, width), (rows, columns) = shape_of(window), window

        def first_past(positions: Floats, part: slice, n: int) -> Ints:
            pixels = np.ceil(positions - 0.5) - part.start
            return np.asarray(np.ceil(pixels / part.step).clip(0, n), np.int64)

        one, other = (first_past(at[:, 0], rows, height) for at in (self._starts, self._ends))
        counts = np.abs(one - other)
        edge, row = np.arange(len(counts)).repeat(counts), ranges(np.minimum(one, other), counts)
        (y0, x0), (y1, x1) = self._starts[edge].T, self._ends[edge].T
        x = x0 + (rows.start + row * rows.step + 0.5 - y0) * (x1 - x0) / (y1 - y0)
        lines = self._owners[edge] * height + row
        # Sorted along its row, each crossing of a polygon's edge enters it or leaves it in turn.
        crossings = np.sort(lines * (width + 1) + first_past(x, columns, width))
        lengths = crossings[1::2] - crossings[::2]
        lines, first = np.divmod(crossings[::2][lengths > 0], width + 1)
        return lines // height, lines % height, first, lengths[lengths > 0]

    def fill(self, window: Window) -> NDArray[np.bool_]:
        """The pixels of a window that belong to any of the polygons."""
        height, width = shape_of(window)
        _, row, first, lengths = self.runs(window)
        starts = row * width + first
        starts, stops = np.sort(starts), np.sort(starts + lengths)
        starts[1:] = np.maximum(starts[1:], stops[:-1])  # the same union, without overlaps
        turns = np.diff(np.c_[starts, stops].ravel(), prepend=0, append=height * width)
        return np.reshape(np.repeat(np.arange(len(turns)) % 2 == 1, turns), (height, width))


def ranges(starts: Ints, lengths: Ints, step: int = 1) -> Ints:
    """Ranges of the given lengths, joined.

    >>> ranges(np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    joined: Ints = (starts - step * (lengths.cumsum() - lengths)).repeat(lengths)
    joined += np.arange(0, step * len(joined), step)
    return joined


def trace(points: Floats, shape: Sequence[int]) -> Ints:
    """The flat indices of the pixels along a path, one wide, without those off the grid."""
    centres = np.floor(points) + 0.5
    starts, moves = centres[:-1], np.diff(centres, axis=0)
    axes = np.abs(moves).argmax(axis=1)  # each stretch takes one pixel a step along its longest
    start, move = (each[np.arange(len(axes)), axes] for each in (starts, moves))
    low = np.minimum(start, start + move).clip(min=0.5)
    high = np.minimum(np.maximum(start, start + move), np.take(shape, axes) - 0.5)
    counts = np.where((move != 0) & (low <= high), high - low + 1, 0).astype(np.int64)
    stretch = np.arange(len(axes)).repeat(counts)
    shares = (low[stretch] + ranges(0 * counts, counts) - start[stretch]) / move[stretch]
    pixels = np.floor(np.concatenate([points, starts[stretch] + shares[:, None] * moves[stretch]]))
    pixels = pixels[((pixels >= 0) & (pixels < shape)).all(axis=1)].astype(np.int64)
    return np.unique(np.ravel_multi_index(tuple(pixels.T), shape))
