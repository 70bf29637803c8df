"""What the trainer is given. Ground truth is no part of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from pdseg.core.sets import Area, Box, Cardinality, ConstraintSet, Intersection, Points, Sum

UNLABELLED = -1

T = TypeVar("T")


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
    drawn: Callable[[Any], Tensor] | None = None
    """If its pixels are drawn from a larger scene, this gives a model's inputs at them.

    Such pixels are no neighbours of each other, so features cannot be taken from `image`.
    """

    @cached_property
    def priors(self) -> dict[int, Intersection]:
        """Each class's sets as one."""
        return {index: Intersection(*named.values()) for index, named in self.sets.items()}

    @property
    def parts(self) -> list[ConstraintSet]:
        """The sets of all classes, one by one."""
        return [part for prior in self.priors.values() for part in prior.parts]

    @property
    def has_prior(self) -> bool:
        """Whether its sets say more than its points do."""
        return not all(isinstance(part, Points) for part in self.parts)

    @cached_property
    def counts(self) -> list[int]:
        """How many pixels are annotated with each class, up to the last that has any."""
        return (self.labels.flatten() - UNLABELLED).bincount(minlength=2).tolist()[1:]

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


class Lazy(Sequence[T]):
    """A sequence whose items are made each time that they are asked for."""

    def __init__(self, length: int, make: Callable[[int], T]) -> None:
        self._indices, self._make = range(length), make

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            chosen = self._indices[index]
            return Lazy(len(chosen), lambda place: self._make(chosen[place]))
        return self._make(self._indices[index])


def some(items: Sequence[T], most: int) -> list[T]:
    """Up to `most` items, evenly spread."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def box_of(sample: Sample) -> tuple[slice, slice] | None:
    """The rows and the columns that class 1's boxes leave it, if it has any."""
    parts = sample.priors[1].parts if 1 in sample.priors else ()
    if not (boxes := [part for part in parts if isinstance(part, Box)]):
        return None
    return (
        slice(max(box.y0 for box in boxes), min(box.y1 for box in boxes)),
        slice(max(box.x0 for box in boxes), min(box.x1 for box in boxes)),
    )


def extent(prior: ConstraintSet) -> tuple[float, float]:
    """The least and the most pixels that `prior` gives its class outright."""
    if isinstance(prior, Intersection):
        lowers, uppers = zip(*map(extent, prior.parts), strict=True)
        return max(lowers), min(uppers)
    if isinstance(prior, Area | Sum):
        return max(prior.lower, 0), prior.upper
    return 0, prior.n if isinstance(prior, Cardinality) else math.inf
