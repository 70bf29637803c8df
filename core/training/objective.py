"""What training minimises: a sum of terms whose weights change from stage to stage."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pdseg.core.errors import InputError
from pdseg.core.imaging.smoothing import gaussian
from pdseg.core.metrics import most_likely
from pdseg.core.problem import UNLABELLED, Problem, Sample, some
from pdseg.core.training.enforcement import Enforcement
from pdseg.core.training.inputs import ROOM
from pdseg.core.training.schedules import AlphaSchedule
from pdseg.core.training.stage import Stage
from pdseg.core.training.targets import target

_Renewed = tuple[int, Tensor, Tensor]
"""The step of the next renewal, the pseudo-labels, and the model's error at each point."""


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
        self._last_target: tuple[Stage, Sample, Tensor] | None = None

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
            classes.update(index for index, count in enumerate(sample.counts) if count)
            if len(classes) > 1 or sample.has_prior:
                return
        raise InputError(
            "points of one class and no prior fit a map that is all that class; "
            "add an area, such as constraints.area.lower=0.2 constraints.area.upper=0.4"
        )

    def prepare(self, step: int, sample: Sample, predict: Callable[[Sample], Tensor]) -> None:
        """Renew the sample's pseudo-labels from `predict`, if they are due."""
        self._pseudo_labels = {k: kept for k, kept in self._pseudo_labels.items() if step < kept[0]}
        stage = self.stage(step)
        if (stage.self_training or stage.mistakes) and sample.id not in self._pseudo_labels:
            probabilities, (where, classes) = predict(sample), sample.clicks
            errors = 1 - probabilities.flatten(1)[classes, where]
            sigma = 0.0 if sample.drawn else self.SMOOTHING
            labels = most_likely(gaussian(probabilities, sigma, sample.valid, sample.spacing))
            labels = torch.where(sample.labels == UNLABELLED, labels, sample.labels)
            self._pseudo_labels[sample.id] = step + self.RENEWAL, labels, errors
            self._last_target = None

    def forward(
        self, step: int, logits: Sequence[Tensor], samples: Sequence[Sample], network: nn.Module
    ) -> tuple[Tensor, float]:
        """The samples' losses and their α, each summed. A sample's logits are (class, *spatial)."""
        stage = self.stage(step)
        pointwise = stage.points or stage.mistakes or stage.guess or stage.background
        terms, outputs, held = [], [], []
        for each, sample in zip(logits, samples, strict=True):
            logarithms = each.log_softmax(0)
            if pointwise or stage.self_training:
                terms.append(-(self._target(stage, sample, each) * logarithms).sum())
            if stage.masks and any(sample.counts):
                known = F.nll_loss(logarithms[None], sample.labels[None], ignore_index=UNLABELLED)
                terms.append(stage.masks * known)
            if sample.sets and stage.prior * self.schedule.alpha(step, sample.pixels):
                outputs.append(logarithms.exp())
                held.append(sample)
        if stage.ridge:
            weights = [weight.flatten() for weight in network.parameters() if weight.ndim > 1]
            terms.append(len(samples) * stage.ridge * torch.cat(weights).square().sum())
        alphas = stage.prior * sum(self.schedule.alpha(step, each.pixels) for each in samples)
        penalties = self.enforcement.of_batch(outputs, held, step / self.steps)
        for penalty, sample in zip(penalties, held, strict=True):
            terms.append(stage.prior * self.schedule.alpha(step, sample.pixels) * penalty)
            self.schedule.observe(penalty.detach(), sample.pixels)
        # With no term, it is zero, yet part of the graph.
        return torch.stack(terms).sum() if terms else logits[0][:0].sum(), alphas

    def _target(self, stage: Stage, sample: Sample, logits: Tensor) -> Tensor:
        """The last one is kept: on one scene, it holds until the stage or the labels change."""
        if self._last_target is None or self._last_target[:2] != (stage, sample):
            _, *kept = self._pseudo_labels.get(sample.id, (0, None, None))
            labels, errors = (None if each is None else each.to(logits.device) for each in kept)
            guess = self._guess_of(sample) if stage.guess else None
            self._last_target = stage, sample, target(stage, sample, logits, guess, labels, errors)
        return self._last_target[2]

    def _guess_of(self, sample: Sample) -> Tensor | None:
        if self.guess is None or sample.id in self._guesses:
            return self._guesses.get(sample.id)
        guess = self.guess(sample)
        if guess.nbytes * len(self._guesses) < ROOM:
            self._guesses[sample.id] = guess
        return guess

    def get_extra_state(self) -> dict[str, _Renewed]:
        return dict(self._pseudo_labels)

    def set_extra_state(self, state: dict[str, _Renewed]) -> None:
        self._pseudo_labels, self._last_target = dict(state), None
