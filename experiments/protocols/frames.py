"""A few clicks on each of many frames, and a rough length of each frame's outline."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pdseg.core.checks import check_at_least, check_order
from pdseg.core.errors import InputError
from pdseg.core.problem import UNLABELLED, Lazy, Sample
from pdseg.data_scripts.scene import NODATA, Scene
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.job import Case, Job, sample_of
from pdseg.experiments.protocols import draw_pixels, filled
from pdseg.experiments.sources import Source

TRAINING = 0.75  # the share of the frames that train, in a data set with no split of its own


@dataclass(frozen=True)
class Frames:
    """The first frames train. The others validate, with clicks that training does not see."""

    clicks: int = 8
    """On each class of each frame; a class with fewer pixels gets all of them."""
    lower: float = 0.66
    """A frame's radius is drawn uniformly from `lower` to `upper` times its truth's variation."""
    upper: float = 1.33

    def __post_init__(self) -> None:
        check_at_least(1, clicks=self.clicks)
        check_at_least(0, lower=self.lower, upper=self.upper)
        check_order(self.lower, self.upper)

    def __call__(self, source: Source, config: RunConfig) -> Job:
        frames = source.collection()
        count = frames.training or int(TRAINING * len(frames))
        if not count:
            raise InputError("this experiment takes at least two images: to train and to validate")

        def training(place: int) -> Sample:
            scene = frames[place]
            factor = np.random.default_rng([config.seed, place, 0]).uniform(self.lower, self.upper)
            tree = filled(config.constraints, {"radius": factor * outline(scene.truth)})
            return sample_of(scene, self._labels(scene, config.seed, place), tree)

        def validation(place: int) -> Case:
            scene = frames[count + place]
            return Case(scene, sample_of(scene), self._labels(scene, config.seed, count + place))

        known = " and a rough length of its outline" if config.constraints else ""
        story = (
            f"Maps of “{frames[0].class_names[1]}” in {len(frames) - count} frames that training "
            f"did not see. Each of {count} training frames had {self.clicks} clicks on each class"
            f"{known}. The user is simulated: all that was drawn from the truth before training."
        )
        return Job(Lazy(count, training), Lazy(len(frames) - count, validation), story)

    def _labels(self, scene: Scene, seed: int, place: int) -> Tensor:
        truth = torch.from_numpy(scene.truth)
        labels = torch.full(truth.shape, UNLABELLED)
        for index in range(len(scene.class_names)):
            count = min(self.clicks, int((truth == index).sum()))
            drawn = draw_pixels(truth == index, count, [seed, place, index + 1], f"class {index}")
            labels.view(-1)[drawn] = index
        return labels


def outline(truth: NDArray[np.uint8]) -> int:
    """The anisotropic total variation of class 1, between the pixels that have truth."""
    values = np.where(truth == NODATA, np.nan, truth == 1)
    return int(sum(np.nansum(np.abs(np.diff(values, axis=axis))) for axis in range(truth.ndim)))


COMPONENT = Frames
