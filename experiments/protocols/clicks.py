"""Clicks on one scene, and bounds on the area of class 1."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from pdseg.core.checks import check_at_least, check_order
from pdseg.core.problem import UNLABELLED
from pdseg.data_scripts.scene import NODATA
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.job import Case, Job, sample_of
from pdseg.experiments.protocols import draw_pixels, filled
from pdseg.experiments.sources import Source


@dataclass(frozen=True)
class Clicks:
    """Where truth is partial, its pixels are the study area."""

    clicks: int = 20
    lower: float = 0.735
    """The lower bound on class 1's area, as a multiple of the true area."""
    upper: float = 1.324
    every_class: bool = False
    """Whether each class gets so many clicks, and not class 1 alone."""
    held_out: int = 0
    """How many of each class's clicks validate, and do not train."""

    def __post_init__(self) -> None:
        check_at_least(0, lower=self.lower, upper=self.upper, held_out=self.held_out)
        check_at_least(self.held_out + 1, clicks=self.clicks)
        check_order(self.lower, self.upper)

    def __call__(self, source: Source, config: RunConfig) -> Job:
        scene = source.scene()
        truth = torch.from_numpy(scene.truth)
        known = sample_of(scene).valid & (truth != NODATA)
        labels, held_out = torch.full((2, *truth.shape), UNLABELLED)
        kept = self.clicks - self.held_out
        for index in range(len(scene.class_names)) if self.every_class else [1]:
            seed = config.seed if index == 1 else [config.seed, index + 1]
            drawn = draw_pixels(known & (truth == index), self.clicks, seed, f"class {index}")
            labels.view(-1)[drawn[:kept]] = held_out.view(-1)[drawn[kept:]] = index
        share = int((known & (truth == 1)).sum()) / int(known.sum())
        tree = {
            name: filled(entry, self._bounds(entry, share), f"constraints.{name}")
            for name, entry in config.constraints.items()
        }
        sample = sample_of(scene, labels, tree, known)
        story = (
            f"A map of “{scene.class_names[1]}” from {kept} clicks on "
            f"{'each class' if self.every_class else 'it'}. "
            "The user is simulated: clicks were drawn from the truth before training."
        )
        return Job([sample], [Case(scene, sample, held_out if self.held_out else None)], story)

    def _bounds(self, entry: Any, share: float) -> dict[str, float]:
        """The bounds on the area of an entry's class. Class 0 gets what class 1 leaves."""
        low, high = (min(factor * share, 1.0) for factor in (self.lower, self.upper))
        if isinstance(entry, Mapping) and entry.get("class") == 0:
            low, high = 1 - high, 1 - low
        return {"lower": low, "upper": high}


COMPONENT = Clicks
