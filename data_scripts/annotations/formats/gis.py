"""GeoJSON, GeoPackage and Shapefile, in any coordinate system or in pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pdseg.data_scripts import vectors
from pdseg.data_scripts.annotations.base import Document, Format, Mark, Points, Shape, Sheet
from pdseg.data_scripts.annotations.classes import label_field
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.tables import picked


def _text(value: Any) -> str:
    if isinstance(value, dict):  # QuPath's classification
        value = value.get("name")
    return "" if value is None or value != value else str(value)


def _read(document: Document) -> list[Sheet]:
    if document.path.suffix.lower() in vectors.JSON:
        layer = vectors.from_geojson(document.path, document.json)
    else:
        layer = vectors.read_vectors(document.path, document.part)
    columns = {name: [*map(_text, cells)] for name, cells in layer.fields.items()}
    field = label_field(document, columns)
    labels: Sequence[str | None] = [None] * layer.count if field is None else columns[field]
    wheres = [f"feature {number}" for number in range(1, layer.count + 1)]

    def marks(stack: Stack) -> Iterator[Mark]:
        grid, (features, rows) = stack.grid, layer.points()
        positions, swapped = layer.on(grid, stack.name), None
        if grid.transform and not grid.contains(positions[rows]).all():
            swapped = replace(layer, places=layer.places[rows, 1::-1]).on(grid, stack.name)
        if features:
            fields = {name: picked(cells, features) for name, cells in columns.items()}
            own = picked(labels, features), picked(wheres, features)
            yield Points(positions[rows], *own, fields, swapped)
        for feature, kind, parts in layer.figures(positions):
            yield Shape(kind, parts, labels[feature], wheres[feature])
        parts_of = np.bincount(layer.features, minlength=layer.count)
        for feature in np.flatnonzero(parts_of == 0).tolist():
            yield Shape("nothing", [], None, wheres[feature])

    return [Sheet(marks)]


def _recognises(document: Document) -> bool:
    return document.path.suffix.lower() != ".json" or vectors.is_geojson(document.json)


FORMAT = Format("GIS", vectors.SUFFIXES, _read, _recognises, lambda document: None)
