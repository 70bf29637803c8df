"""Change detection with no labels: differencing and Otsu's threshold."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.features import Standardised
from pdseg.core.model import Model
from pdseg.core.problem import Problem, Sample
from pdseg.core.smoothing import gaussian
from pdseg.experiments.baselines import Baseline, Predict


@dataclass(frozen=True)
class Differencing(Baseline):
    """One band is taken for radar, and gives the log-ratio; more give the change vector's length."""

    smoothing: float = 1.0
    """The deviation of a Gaussian, in pixels."""

    def __post_init__(self) -> None:
        check_at_least(0, smoothing=self.smoothing)

    def check(self, problem: Problem, model: Model) -> None:
        if model.features.dates != 2 or len(model.class_names) != 2:
            raise InputError("differencing takes two dates and two classes")

    def fit(self, problem: Problem, model: Model, seed: int) -> Predict:
        return self._predict

    def _predict(self, sample: Sample) -> Tensor:
        image = sample.image.clamp(min=0).log1p()
        if len(image) > 2:
            features = Standardised(len(image) // 2, 2)
            features.fit_to([sample])
            image = features(sample.image, sample.valid)
        before, after = image.chunk(2)
        length = gaussian(after - before, self.smoothing, sample.valid).square().sum(0).sqrt()
        changed = length > otsu(length[sample.study_area])
        return torch.stack([~changed, changed]).float()


def otsu(values: Tensor) -> Tensor:
    """The threshold that leaves the least variance within the two classes."""
    ordered = values.double().sort().values
    below = torch.arange(1, len(ordered))
    excess = (ordered - ordered.mean()).cumsum(0)[:-1]
    return ordered[(excess.square() / (below * (len(ordered) - below))).argmax()]


COMPONENT = Differencing
