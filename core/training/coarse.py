"""A cheap penalty for total-variation balls on many images."""

from typing import TypeGuard

import torch.nn.functional as F
from torch import Tensor

from pdseg.core import sets
from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.problem import Sample
from pdseg.core.training.enforcement import Distance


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
        self.block = block
        self._balls: dict[float, sets.TotalVariation] = {}  # each keeps its solver's plan

    def check(self, sample: Sample) -> None:
        if min(sample.valid.shape) < self.block:
            raise InputError(f"enforcement.block is {self.block}, which is more than the image")

    def forward(self, probabilities: Tensor, sample: Sample, progress: float) -> Tensor:
        dims, balls, others = sample.valid.ndim, {}, {}
        for index, prior in sample.priors.items():
            if radii := [part.radius for part in prior.parts if _is_plain(part)]:
                radius = min(radii) / self.block ** (dims - 1)
                balls[index] = self._balls.setdefault(radius, sets.TotalVariation(radius))
            if rest := [part for part in prior.parts if not _is_plain(part)]:
                others[index] = sets.Intersection(*rest) if radii else prior
        pool = (F.avg_pool1d, F.avg_pool2d, F.avg_pool3d)[dims - 1]
        area, means = sample.study_area[None], pool(probabilities[None], self.block)
        whole = None if sample.pixels == area.numel() else pool((~area).float(), self.block) == 0
        penalty: Tensor = self.block**dims * self.loss(means, [balls], whole, [f"ball/{sample.id}"])
        if others:
            penalty = penalty + self.loss(probabilities[None], [others], area, [sample.id])
        return penalty


def _is_plain(prior: sets.ConstraintSet) -> TypeGuard[sets.TotalVariation]:
    return (
        type(prior) is sets.TotalVariation
        and not prior.isotropic
        and prior.weights is None
        and prior.spacing is None
    )
