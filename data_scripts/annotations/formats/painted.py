"""A painted image or a label volume in any raster format. 0 is unlabelled."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pdseg.data_scripts.annotations.base import (
    MAX_LABELLED,
    Document,
    Format,
    Shape,
    Sheet,
    pixels_of,
)
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.masks import Codes, open_on
from pdseg.data_scripts.rasters import by_suffix
from pdseg.data_scripts.scene import NODATA, distinct


def _source(document: Document) -> str:
    return f"{document.path}:{document.part}" if document.part else str(document.path)


def _read(document: Document) -> list[Sheet]:
    def shapes(stack: Stack) -> Iterator[Shape]:
        codes = Codes(open_on(_source(document), stack.grid), stack.grid, stack.name)
        classes = codes.classes(painted=True)
        strokes = {number: code for code, number in classes.items() if number not in (0, NODATA)}
        found, count = defaultdict(list), 0
        for window, tile in codes.class_tiles(classes):
            for number in {*distinct(tile).tolist()} & {*strokes}:
                found[number].append(pixels_of(tile == number, [part.start for part in window]))
                if (count := count + len(found[number][-1])) > MAX_LABELLED:
                    raise document.refuse(f"labels more than the limit of {MAX_LABELLED:,} pixels")
        for number, parts in sorted(found.items()):
            name = f"#{strokes[number]:06x}" if codes.coloured else strokes[number]
            yield Shape("pixels", [np.concatenate(parts)], str(number), f"value {name}")

    return [Sheet(shapes)]


def _dimensions(document: Document) -> int:
    return open_on(_source(document), None).grid.ndim


FORMAT = Format("painted images", tuple(by_suffix()), _read, dimensions=_dimensions)
