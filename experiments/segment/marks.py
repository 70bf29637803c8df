"""All that the user marked, from several files and boxes, with classes numbered without gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from pdseg.core.errors import InputError
from pdseg.data_scripts.annotations import Annotations, parse_box, read_annotation_files
from pdseg.data_scripts.annotations.classes import BACKGROUND
from pdseg.data_scripts.grid import Grid, Window
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.reading import listed, pixel_text

SLACK = 2  # pixels by which an outline may pass its own box

Pixels = NDArray[np.int64]


@dataclass(frozen=True)
class Marks:
    """Those on one image. Classes are indices into `Marked.classes`."""

    pixels: Pixels
    """(n, ndim), each once."""
    labels: NDArray[np.int64]
    boxes: Mapping[int, Sequence[Window]] = field(default_factory=dict)
    """A class lies nowhere outside its boxes."""

    def __bool__(self) -> bool:
        return bool(len(self.pixels) or self.boxes)


@dataclass(frozen=True)
class Marked:
    classes: dict[int, str]
    """Each class's number in the user's files, and its name. The background comes first."""
    marks: list[Marks]
    """For each image."""
    notes: list[str]

    @property
    def clicked(self) -> set[int]:
        return {int(label) for marks in self.marks for label in np.unique(marks.labels)}

    @property
    def boxed(self) -> set[int]:
        return {index for marks in self.marks for index in marks.boxes}


def read_marks(
    stacks: Sequence[Stack],
    points: Sequence[str],
    label_fields: Sequence[str],
    boxes: Sequence[str],
) -> Marked:
    """`boxes` are around the one object class. Where files disagree, the later one holds."""
    if len(label_fields) > len(points):
        raise InputError("there is more than one --label-field for each file of --points")
    if boxes and len(stacks) > 1:
        raise InputError("--box is for one image; give a folder's boxes in a file, with --points")
    files = read_annotation_files(list(zip_longest(points, label_fields)), stacks) if points else []
    classes = {0: BACKGROUND} | (files[0][0].classes if files else {})
    if len(classes) == 1:
        classes[1] = "1"
    if boxes and len(classes) > 2:
        raise InputError(
            f"--box is around one class, but {listed(points)} marks {len(classes) - 1}; "
            "give each class's boxes in a file, with --points"
        )
    index = {code: place for place, code in enumerate(classes)}
    marks = [
        _merged([file[place] for file in files], index, stack.grid)
        for place, stack in enumerate(stacks)
    ]
    notes = _notes(points, files)
    if boxes:
        windows = [*marks[0].boxes.get(1, ()), *(parse_box(box, stacks[0]) for box in boxes)]
        marks = [Marks(marks[0].pixels, marks[0].labels, {1: windows})]
        if len(stray := _outside(marks[0])):
            at = pixel_text(stray[0])
            raise InputError(f"{listed(points)}: the object is marked at {at}, outside --box")
    elif any(each.boxes for each in marks) and any(len(_outside(each)) for each in marks):
        marks = [_centres(each, stack) for each, stack in zip(marks, stacks, strict=True)]
        notes.append("Some marks lie in no box of their class, so a box marks only its middle.")
    return Marked(classes, marks, notes)


def in_boxes(pixels: Pixels, boxes: Sequence[Window], slack: int = 0) -> NDArray[np.bool_]:
    """Which of (..., ndim) pixels lie in any of the boxes."""
    inside = np.zeros(pixels.shape[:-1], bool)
    for box in boxes:
        start, stop = np.array([(side.start - slack, side.stop + slack) for side in box]).T
        inside |= ((pixels >= start) & (pixels < stop)).all(-1)
    return inside


def _merged(files: Sequence[Annotations], index: Mapping[int, int], grid: Grid) -> Marks:
    table = np.zeros(256, np.int64)
    table[list(index)] = list(index.values())
    boxes: dict[int, list[Window]] = {}
    parts = [(each.pixels, table[each.labels]) for each in files]
    for code, windows in (pair for each in files for pair in each.boxes.items()):
        if code:
            boxes.setdefault(index[code], []).extend(windows)
        else:  # a box of background is all background
            parts[:0] = [_filled(window, 0) for window in windows]
    return Marks(*_last_of_each(parts, grid), boxes)


def _filled(window: Window, label: int) -> tuple[Pixels, Pixels]:
    """A window's pixels, thinned to at most 256 along each axis, and their label."""
    thinned = [slice(side.start, side.stop, 1 + (side.stop - side.start) // 256) for side in window]
    pixels = np.mgrid[*thinned].reshape(len(window), -1).T
    return pixels, np.full(len(pixels), label)


def _last_of_each(parts: Sequence[tuple[Pixels, Pixels]], grid: Grid) -> tuple[Pixels, Pixels]:
    if not parts:
        return np.empty((0, grid.ndim), np.int64), np.empty(0, np.int64)
    if len(parts) == 1:  # each is in order, and has no pixel twice
        return parts[0]
    pixels, labels = (np.concatenate(column)[::-1] for column in zip(*parts, strict=True))
    kept = np.unique(np.ravel_multi_index(tuple(pixels.T), grid.shape), return_index=True)[1]
    return pixels[kept], labels[kept]


def _outside(marks: Marks) -> Pixels:
    """The pixels of object classes that lie in no box of their class."""
    held = marks.labels == 0
    for index, windows in marks.boxes.items():
        held |= (marks.labels == index) & in_boxes(marks.pixels, windows, SLACK)
    return np.asarray(marks.pixels[~held])


def _centres(marks: Marks, stack: Stack) -> Marks:
    """With the middle third of each box labelled in its place."""
    parts = []
    for index, windows in marks.boxes.items():
        for window in windows:
            thirds = [(side, (side.stop - side.start) // 3) for side in window]
            middle = tuple(slice(side.start + third, side.stop - third) for side, third in thirds)
            pixels, labels = _filled(middle, index)
            valid = stack.holds(pixels)
            parts.append((pixels[valid], labels[valid]))
    return Marks(*_last_of_each([*parts, (marks.pixels, marks.labels)], stack.grid))


def _notes(points: Sequence[str], files: Sequence[Sequence[Annotations]]) -> list[str]:
    notes = []
    for source, images in zip(points, files, strict=True):
        for lack, rows in (
            ("a label", [where for each in images for where in each.blank]),
            ("coordinates", [where for each in images for where in each.unplaced]),
        ):
            if rows:
                notes.append(f"{source}: left out {len(rows)} without {lack} ({listed(rows)}).")
    return notes
