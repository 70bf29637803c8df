"""The pictures of a run: input, probability, prediction, truth and errors."""

import io
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pdseg.core.problem import UNLABELLED
from pdseg.core.sets import Box
from pdseg.data_scripts.geometry.areas import Areas, usual_unit
from pdseg.data_scripts.grid import Grid
from pdseg.data_scripts.masks import PALETTE
from pdseg.data_scripts.scene import NODATA, Scene
from pdseg.experiments.job import Case
from pdseg.experiments.reporting.pages import image_uri

MOST_CLICKS = 1000  # more labelled pixels than these are not drawn one by one
LONGEST = 1024  # pixels; a larger picture is thinned
ENLARGED = 400  # pixels; a smaller picture shows each one as a square, so it must be lossless
STRETCHED_BY = 1 << 16  # about how many pixels the percentiles of a band are taken from

Picture = NDArray[np.uint8]
Cut = tuple[int | slice, ...]

ERRORS = {
    "right": (235, 235, 235),
    "found": (70, 70, 70),
    "false": (213, 94, 0),
    "missed": (0, 114, 178),
    "no truth": (170, 170, 170),
}


@dataclass(frozen=True)
class Shown:
    case: Case
    probabilities: NDArray[np.float32]
    mask: Picture


def view(shown: Shown) -> dict[str, Any]:
    """What the page shows of one test."""
    scene = shown.case.scene
    cuts = _slices(shown) if shown.mask.ndim == 3 else {"": (slice(None),) * 2}
    return {
        "name": scene.name,
        "planes": {title: _plane(shown, cut) for title, cut in cuts.items()},
        "classes": _classes(shown),
        "sampled": scene.places is not None,
    }


def _slices(shown: Shown) -> dict[str, Cut]:
    """Along each axis of a volume, the slice that holds the most objects, by its title."""
    mask, places = shown.mask, shown.case.scene.places
    objects = (mask != 0) & (mask != NODATA) & shown.case.sample.study_area.numpy()
    cuts = {}
    for axis, letter in enumerate("zyx"):
        at = int(objects.sum(tuple({0, 1, 2} - {axis})).argmax())
        cut: Cut = tuple(at if each == axis else slice(None) for each in range(3))
        place = f"= {at}" if places is None else f"≈ {np.median(places[cut][..., axis]):.0f}"
        cuts[f"{letter} {place}"] = cut
    return cuts


def _plane(shown: Shown, cut: Cut) -> dict[str, Any]:
    """An image, or a slice of a volume. Its lengths are in pixels of the finer axis."""
    scene, sample = shown.case.scene, shown.case.sample
    axes = [axis for axis, part in enumerate(cut) if isinstance(part, slice)]
    steps = np.array(scene.spacing or [1.0] * len(cut))[axes]
    steps /= steps.min()
    labels = _labels(shown.case)[cut]
    thin = slice(None, None, math.ceil(max(labels.shape) / LONGEST))
    seen = tuple(thin if axis in axes else part for axis, part in enumerate(cut))
    flat = replace(
        scene,
        image=scene.image[:, *seen],
        before=None if scene.before is None else scene.before[:, *seen],
        valid=scene.valid[seen],
        truth=scene.truth[seen],
    )
    maps = pictures(flat, shown.mask[seen], shown.probabilities[:, *seen])
    enlarged = max(labels.shape) <= ENLARGED
    boxes = [
        np.array([(box.z0 or 0, box.z1 or len(scene.valid)), (box.y0, box.y1), (box.x0, box.x1)])
        for box in sample.parts
        if isinstance(box, Box)
    ]
    rows, columns = (steps * labels.shape).tolist()
    return {
        "pictures": {title: _uri(picture, enlarged) for title, picture in maps.items()},
        "enlarged": enlarged,
        "rows": rows,
        "columns": columns,
        "clicks": _clicks(labels, steps, scene),
        "boxes": [(ends[-len(cut) :][axes] * steps[:, None]).ravel().tolist() for ends in boxes],
    }


def _uri(picture: Image.Image, enlarged: bool) -> str:
    """As PNG, a large input would take ten times the time and the space."""
    content, form = io.BytesIO(), "jpeg" if picture.mode == "RGB" and not enlarged else "png"
    picture.save(content, form, quality=90, compress_level=1)
    return image_uri(content.getvalue(), form)


