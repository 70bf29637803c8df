"""What an annotation format provides: the marks that a file draws on each image."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.grid import Floats, Ints
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.reading import UnreadableError

MAX_TEXT = 2**29
"""The most bytes in an annotation file of text."""

MAX_LABELLED = 2**25
"""The most labelled pixels in one image."""

CIRCLE = np.sin(np.linspace(0, 2 * np.pi, 128, endpoint=False)[:, None] + [0, np.pi / 2])
"""The unit circle as a ring."""


@dataclass(frozen=True)
class Document:
    """A file, and what the user said about it."""

    path: Path
    part: str | None = None
    """The layer or the array, in a file of several."""
    label_field: str | None = None

    @cached_property
    def text(self) -> str:
        if (size := self.path.stat().st_size) > MAX_TEXT:
            raise self.refuse(f"has {size:,} bytes; the limit is {MAX_TEXT:,}")
        return self.path.read_text("utf-8-sig")

    @cached_property
    def json(self) -> Any:
        return json.loads(self.text)

    def refuse(self, cause: str) -> UnreadableError:
        return UnreadableError(self.path, cause)


@dataclass(frozen=True, slots=True)
class Shape:
    kind: Literal["line", "polygon", "box", "pixels", "nothing"]
    """`nothing` is a row without coordinates."""
    parts: Sequence[NDArray[Any]]
    """(n, ndim) positions along (z,) y, x, where pixel i reaches from i to i + 1.

    A polygon has a part for each ring, a box one with its two corners, and `pixels` one of indices.
    """
    label: str | None
    """As it is written, or None in a file without labels."""
    where: str
    """Such as `line 7`, for messages."""


@dataclass(frozen=True, slots=True)
class Points:
    """One point or many, with an entry for each in place of what a `Shape` has once."""

    positions: Floats
    labels: Sequence[str | None]
    wheres: Sequence[str]
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """All the file's columns."""
    swapped: Floats | None = None
    """The positions if the map coordinates were the other way round."""


Mark = Points | Shape


@dataclass(frozen=True)
class Sheet:
    """What a file says about one image."""

    marks: Callable[[Stack], Iterable[Mark]]
    image: str | None = None
    """The image's file name, where the annotations give it."""
    size: tuple[int, ...] | None = None
    """The image's rows and columns, where the annotations give them."""


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    read: Callable[[Document], list[Sheet]]
    recognises: Callable[[Document], bool] = lambda document: True
    """Tells it from other formats with the same suffix."""
    dimensions: Callable[[Document], int | None] = lambda document: 2
    """Whether the file annotates an image or a volume, if it tells."""


def from_xy(points: Any) -> Floats:
    """Positions from x, y pairs, nested or in one list."""
    return np.array(points, float).reshape(-1, 2)[:, ::-1]


def pixels_of(mask: Any, corner: Any = 0) -> Ints:
    """The part of a `pixels` shape, for a mask whose first pixel is at `corner`."""
    return np.asarray(np.transpose(np.unravel_index(np.flatnonzero(mask), np.shape(mask))) + corner)


def labels_in(marks: Iterable[Mark]) -> dict[str | None, str]:
    """Each label, and where it first stands."""
    found: dict[str | None, str] = {}
    for mark in marks:
        if isinstance(mark, Points):
            firsts = dict(zip(mark.labels[::-1], mark.wheres[::-1], strict=True))
            for label in dict.fromkeys(mark.labels):
                found.setdefault(label, firsts[label])
        elif mark.kind != "nothing":
            found.setdefault(mark.label, mark.where)
    return found
