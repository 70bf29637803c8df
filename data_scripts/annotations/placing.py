"""From points and shapes to labelled pixels and boxes, with the checks that a file must pass."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from pdseg.core.errors import InputError
from pdseg.data_scripts.annotations.base import Mark, Points, Shape, labels_in
from pdseg.data_scripts.annotations.classes import find_class
from pdseg.data_scripts.annotations.covering import box_windows, covered, extent
from pdseg.data_scripts.grid import Floats, Ints, Window
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.reading import pixel_text
from pdseg.data_scripts.tables import is_blank

Classes = NDArray[np.uint8]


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
    pixels: Ints
    """(n, ndim), each labelled pixel once, in row-major order."""
    labels: Classes
    """(n,), their classes."""
    boxes: dict[int, list[Window]]
    blank: tuple[str, ...]
    """Where a label is blank. These mark nothing."""
    unplaced: tuple[str, ...]
    """Where a row has no coordinates."""
    _points: Sequence[Points] = field(repr=False)
    _numbers: Mapping[str | None, int] = field(repr=False)

    @cached_property
    def rows(self) -> tuple[Row, ...]:
        """The points, blank ones too, in the file's order."""
        return tuple(
            Row(
                each.wheres[at],
                tuple(pixel),
                self._numbers.get(each.labels[at]),
                {name: cells[at] for name, cells in each.fields.items()},
            )
            for each in self._points
            for at, pixel in enumerate(each.positions.astype(np.int64).tolist())
        )


def place(marks: Sequence[Mark], stack: Stack, classes: dict[int, str]) -> Annotations:
    """An InputError says where in the file the fault lies."""
    numbers = _numbers(marks, classes)
    groups = [mark for mark in marks if isinstance(mark, Points)]
    shapes = [mark for mark in marks if isinstance(mark, Shape) and mark.kind != "nothing"]
    firsts = [(each.wheres[0], each.positions) for each in groups]
    for where, positions in firsts + [(shape.where, shape.parts[0]) for shape in shapes]:
        if positions.shape[1] != stack.grid.ndim:
            raise InputError(f"{where}: has no z, but {stack.name} is a volume")
    labels = [label for each in groups for label in each.labels]
    wheres = [where for each in groups for where in each.wheres]
    clicks = _clicks(groups, wheres, stack)
    kept = [label in numbers for label in labels]
    blank = [where for where, labelled in zip(wheres, kept, strict=True) if not labelled]
    blank += [shape.where for shape in shapes if shape.label not in numbers]

    shapes = [shape for shape in shapes if shape.label in numbers]
    boxed = [shape for shape in shapes if shape.kind == "box"]
    boxes: dict[int, list[Window]] = {}
    for shape, window in zip(boxed, box_windows(boxed, stack), strict=True):
        boxes.setdefault(numbers[shape.label], []).append(window)

    drawn, clicks = [shape for shape in shapes if shape.kind != "box"], clicks.compress(kept)
    labels = [*compress(labels, kept), *(shape.label for shape in drawn)]
    wheres = [*compress(wheres, kept), *(shape.where for shape in drawn)]
    cells, owners = covered(drawn, stack)
    cells = np.concatenate([clicks, cells])
    owners = np.concatenate([np.arange(len(clicks)), owners + len(clicks)])
    pixels, found = _settled(
        cells,
        owners,
        np.array([numbers[label] for label in labels], np.uint8),
        lambda owner: (wheres[owner], labels[owner]),
        stack,
    )
    unplaced = tuple(mark.where for mark in marks if isinstance(mark, Shape) and not mark.parts)
    blanks = tuple(dict.fromkeys(blank))
    return Annotations(classes, pixels, found, boxes, blanks, unplaced, groups, numbers)


def _numbers(marks: Sequence[Mark], classes: Mapping[int, str]) -> dict[str | None, int]:
    """The class of each label that is not blank."""
    numbers = {}
    for label, where in labels_in(marks).items():
        try:
            if label is None or not is_blank(label):
                numbers[label] = find_class(label, classes)
        except InputError as error:
            raise InputError(f"{where}: {error}") from error
    return numbers


def _clicks(groups: Sequence[Points], wheres: Sequence[str], stack: Stack) -> Ints:
    """The flat index of each point."""
    grid = stack.grid
    positions = np.concatenate([np.empty((0, grid.ndim)), *(each.positions for each in groups)])
    if (inside := grid.contains(positions)).all():
        if len(positions) > 2 and positions.max() < 1 and np.ptp(positions, axis=0).any():
            raise InputError("all points lie in the first pixel; give pixels, not fractions")
        return np.asarray(np.ravel_multi_index(tuple(positions.astype(np.int64).T), grid.shape))
    first = int(inside.argmin())
    fits = grid.contains(np.concatenate([*map(_swapped, groups)]))
    placed = (np.abs(positions[first]) < 1e9).all()  # a latitude of 120° is on no map
    at = f" at {pixel_text(map(math.floor, positions[first]))}" if placed else ""
    others = f", as do {count - 1} more" if (count := int((~inside).sum())) > 1 else ""
    hint = "; are x and y swapped?" if fits.sum() > inside.sum() or fits[first] else ""
    raise InputError(f"{wheres[first]}: the point{at} lies outside {extent(stack)}{others}{hint}")


def _swapped(points: Points) -> Floats:
    axes = [*range(points.positions.shape[1] - 2), -1, -2]
    return points.positions[:, axes] if points.swapped is None else points.swapped


def _settled(
    cells: Ints,
    owners: Ints,
    classes: Classes,
    named: Callable[[int], tuple[str, str | None]],
    stack: Stack,
) -> tuple[Ints, Classes]:
    """Each pixel with data once, and its class. `named` gives an owner's place and label.

    Where marks of two classes overlap, the smaller one is taken to be drawn on the larger. Each
    mark must keep a pixel. `cells` and `owners` are sorted in place.
    """
    by_size = np.bincount(owners, minlength=len(classes)).argsort(kind="stable")
    bits = len(classes).bit_length()
    cells <<= bits  # one sort orders them by pixel, and then by the size of their mark
    cells |= by_size.argsort()[owners]
    cells.sort()
    owners[:] = by_size[cells & (2**bits - 1)]
    cells >>= bits
    leads = np.diff(cells, prepend=-1) > 0
    pixels, winners = np.array(np.unravel_index(cells[leads], stack.grid.shape)), owners[leads]
    valid = stack.holds(pixels.T)

    kept = np.zeros(len(classes), bool)
    kept[winners[valid]] = True
    if not kept.all():
        pixel = leads.cumsum() - 1
        kept[owners[valid[pixel] & (classes[owners] == classes[winners][pixel])]] = True
    if not kept.all():
        own, (where, label) = pixel[owners == kept.argmin()], named(int(kept.argmin()))
        at = pixels[:, first := own[valid[own].argmax()]].tolist()
        if not valid[first]:
            raise InputError(f"{where}: {stack.lacking(at)} has no data at {pixel_text(at)}")
        other, rival = named(winners[first])
        raise InputError(
            f"{where}: labels {pixel_text(at)} as {label!r}, but {other} labels it as {rival!r}"
        )
    return (pixels if valid.all() else pixels[:, valid]).T, classes[winners[valid]]
