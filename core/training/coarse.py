"""A cheap penalty for total-variation balls on many images."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple, TypeGuard

import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core import sets
from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.problem import Sample
from pdseg.core.training.enforcement import Distance


class _Row(NamedTuple):
    """One class of one sample, on the grid of blocks."""

    place: int
    means: Tensor
    whole: Tensor | None
    ball: sets.TotalVariation
    name: str
    weight: float


class CoarseDistance(Distance):
    """Half the squared distance to a wider ball: the maps whose means over blocks lie in the ball.

    In 2-D, with B the means over whole blocks of side b, it is {x : b·TV(Bx) ≤ radius}. Averaging
    never raises the anisotropic total variation, so it holds the ball. B's rows are orthogonal, so
    the squared distance is b² times that of Bx, on a grid with b² times fewer pixels.

    That is for plain `TotalVariation`. The distance to a class's other sets is added at full size.
    """

    def __init__(self, block: int = 4, tolerance: float = 0.2) -> None:
        super().__init__(tolerance)
        check_at_least(1, block=block)
        self.block, self.loss.reduction = block, "none"
        self._balls: dict[float, sets.TotalVariation] = {}  # each keeps its solver's plan

    def check(self, sample: Sample) -> None:
        if min(sample.valid.shape) < self.block:
            raise InputError(f"enforcement.block is {self.block}, which is more than the image")

    def forward(self, probabilities: Tensor, sample: Sample, progress: float) -> Tensor:
        return self.of_batch([probabilities], [sample], progress)[0]

    def of_batch(
        self, outputs: Sequence[Tensor], samples: Sequence[Sample], progress: float
    ) -> list[Tensor]:
        penalties, rows = [], []
        for place, (output, sample) in enumerate(zip(outputs, samples, strict=True)):
            others = {}
            for index, prior in sample.priors.items():
                if radii := [part.radius for part in prior.parts if _is_plain(part)]:
                    rows.append(self._row(place, output[index], sample, index, min(radii)))
                if rest := [part for part in prior.parts if not _is_plain(part)]:
                    others[index] = sets.Intersection(*rest) if radii else prior
            area = sample.study_area[None]
            penalties.append(
                self.loss(output[None], [others], area, [sample.id])[0]
                if others
                else output.new_zeros(())
            )
        for _, alike in groupby(rows, lambda row: (row.means.shape, row.whole is None)):
            places, means, wholes, balls, names, weights = zip(*alike, strict=True)
            valid = None if wholes[0] is None else torch.cat(wholes)
            losses = self.loss(torch.stack(means), [{0: ball} for ball in balls], valid, names)
            for place, weight, loss in zip(places, weights, losses, strict=True):
                penalties[place] = penalties[place] + weight * loss
        return penalties

    def _row(self, place: int, y: Tensor, sample: Sample, index: int, radius: float) -> _Row:
        """A map and its ball are divided by the radius, so that a batch is solved on one ball."""
        dims, area = sample.valid.ndim, sample.study_area[None]
        radius /= self.block ** (dims - 1)
        scale = radius if 1 < radius < math.inf else 1.0
        ball = self._balls.setdefault(radius / scale, sets.TotalVariation(radius / scale))
        pool = (F.avg_pool1d, F.avg_pool2d, F.avg_pool3d)[dims - 1]
        whole = None if sample.pixels == area.numel() else pool((~area).float(), self.block) == 0
        means, name = pool(y[None], self.block) / scale, f"ball {index}/{sample.id}"
        return _Row(place, means, whole, ball, name, self.block**dims * scale**2)


def _is_plain(prior: sets.ConstraintSet) -> TypeGuard[sets.TotalVariation]:
    return (
        type(prior) is sets.TotalVariation
        and not prior.isotropic
        and prior.weights is None
        and prior.spacing is None
    )
