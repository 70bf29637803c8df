"""Ways to turn a sample's sets into a penalty. Each is in units of squared pixels' error.

`Distance` is the method. The other three are what it is compared with.
"""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from pdseg.core import sets
from pdseg.core.errors import InputError
from pdseg.core.problem import Sample
from pdseg.core.training.distance import DistanceLoss


class Enforcement(nn.Module):
    def __init__(self) -> None:  # a signature of its own, for configs to be checked against
        super().__init__()

    def forward(self, probabilities: Tensor, sample: Sample, progress: float) -> Tensor:
        """The penalty of (class, *spatial), when a share `progress` of training is done."""
        raise NotImplementedError

    def of_batch(
        self, outputs: Sequence[Tensor], samples: Sequence[Sample], progress: float
    ) -> list[Tensor]:
        """The penalty of each sample. A subclass may share work between them."""
        return [self(*pair, progress) for pair in zip(outputs, samples, strict=True)]

    def check(self, sample: Sample) -> None:
        """Raise if the sample has a set that this cannot enforce."""


class Distance(Enforcement):
    """Half the squared distance to the intersection of each class's sets: (5.6) and (5.7).

    A gradient needs no close projection: at the default `tolerance` it is off by about 5%. With
    `warm_iterations`, only a sample's first projection runs in full.
    """

    def __init__(self, tolerance: float = 0.2, warm_iterations: int | None = None) -> None:
        super().__init__()
        self.loss = DistanceLoss(tolerance=tolerance, warm_iterations=warm_iterations)

    def forward(self, probabilities: Tensor, sample: Sample, progress: float) -> Tensor:
        area = sample.study_area[None]
        penalty: Tensor = self.loss(probabilities[None], [sample.priors], area, [sample.id])
        return penalty


class SumOfDistances(Distance):
    """Half the squared distance to each named set on its own, added up: the end of section 6.4."""

    def forward(self, probabilities: Tensor, sample: Sample, progress: float) -> Tensor:
        area = sample.study_area[None]
        penalties = (
            self.loss(probabilities[None], [{index: prior}], area, [f"{name}/{sample.id}"])
            for index, named in sample.sets.items()
            for name, prior in named.items()
        )
        return sum(penalties, probabilities.new_zeros(()))


class _OfSizes(Enforcement):
    """A function of how far each class's summed probability is past its bounds.

    Points are left to the cross-entropy, as in the papers that these penalties come from.
    """

    def forward(self, probabilities: Tensor, sample: Sample, progress: float) -> Tensor:
        sizes = (probabilities * sample.study_area).flatten(1).sum(1)
        penalties = (
            self.penalty(sign * (sizes[index] - bound) / sample.pixels, progress)
            for index, sign, bound in self._bounds(sample)
        )
        return sample.pixels * sum(penalties, probabilities.new_zeros(()))

    def penalty(self, excess: Tensor, progress: float) -> Tensor:
        """`excess` is a fraction of the study area, and negative where the bound holds."""
        raise NotImplementedError

    def check(self, sample: Sample) -> None:
        list(self._bounds(sample))

    def _bounds(self, sample: Sample) -> Iterator[tuple[int, int, float]]:
        """Class, sign and bound of each inequality sign × (size − bound) ≤ 0."""
        for index, named in sample.sets.items():
            for name, prior in named.items():
                if isinstance(prior, sets.Area | sets.Sum):
                    if prior.lower > 0:
                        yield index, -1, prior.lower
                    if prior.upper < math.inf:
                        yield index, 1, prior.upper
                elif isinstance(prior, sets.Cardinality):
                    yield index, 1, prior.n
                elif not isinstance(prior, sets.Points):
                    raise InputError(
                        f"{type(self).__name__} enforces only sizes, not constraints.{name}; "
                        "use enforcement=distance"
                    )


class SizePenalty(_OfSizes):
    """The squared excess of the size (Kervadec and others, Medical Image Analysis 54, 2019).

    It is divided by twice the number of pixels, so that α means the same as for `Distance`.
    """

    def penalty(self, excess: Tensor, progress: float) -> Tensor:
        return 0.5 * excess.relu().square()


class LogBarrier(_OfSizes):
    """The extended log-barrier (Kervadec and others, ICPR 2020).

    It is −log(−z)/t up to z = −1/t², and goes on from there as a line of slope t. Over the
    training, t grows geometrically from `first_t` to `last_t`.
    """

    def __init__(self, first_t: float = 5.0, last_t: float = 100.0) -> None:
        super().__init__()
        if not 0 < first_t <= last_t < math.inf:
            raise InputError(f"first_t is {first_t} and last_t {last_t}; give 0 < first_t ≤ last_t")
        self.first_t, self.last_t = first_t, last_t

    def penalty(self, excess: Tensor, progress: float) -> Tensor:
        t = self.first_t * (self.last_t / self.first_t) ** progress
        inside = excess.clamp(max=-1 / t**2)
        penalty: Tensor = -torch.log(-inside) / t + t * (excess - inside)
        return penalty
