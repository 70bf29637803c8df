"""Masks of class indices as files."""

import colorsys
import os

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from pdseg.core.errors import InputError
from pdseg.data_scripts.atomic import atomic_write
from pdseg.data_scripts.scene import NODATA


def _colour(index: int) -> tuple[int, ...]:
    if index == 0:
        return (0, 0, 0)
    if index == NODATA:
        return (128, 128, 128)
    hue = (0.12 + 0.618034 * (index - 1)) % 1  # golden-ratio steps keep nearby classes apart
    value = (1.0, 0.85, 0.7)[(index - 1) % 3]
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.8, value))


PALETTE = np.array([_colour(index) for index in range(256)], dtype=np.uint8)
"""(256, 3): black for the background, grey for no data and a colour for every other class."""


def write_mask(path: str | os.PathLike[str], mask: ArrayLike) -> None:
    """Write (rows, columns) class indices as a palette PNG: 0 is background and 255 no data."""
    values = np.asarray(mask)
    if values.ndim != 2 or values.size == 0:
        raise InputError(f"cannot write {path}: a mask has rows and columns, not {values.shape}")
    with np.errstate(invalid="ignore"):
        indices = values.astype(np.uint8)
    if not np.array_equal(indices, values):
        raise InputError(
            f"cannot write {path}: a mask holds whole numbers from 0 to {NODATA}, "
            f"not {values[indices != values][0]}"
        )
    image = Image.fromarray(indices)
    image.putpalette(PALETTE.tobytes())
    with atomic_write(path) as temporary:
        image.save(temporary, format="PNG")
