"""What the trainer is given. Ground truth is no part of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from pdseg.core.sets import ConstraintSet, Intersection

UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class Sample:
    """One image or volume, with all that the user knows about it."""

    id: str
    image: Tensor
    """(channel, *spatial). With two dates, the earlier date's bands come first."""
    valid: Tensor
    """Which pixels hold data. The network sees this mask and no other."""
    study_area: Tensor
    """The valid pixels to which the losses and the sets apply."""
    labels: Tensor
    """The class of each annotated pixel, and UNLABELLED elsewhere."""
    sets: Mapping[int, Mapping[str, ConstraintSet]]
    """The priors, by class and by name."""
    spacing: tuple[float, ...] | None = None

    @cached_property
    def priors(self) -> dict[int, Intersection]:
        """Each class's sets as one."""
        return {index: Intersection(*named.values()) for index, named in self.sets.items()}

    @cached_property
    def pixels(self) -> int:
        """The size of the study area."""
        return int(self.study_area.sum())

    @cached_property
    def clicks(self) -> tuple[Tensor, Tensor]:
        """The flat index and the class of each annotated pixel."""
        labels = self.labels.flatten()
        where = (labels != UNLABELLED).nonzero()[:, 0]
        return where, labels[where]

    def to(self, device: torch.device) -> "Sample":
        return replace(
            self,
            image=self.image.to(device),
            valid=self.valid.to(device),
            study_area=self.study_area.to(device),
            labels=self.labels.to(device),
        )


Problem = Sequence[Sample]
"""An indexable source of samples."""
