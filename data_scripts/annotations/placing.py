"""From shapes to labelled pixels and boxes, with the checks that a user's file must pass."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pdseg.core.errors import InputError
from pdseg.data_scripts.annotations.base import MAX_LABELLED, Shape
from pdseg.data_scripts.annotations.classes import find_class
from pdseg.data_scripts.geometry.drawing import bounds, fill, trace
from pdseg.data_scripts.grid import Floats, Window, split
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.reading import UnreadableError, pixel_text, size_text
from pdseg.data_scripts.tables import is_blank

_SLACK = 0.02  # pixels by which a box's rounded coordinates may pass an edge

Pixels = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Row:
    """One point of a file."""

    where: str
    pixel: tuple[int, ...]
    label: int | None
    """None if it was left blank."""
    fields: Mapping[str, str]
    """All its columns, as text."""


@dataclass(frozen=True, eq=False)
class Annotations:
    """What the user marked on one image or volume."""

    classes: dict[int, str]
    """The name of each class that the file uses, on this image or another."""
    pixels: Pixels
    """(n, ndim), each labelled pixel once, in row-major order."""
    labels: NDArray[np.uint8]
    """(n,), their classes."""
    boxes: dict[int, list[Window]]
    rows: tuple[Row, ...] = ()
    """The points, blank ones too, in the file's order."""
    blank: tuple[str, ...] = ()
    """Where a label is blank. These mark nothing."""
    unplaced: tuple[str, ...] = ()
    """Where a row has no coordinates."""


def place(
    path: Path, shapes: Sequence[Shape], stack: Stack, classes: dict[int, str]
) -> Annotations:
    """Where shapes of two classes overlap, the smaller one is taken to be drawn on the larger."""
    grid = stack.grid

    def refuse(shape: Shape, cause: object) -> UnreadableError:
        return UnreadableError(path, f"{shape.where}: {cause}")

    numbers: dict[str | None, int | None] = {}
    for shape in shapes:
        try:
            if shape.label not in numbers and shape.kind != "nothing":
                blank = shape.label is not None and is_blank(shape.label)
                numbers[shape.label] = None if blank else find_class(shape.label, classes)
        except InputError as error:
            raise refuse(shape, error) from error
        if shape.parts and shape.parts[0].shape[1] != grid.ndim:
            raise refuse(shape, f"has no z, but {stack.name} is a volume")

    points = [shape for shape in shapes if shape.kind == "point"]
    positions = np.concatenate([np.empty((0, grid.ndim)), *(shape.parts[0] for shape in points)])
    if not (inside := grid.contains(positions)).all():
        raise refuse(points[int(inside.argmin())], _outside(points, positions, stack))
    clicks = positions.astype(np.int64)
    rows = tuple(
        Row(shape.where, tuple(pixel), numbers[shape.label], shape.fields)
        for shape, pixel in zip(points, clicks.tolist(), strict=True)
    )

    labelled = [row.label is not None for row in rows]
    drawn = [shape for shape, kept in zip(points, labelled, strict=True) if kept]
    parts, sizes = [clicks[labelled]], [1] * len(drawn)
    boxes: dict[int, list[Window]] = {}
    room = MAX_LABELLED
    for shape in shapes:
        if shape.kind in ("point", "nothing") or (number := numbers[shape.label]) is None:
            continue
        try:
            if shape.kind == "box":
                boxes.setdefault(number, []).append(box_window(shape.parts[0], stack))
                continue
            parts.append(_pixels(shape, stack, room))
        except InputError as error:
            raise refuse(shape, error) from error
        room -= len(parts[-1])
        drawn.append(shape)
        sizes.append(len(parts[-1]))

    pixels, owners = np.concatenate(parts), np.repeat(np.arange(len(drawn)), sizes)
    valid = stack.sample(pixels)[1]
    if (lost := _first_without(owners[valid], len(drawn))) is not None:
        pixel = pixels[owners == lost][0].tolist()
        raise refuse(drawn[lost], f"{stack.lacking(pixel)} has no data at {pixel_text(pixel)}")

    pixels, owners = pixels[valid], owners[valid]
    labels = np.array([numbers[shape.label] for shape in drawn], np.uint8)[owners]
    flat = np.ravel_multi_index(tuple(pixels.T), grid.shape)
    order = np.lexsort((np.array(sizes)[owners], flat))
    leads = np.diff(flat[order], prepend=-1) > 0
    winners = order[leads][np.cumsum(leads) - 1]
    agreeing = owners[order[labels[order] == labels[winners]]]
    if (lost := _first_without(agreeing, len(drawn))) is not None:
        winner = winners[int((owners[order] == lost).argmax())]
        other = drawn[owners[winner]]
        raise refuse(
            drawn[lost],
            f"labels {pixel_text(pixels[winner].tolist())} as {drawn[lost].label!r}, "
            f"but {other.where} labels it as {other.label!r}",
        )
    placed = [shape for shape in shapes if shape.kind != "nothing"]
    return Annotations(
        classes,
        pixels[order[leads]],
        labels[order[leads]],
        boxes,
        rows,
        tuple(dict.fromkeys(shape.where for shape in placed if numbers[shape.label] is None)),
        tuple(shape.where for shape in shapes if shape.kind == "nothing"),
    )


