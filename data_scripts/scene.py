"""A scene in memory: what every data set loads as."""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdseg.data_scripts.grid import Grid
from pdseg.data_scripts.reading import UnreadableError

NODATA = 255
"""The class index of a pixel that has no class, in truth and in masks."""

CHANGE = ("unchanged", "changed")
"""The class names of a change-detection scene."""

MAX_CODES = 256
"""The most codes in a categorical band, each of which becomes a channel."""

_EXACT = 2**24  # from here on, float32 gives neighbouring whole numbers one value

Categories = Mapping[int, tuple[int, ...]]
"""The bands that hold codes of categories, not amounts, each with all of its codes."""


@dataclass(frozen=True, eq=False)
class Scene:
    """One place at one or two dates, with the truth that scores a map of it."""

    image: NDArray[np.float32]
    """(bands, rows, columns) at the only or the later date, in the file's own units."""
    before: NDArray[np.float32] | None
    """The same bands at the earlier date."""
    valid: NDArray[np.bool_]
    """(rows, columns): where there is data."""
    truth: NDArray[np.uint8]
    """(rows, columns): indices into `class_names`, or NODATA where there is no truth."""
    class_names: tuple[str, ...]
    rgb: tuple[int, int, int]
    """The bands to display as red, green and blue."""
    name: str = "scene"
    """Unique within a collection."""
    box: tuple[int, int, int, int] | None = None
    """x0, y0, x1 and y1 of a box around the object, if the data set gives one."""
    categories: Categories = field(default_factory=dict)
    """Those of the whole scene or collection, if this is a part of one."""
    spacing: tuple[float, ...] | None = None
    codes: tuple[int, ...] = ()
    """Each class's value in a mask file, where the user's numbers are not 0, 1, 2 and so on."""
    band_names: tuple[str | None, ...] = ()
    grid: Grid | None = None
    """That of the user's files."""
    places: NDArray[np.int64] | None = None
    """(rows, columns, 2): the pixel of `grid` that each stands for, if the files are larger."""

    def digest(self) -> str:
        """A short hash of the sizes and values, whatever files they came from."""
        sha = hashlib.sha256()
        for array in (self.image, self.before, self.valid, self.truth):
            if array is not None:
                sha.update(f"{array.shape}".encode() + array.astype("<f4").tobytes())
        return sha.hexdigest()[:16]


class Collection(Sequence[Scene]):
    """Many scenes with the same bands and classes, read when asked for. It can be pickled."""

    names: Sequence[str]
    training: int | None = None
    """How many scenes, from the first, train in the data set's own split, if it has one."""

    @abstractmethod
    def digest(self) -> str:
        """A short hash of the content."""

    @abstractmethod
    def carried(self) -> "Collection":
        """The same scenes, for a machine that does not see this one's files."""


def distinct(values: ArrayLike) -> NDArray[Any]:
    """As `np.unique`, but quick for a map, in which most values repeat their neighbour."""
    flat = np.ravel(values, "K")
    return np.unique(np.append(flat[:1], flat[1:][flat[1:] != flat[:-1]]))


def codes_in(values: ArrayLike, source: object) -> tuple[int, ...]:
    """The distinct values of a categorical band of the file `source`, which must be codes."""
    codes = distinct(values).astype(float)
    if len(odd := codes[(codes % 1 != 0) | (np.abs(codes) >= _EXACT)]):
        cause = f"{odd[0]:.8g}; codes are whole numbers under {_EXACT:,}"
    elif len(codes) > MAX_CODES:
        cause = f"over {MAX_CODES} codes"
    else:
        return tuple(map(int, codes))
    raise UnreadableError(Path(str(source)), f"is marked as categorical, but holds {cause}")
