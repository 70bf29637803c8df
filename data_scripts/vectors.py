"""Vector files as GeoJSON geometries with fields. GeoJSON itself needs no extra."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pdseg.core.errors import InputError
from pdseg.core.extras import library
from pdseg.data_scripts.grid import LONLAT, Floats, Grid
from pdseg.data_scripts.reading import UnreadableError, check_file, listed, reading

DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile"}
JSON = (".geojson", ".json")
SUFFIXES = (*JSON, *DRIVERS)

_SHAPEFILE = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")
_Kind = Literal["point", "line", "polygon"]
_GEOMETRIES: dict[str, _Kind] = {"Point": "point", "LineString": "line", "Polygon": "polygon"}


@dataclass(frozen=True)
class Figure:
    """One point, line or polygon. A feature may have several."""

    feature: int
    kind: _Kind
    parts: list[Floats]
    """(n, 2 or 3) coordinates (x, y, z): a polygon's rings, or the only part."""


@dataclass(frozen=True)
class Vectors:
    path: Path
    crs: str | None
    figures: list[Figure]
    fields: list[dict[str, Any]]
    """Those of each feature."""

    def on(self, grid: Grid, name: str) -> list[Figure]:
        """The figures with positions on the grid of the file `name`."""
        parts = [part for figure in self.figures for part in figure.parts]
        if not parts:
            return []
        if grid.ndim == 3 and any(part.shape[1] < 3 for part in parts):
            raise UnreadableError(self.path, f"has no z coordinates, but {name} is a volume")
        places = np.concatenate([part[:, : grid.ndim] for part in parts])
        degrees = bool((np.abs(places[:, :2]) <= (360, 90)).all())
        if grid.transform is not None:
            crs = self.crs or (LONLAT if degrees and self.path.suffix.lower() in JSON else None)
            positions = grid.from_map(places, crs if degrees or crs != LONLAT else None)
        elif self.crs or (degrees and 0 < np.ptp(places, axis=0).max() < 1):
            raise UnreadableError(
                self.path, f"has map coordinates, but {name} is not georeferenced"
            )
        else:
            positions = places[:, ::-1].copy()
            if (places[:, 1] <= 0).all():  # QGIS hangs an image without a map below the x axis
                positions[:, -2] *= -1
        positions = np.nan_to_num(positions, nan=-1e9).round(6)
        pieces = iter(np.split(positions, np.cumsum([len(part) for part in parts])))
        return [
            Figure(each.feature, each.kind, [next(pieces) for _ in each.parts])
            for each in self.figures
        ]


def sidecars(path: Path) -> list[Path]:
    if path.suffix.lower() == ".shp":
        return [path.with_suffix(end) for low in _SHAPEFILE for end in (low, low.upper())]
    return [path.with_name(path.name + end) for end in ("-wal", "-shm")]


def read_vectors(path: Path, layer: str | None = None) -> Vectors:
    check_file(path)
    if path.suffix.lower() in JSON:
        with reading(path, "GeoJSON"):
            return from_geojson(path, json.loads(path.read_text("utf-8-sig")))
    pyogrio, shapely = library("pyogrio", path.name), library("shapely", path.name)
    kind = "Shapefile" if path.suffix.lower() == ".shp" else "GeoPackage"
    with path.open("rb") as file:
        if not file.read(6).startswith((b"SQLite", b"\0\0\x27\x0a")):
            raise UnreadableError(path, f"not a {kind}")
    for end in (".shx", ".dbf") if kind == "Shapefile" else ():
        if not any(path.with_suffix(each).exists() for each in (end, end.upper())):
            raise UnreadableError(path, f"needs {path.stem}{end} beside it")
    with reading(path, kind), warnings.catch_warnings(action="ignore"):
        names = [name for name, geometry in pyogrio.list_layers(path.absolute()) if geometry]
        if layer not in names and (layer or len(names) != 1):
            raise UnreadableError(
                path, f"has the layers {listed(names)}; name one, as in {path.name}:LAYER"
            )
        if kind == "Shapefile":  # a cut file would read as features without geometry
            with path.open("rb") as file:
                if 2 * int.from_bytes(file.read(28)[24:]) > path.stat().st_size:
                    raise UnreadableError(path, "cut short")
        about, _, shapes, columns = pyogrio.raw.read(path.absolute(), layer=layer or names[0])
        figures = [
            figure
            for feature, shape in enumerate(shapely.from_wkb(shapes))
            if shape is not None
            for figure in _figures(feature, shape.__geo_interface__)
        ]
        lists = dict(zip(about["fields"], (column.tolist() for column in columns), strict=True))
        fields = [{name: lists[name][row] for name in lists} for row in range(len(shapes))]
        crs = about["crs"] if "Undefined" not in str(about["crs"]) else None
        return Vectors(path, crs, figures, fields)


def is_geojson(document: Any) -> bool:
    features = document[0] if isinstance(document, list) and document else document
    kind = features.get("type") if isinstance(features, dict) else None
    return str(kind).removeprefix("Multi") in {"FeatureCollection", "Feature", *_GEOMETRIES}


def from_geojson(path: Path, document: Any) -> Vectors:
    crs = None
    if isinstance(document, list):  # as QuPath exports them
        features = document
    else:
        crs = ((document.get("crs") or {}).get("properties") or {}).get("name")
        lone = document if document["type"] == "Feature" else {"geometry": document}
        features = document["features"] if document["type"] == "FeatureCollection" else [lone]
    if crs is not None:
        authority, _, code = crs.removeprefix("urn:ogc:def:crs:").upper().partition(":")
        code = code.rpartition(":")[2]
        if code != "CRS84" and not (authority in ("EPSG", "ESRI") and code.isdigit()):
            raise UnreadableError(path, f"names its coordinate system {crs!r}; use an EPSG code")
        crs = LONLAT if code == "CRS84" else f"{authority}:{code}"
    figures = [
        figure
        for number, feature in enumerate(features)
        if feature.get("geometry")
        for figure in _figures(number, feature["geometry"])
    ]
    return Vectors(path, crs, figures, [feature.get("properties") or {} for feature in features])


def _figures(feature: int, geometry: Mapping[str, Any]) -> Iterator[Figure]:
    if geometry["type"] == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _figures(feature, member)
        return
    kind = _GEOMETRIES[geometry["type"].removeprefix("Multi")]
    several = geometry["type"].startswith("Multi")
    for coordinates in geometry["coordinates"] if several else [geometry["coordinates"]]:
        if len(coordinates):
            parts = coordinates if kind == "polygon" else [coordinates]
            yield Figure(feature, kind, [np.array(part, float, ndmin=2) for part in parts])


def check_writable(path: Path, grid: Grid) -> None:
    if grid.ndim != 2:
        raise InputError(f"cannot write {path}: it holds figures on an image, not in a volume")
    if path.suffix.lower() == ".shp" != path.suffix:
        raise InputError(f"cannot write {path}: a Shapefile's name ends in .shp, in lower case")
    if path.suffix.lower() in DRIVERS:
        library("pyogrio", path.name)
        library("shapely", path.name)


def write_vectors(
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
