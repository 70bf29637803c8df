"""The user's images: one scene of layers, or a folder of scenes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.core.errors import InputError
from pdseg.data_scripts.geometry.areas import pixel_sizes
from pdseg.data_scripts.geometry.study_area import StudyArea
from pdseg.data_scripts.grid import Grid, Window, grouped, shape_of
from pdseg.data_scripts.layers import Stack, Values, open_stack
from pdseg.data_scripts.rasters import images_in
from pdseg.data_scripts.rasters.base import Mask
from pdseg.data_scripts.reading import UnreadableError, listed, split_part, suffix_of


@dataclass(frozen=True)
class Image:
    """One scene on disk, and the part of it that the user asks about."""

    name: str
    stack: Stack
    area: StudyArea | None = None
    held: tuple[Values, Mask, Mask] | None = field(default=None, repr=False)
    """All that `read` gives, once it has travelled to a machine without the files."""

    @property
    def grid(self) -> Grid:
        return self.stack.grid

    def read(self, window: Window | None = None) -> tuple[Values, Mask, Mask]:
        """The values, where they are data, and the study area."""
        window = self.grid.window(window)
        if self.held is not None:
            values, valid, inside = self.held
            return values[:, *window], valid[window], inside[window]
        values, valid = self.stack.read(window)
        return values, valid, valid if self.area is None else valid & self.area.read(window)

    def inside(self, window: Window) -> Mask:
        """The study area alone, which is quicker."""
        if self.held is not None:
            return self.held[2][window]
        valid = self.stack.valid(window)
        return valid if self.area is None else valid & self.area.read(window)

    def sample(self, pixels: NDArray[np.int64]) -> tuple[Values, Mask, Mask]:
        """As `read`, for (n, ndim) pixels."""
        if self.held is not None:
            values, valid, inside = self.held
            return values[:, *pixels.T], valid[*pixels.T], inside[*pixels.T]
        values, valid = self.stack.sample(pixels)
        inside = valid.copy()
        if self.area is not None:
            for members, window, at in grouped(pixels, shape_of(next(self.stack.strips()))):
                inside[members] &= self.area.read(window)[*at]
        return values, valid, inside

    def carried(self) -> "Image":
        return replace(self, held=self.read())

    def extent(self, unit: str) -> float:
        """The size of the study area, in km², mL or µm³."""
        pixel_sizes(self.grid, unit, (slice(1),) * self.grid.ndim)  # refuses before reading
        return sum(
            float(pixel_sizes(self.grid, unit, strip).sum(where=self.inside(strip)))
            for strip in self.stack.strips()
        )


def is_folder(inputs: Sequence[str]) -> bool:
    return any(split_part(source)[0].is_dir() for source in inputs)


def open_images(
    inputs: Sequence[str],
    before: Sequence[str] = (),
    within: str | None = None,
    categorical: Sequence[str] = (),
    **reading: Any,
) -> list[Image]:
    """Files are the layers of one scene. Folders hold one layer of each scene, matched by name.

    `reading` goes to `open_stack`.
    """

    def image(name: str, paths: dict[str, str]) -> Image:
        later, earlier, coded = (
            [paths.get(source, source) for source in group]
            for group in (inputs, before, categorical)
        )
        stack = open_stack(later, earlier, categorical=coded, **reading)
        area = None if within is None else StudyArea(within, stack)
        if paths:
            stack.close()
        return Image(name, stack, area)

    if not inputs:
        raise InputError("give at least one image")
    if not is_folder([*inputs, *before]):
        return [image(stem(split_part(inputs[0])[0]), {})]
    folders = {source: _by_name(Path(source)) for source in (*inputs, *before)}
    names = list(folders[inputs[0]])
    for source, files in folders.items():
        if missing := [name for name in names if name not in files]:
            raise UnreadableError(Path(source), f"lacks {listed(missing)} of {inputs[0]}")
    return [
        image(name, {source: str(files[name]) for source, files in folders.items()})
        for name in names
    ]


def parse_spacing(text: str | None) -> tuple[list[float] | None, str | None]:
    """`X,Y[,Z][UNIT]` as the spacing along (z,) y, x, and its unit."""
    if text is None:
        return None, None
    numbers = text.strip().rstrip("abcdefghijklmnopqrstuvwxyzMNUCµμ ")
    try:
        steps = [float(step) for step in numbers.replace("x", ",").split(",")]
    except ValueError:
        steps = []
    if len(steps) not in (2, 3):
        raise InputError(f"--spacing {text}: write X,Y,Z and a unit, such as 0.2,0.2,1um")
    return steps[::-1], text.strip().removeprefix(numbers).strip() or None


def stem(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def _by_name(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise UnreadableError(folder, "is not a folder; give only files, or only folders")
    files: dict[str, Path] = {}
    for path in images_in(folder):
        if (other := files.setdefault(stem(path), path)) != path:
            raise UnreadableError(folder, f"{other.name} and {path.name} share a name; rename one")
    return files
