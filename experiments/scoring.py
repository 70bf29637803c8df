"""Turns probabilities into a mask, and measures both. Only here is the truth seen again."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from statistics import fmean

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core import sets
from pdseg.core.metrics import agreement, distances, most_likely
from pdseg.core.problem import UNLABELLED, Sample, extent, some
from pdseg.core.sets.base import TOLERANCE
from pdseg.data_scripts.scene import NODATA
from pdseg.experiments.baselines import Predict
from pdseg.experiments.job import Case, Job

WATCHED = 4  # training samples whose distances are measured
FAR = 0.1  # the root mean square distance of an output that is far from its sets
PRESSED = 0.05  # of the width of the area's interval: nearer than this is against the bound

Seen = Callable[[int, Tensor], None]
"""Told each test's place and probabilities."""


def mask_of(probabilities: Tensor, sample: Sample) -> Tensor:
    """The most likely class of each pixel. No prior is applied, but no class leaves its box."""
    probabilities = probabilities.clone()
    for index, prior in sample.priors.items():
        for part in prior.parts:
            if type(part) is sets.Box:
                probabilities[index] = part.project(probabilities[index], sample.valid)
    return most_likely(probabilities).masked_fill_(~sample.valid, NODATA).to(torch.uint8)


class Tally:
    """Scores of class 1, and the accuracy, pooled over the pixels of the cases that are added."""

    def __init__(self) -> None:
        self._sums: Counter[str] = Counter()
        self._losses: list[float] = []

    def add(self, probabilities: Tensor, case: Case) -> None:
        mask = mask_of(probabilities, case.sample).cpu().numpy()
        truth, sample = case.scene.truth, case.sample
        scored = sample.valid.numpy() & (truth != NODATA)
        predicted, true = (mask == 1) & scored, (truth == 1) & scored
        counted = {
            "both": predicted & true,
            "either": predicted | true,
            "right": (mask == truth) & scored,
            "scored": scored,
            "area": (mask == 1) & sample.study_area.numpy(),
        }
        self._sums.update({key: int(np.count_nonzero(each)) for key, each in counted.items()})
        self._sums["pixels"] += sample.pixels
        if case.held_out is not None and (case.held_out != UNLABELLED).any():
            logarithms = probabilities.cpu().clamp(min=1e-12).log()[None]
            loss = F.nll_loss(logarithms, case.held_out[None], ignore_index=UNLABELLED)
            self._losses.append(float(loss))

    def scores(self) -> dict[str, float]:
        """Without truth, there is only `area`: class 1's share of the study area."""
        sums = self._sums
        scores = {"area": sums["area"] / sums["pixels"]}
        if sums["scored"]:
            scores |= agreement(sums["both"], sums["either"])
            scores["accuracy"] = sums["right"] / sums["scored"]
        return scores | ({"validation_loss": fmean(self._losses)} if self._losses else {})


def measure(
    job: Job, predict: Predict, seen: Seen = lambda *_: None, tolerance: float = TOLERANCE
) -> dict[str, float]:
    """The scores on the tests, and the mean distances of some training samples to their sets."""
    if job.single:  # its one test is its one sample, which need not be predicted twice
        once = predict(job.problem[0])

        def predict(sample: Sample) -> Tensor:
            return once

    measured, each = scores(job.tests, predict, seen), []
    for sample in some(job.problem, WATCHED):
        probabilities = predict(sample)
        each.append(distances(probabilities, sample.to(probabilities.device), tolerance))
    return measured | {key: fmean(row.get(key, 0.0) for row in each) for key in each[0]}


def scores(
    cases: Iterable[Case], predict: Predict, seen: Seen = lambda *_: None
) -> dict[str, float]:
    tally = Tally()
    for place, case in enumerate(cases):
        probabilities = predict(case.sample).cpu()
        tally.add(probabilities, case)
        seen(place, probabilities)
    return tally.scores()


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


def cautions(
    measured: dict[str, float], sample: Sample, unconverged: int, single: bool
) -> list[str]:
    """What the user should know before trusting the map. The truth has no say in it."""
    notes = []
    if (spread := measured["distance"] / math.sqrt(sample.pixels)) > FAR:
        notes.append(
            f"The output is far from its constraint set ({spread:.2f} a pixel, root mean square): "
            "train for more steps, or check that the priors fit the scene."
        )
    lower, upper = area_bounds(sample) if single else (0, 1)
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
