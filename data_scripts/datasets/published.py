"""How the files of each published data set make a scene."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.datasets.basin import AQUIFER
from pdseg.data_scripts.rasters import Layer, open_raster, read_raster
from pdseg.data_scripts.reading import UnreadableError, size_text
from pdseg.data_scripts.scene import CHANGE, NODATA, Scene, codes_in

SOYBEAN = (10, 11, 12)
"""Indian Pines' labels for soybean: no tillage, minimum tillage and clean."""


def sar_pair(before: Path, after: Path, changed: Path) -> Scene:
    earlier = _read(before)
    later = _read(after, earlier.shape)
    return _scene(later, earlier, _mask(changed, later.shape[1:]), CHANGE, (0, 0, 0))


def taizhou(
    before: Path, _before_header: Path, after: Path, _header: Path, changed: Path, unchanged: Path
) -> Scene:
    earlier = _read(before)
    later = _read(after, earlier.shape)
    truth = np.select([_mask(f, later.shape[1:]) for f in (changed, unchanged)], [1, 0], NODATA)
    return _scene(later, earlier, truth, CHANGE, (2, 1, 0))


def indian_pines(cube: Path, labels: Path) -> Scene:
    image = _read(cube)
    crops = _read(labels, (1, *image.shape[1:]))[0]
    truth = np.where(crops == 0, NODATA, np.isin(crops, SOYBEAN))
    return _scene(image, None, truth, ("other", "soybean"), (28, 16, 8))


def hermiston(file: Path) -> Scene:
    """The paper's crop: every second band, row and column, to 76 × 100 × 120."""
    shape = (154, 307, 241)
    crop = np.s_[1:152:2, :200:2, :240:2]
    earlier, later = (_read(file, shape, date)[crop].copy() for date in ("T1", "T2"))
    return _scene(later, earlier, _mask(file, shape[1:], "Binary")[crop[1:]], CHANGE, (11, 6, 1))


def arizona(aquifer: Path, geology: Path, *amounts: Path) -> Scene:
    """The state is where the aquifer map has data. In it, no geology is a unit of its own, 0."""
    truth, valid = open_raster(Layer(aquifer, categorical=True, nodata=NODATA)).read()
    if not np.isin(truth[0][valid], (0, 1)).all():
        raise UnreadableError(aquifer, f"should hold 0, 1 and, outside the area, {NODATA}")
    layers = []
    for path in (*amounts, geology):
        values, held = open_raster(Layer(path, categorical=path == geology)).read()
        if values.shape != truth.shape:
            sizes = f"{size_text(values.shape)}, and {aquifer.name} {size_text(truth.shape)}"
            raise UnreadableError(path, f"is {sizes}; put them on one grid")
        layers.append(np.where(held, values[0], 0 if path == geology else np.nan))
    scene = _scene(np.where(valid, layers, np.nan), None, truth[0], AQUIFER, (0, 1, len(amounts)))
    return replace(scene, categories={len(amounts): codes_in(layers[-1][scene.valid], geology)})


def _read(
    path: Path, shape: tuple[int, ...] | None = None, variable: str | None = None
) -> NDArray[Any]:
    array = read_raster(path, variable)
    if shape is not None and array.shape != shape:
        raise UnreadableError(
            path,
            f"{variable or 'its image'} is {size_text(array.shape)} (bands×rows×columns), "
            f"where {size_text(shape)} is needed",
        )
    return array


def _mask(path: Path, grid: tuple[int, ...], variable: str | None = None) -> NDArray[np.bool_]:
    """A map that holds 0 and one other value, which marks the class."""
    values = _read(path, (1, *grid), variable)[0]
    marked: NDArray[np.bool_] = values != 0
    if (count := len(np.unique(values[marked]))) != 1:
        raise UnreadableError(
            path, f"{variable or 'a mask'} should hold 0 and one other value, not {count} others"
        )
    return marked


def _scene(
    image: NDArray[Any],
    before: NDArray[Any] | None,
    truth: NDArray[Any],
    class_names: tuple[str, ...],
    rgb: tuple[int, int, int],
) -> Scene:
    """Pixels that are not finite in some band have no data, and hold zero."""
    dates = np.array([image] if before is None else [image, before], dtype=np.float32, order="C")
    valid = np.asarray(np.isfinite(dates).all(axis=(0, 1)))
    dates[..., ~valid] = 0
    return Scene(
        image=dates[0],
        before=None if before is None else dates[1],
        valid=valid,
        truth=np.where(valid, truth, NODATA).astype(np.uint8, order="C"),
        class_names=class_names,
        rgb=rgb,
    )
