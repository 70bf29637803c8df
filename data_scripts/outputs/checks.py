"""Checks of an output's name before the work starts, and its writing in one step."""

import math
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

import numpy as np

from pdseg.core.errors import InputError, PdsegError, one_line
from pdseg.core.extras import library
from pdseg.data_scripts import vectors
from pdseg.data_scripts.grid import Grid
from pdseg.data_scripts.outputs.atomic import atomic_files
from pdseg.data_scripts.rasters import by_suffix, format_of
from pdseg.data_scripts.rasters.base import Layout, Writer
from pdseg.data_scripts.reading import StrPath, split_part, suffix_of

Kind = Literal["mask", "probabilities", "polygons", "points"]

_SMALL = 2**20  # bytes allowed for headers, and for a vector file


def check_output(
    path: StrPath,
    grid: Grid,
    kind: Kind = "mask",
    *,
    classes: int = 2,
    inputs: Iterable[StrPath] = (),
    others: Iterable[StrPath] = (),
    force: bool = False,
) -> None:
    """Raise an InputError if the output could not be written, or would destroy something.

    `inputs` are all the files and folders that the command reads, and `others` its other outputs.
    """
    path = Path(path)

    def refuse(cause: str) -> InputError:
        return InputError(f"cannot write {path}: {cause}")

    try:
        own = _files(path)
        existing = {_identity(file): file for file in own if file.exists()}
    except OSError as error:
        raise refuse(str(error.strerror).lower()) from error
    if path.is_dir():
        raise refuse("it is a folder")
    if not path.parent.is_dir():
        raise refuse(f"there is no folder {path.parent}")
    needed = _SMALL
    if kind in ("mask", "probabilities"):
        palette = np.zeros((256, 3), np.uint8) if kind == "mask" else None
        layout = Layout(grid, ("",) * (1 if kind == "mask" else classes), palette)
        writer_for(path, layout)
        needed += math.prod(layout.shape) * np.dtype(layout.dtype).itemsize
    else:
        check_vector_format(path, grid, kind)

    for source in inputs:
        for file in _input_files(split_part(source)[0]):
            # A new sidecar would change how the input reads, as surely as a replaced one.
            beside = os.path.realpath(file) in map(os.path.realpath, own[:1] + _written(path))
            if beside or (file.exists() and _identity(file) in existing):
                raise refuse(f"it would overwrite the input {file}; choose another name")
    taken = {os.path.realpath(file) for file in [path, *_written(path)]}
    for other in map(Path, others):
        if taken & {os.path.realpath(file) for file in [other, *_written(other)]}:
            raise refuse(f"it shares a file with the output {other}; choose another name")
    if any(not file.is_file() for file in existing.values()):
        raise refuse("it is not an ordinary file")
    if existing and not force:
        raise InputError(f"{next(iter(existing.values()))} exists; give --force to replace it")
    try:
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise refuse(str(error.strerror).lower()) from error
    if (free := shutil.disk_usage(path.parent).free) < needed:
        raise refuse(
            f"it may take {needed / 1e6:,.0f} MB, and the disk has {free / 1e6:,.0f} MB free; "
            "free some or choose another folder"
        )


def writer_for(path: Path, layout: Layout) -> Writer:
    if (kind := by_suffix().get(suffix_of(path))) is None:
        raise InputError(
            f"cannot write {path}: end its name in .png, .tif, .nii.gz, .h5, .npy, .mat or .img"
        )
    return kind.writer(path, layout)


def check_vector_format(path: Path, grid: Grid, kind: Kind) -> None:
    known = (*vectors.SUFFIXES, ".csv") if kind == "points" else vectors.SUFFIXES
    if path.suffix.lower() not in known:
        raise InputError(f"cannot write {path}: end its name in one of {' '.join(known)}")
    if grid.ndim != 2 and path.suffix.lower() != ".csv":
        raise InputError(f"cannot write {path}: it holds figures on an image, not in a volume")
    if path.suffix.lower() == ".shp" != path.suffix:
        raise InputError(f"cannot write {path}: a Shapefile's name ends in .shp, in lower case")
    if path.suffix.lower() in vectors.DRIVERS:
        library("pyogrio", path.name)
        library("shapely", path.name)
    if kind == "polygons":
        library("rasterio", f"{path.name} (polygons)")


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path`, with its sidecars, if the block succeeds."""
    try:
        with atomic_files(path, _files(path)[1:]) as temporary:
            yield temporary
    except OSError as error:
        cause = error.strerror or one_line(error.__cause__ or error)
        raise PdsegError(f"cannot write {path}: {cause}") from error


def _files(path: Path) -> list[Path]:
    """A file, and then the sidecars that it may have."""
    if path.suffix.lower() in vectors.DRIVERS:
        return [path, *vectors.sidecars(path)]
    kind = format_of(path)
    return [path, *(kind.sidecars(path) if kind else ())]


def _written(path: Path) -> list[Path]:
    """The sidecars that are written with a file."""
    return [file for file in _files(path) if file.suffix in (".hdr", ".shx", ".dbf", ".prj")]


def _input_files(path: Path) -> list[Path]:
    files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
    return [each for file in files for each in _files(file)]


def _identity(path: Path) -> tuple[int, int]:
    """The same for all the names and links of one file."""
    status = path.stat()
    return status.st_dev, status.st_ino
