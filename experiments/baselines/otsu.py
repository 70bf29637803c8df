"""Change detection with no labels: differencing and Otsu's threshold."""

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.features import Standardised
from pdseg.core.imaging.smoothing import gaussian
from pdseg.core.model import Model
from pdseg.core.problem import Problem, Sample
from pdseg.experiments.baselines import Baseline, Predict


class Differencing(Baseline):
    """One band is taken for radar and gives the log-ratio; more give a change vector's length."""

    # The deviations of the smoothing, in pixels, that score best on the catalogue's scenes.
    RADAR, OPTICAL = 1.7, 1.0

    def __init__(self) -> None:
        """It has no settings."""

    def check(self, problem: Problem, model: Model) -> None:
        if model.features.dates != 2 or len(model.class_names) != 2:
            raise InputError("differencing takes two dates and two classes")

    def fit(self, problem: Problem, model: Model, seed: int) -> Predict:
        return self._predict

    def _predict(self, sample: Sample) -> Tensor:
        if len(sample.image) == 2:
            log_ratio = sample.image.clamp(min=0).log1p().diff(dim=0)
            length = gaussian(log_ratio, self.RADAR, sample.valid)[0].abs()
        else:
            features = Standardised(len(sample.image) // 2, 2)
            features.fit_to([sample])
            before, after = features(sample.image, sample.valid).chunk(2)
            length = (after - before).square().sum(0, True).sqrt()
            length = gaussian(length, self.OPTICAL, sample.valid)[0]
        changed = length > otsu(length[sample.valid])
        return torch.stack([~changed, changed]).float()


def otsu(values: Tensor) -> Tensor:
    """The threshold that leaves the least variance within the two classes."""
    ordered = values.double().sort().values
    below = torch.arange(1, len(ordered))
    excess = (ordered - ordered.mean()).cumsum(0)[:-1]
    return ordered[(excess.square() / (below * (len(ordered) - below))).argmax()]


COMPONENT = Differencing
