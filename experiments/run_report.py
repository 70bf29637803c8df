"""report.html of one run: input, clicks, prediction, errors and curves."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdseg.core.problem import UNLABELLED
from pdseg.core.sets import Box
from pdseg.data_scripts.geometry.areas import Areas, usual_unit
from pdseg.data_scripts.grid import Grid
from pdseg.data_scripts.masks import PALETTE, coded
from pdseg.data_scripts.scene import NODATA, Scene
from pdseg.experiments import pages
from pdseg.experiments.config.compose import to_yaml
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.job import Case
from pdseg.experiments.sources import Source

MOST_CLICKS = 1000  # more labelled pixels than these are not drawn one by one
LONGEST = 1024  # pixels; a larger picture is thinned

Picture = NDArray[np.uint8]

ERRORS = {
    "right": (235, 235, 235),
    "found": (70, 70, 70),
    "false": (213, 94, 0),
    "missed": (0, 114, 178),
    "no truth": (170, 170, 170),
}

CURVES = {
    "distance": "Distance to the sets",
    "loss": "Loss",
    "validation_loss": "Validation loss",
    "alpha": "α",
    "area": "Area",
    "iou": "IoU",
}


@dataclass(frozen=True)
class Shown:
    case: Case
    probabilities: NDArray[np.float32]
    mask: Picture


def run_report(
    config: RunConfig,
    source: Source,
    story: str,
    shown: list[Shown],
    curves: dict[str, list[float]],
    metrics: dict[str, Any],
) -> str:
    return pages.render(
        "run.html",
        config=config,
        config_text=to_yaml(config),
        dataset=source,
        story=story,
        metrics=metrics,
        views=[_view(each) for each in shown],
        errors=ERRORS,
        panels=_panels(curves, metrics["area_bounds"]) if curves else [],
    )


def _view(shown: Shown) -> dict[str, Any]:
    scene, mask = shown.case.scene, shown.mask
    cuts: dict[str, tuple[int | slice, ...]] = {"": (slice(None),) * 2}
    if mask.ndim == 3:
        cuts = {}
        for axis, letter in enumerate("zyx"):  # the slice that holds the most objects
            others = tuple({0, 1, 2} - {axis})
            at = int(((mask != 0) & (mask != NODATA)).sum(others).argmax())
            cuts[f"{letter} = {at}"] = tuple(
                at if each == axis else slice(None) for each in range(3)
            )
    return {
        "name": scene.name,
        "planes": {title: _plane(shown, cut) for title, cut in cuts.items()},
        "classes": _classes(shown),
    }


def _plane(shown: Shown, cut: tuple[int | slice, ...]) -> dict[str, Any]:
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
    where = np.argwhere(labels != UNLABELLED)
    where = where if len(where) <= MOST_CLICKS else where[:0]
    colours = PALETTE[coded(labels[*where.T].astype(np.uint8), scene.codes)].tolist()
    boxes = [
        np.array([(box.z0 or 0, box.z1 or len(scene.valid)), (box.y0, box.y1), (box.x0, box.x1)])
        for box in sample.parts
        if isinstance(box, Box)
    ]
    rows, columns = (steps * labels.shape).tolist()
    return {
        "pictures": {title: pages.picture_uri(picture) for title, picture in maps.items()},
        "rows": rows,
        "columns": columns,
        "clicks": [
            (*place, tuple(colour))
            for place, colour in zip(((where + 0.5) * steps).tolist(), colours, strict=True)
        ],
        "boxes": [(ends[-len(cut) :][axes] * steps[:, None]).ravel().tolist() for ends in boxes],
    }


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


def pictures(scene: Scene, mask: Picture, probabilities: NDArray[np.float32]) -> dict[str, Picture]:
    """The maps of the report, by title."""
    dates = {"Input": scene.image}
    if scene.before is not None:
        dates = {"Before": scene.before, "After": scene.image}
    chance = probabilities[1] if len(probabilities) == 2 else probabilities.max(0)
    maps = {
        **{title: _colours(date[list(scene.rgb)], scene.valid) for title, date in dates.items()},
        "Probability": (255 * np.nan_to_num(chance)).round().astype(np.uint8),
        "Prediction": PALETTE[coded(mask, scene.codes)],
    }
    unknown = (scene.truth == NODATA) | (mask == NODATA)
    if unknown.all():
        return maps
    right = mask == scene.truth
    kinds = np.select([unknown, right & (mask > 0), right, mask > 0], [4, 1, 0, 2], 3)
    errors = np.array(list(ERRORS.values()), np.uint8)[kinds]
    return maps | {"Truth": PALETTE[scene.truth], "Errors": errors}


def _colours(bands: NDArray[np.float32], valid: NDArray[np.bool_]) -> Picture:
    """Three bands, each stretched between its 2nd and 98th percentiles."""
    values = bands[:, valid] if valid.any() else np.zeros((3, 1))
    low, high = np.nanpercentile(values, [2, 98], axis=1)
    stretched = (np.moveaxis(bands, 0, -1) - low) / np.where(high > low, high - low, 1)
    grey = np.where(valid[..., None], np.nan_to_num(stretched), 0.5)
    return np.asarray(255 * grey.clip(0, 1), np.uint8)


def _panels(curves: dict[str, list[float]], bounds: tuple[float, float]) -> list[dict[str, Any]]:
    """The curves as places in a unit square, for SVG: Matplotlib takes longer than a short run."""
    steps = np.array(curves["step"], float)
    across = _Scale(0, steps[-1], least_step=1)
    panels = []
    for key, title in CURVES.items():
        lines = {
            name.partition("/")[2] or "all": np.nan_to_num(values, posinf=0, neginf=0)
            for name, values in curves.items()
            if name.partition("/")[0] == key
        }
        if not lines:
            continue
        band = bounds if key == "area" and tuple(bounds) != (0, 1) else ()
        values = np.concatenate([*lines.values(), band])
        margin = 0.05 * (np.ptp(values) or abs(values[0]) or 1)
        up = _Scale(values.min() - margin, values.max() + margin)
        panels.append(
            {
                "title": title,
                "lines": {
                    name: list(zip(across(steps), up(line), strict=True))
                    for name, line in lines.items()
                },
                "band": up(band).tolist(),
                "across": across.ticks(),
                "up": up.ticks(),
            }
        )
    return panels


@dataclass(frozen=True)
class _Scale:
    """Maps `low` to 0 and `high` to 1."""

    low: float
    high: float
    least_step: float = 0

    def __call__(self, values: ArrayLike) -> NDArray[np.float64]:
        return np.asarray((np.asarray(values, float) - self.low) / (self.high - self.low))

    def ticks(self) -> dict[str, float]:
        """Up to five round numbers, and their places."""
        least = max((self.high - self.low) / 4.9, self.least_step)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return {f"{n * step:.5g}": float(self(n * step)) for n in multiples}
