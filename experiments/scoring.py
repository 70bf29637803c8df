"""Turns probabilities into a mask, and measures both. Only here is the truth seen again."""

import math

import torch
from torch import Tensor

from pdseg.core import sets
from pdseg.core.metrics import distances, most_likely, overlap
from pdseg.core.problem import Sample
from pdseg.data_scripts.scene import NODATA
from pdseg.experiments.constraints import extent

FAR = 0.1  # the root mean square distance of an output that is far from its sets
PRESSED = 0.05  # of the width of the area's interval: nearer than this is against the bound


def mask_of(probabilities: Tensor, sample: Sample) -> Tensor:
    """The most likely class of each pixel. No prior is applied, but no class leaves its box."""
    probabilities = probabilities.clone()
    for index, prior in sample.priors.items():
        for part in prior.parts:
            if type(part) is sets.Box:
                probabilities[index] = part.project(probabilities[index], sample.valid)
    return most_likely(probabilities).masked_fill_(~sample.valid, NODATA).to(torch.uint8)


def scores(probabilities: Tensor, sample: Sample, truth: Tensor) -> dict[str, float]:
    """Class 1's IoU, Dice and share of the study area, and the distances to the sets."""
    predicted = mask_of(probabilities, sample) == 1
    scored = sample.valid & (truth != NODATA)
    return {
        **overlap(predicted & scored, (truth == 1) & scored),
        "area": int((predicted & sample.study_area).sum()) / sample.pixels,
        **distances(probabilities, sample),
    }


def area_bounds(sample: Sample) -> tuple[float, float]:
    """The shares of the study area between which the sets hold class 1."""
    lower, upper = 0.0, float(sample.pixels)
    for index, prior in sample.priors.items():
        least, most = extent(prior)
        if index == 1:
            lower, upper = max(lower, least), min(upper, most)
        else:
            upper = min(upper, sample.pixels - least)
            if index == 0 and max(sample.priors) <= 1:
                lower = max(lower, sample.pixels - most)
    return lower / sample.pixels, upper / sample.pixels


def cautions(measured: dict[str, float], sample: Sample, unconverged: int) -> list[str]:
    """What the user should know before trusting the map. The truth has no say in it."""
    notes = []
    if (spread := measured["distance"] / math.sqrt(sample.pixels)) > FAR:
        notes.append(
            f"The output is far from its constraint set ({spread:.2f} a pixel, root mean square): "
            "train for more steps, or check that the priors fit the scene."
        )
    lower, upper = area_bounds(sample)
    area, margin = measured["area"], PRESSED * (upper - lower)
    for name, bound, pressed in (
        ("lower", lower, lower > 0 and area <= lower + margin),
        ("upper", upper, upper < 1 and area >= upper - margin),
    ):
        if pressed:
            notes.append(
                f"The area ({area:.1%}) is pressed against its {name} bound ({bound:.1%}), or past "
                "it: the bound may be wrong, or the clicks too few."
            )
    if unconverged:
        notes.append(f"{unconverged} projections stopped short of their tolerance.")
    return notes
