"""A mask file as the strata of a sample, read one tile at a time."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pdseg.core.assessment import Counts, Floats, allocate
from pdseg.core.errors import InputError
from pdseg.data_scripts.annotations.classes import BACKGROUND, identity
from pdseg.data_scripts.geometry.areas import pixel_sizes, tally, usual_unit
from pdseg.data_scripts.geometry.study_area import StudyArea
from pdseg.data_scripts.grid import Window, shape_of
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.masks import Codes, open_on
from pdseg.data_scripts.reading import StrPath, UnreadableError, reading
from pdseg.data_scripts.scene import NODATA
from pdseg.experiments import run_folder

CANDIDATES = 30  # drawn for each point, among which the ground area of the pixels then decides

_RUN_MASKS = (run_folder.MAP, run_folder.MASK)  # the first lies on the user's own grid


@dataclass(frozen=True)
class Census:
    """The size of each class from 0 to 254, inside the study area."""

    pixels: Counts
    sizes: Floats
    """In the unit of the strata."""
    digest: str
    """It changes with any pixel, and not with the file's format."""
    mapped: NDArray[np.uint8]
    """The classes at the pixels that were asked about."""

    @property
    def shares(self) -> Floats:
        return self.sizes / float(self.sizes.sum())


class Strata:
    """A mask file or a run folder's mask. `names` add to or replace the names of its classes."""

    def __init__(
        self, source: StrPath, within: StrPath | None = None, names: Mapping[int, str] | None = None
    ) -> None:
        if Path(source).is_dir():
            source = _mask_in(Path(source))
        raster = open_on(source, None)
        self.path, self.grid, self.stack = raster.layer.path, raster.grid, Stack([raster.layer])
        self._codes = Codes(raster, self.grid, self.path.name)
        self._classes = self._codes.classes()
        self._within = None if within is None else StudyArea(within, self.stack)
        if not (held := {*self._classes.values()} - {NODATA}):
            raise UnreadableError(self.path, "holds no data")
        known = {number: str(number) for number in held - {0} or {1}}
        known |= {0: BACKGROUND} | _names_beside(self.path) | dict(names or {})
        self.names = dict(sorted(known.items()))
        _check_names(self.names)
        self.unit, self._pixel = self._measure()

    def census(self, asked: Counts | None = None) -> Census:
        """One pass over the mask, which also looks up the classes at (n, ndim) pixels."""
        asked = np.empty((0, self.grid.ndim), np.int64) if asked is None else asked
        pixels, sizes = np.zeros(NODATA + 1, np.int64), np.zeros(NODATA + 1)
        mapped, digest = np.full(len(asked), NODATA, np.uint8), hashlib.sha256()
        digest.update(str(self.grid.shape).encode())
        for window, tile in self._tiles():
            digest.update(np.ascontiguousarray(tile).data)
            found, size = tally(tile, self._areas(window))
            pixels, sizes = pixels + found, sizes + size
            at = asked - [part.start for part in window]
            here = ((at >= 0) & (at < tile.shape)).all(1)
            mapped[here] = tile[*at[here].T]
        if not pixels[:NODATA].any():
            raise UnreadableError(self.path, "has no data inside the study area")
        return Census(pixels[:NODATA], sizes[:NODATA], digest.hexdigest()[:10], mapped)

    def draw(self, census: Census, count: int, seed: int) -> Counts:
        """(n, ndim) pixels in random order. In a stratum, equal ground has equal chance."""
        random = np.random.default_rng(seed)
        wanted = allocate(census.shares, census.pixels, count)
        ranks = {
            index: random.choice(size, min(size, CANDIDATES * wanted[index]), replace=False)
            for index, size in enumerate(census.pixels.tolist())
            if size
        }
        found: dict[int, list[tuple[Counts, Floats]]] = {index: [] for index in ranks}
        for window, tile in self._tiles():
            for index, left in ranks.items():
                members = tile == index
                size = np.count_nonzero(members)
                if len(here := left[(left >= 0) & (left < size)]):
                    at = np.unravel_index(np.flatnonzero(members)[here], tile.shape)
                    pixels = np.stack(at, 1) + [part.start for part in window]
                    found[index].append((pixels, self._areas(window)[at]))
                left -= size
        chosen = []
        for index, parts in found.items():
            pixels, areas = (np.concatenate(column) for column in zip(*parts, strict=True))
            chosen.append(random.choice(pixels, wanted[index], False, areas / areas.sum()))
        return random.permutation(np.concatenate(chosen))

    def _tiles(self) -> Iterator[tuple[Window, NDArray[np.uint8]]]:
        for window, tile in self._codes.class_tiles(self._classes):
            if self._within is not None:
                np.copyto(tile, NODATA, where=~self._within.read(window))
            yield window, tile

    def _measure(self) -> tuple[str, float | None]:
        """The unit of size, and a pixel's size in it unless `pixel_sizes` tells."""
        grid = self.grid
        if unit := usual_unit(grid):
            return unit, None
        if grid.spacing is None or grid.unit is None:
            return "pixels" if grid.ndim == 2 else "voxels", 1.0
        return f"{grid.unit.replace('u', 'µ')}²", float(np.prod(grid.spacing))

    def _areas(self, window: Window) -> Floats:
        if self._pixel is None:
            return pixel_sizes(self.grid, self.unit, window)
        return np.broadcast_to(self._pixel, shape_of(window))


def _mask_in(folder: Path) -> Path:
    if not run_folder.is_finished(folder):
        raise UnreadableError(folder, "is no finished run; give a run folder or a mask file")
    if not (masks := [folder / name for name in _RUN_MASKS if (folder / name).is_file()]):
        raise UnreadableError(folder, "does not hold the mask of one scene; give a mask file")
    if (
        masks[0].name != run_folder.MAP
        and run_folder.read_config(folder).dataset.get("name") == "files"
    ):
        # Its mask.png has no coordinates, and may be of a sample or a smaller copy.
        raise UnreadableError(
            folder, "holds no mask on your image's grid; make one with `pdseg predict`, and give it"
        )
    return masks[0]


def _names_beside(mask: Path) -> dict[int, str]:
    """The names of the classes, if the mask is a run's."""
    path = mask.with_name(run_folder.RESULTS)
    if mask.name not in _RUN_MASKS or not path.is_file():
        return {}
    import h5py

    with reading(path, "HDF5"), h5py.File(path) as file:
        names = map(str, file.attrs["class_names"])
        return dict(zip(file.attrs["codes"].tolist(), names, strict=True))


def _check_names(names: Mapping[int, str]) -> None:
    """No label may stand for two classes."""
    owners: dict[int | str, int] = {number: number for number in names}
    for number, name in names.items():
        if (other := owners.setdefault(identity(name), number)) != number:
            raise InputError(f"{name!r} would mean both class {other} and class {number}")
