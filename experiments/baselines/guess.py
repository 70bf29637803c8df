"""The config's starting labels, with no training."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.model import Model
from pdseg.core.problem import Problem, Sample
from pdseg.experiments.baselines import Baseline, Predict


@dataclass(frozen=True)
class Guess(Baseline):
    guess: Callable[[Sample], Tensor] | None

    def check(self, problem: Problem, model: Model) -> None:
        if self.guess is None or len(problem) > 1:
            raise InputError("it takes one scene and a config with a guess, such as guess=figure")
        if check := getattr(self.guess, "check", None):
            check(problem[0])

    def fit(self, problem: Problem, model: Model, seed: int) -> Predict:
        assert self.guess is not None
        model.features.fit_to([problem[0]])
        weighted = self.guess(problem[0])
        return lambda _: weighted / weighted.sum(0)


COMPONENT = Guess
