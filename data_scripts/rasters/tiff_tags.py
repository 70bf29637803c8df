"""A TIFF file's tags, which say which library is to read it, and whether it is all there.

The libraries themselves read a cut file in part, or fail only at the missing tile.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.rasters.base import check_length
from pdseg.data_scripts.reading import UnreadableError

Tags = dict[int, NDArray[Any]]

_WIDTHS = {3: 2, 8: 2, 4: 4, 9: 4, 11: 4, 13: 4, 5: 8, 10: 8, 12: 8, 16: 8, 17: 8, 18: 8}
_BLOCKS = ((273, 279), (324, 325))  # the offsets and the lengths of strips, and of tiles
_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_pages(path: Path) -> list[Tags]:
    """Each page's tags, with their values as unsigned integers of the stored width."""
    size = path.stat().st_size
    with path.open("rb") as file:

        def read(offset: int, dtype: Any, count: int = 1) -> NDArray[Any]:
            length = count * np.dtype(dtype).itemsize
            if offset + length > size:
                check_length(path, offset + length)
            file.seek(offset)
            return np.frombuffer(file.read(length), dtype)

        if (start := file.read(4)) not in _STARTS:
            raise UnreadableError(path, "not a whole TIFF file (bad header)")
        order, word = "<" if start[:2] == b"II" else ">", 8 if b"+" in start else 4
        pointer, counter = f"{order}u{word}", np.dtype(f"{order}u{8 if word == 8 else 2}")
        entry = np.dtype(f"{order}u2,{order}u2,{pointer},{pointer}")

        pages: dict[int, Tags] = {}
        offset = int(read(word, pointer)[0])
        while offset and offset not in pages:
            tags = pages[offset] = {}
            at = offset + counter.itemsize
            for tag, kind, count, target in read(at, entry, int(read(offset, counter)[0])).tolist():
                at += entry.itemsize
                width = _WIDTHS.get(kind, 1)
                tags[tag] = read(
                    target if count * width > word else at - word, f"{order}u{width}", count
                )
            for starts, lengths in _BLOCKS:
                if starts in tags and lengths in tags:
                    check_length(path, int((tags[starts].astype(np.uint64) + tags[lengths]).max()))
            offset = int(read(at, pointer)[0])
    if not pages:
        raise UnreadableError(path, "holds no image")
    return list(pages.values())
