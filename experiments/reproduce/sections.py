"""The experiments of the report. Each is the named sweep `reproduce_NAME`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pdseg.experiments.reproduce import figures
from pdseg.experiments.reproduce.study import Study
from pdseg.experiments.reproduce.tables import WORST


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    columns: Sequence[str]
    figures: Callable[[Study], figures.Figures]


_SCORES = ("iou", WORST, "dice", "seconds")
_UNSCORED = "The paper's photo, from a box and priors. It has no mask, so there is no score."
_NOISE = tuple(f"dice/noise {deviation}" for deviation in (0, 0.3, 0.5, 0.8, 1))

SECTIONS = {
    "hyperspectral": Section(
        "Change maps (Peters, section 8.1.1)",
        "Points of one class and bounds on its area, beside points of both classes and "
        "classical methods. The paper's scene is hermiston.",
        _SCORES,
        figures.change_maps,
    ),
    "aquifer": Section(
        "Aquifers (Peters, section 8.1.2)",
        "Points of one class and bounds on its area. The arizona stack is rebuilt from public "
        "sources; it is not the paper's own.",
        _SCORES,
        figures.aquifer_map,
    ),
    "camvid": Section(
        "Cars in CamVid (Peters, section 8.2)",
        "A few points in each training frame, with and without an inexact bound on its total "
        "variation (TV). Scores are pooled over the validation frames.",
        _SCORES,
        figures.frames,
    ),
    "zebra": Section(
        "The zebra (Peters, section 8.3)", _UNSCORED, ("area", "seconds"), figures.overlays
    ),
    "motorbike": Section(
        "The motorbike (Peters, section 8.3)", _UNSCORED, ("area", "seconds"), figures.overlays
    ),
    "photos": Section(
        "Photos with masks",
        "The same recipe on photos that the paper does not use, to put numbers to section 8.3. "
        "The starting labels are the map that the network's training begins from.",
        _SCORES,
        figures.overlays,
    ),
    "potts1": Section(
        "Potts Model I (Liu, Tai and Chan, section 5.5)",
        "Supervised training on whole masks. The paper's data set is MSRA10K.",
        ("dice", WORST, "accuracy", "parameters", "seconds"),
        figures.salient_objects,
    ),
    "potts2": Section(
        "Potts Model II (Liu, Tai and Chan, section 6.5)",
        "Training on ever noisier images, and then one model scored at each deviation of the "
        "noise. The paper's data set is MSRA10K.",
        (*_NOISE, "parameters", "seconds"),
        figures.salient_objects,
    ),
}
