"""Points and boxes in CSV: plain, in map coordinates, or as napari and ImageJ save them."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from pdseg.data_scripts.annotations.base import CIRCLE, Document, Format, Mark, Points, Shape, Sheet
from pdseg.data_scripts.annotations.classes import label_field
from pdseg.data_scripts.grid import LONLAT, Floats, Grid
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.tables import Table, picked, read_table

_BOXES = (("xmin", "ymin", "xmax", "ymax"), ("x0", "y0", "x1", "y1"), ("x1", "y1", "x2", "y2"))
_DEGREES = (("longitude", "latitude"), ("lon", "lat"), ("long", "lat"), ("lng", "lat"))
_METRES = (("easting", "northing"), ("east", "north"))
_PIXELS = (("col", "row"), ("column", "row"))
_EITHER = (("x", "y"), ("pointx", "pointy"), ("xcoord", "ycoord"))
_NAPARI = (("axis0", "axis1"),)
_LAYOUTS = (*_NAPARI, *_BOXES, *_DEGREES, *_METRES, *_PIXELS, *_EITHER)
_IMAGES = ("image", "imagepath", "imagename", "filename", "file")
_COORDINATES = {*itertools.chain(*_LAYOUTS), *_IMAGES, "z", "slice", "shapetype", "vertexindex"}
_DEPTH = re.compile(r"axis\d|z(min|max|\d)")

_Labels = Sequence[str | None]


def _table(document: Document) -> Table | None:
    return read_table(
        document.path, document.text, lambda keys: any({*each} <= {*keys} for each in _LAYOUTS)
    )


def _first(table: Table, layouts: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return next((keys for keys in layouts if table.has(*keys)), ())


def _is_imagej(table: Table) -> bool:
    return table.names[0] == "" and {"X", "Y"} <= {*table.names}


def _read(document: Document) -> list[Sheet]:
    if (table := _table(document)) is None:
        raise document.refuse(
            "has no header that names its coordinates: x,y or longitude,latitude or "
            "xmin,ymin,xmax,ymax, and then label if there are classes"
        )
    labels = _labels(document, table)
    if (key := next((key for key in _IMAGES if table.has(key)), None)) is None:
        return [Sheet(partial(_marks, document, table, labels))] if labels else []
    groups = defaultdict(list)
    for row, image in enumerate(table.texts(key)):
        if not image:
            raise document.refuse(f"line {table.lines[row]} names no image")
        groups[image].append(row)
    return [
        Sheet(partial(_marks, document, table.select(rows), picked(labels, rows)), image)
        for image, rows in groups.items()
    ]


def _labels(document: Document, table: Table) -> _Labels:
    columns = {
        name: cells
        for name, key, cells in zip(table.names, table.keys, table.columns, strict=True)
        if key not in _COORDINATES and not _DEPTH.fullmatch(key)
        if not (key == "index" and table.has("vertexindex"))
    }
    if _is_imagej(table) and document.label_field is None:
        if table.has("counter"):  # the multi-point tool's, whose first counter is 0
            return [f"{counter + 1:g}" for counter in table.numbers("counter")[:, 0]]
        if all(re.search(r"\.\w{3,4}(:|$)", title) for title in columns.get("Label", ())):
            columns.pop("Label", None)  # the image's title
        measured = ("Area", "Mean", "Min", "Max", "StdDev", "Ch", "Frame", "Count")
        columns = {name: cells for name, cells in columns.items() if name not in measured}
    field = label_field(document, columns)
    if field is not None:
        table.texts(table.keys[table.names.index(field)])  # refuses two of that name
    return [None] * len(table.lines) if field is None else columns[field]


def _marks(document: Document, table: Table, labels: _Labels, stack: Stack) -> Iterator[Mark]:
    grid, swapped = stack.grid, None
    if box := _first(table, _BOXES):
        depth = [key.replace("x", "z", 1) for key in box[::2]]
        keys = [*box[:2], depth[0], *box[2:], depth[1]] if table.has(*depth) else box
        positions = table.numbers(*keys).reshape(len(labels), 2, -1)[..., ::-1]
    elif table.has("axis0", "axis1"):
        positions = _napari(document, table, stack)[:, None]
    else:
        points, swapped = _points(document, table, stack)
        positions = points[:, None]
    if positions.shape[2] > grid.ndim:
        raise document.refuse(f"has three axes, but {stack.name} is an image; see --axes")
    empty = np.isnan(positions[..., -2:])
    # Half a place is a slip in a typed file, but a measurement may simply have failed.
    missing = np.asarray((np.any if _is_imagej(table) else np.all)(empty, axis=(1, 2)))
    if (partial_rows := np.isnan(positions).any(axis=(1, 2)) & ~missing).any():
        raise document.refuse(f"line {table.lines[partial_rows.argmax()]} lacks a coordinate")
    if table.has("shapetype", "index"):
        yield from _napari_shapes(document, table, labels, positions[:, 0])
        return
    if missing.any():
        for line in itertools.compress(table.lines, missing):
            yield Shape("nothing", [], None, f"line {line}")
        rows = np.flatnonzero(~missing).tolist()
        table, labels, positions = table.select(rows), picked(labels, rows), positions[rows]
        swapped = None if swapped is None else swapped[rows]
    wheres = [f"line {line}" for line in table.lines]
    if box:
        for corners, label, where in zip(positions, labels, wheres, strict=True):
            yield Shape("box", [corners], label, where)
    elif wheres:
        fields = dict(zip(table.names, table.columns, strict=True))
        yield Points(positions[:, 0], labels, wheres, fields, swapped)


def _points(document: Document, table: Table, stack: Stack) -> tuple[Floats, Floats | None]:
    """The positions, and those with the coordinates swapped if they are on a map."""
    grid = stack.grid
    degrees, metres = _first(table, _DEGREES), _first(table, _METRES)
    pixels = _first(table, (*_PIXELS, *_EITHER))
    if (degrees and grid.crs) or (metres and grid.transform):
        crs = LONLAT if degrees and grid.crs else None
        return _on_map(grid, table.numbers(*(degrees if crs else metres)), crs)
    if not pixels:
        raise document.refuse(f"has map coordinates, but {stack.name} is not georeferenced")
    places = table.numbers(*pixels)
    if pixels in _EITHER and grid.transform and (mapped := _if_on_map(document, grid, places)):
        return mapped
    if pixels in _EITHER and _is_imagej(table) and grid.unit and grid.spacing:
        places = _uncalibrated(document, places, np.array(grid.spacing[::-1][:2]))
    positions = places[:, ::-1]
    if table.has("z") and (
        grid.ndim == 3 or (np.nanmax(table.numbers("z")) > 0 and not grid.transform)
    ):
        return np.c_[table.numbers("z"), positions], None
    if table.has("slice") and grid.ndim == 3:  # ImageJ counts slices from 1
        return np.c_[table.numbers("slice") - ("Slice" in table.names), positions], None
    return positions, None


def _on_map(grid: Grid, places: Floats, crs: str | None) -> tuple[Floats, Floats]:
    """A place that the map cannot hold lies far outside, and only an empty cell gives NaN."""
    empty = np.isnan(places)

    def positions(places: Floats) -> Floats:
        found = np.nan_to_num(grid.from_map(np.nan_to_num(places), crs), nan=-1e9).round(6)
        return np.where(empty, np.nan, found)

    straight = positions(places)
    return straight, straight if grid.contains(straight).all() else positions(places[:, ::-1])


def _if_on_map(document: Document, grid: Grid, places: Floats) -> tuple[Floats, Floats] | None:
    """Plain x and y are on the raster's map, or are degrees, if that is where most of them fit."""
    known = np.isfinite(places).all(axis=1)
    if not known.any():
        return None
    as_pixels = grid.contains(places[known, ::-1]).mean()
    whole = bool((places[known] % 1 == 0).all())
    for crs in (None, LONLAT) if grid.crs and (np.abs(places[known]) <= 180).all() else (None,):
        mapped = _on_map(grid, places, crs)
        share = max(grid.contains(each[known]).mean() for each in mapped)
        if share > as_pixels and (share > 0.5 or as_pixels == 0):
            return mapped
        if share == as_pixels > 0 and not whole:
            # Both fit. That is no accident if the map covers a small part of the pixels' range.
            corners = grid.to_map(np.array([[0, 0], grid.shape], float), crs)
            if np.abs(np.diff(corners, axis=0)).prod() < 0.05 * grid.size:
                return mapped
            if not np.array_equal(mapped[0] // 1, places[:, ::-1] // 1):
                raise document.refuse(
                    "its x and y fit both as pixels and as map coordinates; name them col,row "
                    "or easting,northing or longitude,latitude"
                )
    return None


def _uncalibrated(document: Document, places: Floats, steps: Floats) -> Floats:
    """ImageJ measures in the image's unit if it has one. Clicks lie on whole or half pixels."""
    for pixels in (places, places / steps):
        if not (np.abs(pixels * 2 - np.round(pixels * 2)) > 0.05).any():
            return np.asarray(np.round(pixels * 2) / 2)
    if (steps == 1).all():
        return places
    raise document.refuse(
        "ImageJ may have given X and Y in the image's unit or in pixels; measure them without a "
        "scale, and name them col,row"
    )


def _napari(document: Document, table: Table, stack: Stack) -> Floats:
    """napari counts from the pixels' centres, along the axes of the array that it shows."""
    grid = stack.grid
    keys = list(itertools.takewhile(table.has, (f"axis{number}" for number in range(5))))
    values = table.numbers(*keys) + 0.5
    shown = grid.order or grid.axes
    if len(keys) == len(stack.axes) > grid.ndim and not stack.axes.endswith("c"):
        shown = stack.axes
    if len(keys) != len(shown):
        return values
    stored = values[:, [shown.index(axis) for axis in grid.axes]]
    if grid.affine is None or len(keys) != grid.ndim:
        return stored
    # A NIfTI volume is shown as (z, y, x) by napari's readers, and as (x, y, z) from nibabel.
    scores = [int(grid.contains(each).sum()) for each in (values, stored)]
    if table.has("x"):
        scores = [
            int((each[:, -1] // 1 == table.numbers("x")[:, 0]).sum()) for each in (values, stored)
        ]
    if scores[0] == scores[1] > 0 and not np.array_equal(values // 1, stored // 1):
        raise document.refuse(
            f"its axes fit {stack.name} both as z,y,x and as x,y,z; put the right names in place "
            "of axis-0, axis-1 and axis-2"
        )
    return stored if scores[1] > scores[0] else values


def _napari_shapes(
    document: Document, table: Table, labels: _Labels, at: Floats
) -> Iterator[Shape]:
    indices, kinds = table.texts("index"), table.texts("shapetype")
    for index, members in itertools.groupby(range(len(at)), key=indices.__getitem__):
        rows = list(members)
        kind, points, label, where = kinds[rows[0]], at[rows], labels[rows[0]], f"shape {index}"
        if kind == "rectangle":
            if at.shape[1] == 3:
                raise document.refuse(
                    f"{where}: a rectangle on one slice is no box in a volume; give --box"
                )
            yield Shape("box", [np.array([points.min(axis=0), points.max(axis=0)])], label, where)
        elif kind == "ellipse":  # given by the corners of its rectangle
            radii = (points[[1, 3]] - points[0]) / 2
            yield Shape("polygon", [points[0] + (1 + CIRCLE) @ radii], label, where)
        else:
            yield Shape("polygon" if kind == "polygon" else "line", [points], label, where)


def _recognises(document: Document) -> bool:
    return document.path.suffix.lower() != ".txt" or _table(document) is not None


def _dimensions(document: Document) -> int | None:
    table = _table(document)
    if table is None or table.has("slice"):
        return None
    if table.has("z") and not (table.numbers("z") > 0).any():
        return None
    return 3 if any(map(table.has, ("z", "axis2", "zmin", "z1"))) else 2


FORMAT = Format("CSV", (".csv", ".tsv", ".txt"), _read, _recognises, _dimensions)
