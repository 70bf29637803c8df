"""Raster files as (bands, rows, columns) arrays. A format is one function and a row of READERS."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.core.errors import InputError

MAX_VALUES = 2**28
"""The most values that a file's header may claim."""


class MissingExtraError(InputError):
    """A format whose library is not installed."""


class UnreadableError(InputError):
    """A file that does not hold what it should."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path = path
        self.cause = cause

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.cause)


def read_raster(path: Path, variable: str | None = None) -> NDArray[Any]:
    """The file's values, in its own type. `variable` picks an array from a file of several."""
    kind, reader = READERS[path.suffix.lower()]
    try:
        array = reader(path, variable)
    except InputError:
        raise
    except Exception as error:  # each library has its own many ways of failing on a damaged file
        detail = " ".join(str(error).replace(str(path), path.name).split())
        raise UnreadableError(path, f"not a whole {kind} file ({detail})") from error
    if array.dtype.kind not in "buif":
        raise UnreadableError(path, f"holds values of type {array.dtype}, not real numbers")
    return array


def size_text(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def _check_size(path: Path, shape: tuple[int, ...]) -> None:
    if np.prod(shape, dtype=float) > MAX_VALUES:
        raise UnreadableError(
            path, f"claims {size_text(shape)} values; the limit is {MAX_VALUES:,}"
        )


def _bands_first(path: Path, array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim not in (2, 3):
        raise UnreadableError(path, f"has shape {array.shape}, not rows, columns and bands")
    return np.atleast_3d(array).transpose(2, 0, 1)


def _picture(path: Path, variable: str | None) -> NDArray[Any]:
    """Grey is one band, whether it is stored as such, as a palette or as equal colours."""
    from PIL import Image

    with (
        warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
        Image.open(path) as image,
    ):
        grey = image.mode != "P" and len(image.getbands()) == 1
        bands = _bands_first(path, np.array(image if grey else image.convert("RGB")))
    return bands[:1] if (bands == bands[0]).all() else bands


def _numpy(path: Path, variable: str | None) -> NDArray[Any]:
    mapped = np.lib.format.open_memmap(path, mode="r")
    _check_size(path, mapped.shape)
    return _bands_first(path, np.array(mapped))


def _matlab(path: Path, variable: str | None) -> NDArray[Any]:
    """Version 5, or version 7.3, which is HDF5 with the axes reversed."""
    import h5py
    from scipy.io import loadmat, whosmat

    def check(shapes: dict[str, tuple[int, ...]]) -> None:
        if variable not in shapes:
            held = ", ".join(sorted(shapes)) or "none"
            raise UnreadableError(path, f"has no array {variable!r}; it has {held}")
        _check_size(path, shapes[variable])

    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            check({name: item.shape for name, item in file.items() if hasattr(item, "shape")})
            return _bands_first(path, file[variable][()].T)
    check({name: shape for name, shape, _ in whosmat(path)})
    return _bands_first(path, loadmat(path, variable_names=[variable])[variable])


def _envi(path: Path, variable: str | None) -> NDArray[Any]:
    try:
        import rasterio
    except ImportError:
        raise MissingExtraError(
            f"reading {path.name} (ENVI) needs the geo extra: pip install 'pdseg[geo]'"
        ) from None

    with (
        warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
        rasterio.open(path, driver="ENVI") as file,
    ):
        _check_size(path, (file.count, *file.shape))
        bands: NDArray[Any] = file.read()
        needed = int(file.tags(ns="ENVI").get("header_offset", 0)) + bands.nbytes
    if (size := path.stat().st_size) < needed:  # GDAL fills the rest with zeros
        raise UnreadableError(path, f"cut short: {size:,} of the {needed:,} bytes in its header")
    return bands


READERS: dict[str, tuple[str, Callable[[Path, str | None], NDArray[Any]]]] = {
    ".bmp": ("BMP", _picture),
    ".npy": ("NumPy", _numpy),
    ".mat": ("MATLAB", _matlab),
    "": ("ENVI", _envi),
}
"""Each suffix's format and reader."""
