"""A random forest on the config's features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.extras import library
from pdseg.core.model import Model
from pdseg.core.problem import UNLABELLED, Problem, Sample, extent
from pdseg.experiments.baselines import Baseline, Predict


@dataclass(frozen=True)
class Forest(Baseline):
    """It learns from the clicks on one scene.

    Without clicks on class 0, random pixels stand in for them. With bounds on the area of class 1
    of two, the threshold moves as little as it must to meet them.
    """

    trees: int = 200

    STAND_INS = 3  # for each click; of 1, 3 and 10 it scores best

    def __post_init__(self) -> None:
        check_at_least(1, trees=self.trees)

    def check(self, problem: Problem, model: Model) -> None:
        _classifier()
        if len(problem) > 1 or not len(problem[0].clicks[0]):
            raise InputError("the forest takes clicks on one scene")

    def fit(self, problem: Problem, model: Model, seed: int) -> Predict:
        sample, classes = problem[0], len(model.class_names)
        model.features.fit_to([sample])
        x = model.features(sample.image, sample.valid)
        if x.shape[1:] != sample.valid.shape:
            raise InputError("the forest takes features on the image's own grid")
        x = x.flatten(1).T.numpy()
        where, labels = (each.numpy() for each in sample.clicks)
        if not (labels == 0).any():
            others = np.flatnonzero(sample.study_area & (sample.labels == UNLABELLED))
            drawn = np.random.default_rng(seed).permutation(others)[: self.STAND_INS * len(where)]
            where, labels = np.append(where, drawn), np.append(labels, np.zeros_like(drawn))
        forest = _classifier()(self.trees, class_weight="balanced", random_state=seed % 2**32)
        votes = torch.zeros(classes, len(x))
        votes[np.unique(labels)] = torch.from_numpy(
            forest.fit(x[where], labels).predict_proba(x).T
        ).float()
        votes = votes.view(classes, *sample.valid.shape)
        if classes == 2 and 1 in sample.priors:
            votes = _within_bounds(votes[1], sample)
        return lambda _: votes


def _within_bounds(votes: Tensor, sample: Sample) -> Tensor:
    """Both classes' probabilities, with class 1's votes shifted so that its area is in bounds."""
    least, most = (min(end / sample.pixels, 1) for end in extent(sample.priors[1]))
    low, high = np.quantile(votes[sample.study_area].numpy(), [1 - most, 1 - least])
    shifted = (votes + 0.5 - float(np.clip(0.5, low, high))).clamp(0, 1)
    return torch.stack([1 - shifted, shifted])


def _classifier() -> Any:
    return library("sklearn.ensemble", "the forest").RandomForestClassifier


COMPONENT = Forest
