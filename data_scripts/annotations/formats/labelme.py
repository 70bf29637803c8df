"""LabelMe's JSON, one file an image. Its rectangles are boxes."""

import base64
import io
from collections.abc import Iterator

import numpy as np

from pdseg.data_scripts.annotations.base import (
    CIRCLE,
    Document,
    Format,
    Mark,
    Points,
    Shape,
    Sheet,
    from_xy,
    pixels_of,
)


def _shapes(document: Document) -> Iterator[Mark]:
    for number, shape in enumerate(document.json["shapes"], 1):
        kind, points = shape.get("shape_type") or "polygon", from_xy(shape["points"])
        label, where = str(shape["label"] if shape["label"] is not None else ""), f"shape {number}"
        if label in ("__ignore__", "_ignore_"):
            continue
        if kind in ("point", "points"):
            yield from (Points(point[None], [label], [where]) for point in points)
        elif kind in ("line", "linestrip"):
            yield Shape("line", [points], label, where)
        elif kind in ("polygon", "oriented_rectangle"):
            yield Shape("polygon", [points], label, where)
        elif kind == "rectangle":
            yield Shape("box", [np.array([points.min(axis=0), points.max(axis=0)])], label, where)
        elif kind == "circle":
            rim = np.linalg.norm(points[1] - points[0]) * CIRCLE
            yield Shape("polygon", [points[0] + rim], label, where)
        elif kind == "mask":
            from PIL import Image

            mask = Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"])
            corner = np.floor(points[0]).astype(np.int64)
            yield Shape("pixels", [pixels_of(mask.convert("L"), corner)], label, where)
        else:
            raise document.refuse(f"{where} is a {kind!r}, which pdseg does not read")


def _read(document: Document) -> list[Sheet]:
    about = document.json
    size = (int(about.get("imageHeight") or 0), int(about.get("imageWidth") or 0))
    return [Sheet(lambda stack: _shapes(document), about.get("imagePath"), size)]


def _recognises(document: Document) -> bool:
    return isinstance(document.json, dict) and "shapes" in document.json


FORMAT = Format("LabelMe", (".json",), _read, _recognises)
