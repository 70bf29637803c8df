"""report.html of one run: input, clicks, prediction, errors and curves."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdseg.core.sets import Box
from pdseg.data_scripts.masks import PALETTE
from pdseg.data_scripts.scene import NODATA, Scene
from pdseg.experiments import pages
from pdseg.experiments.compose import to_yaml
from pdseg.experiments.job import Case
from pdseg.experiments.schema import RunConfig
from pdseg.experiments.sources import Source

MOST_CLICKS = 1000  # more labelled pixels than these are not drawn one by one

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
    scene, sample = shown.case.scene, shown.case.sample
    rows, columns = scene.valid.shape
    where, classes = (each.tolist() for each in sample.clicks)
    clicks = zip(where, classes, strict=True) if len(where) <= MOST_CLICKS else ()
    maps = pictures(scene, shown.mask, shown.probabilities)
    parts = (part for prior in sample.priors.values() for part in prior.parts)
    return {
        "name": scene.name,
        "pictures": {title: pages.picture_uri(picture) for title, picture in maps.items()},
        "rows": rows,
        "columns": columns,
        "clicks": [(*divmod(at, columns), tuple(PALETTE[k].tolist())) for at, k in clicks],
        "boxes": [part for part in parts if isinstance(part, Box)],
    }


def pictures(scene: Scene, mask: Picture, probabilities: NDArray[np.float32]) -> dict[str, Picture]:
    """The maps of the report, by title."""
    dates = {"Input": scene.image}
    if scene.before is not None:
        dates = {"Before": scene.before, "After": scene.image}
    chance = probabilities[1] if len(probabilities) == 2 else probabilities.max(0)
    maps = {
        **{title: _colours(date[list(scene.rgb)], scene.valid) for title, date in dates.items()},
        "Probability": (255 * np.nan_to_num(chance)).round().astype(np.uint8),
        "Prediction": PALETTE[mask],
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
    low, high = np.nanpercentile(bands[:, valid], [2, 98], axis=1)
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
        return (np.asarray(values, float) - self.low) / (self.high - self.low)

    def ticks(self) -> dict[str, float]:
        """Up to five round numbers, and their places."""
        least = max((self.high - self.low) / 4.9, self.least_step)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return {f"{n * step:.5g}": float(self(n * step)) for n in multiples}
