"""report.html of one run: input, clicks, prediction, errors and curves."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor

from pdseg.core.problem import Sample
from pdseg.data_scripts.catalogue import entry
from pdseg.data_scripts.masks import PALETTE
from pdseg.data_scripts.scene import NODATA, Scene
from pdseg.experiments import pages
from pdseg.experiments.compose import to_yaml
from pdseg.experiments.schema import RunConfig

Picture = NDArray[np.uint8]

ERRORS = {
    "right": (235, 235, 235),
    "found": (70, 70, 70),
    "false": (213, 94, 0),
    "missed": (0, 114, 178),
    "no truth": (170, 170, 170),
}


def run_report(
    config: RunConfig,
    scene: Scene,
    sample: Sample,
    probabilities: Tensor,
    mask: Tensor,
    curves: dict[str, list[float]],
    metrics: dict[str, Any],
) -> str:
    rows, columns = scene.valid.shape
    shown = pictures(scene, mask.numpy(), probabilities.numpy())
    return pages.render(
        "run.html",
        config=config,
        config_text=to_yaml(config),
        dataset=entry(config.dataset.name),
        class_name=scene.class_names[1],
        metrics=metrics,
        pictures={title: pages.picture_uri(picture) for title, picture in shown.items()},
        rows=rows,
        columns=columns,
        clicks=[divmod(index, columns) for index in sample.clicks[0].tolist()],
        errors=ERRORS,
        curves=pages.png_uri(pages.png(_curves(curves, metrics["area_bounds"]))),
    )


def pictures(scene: Scene, mask: Picture, probabilities: NDArray[np.float32]) -> dict[str, Picture]:
    """The maps of the report, by title."""
    dates = {"Input": scene.image}
    if scene.before is not None:
        dates = {"Before": scene.before, "After": scene.image}
    kinds = np.select(
        [
            (scene.truth == NODATA) | (mask == NODATA),
            (mask == 1) & (scene.truth == 1),
            mask == 1,
            scene.truth == 1,
        ],
        [4, 1, 2, 3],
    )
    return {
        **{title: _colours(date[list(scene.rgb)], scene.valid) for title, date in dates.items()},
        "Probability": (255 * np.nan_to_num(probabilities[1])).round().astype(np.uint8),
        "Prediction": PALETTE[mask],
        "Truth": PALETTE[scene.truth],
        "Errors": np.array(list(ERRORS.values()), np.uint8)[kinds],
    }


def _colours(bands: NDArray[np.float32], valid: NDArray[np.bool_]) -> Picture:
    """Three bands, each stretched between its 2nd and 98th percentiles."""
    low, high = np.nanpercentile(bands[:, valid], [2, 98], axis=1)
    stretched = (np.moveaxis(bands, 0, -1) - low) / np.where(high > low, high - low, 1)
    grey = np.where(valid[..., None], np.nan_to_num(stretched), 0.5)
    return np.asarray(255 * grey.clip(0, 1), np.uint8)


def _curves(curves: dict[str, list[float]], bounds: tuple[float, float]) -> Figure:
    figure = Figure((11, 2.4))
    figure.subplots_adjust(0.045, 0.2, 0.99, 0.88, wspace=0.38)
    titles = {
        "distance": "Distance to the sets",
        "loss": "Loss",
        "alpha": "α",
        "area": "Area, within its bounds",
        "iou": "IoU",
    }
    for axes, (key, title) in zip(figure.subplots(1, 5), titles.items(), strict=True):
        for name in (name for name in curves if name.partition("/")[0] == key):
            label = pages.plain(name.partition("/")[2] or "all")
            axes.plot(curves["step"], curves[name], "-" if name == key else "--", label=label)
        if key == "distance":
            axes.legend(frameon=False, fontsize=8, loc="upper right")
        if key == "area":
            axes.axhspan(*bounds, color="0.9")
        axes.set_title(title, fontsize=10, y=1)
        axes.set_xlabel("step", fontsize=8)
        axes.locator_params(nbins=4)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
