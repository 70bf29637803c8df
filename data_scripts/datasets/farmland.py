"""The embedded scene's file: two dates at 8 bits a value, each band with its own scale."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.outputs.atomic import atomic_write
from pdseg.data_scripts.scene import CHANGE, Scene


def read(path: Path) -> Scene:
    with np.load(path) as file:
        before, image = file["low"] + file["step"] * file["dates"]
        truth = file["changed"].astype(np.uint8)
    return Scene(image, before, np.ones(truth.shape, dtype=bool), truth, CHANGE, rgb=(4, 2, 1))


def write(path: Path, dates: NDArray[np.float64], changed: NDArray[np.bool_]) -> None:
    """`dates` is (2, bands, rows, columns), the earlier first."""
    low = dates.min(axis=(0, 2, 3))[:, None, None]
    step = np.ptp(dates, axis=(0, 2, 3))[:, None, None] / 255
    with atomic_write(path) as temporary:
        np.savez_compressed(
            temporary,
            dates=np.rint((dates - low) / step).astype(np.uint8),
            low=low.astype(np.float32),
            step=step.astype(np.float32),
            changed=changed,
        )
