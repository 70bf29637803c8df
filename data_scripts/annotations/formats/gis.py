"""GeoJSON, GeoPackage and Shapefile, in any coordinate system or in pixels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pdseg.data_scripts import vectors
from pdseg.data_scripts.annotations.base import Document, Format, Shape, Sheet
from pdseg.data_scripts.annotations.classes import label_field
from pdseg.data_scripts.layers import Stack


def _text(value: Any) -> str:
    if isinstance(value, dict):  # QuPath's classification
        value = value.get("name")
    return "" if value is None or value != value else str(value)


def _read(document: Document) -> list[Sheet]:
    if document.path.suffix.lower() in vectors.JSON:
        layer = vectors.from_geojson(document.path, document.json)
    else:
        layer = vectors.read_vectors(document.path, document.part)
    names = list(dict.fromkeys(name for fields in layer.fields for name in fields))
    rows = [{name: _text(fields.get(name)) for name in names} for fields in layer.fields]
    field = label_field(document, {name: [row[name] for row in rows] for name in names})

    def shapes(stack: Stack) -> Iterator[Shape]:
        figures = layer.on(stack.grid, stack.name)
        swapped: list[Any] = [None] * len(figures)
        if stack.grid.transform and not all(stack.grid.contains(f.parts[0][0]) for f in figures):
            turned = [replace(f, parts=[f.parts[0][:1, 1::-1]]) for f in layer.figures]
            swapped = [f.parts[0][0] for f in replace(layer, figures=turned).on(stack.grid, "")]
        for figure, other in zip(figures, swapped, strict=True):
            row, where = rows[figure.feature], f"feature {figure.feature + 1}"
            yield Shape(figure.kind, figure.parts, row[field] if field else None, where, row, other)
        for feature in sorted({*range(len(rows))} - {figure.feature for figure in figures}):
            yield Shape("nothing", [], None, f"feature {feature + 1}")

    return [Sheet(shapes)]


def _recognises(document: Document) -> bool:
    return document.path.suffix.lower() != ".json" or vectors.is_geojson(document.json)


FORMAT = Format("GIS", vectors.SUFFIXES, _read, _recognises, lambda document: None)
