"""Results as vector files: a mask's polygons, and points for the user to label."""

import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pdseg.core.extras import library
from pdseg.data_scripts.grid import LONLAT, Floats, Grid
from pdseg.data_scripts.masks import class_indices
from pdseg.data_scripts.outputs.checks import check_vector_format, writing
from pdseg.data_scripts.reading import StrPath
from pdseg.data_scripts.scene import NODATA
from pdseg.data_scripts.tables import csv_text
from pdseg.data_scripts.vectors import DRIVERS, JSON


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
        _write_layer(temporary, path.stem, grid, "Polygon", polygons, columns)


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
            _write_layer(temporary, path.stem, grid, "Point", centres, fields)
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
        temporary.write_bytes(csv_text([table, *zip(*table.values(), strict=True)]).encode())


def _write_layer(
    path: Path,
    name: str,
    grid: Grid,
    kind: str,
    figures: Sequence[Sequence[Floats]],
    columns: Mapping[str, Sequence[Any]],
) -> None:
    """Write a layer of `Point`s or `Polygon`s, each given as its parts' positions (y, x).

    GeoJSON is in longitude and latitude, as its standard asks, and the others are on the
    grid's own map. Without a map, the coordinates are pixels.
    """
    plain = path.suffix.lower() in JSON
    parts = [part for figure in figures for part in figure]
    places = np.concatenate([np.empty((0, 2)), *parts])
    places = grid.to_map(places, LONLAT if plain else None) if grid.transform else places[:, ::-1]
    ends = np.cumsum([0, *map(len, parts)])
    if plain:
        pieces = (piece.tolist() for piece in np.split(places, ends[1:]))
        features = []
        for row, figure in enumerate(figures):
            rings = [next(pieces) for _ in figure]
            geometry = {"type": kind, "coordinates": rings[0][0] if kind == "Point" else rings}
            fields = {key: column[row] for key, column in columns.items()}
            features.append({"type": "Feature", "properties": fields, "geometry": geometry})
        document = {"type": "FeatureCollection", "name": name, "features": features}
        path.write_text(json.dumps(document, ensure_ascii=False), "utf-8")
        return
    pyogrio, shapely = library("pyogrio", path.name), library("shapely", path.name)
    if kind == "Point" or not figures:
        shapes = shapely.points(places)
    else:
        offsets = (ends, np.cumsum([0, *map(len, figures)]))
        shapes = shapely.from_ragged_array(shapely.GeometryType.POLYGON, places.copy(), offsets)
    arrays = [
        np.array(column, object if not column or isinstance(column[0], str) else None)
        for column in columns.values()
    ]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that there is no CRS
        pyogrio.raw.write(
            str(path.absolute()),
            shapely.to_wkb(shapes),
            arrays,
            list(columns),
            layer=name,
            driver=DRIVERS[path.suffix.lower()],
            geometry_type=kind,
            crs=grid.crs,
        )
