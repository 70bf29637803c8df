"""Results as vector files: a mask's polygons, and points for the user to label."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pdseg.core.extras import library
from pdseg.data_scripts.grid import LONLAT, Grid
from pdseg.data_scripts.masks import class_indices
from pdseg.data_scripts.outputs.checks import check_vector_format, writing
from pdseg.data_scripts.reading import StrPath
from pdseg.data_scripts.scene import NODATA
from pdseg.data_scripts.tables import as_cell
from pdseg.data_scripts.vectors import write_vectors


def write_polygons(path: StrPath, mask: ArrayLike, grid: Grid, classes: Mapping[int, str]) -> None:
    """One polygon for each connected patch of a class other than the background."""
    path, values = Path(path), class_indices(path, mask)
    check_vector_format(path, grid, "polygons")
    shapes = library("rasterio.features", path.name).shapes
    flipped = (
        grid.transform is not None and np.linalg.det(np.reshape(grid.transform, (2, 3))[:, :2]) < 0
    )
    polygons, numbers = [], []
    for geometry, number in shapes(values, (values != 0) & (values != NODATA)):
        # Outer rings run anticlockwise on the map, as GeoJSON asks.
        polygons.append(
            [np.array(ring)[:: 1 if flipped else -1, ::-1] for ring in geometry["coordinates"]]
        )
        numbers.append(int(number))
    columns: dict[str, list[Any]] = {
        "label": [classes.get(number, str(number)) for number in numbers],
        "class": numbers,
    }
    with writing(path) as temporary:
        write_vectors(temporary, path.stem, grid, "Polygon", polygons, columns)


def write_points(
    path: StrPath, pixels: ArrayLike, grid: Grid, columns: Mapping[str, Sequence[Any]] | None = None
) -> None:
    """(n, ndim) pixels with an `id` from 1, the given columns, and an empty `label`.

    A CSV file opens in napari, or in QGIS if the grid has a coordinate system.
    """
    path, pixels = Path(path), np.asarray(pixels, np.int64).reshape(-1, grid.ndim)
    check_vector_format(path, grid, "points")
    given = {name: np.asarray(column).tolist() for name, column in (columns or {}).items()}
    fields = {"id": list(range(1, len(pixels) + 1)), **given}
    fields["label"] = fields.pop("label", [""] * len(pixels))
    with writing(path) as temporary:
        if path.suffix.lower() != ".csv":
            centres = [[centre[None]] for centre in pixels + 0.5]
            write_vectors(temporary, path.stem, grid, "Point", centres, fields)
            return
        places = dict(zip(grid.axes[::-1], pixels.T[::-1].tolist(), strict=True))
        if grid.crs and grid.transform:
            longitude, latitude = (
                grid.to_map(pixels.astype(float) + 0.5, LONLAT).T.round(10).tolist()
            )
            places = {"longitude": longitude, "latitude": latitude, **places}
        else:
            # napari shows a bare array as it is stored, and its NIfTI readers show (z, y, x).
            shown = grid.axes if grid.affine else grid.order or grid.axes
            napari = {f"axis-{number}": places[axis] for number, axis in enumerate(shown)}
            places = {"index": list(range(len(pixels))), **napari, **places}
        table = places | fields
        with temporary.open("w", encoding="utf-8", newline="") as file:
            rows = [list(table), *zip(*table.values(), strict=True)]
            csv.writer(file).writerows([as_cell(value) for value in row] for row in rows)