def _clicks(
    labels: NDArray[np.int64], steps: NDArray[np.float64], scene: Scene
) -> dict[tuple[int, ...], str]:
    """By colour, an SVG path with a dot for each click."""
    marked, paths = labels != UNLABELLED, dict[tuple[int, ...], str]()
    if np.count_nonzero(marked) <= MOST_CLICKS:
        where = np.stack(np.divmod(np.flatnonzero(marked), labels.shape[1]), 1)
        colours = _palette(scene)[labels[marked]].tolist()
        for (y, x), colour in zip((where + 0.5) * steps, map(tuple, colours), strict=True):
            paths[colour] = f"{paths.get(colour, '')}M{x:g} {y:g}h0"
    return paths


def _labels(case: Case) -> NDArray[np.int64]:
    """The labels where they belong: a sample of a large scene keeps them in its last rows."""
    labels, places = case.sample.labels.numpy(), case.scene.places
    if case.sample.drawn is None or places is None:
        return labels
    marked = labels != UNLABELLED
    cells = []
    for axis, length in enumerate(labels.shape):
        line = places[*(slice(None) if each == axis else 0 for each in range(labels.ndim)), axis]
        at = np.searchsorted(np.maximum.accumulate(line), places[marked][:, axis])
        cells.append(at.clip(max=length - 1))
    moved = np.full_like(labels, UNLABELLED)
    moved[*cells] = labels[marked]
    return moved


def _classes(shown: Shown) -> list[dict[str, Any]]:
    """The legend, with what each class takes of the study area."""
    scene = shown.case.scene
    grid, count = scene.grid, len(scene.class_names)
    mask = np.where(shown.case.sample.study_area.numpy(), shown.mask, np.uint8(NODATA))
    areas = Areas(scene.class_names, scene.codes or range(count), None)
    if grid is not None and scene.places is None:
        areas.unit = usual_unit(grid)
    grid = grid or Grid(mask.shape)
    areas.add(mask, grid, grid.window())
    return [
        {"code": code, "name": name, "colour": tuple(PALETTE[code].tolist()), "share": share}
        | {"size": areas.size_text(index)}
        for index, (code, name, share) in enumerate(
            zip(areas.codes, areas.names, areas.shares.tolist(), strict=True)
        )
    ]


def pictures(
    scene: Scene, mask: Picture, probabilities: NDArray[np.float32]
) -> dict[str, Image.Image]:
    """The maps of the report, by title."""
    dates = {"Input": scene.image}
    if scene.before is not None:
        dates = {"Before": scene.before, "After": scene.image}
    chance = probabilities[1] if len(probabilities) == 2 else probabilities.max(0)
    maps = {
        **{title: _stretched(date, scene) for title, date in dates.items()},
        "Probability": Image.fromarray(np.fmax(255 * chance, 0).round().astype(np.uint8)),
        "Prediction": _painted(mask, _palette(scene)),
    }
    unknown = (scene.truth == NODATA) | (mask == NODATA)
    if unknown.all():
        return maps
    right = mask == scene.truth
    kinds = np.where(unknown, np.uint8(4), right * np.uint8(2) + (mask > 0))
    order = ("missed", "false", "right", "found", "no truth")
    return maps | {
        "Truth": _painted(scene.truth, _palette(scene)),
        "Errors": _painted(kinds, np.array([ERRORS[name] for name in order], np.uint8)),
    }


def _palette(scene: Scene) -> Picture:
    """The colour of each class index: that of its code in a mask file."""
    palette = PALETTE.copy()
    palette[: len(scene.codes)] = PALETTE[list(scene.codes)]
    return palette


def _painted(indices: Picture, palette: Picture) -> Image.Image:
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    return picture


def _stretched(date: NDArray[np.float32], scene: Scene) -> Image.Image:
    """Three bands, each stretched between its 2nd and 98th percentiles. No data is grey."""
    channels = {}
    for index in set(scene.rgb):
        band = date[index]
        known = scene.valid & np.isfinite(band)
        values = band[known] if known.any() else np.zeros(1)
        low, high = np.percentile(values[:: len(values) // STRETCHED_BY | 1], [2, 98]).tolist()
        levels = ((band - low) * (255 / (high - low or 1))).clip(0, 255)
        channels[index] = Image.fromarray(np.where(known, levels, 127).astype(np.uint8))
    return Image.merge("RGB", [channels[index] for index in scene.rgb])
