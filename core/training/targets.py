"""A stage's cross-entropies as one: the weight of each class's logarithm at each pixel."""

from statistics import fmean

import torch
from torch import Tensor

from pdseg.core.problem import Sample
from pdseg.core.sets.batches import sent
from pdseg.core.training.stage import Stage

ENOUGH = 30  # points: a class with more weighs no more


def target(
    stage: Stage,
    sample: Sample,
    like: Tensor,
    guess: Tensor | None,
    pseudo_labels: Tensor | None,
    errors: Tensor | None,
) -> Tensor:
    """T, shaped `like` the logits, such that the stage's cross-entropies sum to −Σ T log p.

    `errors` are the model's at each point. Whole masks are no part of T.
    """
    weights = torch.zeros_like(like, memory_format=torch.contiguous_format)
    lacking = _lacking(sample) if stage.background else 0.0
    if guess is not None:
        weights.add_(guess, alpha=stage.guess)
    if lacking:
        weights[0] += lacking * stage.background
    if stage.self_training and pseudo_labels is not None:
        shares = like.new_full((), stage.self_training).expand(1, *pseudo_labels.shape)
        weights.scatter_add_(0, pseudo_labels[None], shares)
    if guess is not None or lacking or stage.self_training:
        weights.mul_(sample.study_area).div_(sample.pixels)
    if (stage.points or stage.mistakes) and any(counts := sample.counts):
        votes = [1 - lacking if counts[0] else 0, *(count > 0 for count in counts[1:])]
        each = [
            vote / sum(votes) / max(count, 1) for vote, count in zip(votes, counts, strict=True)
        ]
        where, classes = sample.clicks
        shares = sent(each, like)[classes]
        if counts[0] and errors is not None:
            shares *= stage.points + stage.mistakes * errors
        else:
            shares *= stage.points
        weights.view(-1).index_add_(0, classes * sample.valid.numel() + where, shares)
    return weights


def _lacking(sample: Sample) -> float:
    """The share by which class 0 has fewer points than the other classes have on average.

    With no prior to keep the other classes from vanishing, one point must do.
    """
    own, *others = (min(count, ENOUGH) for count in sample.counts)
    if not own:
        return 1.0
    if not (others and sample.has_prior):
        return 0.0
    return max(0.0, 1 - own / fmean(filter(None, others)))
