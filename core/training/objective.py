"""What training minimises: a sum of terms whose weights change from stage to stage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.imaging.smoothing import gaussian
from pdseg.core.metrics import most_likely
from pdseg.core.problem import UNLABELLED, Problem, Sample, some
from pdseg.core.sets import Points
from pdseg.core.training.enforcement import Enforcement
from pdseg.core.training.schedules import AlphaSchedule

ENOUGH = 30  # points: a class with more weighs no more

_Renewed = tuple[int, Tensor, Tensor]
"""The step of the next renewal, the pseudo-labels, and the model's error at each point."""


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


class Objective(nn.Module):
    """The stages in turn, over `steps` steps. Its state is α, the pseudo-labels and warm starts."""

    RENEWAL = 10  # steps for which pseudo-labels are kept
    SMOOTHING = 0.6  # pixels; more would erase roads and ditches

    def __init__(
        self,
        stages: Sequence[Stage],
        steps: int,
        enforcement: Enforcement,
        schedule: AlphaSchedule,
        guess: Callable[[Sample], Tensor] | None = None,
    ) -> None:
        super().__init__()
        shares = list(accumulate(stage.share for stage in stages))
        if not any(shares):
            raise InputError("the objective needs a stage with a share above 0")
        if guess is None and any(stage.guess for stage in stages):
            raise InputError("the objective weighs a guess, but the config has none")
        self.stages, self.steps, self.guess = stages, steps, guess
        self._guesses: dict[str, Tensor] = {}
        self.ends = [round(steps * share / shares[-1]) for share in shares]
        self.enforcement, self.schedule = enforcement, schedule
        self._pseudo_labels: dict[str, _Renewed] = {}

    def stage(self, step: int) -> Stage:
        return next(stage for stage, end in zip(self.stages, self.ends, strict=True) if step < end)

    def check(self, problem: Problem) -> None:
        """Raise if training could learn nothing, or would ignore one of the sets."""
        for sample in some(problem, 4):
            self.enforcement.check(sample)
            if check := getattr(self.guess, "check", None):
                check(sample)
            for axis in (axis for stage in self.stages for axis in stage.flips):
                if not 0 <= axis < sample.valid.ndim:
                    raise InputError(f"the objective flips axis {axis}, which the data lacks")
        classes: set[int] = set()
        for sample in problem:
            classes.update(sample.clicks[1].bincount().nonzero()[:, 0].tolist())
            if len(classes) > 1 or _has_prior(sample):
                return
        raise InputError(
            "points of one class and no prior fit a map that is all that class; "
            "add an area, such as constraints.area.lower=0.2 constraints.area.upper=0.4"
        )

    def prepare(self, step: int, sample: Sample, predict: Callable[[Sample], Tensor]) -> None:
        """Renew the sample's pseudo-labels from `predict`, if they are due."""
        if self.guess and self.stage(step).guess and sample.id not in self._guesses:
            self._guesses[sample.id] = self.guess(sample)
        due = self._pseudo_labels.get(sample.id, (0,))[0]
        if (self.stage(step).self_training or self.stage(step).mistakes) and step >= due:
            probabilities, (where, classes) = predict(sample), sample.clicks
            errors = 1 - probabilities.flatten(1)[classes, where]
            sigma = 0.0 if sample.drawn else self.SMOOTHING
            labels = most_likely(gaussian(probabilities, sigma, sample.valid, sample.spacing))
            labels = torch.where(sample.labels == UNLABELLED, labels, sample.labels)
            self._pseudo_labels[sample.id] = step + self.RENEWAL, labels, errors

    def forward(
        self, step: int, logits: Tensor, sample: Sample, network: nn.Module
    ) -> tuple[Tensor, float]:
        """The loss of one sample's logits (class, *spatial), and the α that it used."""
        stage = self.stage(step)
        logarithms = logits.log_softmax(0)
        loss = logits[:0].sum()  # zero, yet part of the graph
        where, classes = sample.clicks
        lacking = _lacking(sample) if stage.background else 0.0
        if (stage.points or stage.mistakes) and len(where):
            counts = classes.bincount()
            terms = logarithms.flatten(1)[classes, where] / counts[classes]
            present = float(counts.count_nonzero())
            if counts[0]:
                terms = torch.where(classes == 0, (1 - lacking) * terms, terms)
                present -= lacking
                if stage.mistakes:
                    errors = self._pseudo_labels[sample.id][2].to(logits.device)
                    loss = loss - stage.mistakes * (errors * terms).sum() / present
            loss = loss - stage.points * terms.sum() / present
        if stage.masks and len(where):
            known = F.nll_loss(logarithms[None], sample.labels[None], ignore_index=UNLABELLED)
            loss = loss + stage.masks * known
        if stage.guess:
            loss = loss - stage.guess * _mean(
                (self._guesses[sample.id] * logarithms).sum(0), sample
            )
        if lacking:
            loss = loss - lacking * stage.background * _mean(logarithms[0], sample)
        if stage.self_training:
            labels = self._pseudo_labels[sample.id][1].to(logits.device)
            loss = loss - stage.self_training * _mean(logarithms.gather(0, labels[None])[0], sample)
        if stage.ridge:
            weights = (weight for weight in network.parameters() if weight.ndim > 1)
            loss = loss + stage.ridge * sum(weight.square().sum() for weight in weights)
        alpha = stage.prior * self.schedule.alpha(step, sample.pixels)
        if alpha and sample.sets:
            penalty = self.enforcement(logarithms.exp(), sample, step / self.steps)
            self.schedule.observe(penalty.item(), sample.pixels)
            loss = loss + alpha * penalty
        return loss, alpha

    def get_extra_state(self) -> dict[str, _Renewed]:
        return dict(self._pseudo_labels)

    def set_extra_state(self, state: dict[str, _Renewed]) -> None:
        self._pseudo_labels = dict(state)


def _has_prior(sample: Sample) -> bool:
    return not all(isinstance(part, Points) for part in sample.parts)


def _lacking(sample: Sample) -> float:
    """The share by which class 0 has fewer points than the other classes have on average.

    With no prior to keep the other classes from vanishing, one point must do.
    """
    own, *others = sample.clicks[1].bincount(minlength=1).clamp(max=ENOUGH).tolist()
    if not own:
        return 1.0
    if not (others and _has_prior(sample)):
        return 0.0
    return max(0.0, 1 - int(own) / fmean(filter(None, others)))


def _mean(values: Tensor, sample: Sample) -> Tensor:
    return (values * sample.study_area).sum() / sample.pixels
