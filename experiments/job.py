"""What a run trains on, and what it is then shown and scored on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdseg.core.problem import UNLABELLED, Problem, Sample, some
from pdseg.data_scripts.scene import Scene
from pdseg.experiments.config.constraints import build_constraints

FITTED = 16  # how many samples the features take their statistics from


@dataclass(frozen=True)
class Case:
    """A sample to predict. Only scoring and reports look at its scene, which holds the truth."""

    scene: Scene
    sample: Sample
    held_out: Tensor | None = None
    """Labels that training does not see. The validation loss is the cross-entropy on them."""


@dataclass(frozen=True)
class Job:
    problem: Problem
    tests: Sequence[Case]
    """Scores are pooled over them. A sample's id stands for its image: equal ids, equal images."""
    story: str
    """What the map was made from, as a sentence for the report."""
    more_tests: Mapping[str, Sequence[Case]] = field(default_factory=dict)
    """Scored once, at the end, as `iou/NAME` and so on."""
    fitting: Sequence[Sample] = ()
    """What the features take their statistics from, if not from the problem."""

    @property
    def fitted(self) -> Sequence[Sample]:
        return self.fitting or some(self.problem, FITTED)

    @property
    def single(self) -> bool:
        """Whether it trains on the one scene that it maps."""
        return len(self.problem) == len(self.tests) == 1 and (
            self.problem[0].id == self.tests[0].sample.id
        )


def sample_of(
    scene: Scene,
    labels: Tensor | None = None,
    constraints: Mapping[str, Any] | None = None,
    within: Tensor | None = None,
) -> Sample:
    """The scene without its truth. The study area is its valid pixels `within` a mask."""
    dates = [date for date in (scene.before, scene.image) if date is not None]
    image = torch.from_numpy(np.concatenate(dates))
    valid = torch.from_numpy(scene.valid & np.isfinite(image.numpy()).all(0))
    study_area = valid if within is None else valid & within
    if labels is None:
        labels = torch.full(valid.shape, UNLABELLED)
    sets = build_constraints(
        constraints or {},
        labels=labels,
        study_area=study_area,
        classes=len(scene.class_names),
        spacing=scene.spacing,
        image=image,
    )
    return Sample(scene.name, image, valid, study_area, labels, sets, scene.spacing)