def box_window(corners: Floats, stack: Stack) -> Window:
    """The pixels that a box touches, cut to the grid."""
    shape, (low, high) = stack.grid.shape, corners
    named = "the box " + ",".join(f"{value:g}" for value in corners[:, ::-1].ravel())
    if not (high > low).all():
        raise InputError(f"{named} is empty; the second corner must lie beyond the first")
    first = np.floor(low + _SLACK)
    first, last = np.clip([first, np.maximum(np.ceil(high - _SLACK), first + 1)], 0, shape)
    if not (last > first).all():
        raise InputError(f"{named} lies outside {_extent(stack)}")
    window = tuple(slice(int(start), int(stop)) for start, stop in zip(first, last, strict=True))
    tiles = split(stack.grid.window(window), (64,) * len(shape))
    if not any(stack.read(tile)[1].any() for tile in tiles):
        raise InputError(f"{named} holds no data in {stack.name}")
    return window


def _pixels(shape: Shape, stack: Stack, room: int) -> Pixels:
    grid, outline = stack.grid, shape.parts[0]
    if not all(np.isfinite(part).all() for part in shape.parts):
        raise InputError("a coordinate is missing")
    found = [np.empty((0, grid.ndim), np.int64)]
    if shape.kind == "pixels":
        found.append(outline[grid.contains(outline)].astype(np.int64))
    elif shape.kind == "polygon":
        flat = np.flatnonzero(np.ptp(outline, axis=0) == 0)[: grid.ndim - 2].tolist()
        if len(flat) < grid.ndim - 2:
            raise InputError("a polygon in a volume must lie on one slice")
        plane = [axis for axis in range(grid.ndim) if axis not in flat]
        rings = [part[:, plane] for part in shape.parts]
        for tile in split(bounds(outline, grid.shape), (2048,) * grid.ndim):
            filled = np.expand_dims(fill(rings, tuple(tile[axis] for axis in plane)), flat)
            found.append(np.argwhere(filled) + [part.start for part in tile])
            if sum(map(len, found)) > room:
                break
    if shape.kind != "pixels" and not any(map(len, found)):  # a line, or a polygon as thin as one
        found.append(trace(outline, grid.shape))
    if (count := sum(map(len, found))) > room:
        raise InputError(
            f"the labels pass the limit of {MAX_LABELLED:,} pixels; draw smaller shapes"
        )
    if not count:
        raise InputError(f"lies outside {_extent(stack)}")
    return np.concatenate(found)


def _first_without(owners: Pixels, count: int) -> int | None:
    """The first of `count` shapes that owns no pixel."""
    owned = np.bincount(owners, minlength=count)
    return None if owned.all() else int(owned.argmin())


def _outside(points: Sequence[Shape], positions: Floats, stack: Stack) -> str:
    grid = stack.grid
    inside = grid.contains(positions)
    first = positions[inside.argmin()]
    others = f", as do {count - 1} more" if (count := int((~inside).sum())) > 1 else ""
    swapped = positions[:, [*range(grid.ndim - 2), -1, -2]]
    if points[0].swapped is not None:
        swapped = np.array([shape.swapped for shape in points])
    fits = grid.contains(swapped)
    hint = "; are x and y swapped?" if fits.sum() > inside.sum() or fits[inside.argmin()] else ""
    at = [math.floor(value) if abs(value) < 1e9 else "?" for value in first]
    return f"the point at {pixel_text(at)} lies outside {_extent(stack)}{others}{hint}"


def _extent(stack: Stack) -> str:
    sides = "width×height" + "×depth" * (stack.grid.ndim == 3)
    return f"{stack.name} ({sides} {size_text(stack.grid.shape[::-1])})"
