"""The terms that an objective can have, and their weights."""

from collections.abc import Sequence
from dataclasses import dataclass

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError


@dataclass(frozen=True)
class Stage:
    """The weights of the terms, for a share of the steps. A term that is left out is off.

    `prior` alone is the feasibility problem (5.6); with `points` it is the penalty problem (5.7).
    """

    share: float = 1.0
    """The stage's length, relative to the other stages'."""
    prior: float = 0.0
    """α times the penalty for being outside the sets."""
    points: float = 0.0
    """Cross-entropy on the annotated pixels: the mean over classes of each class's mean."""
    masks: float = 0.0
    """Cross-entropy on the annotated pixels, each with the same weight: for whole masks."""
    guess: float = 0.0
    """Cross-entropy against the starting map that the objective's `guess` makes."""
    background: float = 0.0
    """Cross-entropy of the whole study area, taken for class 0.

    Against `points`, it teaches what sets the clicked pixels apart from pixels at large. It stands
    in for the points that class 0 lacks, and gives way to them as they are added.
    """
    mistakes: float = 0.0
    """As `points`, with each point weighted by how wrong the model lately was there.

    It lets one click overrule a patch of pseudo-labels. It is off until class 0 has a point, since
    it could only make the other classes grow.
    """
    self_training: float = 0.0
    """Cross-entropy against the model's own map, smoothed and renewed at intervals."""
    ridge: float = 0.0
    """The sum of the squares of the network's weights, without its biases."""
    noise: float = 0.0
    """The deviation of Gaussian noise that is added to the network's input."""
    noise_up_to: float = 0.0
    """Noise that is part of the task, in the image's pixels. Each draws a variance up to this²."""
    flips: Sequence[int] = ()
    """The axes along which the network's input is mirrored, each time with chance ½."""

    def __post_init__(self) -> None:
        check_at_least(0, **{key: value for key, value in vars(self).items() if key != "flips"})
        if not (self.prior or self.points or self.masks or self.guess or self.self_training):
            raise InputError("it has nothing to learn from; give prior or points a weight")
