"""`pdseg.segment`: the command of that name, for arrays."""

import csv
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from pdseg.core.errors import InputError
from pdseg.data_scripts.grid import Window
from pdseg.experiments.segment import training
from pdseg.experiments.segment.display import Display
from pdseg.experiments.segment.outputs import Outputs
from pdseg.experiments.segment.request import Request

Bounds = tuple[float, float] | str


@dataclass(frozen=True)
class Segmentation:
    mask: NDArray[np.uint8]
    """([z,] y, x): class numbers, with 0 for the background and 255 for no data."""
    probabilities: NDArray[np.float32]
    """(class, [z,] y, x), in the order of `classes`."""
    classes: dict[int, str]
    areas: dict[int, float]
    """Each class's share of the study area."""
    cautions: list[str]


def segment(
    image: ArrayLike,
    *,
    before: ArrayLike | None = None,
    points: ArrayLike | None = None,
    labels: Sequence[int | str] | None = None,
    scribbles: ArrayLike | None = None,
    box: Sequence[float] | None = None,
    area: Bounds | Mapping[int | str, Bounds] | None = None,
    within: ArrayLike | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    features: str = "auto",
    seed: int = 0,
    overrides: Sequence[str] = (),
    run_dir: str | os.PathLike[str] | None = None,
) -> Segmentation:
    """Map `image` from a few marks and what is known about the answer. NaN is no data.

    `points` are rows of x, y and, in a volume, z; without `labels` they are class 1. `scribbles`
    is an image of class numbers, with 0 for unlabelled. `box` is x0, y0, [z0,] x1, y1 [, z1], and
    `spacing` is along x, y and z. `area` is (lower, upper) as fractions, or that for each class.
    `axes`, such as "cyx", names the array's axes where its shape leaves them open. With `run_dir`,
    the model, the report and the arrays are kept there.
    """
    with TemporaryDirectory(prefix="pdseg-") as temporary:
        folder = Path(temporary, "run") if run_dir is None else Path(run_dir)
        folder.mkdir(parents=True, exist_ok=True)
        store = Path(mkdtemp(prefix=".inputs-", dir=folder))
        marks = [] if points is None else [_saved_points(store, points, labels)]
        marks += [] if scribbles is None else [_saved(store / "scribbles", scribbles)]
        if not marks and box is None:
            raise InputError("nothing says what to map; give points, scribbles or a box")
        areas = area if isinstance(area, Mapping) else {} if area is None else {"": area}
        request = Request(
            [_saved(store / "image", image, axes in (None, "yxc"))],
            [] if before is None else [_saved(store / "before", before, axes in (None, "yxc"))],
            marks,
            boxes=[] if box is None else [",".join(map(str, box))],
            within=None if within is None else _saved(store / "within", within),
            axes=axes,
            spacing=None if spacing is None else ",".join(map(str, spacing)),
            areas=[f"{name}={_bounds(bounds)}" for name, bounds in areas.items()],
            features=features,
            seed=seed,
            overrides=overrides,
        )
        tiles: list[tuple[Window, NDArray[np.uint8], NDArray[np.float32]]] = []
        outputs = Outputs(sink=lambda *tile: tiles.append(tile))
        done = training.segment(request, outputs, folder, Display())
    codes, shape = done.areas.codes, [side.stop for side in tiles[-1][0]]
    mask, probabilities = np.empty(shape, np.uint8), np.empty((len(codes), *shape), np.float32)
    while tiles:
        window, mask[window], probabilities[:, *window] = tiles.pop()
    return Segmentation(
        mask,
        probabilities,
        dict(zip(codes, done.areas.names, strict=True)),
        dict(zip(codes, done.areas.shares.tolist(), strict=True)),
        done.cautions,
    )


def _saved(path: Path, values: Any, may_be_photo: bool = False) -> str:
    array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    if array.dtype.kind not in "buif":
        raise InputError(f"{path.name} must be an array of numbers, not {type(values).__name__}")
    if np.ma.is_masked(values):
        array = np.where(np.ma.getmask(values), np.nan, array)
    if may_be_photo and array.dtype == np.uint8 and array.shape[2:] == (3,) and array.size:
        Image.fromarray(array).save(path := path.with_suffix(".bmp"))
    else:
        np.save(path := path.with_suffix(".npy"), array)
    return str(path)


def _saved_points(store: Path, points: ArrayLike, labels: Sequence[int | str] | None) -> str:
    rows = np.atleast_2d(np.asarray(points, float))
    if rows.ndim != 2 or rows.shape[1] not in (2, 3):
        raise InputError(f"points must be rows of x, y or of x, y, z, not of shape {rows.shape}")
    if labels is not None and len(labels) != len(rows):
        raise InputError(f"there are {len(rows)} points, but {len(labels)} labels")
    names = [1] * len(rows) if labels is None else np.asarray(labels).tolist()
    with (path := store / "points.csv").open("w", encoding="utf-8", newline="") as file:
        table = [[*row, name] for row, name in zip(rows.tolist(), names, strict=True)]
        csv.writer(file).writerows([[*"xyz"[: rows.shape[1]], "label"], *table])
    return str(path)


def _bounds(bounds: Bounds) -> str:
    return bounds if isinstance(bounds, str) else ":".join(map(str, np.atleast_1d(bounds)))
