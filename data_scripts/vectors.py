"""Reading the points, lines and polygons of vector files. GeoJSON needs no extra."""

import itertools
import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pdseg.core.extras import library
from pdseg.data_scripts.grid import LONLAT, Floats, Grid, Ints
from pdseg.data_scripts.reading import UnreadableError, check_file, listed, reading

DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile"}
JSON = (".geojson", ".json")
SUFFIXES = (*JSON, *DRIVERS)

_SHAPEFILE = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")
_POINT, _LINE, _RING, _HOLE = range(4)
_GEOMETRIES = {"Point": _POINT, "LineString": _LINE, "Polygon": _RING}

Figure = tuple[int, Literal["line", "polygon"], list[Floats]]
"""A feature's number, and a line or the rings of a polygon. A feature may have several."""


@dataclass(frozen=True)
class Vectors:
    """A layer as columns. A part is a point, a line, a polygon's outer ring or a hole in it."""

    path: Path
    crs: str | None
    count: int
    """Of features, which need not have any part."""
    fields: dict[str, list[Any]]
    places: Floats
    """(n, 2 or 3) coordinates (x, y, z) of one part after another."""
    features: Ints
    kinds: Ints
    sizes: Ints
    """These three have an entry for each part."""

    def points(self) -> tuple[list[int], Ints]:
        """The feature of each point, and its row in `places`."""
        chosen = self.kinds == _POINT
        return self.features[chosen].tolist(), self.sizes.cumsum()[chosen] - 1

    def figures(self, positions: Floats) -> list[Figure]:
        """The lines and polygons, made of the `positions` that `on` gave."""
        found: list[Figure] = []
        parts = np.c_[self.features, self.kinds, self.sizes, self.sizes.cumsum()]
        for feature, kind, size, end in parts[self.kinds != _POINT].tolist():
            if kind != _HOLE:
                found.append((feature, "line" if kind == _LINE else "polygon", []))
            found[-1][2].append(positions[end - size : end])
        return found

    def on(self, grid: Grid, name: str) -> Floats:
        """The positions of `places` on the grid of the file `name`."""
        if not len(self.places):
            return np.empty((0, grid.ndim))
        if self.places.shape[1] < grid.ndim:
            raise UnreadableError(self.path, f"has no z coordinates, but {name} is a volume")
        places = self.places[:, : grid.ndim]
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
        return np.nan_to_num(positions, nan=-1e9).round(6)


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
        fields = dict(zip(about["fields"], (column.tolist() for column in columns), strict=True))
        crs = about["crs"] if "Undefined" not in str(about["crs"]) else None
        return Vectors(path, crs, len(shapes), fields, *_parts(shapely, shapely.from_wkb(shapes)))


def _parts(shapely: Any, shapes: Any) -> tuple[Floats, Ints, Ints, Ints]:
    """The last four fields of `Vectors`, from Shapely's geometries."""
    features = np.arange(len(shapes))
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes, owners = shapely.get_parts(shapes, return_index=True)
        features = features[owners]
    kinds = shapely.get_dimensions(shapes)
    rings, owners = shapely.get_rings(shapes, return_index=True)
    lone = np.isin(kinds, (_POINT, _LINE)) & ~shapely.is_empty(shapes)
    parts = np.concatenate([shapes[lone], rings])
    return (
        shapely.get_coordinates(parts, include_z=bool(shapely.has_z(parts).all())),
        np.concatenate([features[lone], features[owners]]),
        np.concatenate([kinds[lone], np.where(np.diff(owners, prepend=-1), _RING, _HOLE)]),
        shapely.get_num_coordinates(parts),
    )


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
    places: list[Any] = []
    parts: list[int] = []
    for number, feature in enumerate(features):
        if feature.get("geometry"):
            _collect(feature["geometry"], number, places, parts)
    if len(widths := {*map(len, places)}) > 1:  # only some have a z
        places = [place[: min(widths)] for place in places]
    properties = [feature.get("properties") or {} for feature in features]
    names = dict.fromkeys(itertools.chain.from_iterable(properties))
    fields = {name: [each.get(name) for each in properties] for name in names}
    columns = np.array(parts, np.int64).reshape(-1, 3).T
    return Vectors(path, crs, len(features), fields, np.array(places, float), *columns)


def _collect(geometry: Any, feature: int, places: list[Any], parts: list[int]) -> None:
    """Add its coordinates to `places`, and each part's feature, kind and size to `parts`."""
    if (name := geometry["type"]) == "GeometryCollection":
        for member in geometry["geometries"]:
            _collect(member, feature, places, parts)
        return
    kind, coordinates = _GEOMETRIES[name.removeprefix("Multi")], geometry["coordinates"]
    for each in filter(None, coordinates if name.startswith("Multi") else [coordinates]):
        if kind == _POINT:
            places.append(each)
            parts += feature, kind, 1
            continue
        for at, part in enumerate(each if kind == _RING else [each]):
            places += part
            parts += feature, _HOLE if at else kind, len(part)
