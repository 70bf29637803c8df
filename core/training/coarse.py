"""A cheap penalty for total-variation balls on many images."""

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
    """

    def __init__(self, block: int = 4, tolerance: float = 0.2) -> None:
        super().__init__(tolerance)
        check_at_least(1, block=block)
        self.block = block
        self._balls: dict[float, sets.TotalVariation] = {}

    def check(self, sample: Sample) -> None:
        if min(sample.valid.shape) < self.block:
            raise InputError(f"enforcement.block is {self.block}, which is more than the image")
        for named in sample.sets.values():
            for name, prior in named.items():
                if not _is_plain(prior):
                    raise InputError(
                        f"enforcement=coarse takes only plain total variation, not "
                        f"constraints.{name}; use enforcement=distance"
                    )

    def forward(self, probabilities: Tensor, sample: Sample, progress: float) -> Tensor:
        dims = sample.valid.ndim
        pool = (F.avg_pool1d, F.avg_pool2d, F.avg_pool3d)[dims - 1]
        whole = pool((~sample.study_area)[None].float(), self.block) == 0
        balls = {}
        for index, prior in sample.priors.items():
            least = min(
                part.radius for part in prior.parts if isinstance(part, sets.TotalVariation)
            )
            radius = least / self.block ** (dims - 1)
            # A set keeps its solver's plan from call to call.
            balls[index] = self._balls.setdefault(radius, sets.TotalVariation(radius))
        means = pool(probabilities[None], self.block)
        penalty: Tensor = self.block**dims * self.loss(means, [balls], whole, [sample.id])
        return penalty


def _is_plain(prior: sets.ConstraintSet) -> bool:
    return (
        type(prior) is sets.TotalVariation
        and not prior.isotropic
        and prior.weights is None
        and prior.spacing is None
    )
