"""Classical methods that a run uses in place of a network, when its config names a `baseline`."""

from collections.abc import Callable

from torch import Tensor

from pdseg.core.model import Model
from pdseg.core.problem import Problem, Sample

Predict = Callable[[Sample], Tensor]
"""Gives probabilities of shape (class, *spatial)."""


class Baseline:
    def check(self, problem: Problem, model: Model) -> None:
        """Raise if this cannot work on the problem, or its library is missing."""

    def fit(self, problem: Problem, model: Model, seed: int) -> Predict:
        """`model` is the config's, untrained. It lends its class names and unfitted features."""
        raise NotImplementedError
