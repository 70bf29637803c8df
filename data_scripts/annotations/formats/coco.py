"""COCO's JSON, for many images. An object gives its box, and its outline if it has one."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pdseg.data_scripts.annotations.base import Document, Format, Shape, Sheet, from_xy, pixels_of
from pdseg.data_scripts.layers import Stack


def _read(document: Document) -> list[Sheet]:
    names = {str(each["id"]): each["name"] for each in document.json.get("categories", ())}
    objects = defaultdict(list)
    for each in document.json["annotations"]:
        objects[str(each["image_id"])].append(each)

    def shapes(image: str, stack: Stack) -> Iterator[Shape]:
        for number, each in enumerate(objects[image], 1):
            category, where = str(each["category_id"]), f"annotation {each.get('id', number)}"
            if names and category not in names:
                raise document.refuse(f"{where} is of category {category}, which is not listed")
            label, outline = str(names.get(category) or category), each.get("segmentation") or []
            if each.get("bbox") and not int(each.get("iscrowd") or 0):
                yield Shape("box", [from_xy(each["bbox"]).cumsum(axis=0)], label, where)
            if not isinstance(outline, dict):
                yield from (
                    Shape("polygon", [from_xy(ring)], label, where) for ring in outline if ring
                )
                continue
            runs = _runs(outline["counts"])
            if tuple(outline["size"]) != stack.grid.shape or sum(runs) != stack.grid.size:
                raise document.refuse(f"{where} has a mask of another size than {stack.name}")
            mask = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(
                outline["size"], order="F"
            )
            yield Shape("pixels", [pixels_of(mask)], label, where)

    return [
        Sheet(
            partial(shapes, str(image["id"])),
            image["file_name"],
            (int(image.get("height") or 0), int(image.get("width") or 0)),
        )
        for image in document.json["images"]
    ]


def _runs(counts: Any) -> list[int]:
    """Run lengths, which as text are signed groups of five bits, each after the third as its
    difference from the last but one."""
    if not isinstance(counts, str):
        return list(counts)
    runs: list[int] = []
    value = shift = 0
    for character in counts:
        bits = ord(character) - 48
        value |= (bits & 31) << shift
        shift += 5
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _recognises(document: Document) -> bool:
    return isinstance(document.json, dict) and {"images", "annotations"} <= {*document.json}


FORMAT = Format("COCO", (".json",), _read, _recognises)
